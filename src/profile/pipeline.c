#include "profile/pipeline.h"

#include "base/cursor.h"
#include "base/text.h"
#include "process/machine.h"
#include "profile/batches.h"
#include "profile/chains.h"
#include "profile/order.h"
#include "profile/stitcher.h"

enum {
	MAX_WAITING = 4096, /* Samples that wait for deferred callchains. Past this, all go on without. */
};

struct waiting_sample {
	struct skid_sample_run span;
	uint64_t cookie;
};

struct skid_pipeline {
	const struct skid_header *header;
	const struct skid_consumer *consumer;
	struct skid_order *order;
	struct skid_machine *machine;
	struct skid_batches batches;
	struct skid_record_counts counts;
	struct skid_stitcher stitcher;
	bool interprets, stitches, forgets_exited;
	struct skid_map counter_values; /* By id, and by thread if the counter is inherited. */
	SKID_VEC(struct waiting_sample) waiting;
	struct skid_map waiting_threads; /* The tids that have samples there. */
};

static struct skid_error *add_counters(struct skid_pipeline *pipeline, struct skid_sample_run span,
				       const struct skid_sample *sample)
{
	const struct skid_attr *attr = &span.event->attr;
	for (size_t i = 0; i < skid_sample_counter_count(attr, sample); i++) {
		struct skid_counter_value counter = skid_sample_counter(attr, sample, i);
		span.counted = skid_header_event_with_id(pipeline->header, counter.id);
		if (!span.counted) {
			pipeline->counts.unknown_event++;
			continue;
		}
		struct skid_map_entry *previous = skid_map_insert(&pipeline->counter_values, counter.id,
								  attr->flags & SKID_ATTR_INHERIT ? sample->tid : 0);
		if (!previous)
			return skid_error_nomem();
		/* A counter goes back only when a new thread takes an old one's id. */
		span.advance = counter.value - (counter.value < previous->number ? 0 : previous->number);
		previous->number = counter.value;
		if (span.advance)
			SKID_TRY(skid_batches_add(&pipeline->batches, span));
	}
	return NULL;
}

static struct skid_error *add_decoded(struct skid_pipeline *pipeline, struct skid_sample_run span,
				      const struct skid_sample *sample)
{
	if (!pipeline->interprets)
		return skid_batches_add(&pipeline->batches, span);
	pipeline->counts.by_type[PERF_RECORD_SAMPLE]++;
	span.cgroup = skid_machine_cgroup(pipeline->machine, sample->cgroup);
	if (sample->read.size && (span.event->attr.read_format & PERF_FORMAT_ID))
		return add_counters(pipeline, span, sample);
	span.counted = span.event;
	span.advance = sample->period;
	return skid_batches_add(&pipeline->batches, span);
}

/* Sends on @sample in a record of its own, or the span's own record if it would be too large. */
static struct skid_error *add_changed(struct skid_pipeline *pipeline, struct skid_sample_run span,
				      const struct skid_sample *sample)
{
	SKID_AUTO(skid_buf) struct skid_buf record = { 0 };
	if (!skid_sample_encode(&record, &span.event->attr, sample))
		return add_decoded(pipeline, span, sample);

	uint8_t *room;
	struct skid_block *block = record.failed ? NULL : skid_block_new(record.size, &room);
	if (!block)
		return skid_error_nomem();
	block->file_offset = skid_record_offset(span.block, span.first);
	span.block = block;
	span.first = memcpy(room, record.data, record.size);
	span.end = skid_record_next(span.first);
	struct skid_error *err = add_decoded(pipeline, span, sample);
	skid_block_unref(block);
	return err;
}

static struct skid_error *add_stitched(struct skid_pipeline *pipeline, struct skid_sample_run span,
				       struct skid_sample sample)
{
	unsigned depth = skid_stitch_depth(pipeline->header, span.event);
	size_t recorded = sample.branch_count;
	if (depth && !sample.branch_counters && !skid_stitch(&pipeline->stitcher, depth, &sample))
		return skid_error_nomem();
	return (sample.branch_count > recorded ? add_changed : add_decoded)(pipeline, span, &sample);
}

