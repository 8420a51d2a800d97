/* workers.h: running work on several threads. The caller is always one of them. */
#pragma once

#include <pthread.h>

#include "base/error.h"

enum {
	SKID_MAX_THREADS = 256
};

/** How many CPUs this process may run on, up to SKID_MAX_THREADS. */
unsigned skid_cpus_available(void);

/** pthread_create() with every asynchronous signal blocked in the new thread. Gives 0 or an errno. */
int skid_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/** Calls @run for each index below @count, lowest first, on up to @threads threads; @worker is below @threads. */
void skid_parallel_for(unsigned threads, size_t count, void (*run)(void *context, size_t index, unsigned worker),
		       void *context);

/** A queue whose jobs run in parallel and are handed back in the order they were given. One thread drives it. */
struct skid_jobs;

/** @run gets a @worker below @threads; 0 is the driving thread. At most @capacity jobs are out at once. */
SKID_MUST_USE struct skid_error *skid_jobs_new(unsigned threads, size_t capacity,
					       void (*run)(void *context, void *job, unsigned worker), void *context,
					       struct skid_jobs **out);
/** Every job must have been collected. */
void skid_jobs_free(struct skid_jobs *jobs);

bool skid_jobs_full(const struct skid_jobs *jobs);
/** The queue must not be full. */
void skid_jobs_submit(struct skid_jobs *jobs, void *job);
/** The oldest job if it is done, else NULL. With @wait, helps or waits, and gives NULL only if none is out. */
void *skid_jobs_collect(struct skid_jobs *jobs, bool wait);

static inline void skid_locked_cleanup(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/** Holds @mutex until the end of the scope. */
#define SKID_LOCKED(mutex) \
	SKID_AUTO(skid_locked) SKID_UNUSED pthread_mutex_t *locked_ = (pthread_mutex_lock(mutex), (mutex))
