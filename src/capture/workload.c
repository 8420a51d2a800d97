#include "capture/workload.h"

#include <errno.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	STATUS_NOT_RUNNABLE = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL_BASE = 128,
};

/* From the child: once before its exec, and again if that fails. */
struct report {
	long switches[2];
	long errnum;
};

void skid_inheritance_save(struct skid_inheritance *out)
{
	pthread_sigmask(SIG_SETMASK, NULL, &out->blocked);
	sigemptyset(&out->ignored);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			sigaddset(&out->ignored, number);
	}
	getrlimit(RLIMIT_NOFILE, &out->descriptors);
	getrlimit(RLIMIT_MEMLOCK, &out->locked_memory);
}

_Noreturn static void run_child(char *const *argv, char *const *environment, const struct skid_inheritance *inheritance,
				int channel)
{
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&inheritance->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
	pthread_sigmask(SIG_SETMASK, &inheritance->blocked, NULL);
	setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
	setrlimit(RLIMIT_MEMLOCK, &inheritance->locked_memory);
	for (; environment && *environment; environment++)
		putenv(*environment);

	char go;
	if (read(channel, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	struct report report = { { usage.ru_nvcsw, usage.ru_nivcsw }, 0 };
	send(channel, &report, sizeof(report), MSG_NOSIGNAL);
	execvp(argv[0], argv);
	report.errnum = errno;
	send(channel, &report, sizeof(report), MSG_NOSIGNAL);
	_exit(report.errnum == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE);
}

struct skid_error *skid_workload_new(char *const *argv, char *const *environment,
				     const struct skid_inheritance *inheritance, struct skid_workload **out)
{
	SKID_AUTO(skid_workload) struct skid_workload *workload = malloc(sizeof(*workload));
	if (!workload)
		return skid_error_nomem();
	*workload = (struct skid_workload){ .program = argv[0], .exit_fd = -1, .channel = -1, .reaped = true };
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return skid_error_os(errno, "cannot start '%s'", argv[0]);
	workload->channel = ends[0];
	SKID_AUTO(skid_fd) int child_end = ends[1];

	/* While SIGCHLD is ignored, the kernel discards exit statuses. */
	if (sigismember(&inheritance->ignored, SIGCHLD) == 1)
		signal(SIGCHLD, SIG_DFL);
	workload->pid = fork();
	if (!workload->pid) {
		close(workload->channel);
		run_child(argv, environment, inheritance, child_end);
	}
	workload->reaped = workload->pid < 0;
	if (workload->pid < 0 || (workload->exit_fd = pidfd_open(workload->pid, 0)) < 0)
		return skid_error_os(errno, "cannot start '%s'", argv[0]);
	*out = SKID_TAKE(workload);
	return NULL;
}

void skid_workload_free(struct skid_workload *workload)
{
	if (!workload)
		return;
	if (workload->channel >= 0) {
		skid_workload_signal(workload, SIGKILL);
		skid_workload_wait(workload);
	}
	skid_fd_cleanup(&workload->channel);
	skid_fd_cleanup(&workload->exit_fd);
	free(workload);
}

struct skid_error *skid_workload_release(struct skid_workload *workload)
{
	SKID_AUTO(skid_fd) int channel = skid_fd_take(&workload->channel);
	struct report reports[2] = { 0 };
	send(channel, "", 1, MSG_NOSIGNAL);
	/* The exec closes the other end. */
	size_t received = 0;
	for (ssize_t size = 1; size > 0 && received < sizeof(reports); received += SKID_MAX(size, 0))
		size = TEMP_FAILURE_RETRY(read(channel, (char *)reports + received, sizeof(reports) - received));
	memcpy(workload->switches_before_exec, reports[0].switches, sizeof(reports[0].switches));
	if (!reports[1].errnum)
		return NULL;
	skid_workload_wait(workload);
	struct skid_error *err = skid_error_os((int)reports[1].errnum, "cannot run '%s'", workload->program);
	if (reports[1].errnum == ENOENT && !strchr(workload->program, '/') && !access(workload->program, X_OK))
		return skid_error_hint(err, "it is not on PATH; write ./%s", workload->program);
	return err;
}

void skid_workload_signal(const struct skid_workload *workload, int signal)
{
	if (!workload->reaped)
		kill(workload->pid, signal);
}

void skid_workload_wait(struct skid_workload *workload)
{
	int status = 0;
	if (workload->reaped)
		return;
	TEMP_FAILURE_RETRY(wait4(workload->pid, &status, 0, &workload->usage));
	workload->reaped = true;
	workload->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	workload->status = workload->signal ? STATUS_SIGNAL_BASE + workload->signal : WEXITSTATUS(status);
	workload->usage.ru_nvcsw -= workload->switches_before_exec[0];
	workload->usage.ru_nivcsw -= workload->switches_before_exec[1];
}
