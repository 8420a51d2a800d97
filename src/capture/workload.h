/* workload.h: the command under observation, held before its exec until the events are open. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"

/** What skid itself was started with, and so what the command starts with. */
struct skid_inheritance {
	sigset_t blocked, ignored;
	struct rlimit descriptors, locked_memory;
};

/** Call it before changing any signal or limit. */
void skid_inheritance_save(struct skid_inheritance *out);

struct skid_workload {
	pid_t pid;
	int exit_fd; /* Polls readable once it has ended. */
	int status; /* As a shell gives it: 128 + N for signal N; 127 or 126 after a failed exec. */
	int signal; /* The one that ended it, or 0. */
	struct rusage usage; /* With the children it waited for. Its context switches count from the exec. */

	const char *program;
	int channel;
	long switches_before_exec[2];
	bool reaped;
};

/**
 * Forks @argv, which must outlive the workload. Call it before starting threads.
 * @environment is NULL, or "NAME=value" strings to add, ending with NULL.
 */
SKID_MUST_USE struct skid_error *skid_workload_new(char *const *argv, char *const *environment,
						   const struct skid_inheritance *inheritance,
						   struct skid_workload **out);

/** Ends a command that was never released. One that is running is left to run. */
void skid_workload_free(struct skid_workload *workload);
SKID_DEFINE_AUTO(skid_workload);

/** Lets it exec, and waits until it has. If that fails, `status` is set too. */
SKID_MUST_USE struct skid_error *skid_workload_release(struct skid_workload *workload);

/** Does nothing once it has been waited for. */
void skid_workload_signal(const struct skid_workload *workload, int signal);

/** Waits for the end, and fills in `status`, `signal` and `usage`. It may be called again. */
void skid_workload_wait(struct skid_workload *workload);
