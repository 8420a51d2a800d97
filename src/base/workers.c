#include "base/workers.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/pages.h"

unsigned skid_cpus_available(void)
{
	cpu_set_t allowed;
	long count = sched_getaffinity(0, sizeof(allowed), &allowed) ? SKID_MAX_THREADS : CPU_COUNT(&allowed);
	return (unsigned)SKID_MIN(count, SKID_MAX_THREADS);
}

int skid_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t blocked, previous;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &blocked, &previous);
	int failure = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return failure;
}

struct loop {
	void (*run)(void *context, size_t index, unsigned worker);
	void *context;
	size_t count;
	atomic_size_t next_index;
	atomic_uint next_worker;
};

static void *run_loop(void *argument)
{
	struct loop *loop = argument;
	unsigned worker = atomic_fetch_add(&loop->next_worker, 1);
	for (size_t index; (index = atomic_fetch_add(&loop->next_index, 1)) < loop->count;)
		loop->run(loop->context, index, worker);
	return NULL;
}

static void *help_with_loop(void *loop)
{
	skid_heap_tune_thread();
	return run_loop(loop);
}

void skid_parallel_for(unsigned threads, size_t count, void (*run)(void *context, size_t index, unsigned worker),
		       void *context)
{
	struct loop loop = { .run = run, .context = context, .count = count };
	pthread_t helpers[SKID_MAX_THREADS];
	size_t started = 0;
	while (started + 1 < SKID_MIN(threads, count) && started < SKID_MAX_THREADS &&
	       !skid_thread_start(&helpers[started], help_with_loop, &loop))
		started++;
	run_loop(&loop);
	while (started)
		pthread_join(helpers[--started], NULL);
}

struct job_slot {
	void *job;
	bool done;
};

struct skid_jobs {
	void (*run)(void *context, void *job, unsigned worker);
	void *context;
	pthread_t helpers[SKID_MAX_THREADS];
	unsigned threads, started;

	pthread_mutex_t lock; /* Guards all that follows; taken once or twice a job. */
	pthread_cond_t job_ready, job_done;
	unsigned last_worker;
	bool closing;
	size_t collected, taken, submitted, capacity;
	struct job_slot slots[];
};

/* Called with the lock held, which it drops for the work. */
static void run_next(struct skid_jobs *jobs, unsigned worker)
{
	struct job_slot *slot = &jobs->slots[jobs->taken++ % jobs->capacity];
	pthread_mutex_unlock(&jobs->lock);
	jobs->run(jobs->context, slot->job, worker);
	pthread_mutex_lock(&jobs->lock);
	slot->done = true;
	pthread_cond_signal(&jobs->job_done);
}

static void *serve(void *argument)
{
	struct skid_jobs *jobs = argument;
	skid_heap_tune_thread();
	SKID_LOCKED(&jobs->lock);
	unsigned worker = ++jobs->last_worker;
	while (!jobs->closing) {
		if (jobs->taken < jobs->submitted)
			run_next(jobs, worker);
		else
			pthread_cond_wait(&jobs->job_ready, &jobs->lock);
	}
	return NULL;
}

struct skid_error *skid_jobs_new(unsigned threads, size_t capacity,
				 void (*run)(void *context, void *job, unsigned worker), void *context,
				 struct skid_jobs **out)
{
	struct skid_jobs *jobs = calloc(1, sizeof(*jobs) + capacity * sizeof(*jobs->slots));
	if (!jobs)
		return skid_error_nomem();
	jobs->run = run;
	jobs->context = context;
	jobs->threads = SKID_MIN(threads, SKID_MAX_THREADS);
	jobs->capacity = capacity;
	pthread_mutex_init(&jobs->lock, NULL);
	pthread_cond_init(&jobs->job_ready, NULL);
	pthread_cond_init(&jobs->job_done, NULL);
	*out = jobs;
	return NULL;
}

void skid_jobs_free(struct skid_jobs *jobs)
{
	if (!jobs)
		return;
	pthread_mutex_lock(&jobs->lock);
	jobs->closing = true;
	pthread_cond_broadcast(&jobs->job_ready);
	pthread_mutex_unlock(&jobs->lock);
	while (jobs->started)
		pthread_join(jobs->helpers[--jobs->started], NULL);
	free(jobs);
}

bool skid_jobs_full(const struct skid_jobs *jobs)
{
	return jobs->submitted - jobs->collected == jobs->capacity;
}

void skid_jobs_submit(struct skid_jobs *jobs, void *job)
{
	pthread_mutex_lock(&jobs->lock);
	jobs->slots[jobs->submitted++ % jobs->capacity] = (struct job_slot){ .job = job };
	bool backlog = jobs->submitted - jobs->taken > 1;
	pthread_mutex_unlock(&jobs->lock);

	/* Helpers start and wake only for a backlog, so a small input costs no thread. */
	if (!backlog)
		return;
	if (jobs->started + 1 < jobs->threads && !skid_thread_start(&jobs->helpers[jobs->started], serve, jobs))
		jobs->started++;
	pthread_cond_signal(&jobs->job_ready);
}

void *skid_jobs_collect(struct skid_jobs *jobs, bool wait)
{
	SKID_LOCKED(&jobs->lock);
	if (jobs->collected == jobs->submitted)
		return NULL;
	struct job_slot *oldest = &jobs->slots[jobs->collected % jobs->capacity];
	while (!oldest->done) {
		if (!wait)
			return NULL;
		if (jobs->taken < jobs->submitted)
			run_next(jobs, 0);
		else
			pthread_cond_wait(&jobs->job_done, &jobs->lock);
	}
	jobs->collected++;
	return oldest->job;
}