/* Sends on a sample that waited, with @count user @frames if they came. */
static struct skid_error *add_joined(struct skid_pipeline *pipeline, struct skid_sample_run span, const void *frames,
				     size_t count)
{
	const struct skid_attr *attr = &span.event->attr;
	struct skid_sample sample;
	skid_sample_init(&sample, attr);
	skid_sample_decode(attr, span.first, &sample);
	SKID_AUTO(skid_buf) struct skid_buf chain = { 0 };
	skid_chain_join_deferred(&sample, frames, count, &chain);
	sample.callchain = (const void *)chain.data;
	sample.callchain_count = chain.size / sizeof(uint64_t);
	return chain.failed ? skid_error_nomem() : add_changed(pipeline, span, &sample);
}

/* Ends the wait of @task's samples, or of all if it is NULL. Those with @cookie get the @frames. */
static struct skid_error *end_waiting(struct skid_pipeline *pipeline, const struct skid_task *task, uint64_t cookie,
				      const void *frames, size_t count)
{
	struct skid_error *err = NULL;
	size_t kept = 0;
	uint32_t tid = task ? task->tid : 0;
	if (task && !skid_map_find(&pipeline->waiting_threads, tid, 0))
		return NULL;
	SKID_VEC_EACH(waiting, &pipeline->waiting) {
		if (task && waiting->span.task->tid != tid) {
			pipeline->waiting.items[kept++] = *waiting;
			continue;
		}
		if (!err && !pipeline->batches.failed)
			err = add_joined(pipeline, waiting->span, frames, waiting->cookie == cookie ? count : 0);
		skid_map_remove(&pipeline->waiting_threads, waiting->span.task->tid, 0);
		skid_task_unref(waiting->span.task);
		skid_block_unref(waiting->span.block);
	}
	pipeline->waiting.count = kept;
	return err;
}

static struct skid_error *apply_deferred(struct skid_pipeline *pipeline, const struct skid_record *record, uint32_t pid,
					 uint32_t tid)
{
	struct skid_cursor body = skid_record_body(record);
	uint64_t cookie = skid_cursor_u64(&body), count = skid_cursor_u64(&body);
	const void *frames = skid_cursor_array(&body, count, sizeof(uint64_t));
	const struct skid_task *task = skid_machine_task(pipeline->machine, pid, tid);
	return task ? end_waiting(pipeline, task, cookie, frames, frames ? count : 0) : skid_error_nomem();
}

SKID_INLINE bool is_unusual(const struct skid_pipeline *pipeline, const struct skid_attr *attr)
{
	return (attr->flags & SKID_ATTR_DEFER_CALLCHAIN) ||
	       (pipeline->interprets &&
		((attr->sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_CGROUP)) || skid_attr_has_call_stack(attr)));
}

/* Such samples depend on other records, so this thread decodes them one by one. */
static struct skid_error *stamp_unusual(struct skid_pipeline *pipeline, struct skid_sample_run span)
{
	struct skid_sample sample;
	skid_sample_init(&sample, &span.event->attr);
	for (const struct skid_record *end = span.end; span.first < end; span.first = span.end) {
		span.end = skid_record_next(span.first);
		if (!skid_sample_decode(&span.event->attr, span.first, &sample))
			return skid_record_corrupt(
				skid_error_new("its fields do not fit its %u bytes", span.first->size), span.block,
				span.first);
		struct waiting_sample waiting = { .span = span };
		if (!skid_chain_is_deferred(&sample, &waiting.cookie)) {
			SKID_TRY(pipeline->stitches ? add_stitched(pipeline, span, sample)
						    : add_decoded(pipeline, span, &sample));
			continue;
		}
		if (pipeline->waiting.count == MAX_WAITING)
			SKID_TRY(end_waiting(pipeline, NULL, 0, NULL, 0));
		if (!skid_map_insert(&pipeline->waiting_threads, span.task->tid, 0) ||
		    !SKID_VEC_PUSH(&pipeline->waiting, waiting))
			return skid_error_nomem();
		skid_task_ref(span.task);
		skid_block_ref(span.block);
	}
	return NULL;
}

/* Reads the pid and tid at @offset, if that is not 0. */
SKID_INLINE void read_thread(const struct skid_record *record, size_t offset, uint32_t *pid, uint32_t *tid)
{
	const skid_u32 *ids = (const void *)((const uint8_t *)record + offset);
	*pid = offset ? ids[0] : UINT32_MAX;
	*tid = offset ? ids[1] : UINT32_MAX;
}

