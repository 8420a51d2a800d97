#include "profile/batches.h"

#include <errno.h>
#include <inttypes.h>

#include "profile/chains.h"

enum {
	BATCHES_PER_THREAD = 4,
	MOST_QUEUED_BATCHES = 32, /* Beyond one a thread. Each holds its output. */
};

struct skid_error *skid_record_corrupt(struct skid_error *cause, const struct skid_block *block,
				       const struct skid_record *record)
{
	if (cause->errnum == ENOMEM)
		return cause;
	return skid_error_wrap(cause, "the record of type %u at offset %#" PRIx64 " is corrupt", record->type,
			       skid_record_offset(block, record));
}

static struct skid_error *consume_span(const struct skid_consumer *consumer, unsigned worker,
				       const struct skid_sample_run *span, struct skid_hit *hit,
				       struct skid_batch *batch)
{
	static const struct skid_attr no_fields;
	const struct skid_attr *attr = span->event ? &span->event->attr : &no_fields;
	bool of_samples = span->first->type == PERF_RECORD_SAMPLE;
	if (of_samples && hit->event && hit->event->attr.sample_type == attr->sample_type &&
	    hit->event->attr.branch_sample_type == attr->branch_sample_type)
		hit->sample.period = attr->sample_period; /* Decoding overwrites all else that was set. */
	else
		skid_sample_init(&hit->sample, attr);
	hit->event = span->event;
	hit->task = span->task;

	for (const struct skid_record *record = span->first; record < span->end; record = skid_record_next(record)) {
		hit->record = record;
		hit->file_offset = skid_record_offset(span->block, record);
		if (SKID_UNLIKELY(!(of_samples ? skid_sample_decode(attr, record, &hit->sample)
					       : skid_sample_id_decode(attr, record, &hit->sample))))
			return skid_record_corrupt(skid_error_new("its fields do not fit its %u bytes", record->size),
						   span->block, record);
		SKID_TRY(
			(of_samples ? consumer->sample : consumer->other)(consumer->context, worker, hit, &batch->out));
		batch->samples += of_samples;
	}
	if (!of_samples)
		hit->event = NULL;
	return NULL;
}

/* The slow way, for a span of one sample that stamp_unusual() has decoded before. */
static struct skid_error *consume_interpreted(const struct skid_consumer *consumer, unsigned worker,
					      const struct skid_sample_run *span, struct skid_batch *batch)
{
	const struct skid_attr *attr = &span->event->attr;
	struct skid_hit hit = { span->first, skid_record_offset(span->block, span->first), span->counted,
				.task = span->task };
	skid_sample_init(&hit.sample, attr);
	skid_sample_decode(attr, span->first, &hit.sample);
	hit.sample.period = span->advance;
	hit.cgroup = span->cgroup;
	if (span->counted != span->event)
		hit.sample.read = (struct skid_bytes){ 0 }; /* It is laid out for the leader. */
	batch->chain.size = 0;
	if (skid_attr_has_call_stack(attr) && skid_chain_from_branches(&hit.sample, &batch->chain)) {
		hit.sample.callchain = (const void *)batch->chain.data;
		hit.sample.callchain_count = batch->chain.size / sizeof(uint64_t);
	}
	return consumer->sample(consumer->context, worker, &hit, &batch->out);
}

static void consume_batch(void *context, void *job, unsigned worker)
{
	const struct skid_consumer *consumer = ((const struct skid_batches *)context)->consumer;
	struct skid_batch *batch = job;
	struct skid_hit hit = { 0 };
	for (size_t i = 0; i < batch->spans.count && !batch->error; i++) {
		const struct skid_sample_run *span = &batch->spans.items[i];
		batch->error = span->counted ? consume_interpreted(consumer, worker, span, batch)
					     : consume_span(consumer, worker, span, &hit, batch);
	}
}

static void recycle(struct skid_batches *batches, struct skid_batch *batch)
{
	SKID_VEC_EACH(span, &batch->spans) {
		skid_task_unref(span->task);
		if (span == batch->spans.items || span->block != span[-1].block)
			skid_block_unref(span->block);
	}
	skid_error_free(SKID_TAKE(batch->error));
	batch->spans.count = batch->work = batch->out.size = batch->samples = 0;
	batch->next_spare = batches->spare;
	batches->spare = batch;
}

static void discard_batches(struct skid_batches *batches)
{
	for (struct skid_batch *batch; (batch = skid_jobs_collect(batches->jobs, true));)
		recycle(batches, batch);
	if (batches->filling)
		recycle(batches, SKID_TAKE(batches->filling));
}

/* After a failure, nothing that came later is emitted. */
static struct skid_error *retire(struct skid_batches *batches, struct skid_batch *batch)
{
	const struct skid_consumer *consumer = batches->consumer;
	*batches->samples += batch->samples;
	struct skid_error *err = NULL;
	if (batch->out.failed)
		err = skid_error_nomem();
	else if (consumer->emit && batch->out.size)
		err = consumer->emit(consumer->context, &batch->out);
	if (!err)
		err = SKID_TAKE(batch->error);
	recycle(batches, batch);
	if (err) {
		discard_batches(batches);
		batches->failed = true;
	}
	return err;
}

struct skid_error *skid_batches_submit(struct skid_batches *batches)
{
	for (struct skid_batch *batch; (batch = skid_jobs_collect(batches->jobs, skid_jobs_full(batches->jobs)));)
		SKID_TRY(retire(batches, batch));
	skid_jobs_submit(batches->jobs, SKID_TAKE(batches->filling));
	return NULL;
}

struct skid_error *skid_batches_sync(struct skid_batches *batches)
{
	if (batches->filling)
		SKID_TRY(skid_batches_submit(batches));
	for (struct skid_batch *batch; (batch = skid_jobs_collect(batches->jobs, true));)
		SKID_TRY(retire(batches, batch));
	return NULL;
}

struct skid_error *skid_batches_init(struct skid_batches *batches, const struct skid_consumer *consumer,
				     unsigned threads, uint64_t *samples)
{
	batches->consumer = consumer;
	batches->samples = samples;
	size_t capacity = threads > 1 ? SKID_MIN(threads * BATCHES_PER_THREAD, threads + MOST_QUEUED_BATCHES) : 1;
	return skid_jobs_new(threads, capacity, consume_batch, batches, &batches->jobs);
}

void skid_batches_cleanup(struct skid_batches *batches)
{
	if (batches->jobs)
		discard_batches(batches);
	skid_jobs_free(batches->jobs);
	while (batches->spare) {
		struct skid_batch *batch = batches->spare;
		batches->spare = batch->next_spare;
		SKID_VEC_FREE(&batch->spans);
		skid_buf_cleanup(&batch->out);
		skid_buf_cleanup(&batch->chain);
		free(batch);
	}
}
