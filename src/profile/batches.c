#include "profile/batches.h"

#include <errno.h>
#include <inttypes.h>

#include "profile/chains.h"
#include "profile/stack.h"

enum {
	BATCHES_PER_THREAD = 4,
	RECORDS_AHEAD = 1024, /* Bytes that a worker prefetches: another core framed them. */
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
		__builtin_prefetch((const uint8_t *)record + RECORDS_AHEAD);
		__builtin_prefetch((const uint8_t *)record + RECORDS_AHEAD + record->size / 2);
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

/* The ordering has seen that each record is long enough. */
static struct skid_error *consume_placed(struct skid_batches *batches, unsigned worker,
					 const struct skid_sample_run *span, struct skid_batch *batch)
{
	struct skid_resolver *resolver = batches->resolvers[worker] =
		batches->resolvers[worker] ?: skid_resolver_new(batches->header);
	if (!resolver)
		return skid_error_nomem();
	const struct skid_layout layout = span->event->layout;
	struct skid_hit hit = { span->first, skid_record_offset(span->block, span->first), span->event,
				.task = span->task };
	skid_sample_init(&hit.sample, &span->event->attr);
	skid_sample_decode(&span->event->attr, span->first, &hit.sample);
	for (const struct skid_record *record = span->first, *end = span->end; record < end;) {
		struct skid_placed_sample samples[SKID_PLACED_BATCH];
		size_t count = 0;
		for (; record < end && count < SKID_PLACED_BATCH; record = skid_record_next(record)) {
			__builtin_prefetch((const uint8_t *)record + RECORDS_AHEAD);
			skid_sample_decode_brief(layout, record, &hit.sample);
			struct skid_placed_sample *sample = &samples[count++];
			sample->frame = skid_resolve_ip(resolver, &hit);
			sample->period = hit.sample.period;
			sample->misc = hit.sample.misc;
		}
		SKID_TRY(batches->consumer->placed_samples(batches->consumer->context, worker, &hit, samples, count));
		batch->samples += count;
	}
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
	struct skid_batches *batches = context;
	const struct skid_consumer *consumer = batches->consumer;
	struct skid_batch *batch = job;
	struct skid_hit hit = { 0 };
	for (size_t i = 0; i < batch->spans.count && !batch->error; i++) {
		const struct skid_sample_run *span = &batch->spans.items[i];
		__builtin_prefetch(span + SKID_SPANS_AHEAD);
		if (span->counted)
			batch->error = consume_interpreted(consumer, worker, span, batch);
		else if (consumer->placed_samples && span->first->type == PERF_RECORD_SAMPLE &&
			 span->event->layout.sample_is_flat && skid_record_next(span->first) < span->end)
			batch->error = consume_placed(batches, worker, span, batch);
		else
			batch->error = consume_span(consumer, worker, span, &hit, batch);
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

struct skid_error *skid_batches_init(struct skid_batches *batches, const struct skid_header *header,
				     const struct skid_consumer *consumer, unsigned threads, uint64_t *samples)
{
	batches->header = header;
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
	for (size_t i = 0; i < SKID_COUNT(batches->resolvers); i++)
		skid_resolver_free(batches->resolvers[i]);
	while (batches->spare) {
		struct skid_batch *batch = batches->spare;
		batches->spare = batch->next_spare;
		SKID_VEC_FREE(&batch->spans);
		skid_buf_cleanup(&batch->out);
		skid_buf_cleanup(&batch->chain);
		free(batch);
	}
}