static struct skid_error *stamp_samples(struct skid_pipeline *pipeline, const struct skid_stretch *stretch)
{
	for (const struct skid_record *first = stretch->first, *end; first < stretch->end; first = end) {
		end = stretch->uniform_event ? stretch->end : skid_record_next(first);
		const struct skid_recorded_event *event =
			stretch->uniform_event ?: skid_header_event_of(pipeline->header, first);
		if (!event) {
			pipeline->counts.unknown_event++;
			continue;
		}
		uint32_t pid, tid;
		read_thread(first, event->layout.sample_tid, &pid, &tid);
		struct skid_task *task = skid_machine_task(pipeline->machine, pid, tid);
		if (!task)
			return skid_error_nomem();
		/* Two literals, so that the usual one is built in place: copying what was just stored stalls. */
		if (SKID_UNLIKELY(is_unusual(pipeline, &event->attr)))
			SKID_TRY(stamp_unusual(pipeline, (struct skid_sample_run){ first, end, event, task,
										   .block = stretch->block }));
		else
			SKID_TRY(skid_batches_add(
				&pipeline->batches,
				(struct skid_sample_run){ first, end, event, task, .block = stretch->block }));
	}
	return NULL;
}

static void count_record(struct skid_record_counts *counts, const struct skid_record *record)
{
	counts->by_type[SKID_MIN(record->type, SKID_RECORD_TYPE_LIMIT - 1)]++;
	struct skid_cursor body = skid_cursor_over(record->body, record->size - sizeof(*record));
	if (record->type == PERF_RECORD_LOST) {
		skid_cursor_u64(&body); /* The event's id. */
		counts->lost_in_ring += skid_cursor_u64(&body);
	} else if (record->type == PERF_RECORD_LOST_SAMPLES) {
		*(record->misc & SKID_MISC_FILTERED ? &counts->filtered_samples : &counts->lost_samples) +=
			skid_cursor_u64(&body);
	}
}

static struct skid_error *apply_other(struct skid_pipeline *pipeline, struct skid_block *block,
				      const struct skid_record *record)
{
	count_record(&pipeline->counts, record);
	struct skid_sample_run span = { .first = record, .end = skid_record_next(record), .block = block };
	if (record->type < SKID_RECORD_FIRST_TOOL_TYPE) {
		span.event = skid_header_event_of(pipeline->header, record);
		size_t back = span.event ? span.event->layout.trailer_tid : 0;
		uint32_t pid, tid;
		read_thread(record, back ? record->size - back : 0, &pid, &tid);
		struct skid_error *err = skid_machine_apply(pipeline->machine, record, &pid, &tid);
		if (err)
			return skid_record_corrupt(err, block, record);
		if (record->type == SKID_RECORD_CALLCHAIN_DEFERRED)
			SKID_TRY(apply_deferred(pipeline, record, pid, tid));
		if (pipeline->consumer->other && !(span.task = skid_machine_task(pipeline->machine, pid, tid)))
			return skid_error_nomem();
	}
	if (pipeline->consumer->other)
		SKID_TRY(skid_batches_add(&pipeline->batches, span));
	struct skid_task_record exit;
	if (pipeline->forgets_exited && record->type == PERF_RECORD_EXIT && skid_task_decode(record, &exit))
		skid_machine_forget_name(pipeline->machine, exit.tid);
	return NULL;
}

/* Stops once it has had @most bytes. */
static struct skid_error *take_released(struct skid_pipeline *pipeline, size_t most)
{
	size_t taken = 0;
	for (struct skid_stretch stretch; taken < most && skid_order_next(pipeline->order, &stretch);) {
		taken += (const uint8_t *)stretch.end - (const uint8_t *)stretch.first;
		if (stretch.first->type == PERF_RECORD_SAMPLE) {
			SKID_TRY(stamp_samples(pipeline, &stretch));
			continue;
		}
		for (const struct skid_record *at = stretch.first; at < stretch.end; at = skid_record_next(at))
			SKID_TRY(apply_other(pipeline, stretch.block, at));
	}
	return NULL;
}

/*
 * A round can be many megabytes. Unless the consumer is shown where rounds end, one is sent on at the pace at which the
 * next is read, so that the workers are busy while this thread reads and decompresses.
 */
static struct skid_error *queue_block(struct skid_pipeline *pipeline, struct skid_block *block)
{
	bool is_paced = !pipeline->consumer->other;
	const struct skid_record *position = (const void *)block->data,
				 *end = (const void *)(block->data + block->size);
	for (;;) {
		struct skid_error *err = skid_order_add(pipeline->order, block, &position);
		if (err)
			return skid_record_corrupt(err, block, position);
		if (position == end)
			return take_released(pipeline, is_paced && skid_order_has_backlog(pipeline->order) ? block->size
													   : SIZE_MAX);
		if (position->type != SKID_RECORD_FINISHED_ROUND) {
			SKID_TRY(take_released(pipeline, SIZE_MAX));
			continue;
		}
		skid_order_end_round(pipeline->order);
		SKID_TRY(is_paced ? NULL : take_released(pipeline, SIZE_MAX));
		SKID_TRY(apply_other(pipeline, block, position));
		position = skid_record_next(position);
	}
}

