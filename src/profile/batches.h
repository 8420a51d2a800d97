/* batches.h: hands stamped records to workers in batches, and takes their output back in order. Private to the
 * pipeline. */
#pragma once

#include "base/workers.h"
#include "profile/pipeline.h"

enum {
	SKID_BATCH_BYTES = 128 << 10,
	SKID_STACK_COPY_DISCOUNT = 16, /* A byte of a stack copy is this much less work than any other. */
	SKID_LARGEST_SAMPLE_WITHOUT_COPY = 1024,
	SKID_SPANS_AHEAD = 16, /* A reused batch lies in the cache of the worker that read it. */
};

/*
 * Neighbouring records of one event and task. It holds a reference to the task and the block, but in a batch
 * only the first of neighbours holds their block, as workers read the cache line of its count.
 */
struct skid_sample_run {
	const struct skid_record *first, *end;
	const struct skid_recorded_event *event;
	struct skid_task *task;
	struct skid_block *block;
	/* For one counter of one sample: its event and how far it advanced. */
	const struct skid_recorded_event *counted;
	uint64_t advance;
	const char *cgroup;
};

struct skid_batch {
	SKID_VEC(struct skid_sample_run) spans;
	size_t work;
	struct skid_buf out, chain;
	uint64_t samples;
	struct skid_error *error;
	struct skid_batch *next_spare;
};

struct skid_batches {
	const struct skid_header *header;
	const struct skid_consumer *consumer;
	struct skid_jobs *jobs;
	struct skid_batch *filling, *spare;
	uint64_t *samples; /* Counts those of spans that are not `counted`. */
	bool failed; /* A batch failed, so no more may be made. */
	struct skid_resolver *resolvers[SKID_MAX_THREADS]; /* For placed samples; made on first use. */
};

/** @batches must start as zeros, and must not move. */
SKID_MUST_USE struct skid_error *skid_batches_init(struct skid_batches *batches, const struct skid_header *header,
						   const struct skid_consumer *consumer, unsigned threads,
						   uint64_t *samples);
/** Waits for the workers, and drops their output. */
void skid_batches_cleanup(struct skid_batches *batches);

/** Starts the batch that is being filled. */
SKID_MUST_USE struct skid_error *skid_batches_submit(struct skid_batches *batches);
/** Waits until every span has been consumed and emitted. */
SKID_MUST_USE struct skid_error *skid_batches_sync(struct skid_batches *batches);

SKID_INLINE struct skid_error *skid_batches_add(struct skid_batches *batches, struct skid_sample_run span)
{
	struct skid_batch *batch = batches->filling;
	if (!batch) {
		batch = batches->spare ? batches->spare : calloc(1, sizeof(*batch));
		if (!batch)
			return skid_error_nomem();
		batches->spare = batch->next_spare;
		batches->filling = batch;
	}
	if (!SKID_VEC_RESERVE(&batch->spans, SKID_SPANS_AHEAD + 1))
		return skid_error_nomem();
	__builtin_prefetch(&batch->spans.items[batch->spans.count + SKID_SPANS_AHEAD], 1);
	batch->spans.items[batch->spans.count++] = span;
	if (span.task)
		skid_task_ref(span.task);
	if (batch->spans.count == 1 || span.block != batch->spans.items[batch->spans.count - 2].block)
		skid_block_ref(span.block);

	size_t size = (const uint8_t *)span.end - (const uint8_t *)span.first;
	bool has_copies = span.event && (span.event->attr.sample_type & PERF_SAMPLE_STACK_USER) &&
			  span.first->size > SKID_LARGEST_SAMPLE_WITHOUT_COPY;
	batch->work += has_copies ? size / SKID_STACK_COPY_DISCOUNT + 1 : size;
	return batch->work >= SKID_BATCH_BYTES ? skid_batches_submit(batches) : NULL;
}

static inline uint64_t skid_record_offset(const struct skid_block *block, const struct skid_record *record)
{
	return block->file_offset + (block->mapped ? (const uint8_t *)record - block->data : 0);
}

static inline bool skid_attr_has_call_stack(const struct skid_attr *attr)
{
	return (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) &&
	       (attr->sample_type & PERF_SAMPLE_BRANCH_STACK);
}

/** Says where the record that gave @cause lies. */
SKID_COLD struct skid_error *skid_record_corrupt(struct skid_error *cause, const struct skid_block *block,
						 const struct skid_record *record);
