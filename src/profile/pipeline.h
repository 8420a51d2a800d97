/*
 * pipeline.h: turns blocks of records into samples that know their thread and address space.
 *
 * The calling thread orders records, applies side-band ones and cuts the rest into batches. Workers decode the
 * batches and call the consumer. What the consumer writes comes back to the calling thread in record order.
 */
#pragma once

#include "perfdata/block.h"
#include "perfdata/header.h"
#include "process/task.h"

/** One record in its context. It is valid only during the call that receives it. */
struct skid_hit {
	const struct skid_record *record;
	uint64_t file_offset;
	const struct skid_recorded_event *event; /* NULL for a tool's record. */
	const struct skid_task *task; /* Never NULL for a sample. For a side-band record, as it left the thread. */
	struct skid_sample sample; /* For a record that is not a sample, its sample_id. */
	const char *cgroup; /* The path of sample.cgroup, if it is known. It lives as long as a comm does. */
};

struct skid_placed_sample;

struct skid_consumer {
	void *context;
	/* Hits come in time order. Without this they are ordered only against side-band records, which is faster. */
	bool ordered;
	/* Asks skid_input_run() for all side-band records, and for samples without skid_pipeline_interpret(). */
	bool verbatim;
	bool as_perf_script; /* In perf's files, a thread loses its name at its EXIT record. */
	bool ignores_threads; /* A sample's task may then be that of a neighbour, which is faster. */

	/* On any thread; @worker is below the thread count and is never used by two threads at once. */
	struct skid_error *(*sample)(void *context, unsigned worker, const struct skid_hit *hit, struct skid_buf *out);
	/*
	 * May be NULL. Takes the place of `sample`, and is faster, for neighbours that have the event and task of @hit,
	 * and no field after the period. They are SKID_PLACED_BATCH at most, and may be overwritten.
	 */
	struct skid_error *(*placed_samples)(void *context, unsigned worker, const struct skid_hit *hit,
					     struct skid_placed_sample *samples, size_t count);
	/* As `sample`, for every other record. May be NULL. */
	struct skid_error *(*other)(void *context, unsigned worker, const struct skid_hit *hit, struct skid_buf *out);
	/* On the calling thread, with what one batch wrote to `out`. May be NULL. */
	struct skid_error *(*emit)(void *context, struct skid_buf *out);
};

enum {
	SKID_RECORD_TYPE_LIMIT = 128,
	SKID_PLACED_BATCH = 32,
};

struct skid_record_counts {
	uint64_t by_type[SKID_RECORD_TYPE_LIMIT]; /* The last also counts all higher types. */
	uint64_t unknown_event; /* Samples whose id belongs to no event. */
	uint64_t lost_in_ring; /* The sum over LOST records. */
	uint64_t lost_samples, filtered_samples; /* The sums over LOST_SAMPLES records. */
};

struct skid_pipeline;

/** All arguments must outlive the pipeline, and the comm of each task lives as long as it does. */
SKID_MUST_USE struct skid_error *skid_pipeline_new(const struct skid_header *header, struct skid_binaries *binaries,
						   const struct skid_consumer *consumer, unsigned threads,
						   struct skid_pipeline **out);
void skid_pipeline_free(struct skid_pipeline *pipeline);
SKID_DEFINE_AUTO(skid_pipeline);

/**
 * Call before the first block to get samples as perf shows them. One that holds counters gives a hit for each that
 * advanced, with that advance as its period. One with a stack of calls in its branches gets that as its callchain.
 */
void skid_pipeline_interpret(struct skid_pipeline *pipeline);

/** Likewise, to have those stacks of calls stitched as well. */
SKID_MUST_USE struct skid_error *skid_pipeline_stitch(struct skid_pipeline *pipeline);

/** Takes the caller's reference to @block. Records are released as FINISHED_ROUND records allow. */
SKID_MUST_USE struct skid_error *skid_pipeline_feed(struct skid_pipeline *pipeline, struct skid_block *block);
SKID_MUST_USE struct skid_error *skid_pipeline_feed_copy(struct skid_pipeline *pipeline,
							 const struct skid_buf *records);
/** Waits until every released record has been consumed and emitted. */
SKID_MUST_USE struct skid_error *skid_pipeline_sync(struct skid_pipeline *pipeline);
/** Releases all records, then syncs. */
SKID_MUST_USE struct skid_error *skid_pipeline_finish(struct skid_pipeline *pipeline);

const struct skid_record_counts *skid_pipeline_counts(const struct skid_pipeline *pipeline);

/** The threads and mappings as the released records left them. */
struct skid_machine *skid_pipeline_machine(struct skid_pipeline *pipeline);