struct skid_error *skid_pipeline_feed(struct skid_pipeline *pipeline, struct skid_block *block)
{
	struct skid_error *err = pipeline->batches.failed ? NULL : queue_block(pipeline, block);
	skid_block_unref(block);
	return err;
}

struct skid_error *skid_pipeline_feed_copy(struct skid_pipeline *pipeline, const struct skid_buf *records)
{
	uint8_t *room;
	struct skid_block *block = records->failed ? NULL : skid_block_new(records->size, &room);
	if (!block)
		return skid_error_nomem();
	if (records->size)
		memcpy(room, records->data, records->size);
	return skid_pipeline_feed(pipeline, block);
}

struct skid_error *skid_pipeline_sync(struct skid_pipeline *pipeline)
{
	SKID_TRY(pipeline->batches.failed ? NULL : take_released(pipeline, SIZE_MAX));
	return skid_batches_sync(&pipeline->batches);
}

struct skid_error *skid_pipeline_finish(struct skid_pipeline *pipeline)
{
	skid_order_release_all(pipeline->order);
	struct skid_error *err = pipeline->batches.failed ? NULL : take_released(pipeline, SIZE_MAX);
	if (!err)
		err = end_waiting(pipeline, NULL, 0, NULL, 0);
	struct skid_error *earlier = skid_batches_sync(&pipeline->batches);
	if (!earlier)
		return err;
	skid_error_free(err);
	return earlier;
}

struct skid_error *skid_pipeline_stitch(struct skid_pipeline *pipeline)
{
	skid_order_free(pipeline->order);
	pipeline->order = skid_order_new(pipeline->header, SKID_ORDER_ALL);
	pipeline->stitches = true;
	return pipeline->order ? NULL : skid_error_nomem();
}

void skid_pipeline_interpret(struct skid_pipeline *pipeline)
{
	pipeline->interprets = true;
	const char *tool = pipeline->header->tool_version;
	pipeline->forgets_exited = pipeline->consumer->as_perf_script && (!tool || !skid_starts_with(tool, "skid"));
}

struct skid_machine *skid_pipeline_machine(struct skid_pipeline *pipeline)
{
	return pipeline->machine;
}

const struct skid_record_counts *skid_pipeline_counts(const struct skid_pipeline *pipeline)
{
	return &pipeline->counts;
}

struct skid_error *skid_pipeline_new(const struct skid_header *header, struct skid_binaries *binaries,
				     const struct skid_consumer *consumer, unsigned threads, struct skid_pipeline **out)
{
	SKID_AUTO(skid_pipeline) struct skid_pipeline *pipeline = calloc(1, sizeof(*pipeline));
	if (!pipeline)
		return skid_error_nomem();
	pipeline->header = header;
	pipeline->consumer = consumer;
	pipeline->order = skid_order_new(header, consumer->ordered	     ? SKID_ORDER_ALL
						 : consumer->ignores_threads ? SKID_ORDER_IGNORING_THREADS
									     : SKID_ORDER_SIDE_BAND);
	pipeline->machine = skid_machine_new(binaries);
	if (!pipeline->order || !pipeline->machine)
		return skid_error_nomem();
	SKID_TRY(skid_batches_init(&pipeline->batches, header, consumer, threads,
				   &pipeline->counts.by_type[PERF_RECORD_SAMPLE]));
	*out = SKID_TAKE(pipeline);
	return NULL;
}

void skid_pipeline_free(struct skid_pipeline *pipeline)
{
	if (!pipeline)
		return;
	pipeline->batches.failed = true;
	skid_error_free(end_waiting(pipeline, NULL, 0, NULL, 0));
	SKID_VEC_FREE(&pipeline->waiting);
	skid_map_cleanup(&pipeline->waiting_threads);
	skid_map_cleanup(&pipeline->counter_values);
	skid_stitcher_cleanup(&pipeline->stitcher);
	skid_batches_cleanup(&pipeline->batches);
	skid_order_free(pipeline->order);
	skid_machine_free(pipeline->machine);
	free(pipeline);
}
