#include "profile/order.h"

enum {
	RUN_BYTES = 128 << 10, /* Runs are cut here, so that work divides evenly. */
	LANE_RUNS = 1024,
	RUN_OVERHEAD = 256, /* At most this much memory keeps track of one. */
	HELD_BYTES = 512 << 20, /* Past this much memory with no round, the oldest is released. */
};

struct run {
	uint64_t time, arrival; /* The order: the first record's time, then the run's number. */
	uint64_t last_time;
	struct skid_stretch records;
	struct lane *lane;
};

/* Runs that arrived already in order behind one in the heap. They wait here, which keeps the heap small. */
struct lane {
	SKID_VEC(struct run) runs;
	size_t next;
	uint64_t last_time;
};

struct heap {
	SKID_VEC(struct run) runs;
	struct lane *open_lane; /* That of the run which arrived last, unless it has been used up. */
};

struct skid_order {
	const struct skid_header *header;
	enum skid_order_kind kind;
	struct heap samples, others;
	uint64_t arrivals;
	uint64_t latest_time, previous_round_time, released_time;
	size_t held_bytes;
	bool has_backlog;
	struct skid_block *lent; /* Keeps the last stretch alive. */
};

struct skid_order *skid_order_new(const struct skid_header *header, enum skid_order_kind kind)
{
	struct skid_order *order = calloc(1, sizeof(*order));
	if (order)
		*order = (struct skid_order){ .header = header, .kind = kind };
	return order;
}

static void lane_free(struct lane *lane)
{
	while (lane->next < lane->runs.count)
		skid_block_unref(lane->runs.items[lane->next++].records.block);
	SKID_VEC_FREE(&lane->runs);
	free(lane);
}

static void heap_cleanup(struct heap *heap)
{
	SKID_VEC_EACH(run, &heap->runs) {
		skid_block_unref(run->records.block);
		lane_free(run->lane);
	}
	SKID_VEC_FREE(&heap->runs);
}

void skid_order_free(struct skid_order *order)
{
	if (!order)
		return;
	heap_cleanup(&order->samples);
	heap_cleanup(&order->others);
	skid_block_unref(order->lent);
	free(order);
}

