/* target.h: what to observe: a command, processes, threads, a user, CPUs or cgroups. */
#pragma once

#include "host/cpus.h"

/** As typed. Zero-initialise; with nothing set, the target is the command. */
struct skid_target {
	const char *pids, *tids; /* Lists with commas. */
	const char *user; /* A name or a number. */
	const char *cpus;
	const char *cgroups; /* One for every event, or one each, in order. */
	pid_t spared_thread; /* One that is left out: that of a recorder inside the process that it records. */
	bool all_cpus;
	bool no_inherit;
};

struct skid_thread_id {
	pid_t pid, tid;
};

struct skid_thread_ids {
	SKID_VEC(struct skid_thread_id) ids; /* Sorted by tid. */
};

/** Whether it names tasks that are already running. */
static inline bool skid_target_attaches(const struct skid_target *target)
{
	return target->pids || target->tids || target->user;
}

/** Whether it covers every task on some CPUs. */
static inline bool skid_target_system_wide(const struct skid_target *target)
{
	return !skid_target_attaches(target) && (target->all_cpus || target->cpus || target->cgroups);
}

/** Refuses options that contradict each other. */
SKID_MUST_USE struct skid_error *skid_target_check(const struct skid_target *target);

/** Replaces @out with the threads that the target has now. It is an error if a named task does not exist. */
SKID_MUST_USE struct skid_error *skid_target_threads(struct skid_host *host, const struct skid_target *target,
						     struct skid_thread_ids *out);
const struct skid_thread_id *skid_thread_ids_find(const struct skid_thread_ids *threads, pid_t tid);
void skid_thread_ids_cleanup(struct skid_thread_ids *threads);

/** False once it has exited, even if nobody has waited for it. */
bool skid_thread_lives(struct skid_host *host, struct skid_thread_id id);

/** Those of -C, or else all that are online. */
SKID_MUST_USE struct skid_error *skid_target_cpus(struct skid_host *host, const struct skid_target *target,
						  struct skid_cpus *out);

/** Opens a cgroup's folder, in version 1's perf_event hierarchy or else in version 2's. */
SKID_MUST_USE struct skid_error *skid_cgroup_open(struct skid_host *host, const char *name, int *fd);
/** Its id, which is the inode number of that folder. */
SKID_MUST_USE struct skid_error *skid_cgroup_id(struct skid_host *host, const char *name, uint64_t *id);
