/*
 * session.c: the recorder, on a thread of its own. That thread takes the raised priority and the signals of failed
 * writes in place of the caller. It opens no event on itself, so the threads that it starts inherit none either.
 */
#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include "api/events.h"
#include "base/workers.h"
#include "record/recorder.h"

struct skid_session {
	struct skid_events *events;
	struct skid_record_options options;
	struct skid_arena arena;
	char pid[16];
	bool never_ends; /* It records the caller, with no command. */
	struct skid_workload *workload;
	int stop_fd;

	pthread_t thread;
	bool joinable;
	sem_t started;
	struct skid_error *start_error, *run_error;
	bool finished;
	struct skid_totals totals;
};

SKID_DEFINE_AUTO(skid_session);

static void take_account(struct skid_session *session, const struct skid_account *account)
{
	uint64_t complete = account->stacks[SKID_STACK_COMPLETE];
	session->totals = (struct skid_totals){ account->samples, account->lost_samples, complete,
						skid_account_unwound(account) - complete, -1 };
	skid_account_notes(account, &session->events->list->notes);
	session->finished = true;
}

static void *record(void *argument)
{
	SKID_IN_C_LOCALE();
	struct skid_session *session = argument;
	pthread_setname_np(pthread_self(), "skid");
	session->options.target.spared_thread = gettid();
	SKID_AUTO(skid_recorder) struct skid_recorder *recorder = NULL;
	struct skid_error *err =
		skid_recorder_new(session->events->list, &session->options, session->workload, &recorder);
	session->start_error = err = err ?: skid_recorder_start(recorder);
	sem_post(&session->started);
	if (!err && !(session->run_error = skid_recorder_run(recorder, session->stop_fd)))
		take_account(session, skid_recorder_account(recorder));
	return NULL;
}

static struct skid_error *choose_events(struct skid_session *session, const struct skid_session_options *options)
{
	if (options->filter && !options->events)
		return skid_error_hint(skid_error_new("a filter needs events"), "name them, as in \"cpu-clock\"");
	SKID_TRY(options->events ? skid_events_parse(options->events, &session->events)
				 : skid_events_new(&session->events));
	return options->filter ? skid_event_list_filter(session->events->list, options->filter) : NULL;
}

static struct skid_error *choose_options(struct skid_session *session, const char *path,
					 const struct skid_session_options *options)
{
	if (options->frequency && options->period)
		return skid_error_new("give a frequency or a period, not both");
	SKID_TRY(skid_check_compression(options->compression));
	session->options = (struct skid_record_options){
		.output = { .path = skid_arena_strdup(&session->arena, path), .zstd_level = options->compression },
		.frequency = options->frequency,
		.period = options->period,
	};
	if (!session->options.output.path)
		return skid_error_nomem();
	if (options->pid || !options->command) {
		snprintf(session->pid, sizeof(session->pid), "%d", options->pid ?: getpid());
		session->options.target.pids = session->pid;
		session->never_ends = !options->command && (!options->pid || options->pid == getpid());
	}
	return options->call_graph ? skid_stack_choice_parse(options->call_graph, &session->options.stacks) : NULL;
}

static struct skid_error *hold_command(struct skid_session *session, const char *const *command)
{
	if (!*command)
		return skid_error_new("the command is empty");
	struct skid_inheritance inheritance;
	skid_inheritance_save(&inheritance);
	sigdelset(&inheritance.ignored, SIGCHLD); /* Or the caller's choice would be undone, to keep the status. */
	return skid_workload_new((char *const *)command, NULL, &inheritance, &session->workload);
}

struct skid_error *skid_session_start(const char *path, const struct skid_session_options *options,
				      struct skid_session **out)
{
	SKID_IN_C_LOCALE();
	SKID_TRY(skid_check_given(path, "a path"));
	struct skid_session_options settings;
	SKID_TRY(skid_sized_copy(&settings, sizeof(settings), options));
	SKID_AUTO(skid_session) struct skid_session *session = calloc(1, sizeof(*session));
	if (!session)
		return skid_error_nomem();
	sem_init(&session->started, 0, 0);
	if ((session->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
		return skid_error_os(errno, "cannot start a recording");
	SKID_TRY(choose_options(session, path, &settings));
	SKID_TRY(choose_events(session, &settings));
	SKID_TRY(settings.command ? hold_command(session, settings.command) : NULL);

	int errnum = skid_thread_start(&session->thread, record, session);
	if (errnum)
		return skid_error_os(errnum, "cannot start the recorder's thread");
	session->joinable = true;
	TEMP_FAILURE_RETRY(sem_wait(&session->started));
	SKID_TRY(session->start_error);
	*out = SKID_TAKE(session);
	return NULL;
}

/* The caller may have reaped the command, or may ignore SIGCHLD; then its status is unknown. */
static void reap_if_ended(struct skid_session *session)
{
	siginfo_t info = { 0 };
	if (!waitid(P_PIDFD, session->workload->exit_fd, &info, WEXITED | WNOHANG | WNOWAIT) && info.si_pid) {
		skid_workload_wait(session->workload);
		session->totals.status = session->workload->status;
	}
}

static struct skid_error *join(struct skid_session *session)
{
	if (session->joinable) {
		pthread_join(session->thread, NULL);
		session->joinable = false;
		if (session->workload)
			reap_if_ended(session);
	}
	return session->run_error ? skid_error_copy(session->run_error) : NULL;
}

struct skid_error *skid_session_wait(struct skid_session *session)
{
	if (session->never_ends && session->joinable)
		return skid_error_hint(skid_error_new("a process cannot wait for its own end"),
				       "call skid_session_stop()");
	return join(session);
}

struct skid_error *skid_session_stop(struct skid_session *session)
{
	if (session->joinable)
		eventfd_write(session->stop_fd, 1);
	return join(session);
}

int skid_session_pid(const struct skid_session *session)
{
	return session->workload ? session->workload->pid : 0;
}

const struct skid_totals *skid_session_totals(const struct skid_session *session)
{
	return !session->joinable && session->finished ? &session->totals : NULL;
}

const struct skid_error *skid_session_notes(const struct skid_session *session)
{
	return session->joinable ? NULL : session->events->list->notes.first;
}

void skid_session_free(struct skid_session *session)
{
	if (!session)
		return;
	skid_error_free(skid_session_stop(session));
	skid_error_free(session->run_error);
	skid_workload_free(session->workload);
	skid_events_free(session->events);
	skid_arena_cleanup(&session->arena);
	skid_fd_cleanup(&session->stop_fd);
	sem_destroy(&session->started);
	free(session);
}