SKID_INLINE bool precedes(const struct run *a, const struct run *b)
{
	return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

static bool heap_push(struct heap *heap, struct run *run)
{
	run->lane = heap->open_lane;
	if (run->lane && run->time >= run->lane->last_time && run->lane->runs.count < LANE_RUNS) {
		run->lane->last_time = run->last_time;
		return SKID_VEC_PUSH(&run->lane->runs, *run);
	}
	if (!SKID_VEC_RESERVE(&heap->runs, 1) || !(run->lane = heap->open_lane = calloc(1, sizeof(*run->lane))))
		return false;
	run->lane->last_time = run->last_time;
	struct run *runs = heap->runs.items;
	size_t hole = heap->runs.count++;
	for (; hole && precedes(run, &runs[(hole - 1) / 2]); hole = (hole - 1) / 2)
		runs[hole] = runs[(hole - 1) / 2];
	runs[hole] = *run;
	return true;
}

static struct run *earlier_child(struct heap *heap, size_t parent)
{
	size_t child = parent * 2 + 1;
	if (child >= heap->runs.count)
		return NULL;
	struct run *left = &heap->runs.items[child];
	return child + 1 < heap->runs.count && precedes(left + 1, left) ? left + 1 : left;
}

static void heap_replace_top(struct heap *heap, struct run run)
{
	struct run *hole = heap->runs.items, *child;
	for (; (child = earlier_child(heap, hole - heap->runs.items)) && precedes(child, &run); hole = child)
		*hole = *child;
	*hole = run;
}

/* What takes the place of the top run once that is used up. */
static struct run heap_successor(struct heap *heap)
{
	struct lane *lane = heap->runs.items[0].lane;
	if (lane->next < lane->runs.count) {
		/* A round can be larger than the cache. */
		const struct skid_stretch *soon =
			&lane->runs.items[SKID_MIN(lane->next + 2, lane->runs.count - 1)].records;
		__builtin_prefetch(soon->first);
		__builtin_prefetch((const uint8_t *)soon->first + 64);
		return lane->runs.items[lane->next++];
	}
	if (heap->open_lane == lane)
		heap->open_lane = NULL;
	lane_free(lane);
	return heap->runs.items[--heap->runs.count];
}

SKID_INLINE uint64_t u64_at(const struct skid_record *record, size_t offset)
{
	return *(const skid_u64 *)((const uint8_t *)record + offset);
}

/* Without sample_id_all, side-band records have no time, and only the order of the file relates samples to them. */
SKID_INLINE size_t sample_time_offset(const struct skid_recorded_event *event)
{
	return event->attr.flags & SKID_ATTR_SAMPLE_ID_ALL ? event->layout.sample_time : 0;
}

SKID_INLINE const struct skid_recorded_event *event_of(const struct skid_order *order, const struct skid_record *record)
{
	return record->type < SKID_RECORD_FIRST_TOOL_TYPE ? skid_header_event_of(order->header, record) : NULL;
}

SKID_INLINE bool fits(const struct skid_recorded_event *event, const struct skid_record *record)
{
	if (!event)
		return true;
	return record->size >= (record->type == PERF_RECORD_SAMPLE ? event->layout.sample_fixed_size
								   : sizeof(*record) + event->layout.trailer_size);
}

SKID_INLINE uint64_t time_of(const struct skid_recorded_event *event, const struct skid_record *record)
{
	uint64_t time = 0;
	if (event && record->type == PERF_RECORD_SAMPLE)
		time = sample_time_offset(event) ? u64_at(record, event->layout.sample_time) : 0;
	else if (event && event->layout.trailer_time)
		time = u64_at(record, record->size - event->layout.trailer_time);
	return time == UINT64_MAX ? 0 : time;
}

/* The hot loop: extends a run of samples over those of the same event and thread. */
static void extend_uniform(const struct skid_order *order, struct run *run, const struct skid_record *limit)
{
	const struct skid_recorded_event *event = run->records.uniform_event;
	size_t time_offset = sample_time_offset(event);
	size_t tid_offset = order->kind == SKID_ORDER_IGNORING_THREADS ? 0 : event->layout.sample_tid;
	size_t id_offset = order->header->events.count > 1 ? event->layout.sample_id : 0;
	size_t smallest = event->layout.sample_fixed_size;
	const struct skid_record *record = run->records.end;
	uint64_t thread = u64_at(run->records.first, tid_offset), id = u64_at(run->records.first, id_offset);
	uint64_t last_time = run->last_time;

	while (record < limit && record->type == PERF_RECORD_SAMPLE && record->size >= smallest) {
		__builtin_prefetch((const uint8_t *)record + 2048);
		if ((tid_offset && u64_at(record, tid_offset) != thread) ||
		    (id_offset && u64_at(record, id_offset) != id))
			break;
		uint64_t time = time_offset ? u64_at(record, time_offset) : 0;
		if (time < last_time || time == UINT64_MAX)
			break;
		last_time = time;
		record = skid_record_next(record);
	}
	run->records.end = record;
	run->last_time = last_time;
}

/* The longest sorted run that starts with @first, which fits its @event. */
static struct run find_run(const struct skid_order *order, const struct skid_recorded_event *event,
			   const struct skid_record *first, const struct skid_record *limit)
{
	bool of_samples = first->type == PERF_RECORD_SAMPLE;
	struct run run = { .time = time_of(event, first), .records = { first, .end = skid_record_next(first) } };
	run.last_time = run.time;
	if (of_samples && event) {
		run.records.uniform_event = event;
		extend_uniform(order, &run, limit);
	}

	for (const struct skid_record *record; (record = run.records.end) < limit;) {
		if ((record->type == PERF_RECORD_SAMPLE) != of_samples || record->type == SKID_RECORD_FINISHED_ROUND)
			break;
		/* A long uniform run is worth more alone: it is stamped without another look at its samples. */
		if (run.records.uniform_event && (const uint8_t *)record - (const uint8_t *)first > 2048)
			break;
		event = event_of(order, record);
		if (!fits(event, record) || time_of(event, record) < run.last_time)
			break;
		run.last_time = time_of(event, record);
		run.records.end = skid_record_next(record);
		run.records.uniform_event = NULL;
	}
	return run;
}

static size_t held_size(const struct skid_stretch *records)
{
	return records->block->mapped ? 0 : (const uint8_t *)records->end - (const uint8_t *)records->first;
}

/* Such as a COMPRESSED. It has no time, and changes no thread. */
static bool is_lone_tool_record(const struct skid_stretch *records)
{
	return records->first->type >= SKID_RECORD_FIRST_TOOL_TYPE && skid_record_next(records->first) == records->end;
}

struct skid_error *skid_order_add(struct skid_order *order, struct skid_block *block,
				  const struct skid_record **position)
{
	const uint8_t *end = block->data + block->size;
	for (const uint8_t *at; (at = (const uint8_t *)*position) < end;) {
		const struct skid_record *first = *position;
		if (first->type == SKID_RECORD_FINISHED_ROUND)
			break;
		const struct skid_recorded_event *event = event_of(order, first);
		if (!fits(event, first))
			return skid_error_new("its %u bytes are too few for the fields of event '%s'", first->size,
					      event->name);

		struct run run = find_run(order, event, first, (const void *)(at + SKID_MIN(end - at, RUN_BYTES)));
		if (SKID_UNLIKELY(run.time <= order->released_time) && order->has_backlog &&
		    !is_lone_tool_record(&run.records))
			break;
		run.arrival = order->arrivals++;
		run.records.block = block;
		if (!heap_push(first->type == PERF_RECORD_SAMPLE ? &order->samples : &order->others, &run))
			return skid_error_nomem();
		skid_block_ref(block);
		order->latest_time = SKID_MAX(order->latest_time, run.last_time);
		order->held_bytes += held_size(&run.records) + RUN_OVERHEAD;
		*position = run.records.end;
	}
	return NULL;
}

void skid_order_end_round(struct skid_order *order)
{
	order->has_backlog = true;
	order->released_time = order->previous_round_time;
	order->previous_round_time = order->latest_time;
}

bool skid_order_has_backlog(const struct skid_order *order)
{
	return order->has_backlog;
}

void skid_order_release_all(struct skid_order *order)
{
	order->released_time = UINT64_MAX;
}

/* Lowers @limit to the latest time that @run may reach before @rival is due. */
static uint64_t stop_before(const struct run *run, const struct run *rival, uint64_t limit)
{
	if (!rival)
		return limit;
	uint64_t latest = run->arrival < rival->arrival ? rival->time : rival->time - 1;
	return SKID_MIN(limit, latest);
}

bool skid_order_next(struct skid_order *order, struct skid_stretch *out)
{
	skid_block_unref(SKID_TAKE(order->lent));
	struct run *sample = order->samples.runs.count ? order->samples.runs.items : NULL;
	struct run *other = order->others.runs.count ? order->others.runs.items : NULL;
	bool take_samples = sample && (!other || precedes(sample, other));
	const struct run *top = take_samples ? sample : other;
	uint64_t limit = top && order->held_bytes > HELD_BYTES ? top->last_time : order->released_time;
	if (!top || top->time > limit) {
		order->has_backlog = false;
		return false;
	}

	struct heap *heap = take_samples ? &order->samples : &order->others;
	struct run run = *top;
	limit = stop_before(&run, take_samples ? other : sample, limit);
	if (!take_samples || order->kind == SKID_ORDER_ALL)
		limit = stop_before(&run, earlier_child(heap, 0), limit);

	*out = run.records;
	if (run.last_time <= limit) {
		order->lent = run.records.block;
		order->held_bytes -= RUN_OVERHEAD;
		run = heap_successor(heap);
	} else {
		const struct skid_recorded_event *event = run.records.uniform_event;
		const struct skid_record *record = run.records.first;
		do {
			record = skid_record_next(record);
			run.time = time_of(event ? event : event_of(order, record), record);
		} while (run.time <= limit && skid_record_next(record) < run.records.end);
		out->end = run.records.first = record;
	}
	heap_replace_top(heap, run);
	order->held_bytes -= held_size(out);
	return true;
}
