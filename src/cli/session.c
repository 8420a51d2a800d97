#include "cli/session.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "symbol/names.h"

void cli_session_init(struct cli_session *session)
{
	*session = (struct cli_session){ .signal_fd = -1 };
	skid_inheritance_save(&session->inheritance);
	skid_host_init(&session->host);
}

static struct skid_error *hold_workload(struct cli_session *session, char *const *program, bool jit,
					const int streams[3])
{
	SKID_AUTO(skid_arena) struct skid_arena arena = { 0 };
	char **environment = jit ? skid_jit_environment(&arena) : NULL;
	if (jit && !environment)
		return skid_error_nomem();
	int saved[STDERR_FILENO + 1];
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		saved[fd] = streams[fd] >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
		if (saved[fd] >= 0)
			dup2(streams[fd], fd);
	}
	struct skid_error *err = skid_workload_new(program, environment, &session->inheritance, &session->workload);
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (saved[fd] >= 0)
			dup2(saved[fd], fd);
		skid_fd_cleanup(&saved[fd]);
	}
	return err;
}

/* A descriptor for the signals that end a recording. Write errors are handled where they occur. */
static int catch_signals(const struct skid_inheritance *inheritance)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	skid_elf_survive_truncation();
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	if (!sigismember(&inheritance->ignored, SIGHUP)) /* As under nohup. */
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/*
 * A signal is meant for the command too. If the terminal sent it, the command has it already. One that shrugs off
 * an interrupt gets SIGTERM after a moment, as under perf, and SIGKILL only if the user insists.
 */
static int wait_for_workload(struct skid_workload *workload, int signal_fd)
{
	enum {
		GRACE_MS = 2000,
		INSISTENT = 3
	};
	struct pollfd polled[] = { { .fd = workload->exit_fd, .events = POLLIN },
				   { .fd = signal_fd, .events = POLLIN } };
	for (int timeout = -1, received = 0; !polled[0].revents;) {
		struct signalfd_siginfo info;
		if (!poll(polled, SKID_COUNT(polled), timeout)) {
			skid_workload_signal(workload, SIGTERM);
			timeout = -1;
		} else if (read(signal_fd, &info, sizeof(info)) == sizeof(info)) {
			if (++received == INSISTENT)
				skid_workload_signal(workload, SIGKILL);
			else if (info.ssi_code != SI_KERNEL)
				skid_workload_signal(workload, (int)info.ssi_signo);
			timeout = info.ssi_signo == SIGTERM ? -1 : GRACE_MS;
		}
	}
	skid_workload_wait(workload);
	return workload->status;
}

struct skid_error *cli_session_hold(struct cli_session *session, char *const *program, bool jit, const int streams[3])
{
	SKID_TRY(*program ? hold_workload(session, program, jit, streams) : NULL);
	session->signal_fd = catch_signals(&session->inheritance);
	return NULL;
}

int cli_session_end(struct cli_session *session, int status)
{
	if (session->workload && session->released)
		status = wait_for_workload(session->workload, session->signal_fd) ?: status;
	else if (session->workload && session->workload->status)
		status = session->workload->status;
	skid_workload_free(session->workload);
	skid_fd_cleanup(&session->signal_fd);
	skid_host_cleanup(&session->host);
	return status;
}
