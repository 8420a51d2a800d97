#include "base/parallel_text.h"

#include "base/workers.h"

enum {
	JOBS_A_THREAD = 3
};

struct job {
	size_t first;
	struct skid_buf out;
};

static void format_job(void *context, void *argument, unsigned worker)
{
	const struct skid_parallel_text *text = context;
	struct job *job = argument;
	struct skid_buf out = job->out; /* Neighbouring jobs share a cache line. */
	for (size_t i = job->first; i < SKID_MIN(text->count, job->first + text->items_a_job); i++)
		text->format(text->context, &out, i, worker);
	job->out = out;
}

struct skid_error *skid_parallel_text_write(const struct skid_parallel_text *text, int fd, const char *what)
{
	unsigned threads = text->count > text->items_a_job ? text->threads : 1;
	size_t capacity = (size_t)threads * JOBS_A_THREAD;
	SKID_AUTO(skid_heap) struct job *all = calloc(capacity, sizeof(*all));
	if (!all)
		return skid_error_nomem();
	struct skid_jobs *jobs;
	SKID_TRY(skid_jobs_new(threads, capacity, format_job, (void *)text, &jobs));
	struct skid_error *err = NULL;
	for (size_t given = 0;;) {
		bool has_more = !err && given * text->items_a_job < text->count;
		struct job *job = skid_jobs_collect(jobs, !has_more || skid_jobs_full(jobs));
		if (job) {
			err = err ?: skid_buf_flush(&job->out, fd, what);
		} else if (has_more) {
			job = &all[given % capacity];
			job->first = given++ * text->items_a_job;
			skid_jobs_submit(jobs, job);
		} else {
			break;
		}
	}
	skid_jobs_free(jobs);
	for (size_t i = 0; i < capacity; i++)
		skid_buf_cleanup(&all[i].out);
	return err;
}
