#include "analyse/timeline.h"

#include <stdatomic.h>

enum {
	WORD_BITS = 64
};

/* A set of small numbers that gives them back in order. */
struct marks {
	uint64_t *words;
	size_t word_count, next_word;
};

static struct marks marks_new(size_t limit)
{
	return (struct marks){ calloc(limit / WORD_BITS + 1, sizeof(uint64_t)), limit / WORD_BITS + 1, 0 };
}

static void marks_cleanup(struct marks *marks)
{
	free(marks->words);
}

SKID_INLINE void mark(struct marks *marks, uint32_t number)
{
	marks->words[number / WORD_BITS] |= (uint64_t)1 << number % WORD_BITS;
}

/* Removes the lowest. Gives SKID_NO_ID once the set is empty, after which it may be filled again. */
SKID_INLINE uint32_t take_mark(struct marks *marks)
{
	for (; marks->next_word < marks->word_count; marks->next_word++) {
		uint64_t *word = &marks->words[marks->next_word];
		if (*word) {
			uint32_t number = (uint32_t)marks->next_word * WORD_BITS + __builtin_ctzll(*word);
			*word &= *word - 1;
			return number;
		}
	}
	marks->next_word = 0;
	return SKID_NO_ID;
}

struct thread {
	struct skid_thread_name name;
	uint64_t period;
	uint32_t root, lane;
};

/* Neighbouring moments that reach into one slice. */
struct run {
	const struct skid_moment *first, *end;
};

typedef SKID_VEC(struct run) runs;

struct builder {
	struct skid_timeline *timeline;
	const struct skid_side *side;
	const struct skid_graph *graph;
	SKID_VEC(struct thread) threads;
	uint32_t *track_of_node; /* Plus one; 0 for another event's. */
	bool spreads; /* A sample covers the period before its time. */
	uint64_t start;
	runs *runs_of_slice;
	struct skid_weight *sums[SKID_MAX_THREADS]; /* By worker and track. */
	atomic_bool failed;
};

static void builder_cleanup(struct builder *builder)
{
	SKID_VEC_FREE(&builder->threads);
	free(builder->track_of_node);
	for (size_t i = 0; builder->runs_of_slice && i < builder->timeline->slice_count; i++)
		SKID_VEC_FREE(&builder->runs_of_slice[i]);
	free(builder->runs_of_slice);
	for (size_t i = 0; i < SKID_COUNT(builder->sums); i++)
		free(builder->sums[i]);
}

static int compare_names(const struct skid_thread_name *a, const struct skid_thread_name *b)
{
	return SKID_COMPARE(a->tid, b->tid) ?: SKID_COMPARE(a->pid, b->pid) ?: strcmp(a->command, b->command);
}

static int compare_by_name(const void *left, const void *right)
{
	return compare_names(&((const struct thread *)left)->name, &((const struct thread *)right)->name);
}

static int compare_by_weight(const void *left, const void *right)
{
	const struct thread *a = left, *b = right;
	return SKID_COMPARE(b->period, a->period) ?: compare_names(&a->name, &b->name);
}

static int compare_by_lane(const void *left, const void *right)
{
	return SKID_COMPARE(((const struct thread *)left)->lane, ((const struct thread *)right)->lane);
}

/* On a hybrid processor a thread has several contexts. Each gets the weight of all. */
static bool list_threads(struct builder *builder)
{
	const struct skid_side *side = builder->side;
	SKID_VEC_EACH(context, &side->profile->contexts) {
		struct thread thread = { skid_side_thread(side, context),
					 skid_node_total(side->profile, context->root).period, context->root, 0 };
		if (skid_side_has(side, context) && !SKID_VEC_PUSH(&builder->threads, thread))
			return false;
	}
	SKID_VEC_SORT(&builder->threads, compare_by_name);
	struct thread *threads = builder->threads.items;
	for (size_t first = 0, end = 0; first < builder->threads.count;) {
		uint64_t period = 0;
		for (; end < builder->threads.count && !compare_by_name(&threads[first], &threads[end]); end++)
			period += threads[end].period;
		while (first < end)
			threads[first++].period = period;
	}
	SKID_VEC_SORT(&builder->threads, compare_by_weight);
	return true;
}

static bool assign_lanes(struct builder *builder, size_t max_threads)
{
	struct skid_timeline *timeline = builder->timeline;
	SKID_AUTO(skid_intern) struct skid_intern commands = { 0 };
	SKID_VEC_EACH(thread, &builder->threads) {
		if (thread > builder->threads.items && !compare_by_name(thread - 1, thread)) {
			thread->lane = thread[-1].lane;
			continue;
		}
		struct skid_lane lane = { .name = thread->name };
		thread->lane = (uint32_t)timeline->lanes.count;
		if (thread->lane >= max_threads) {
			uint32_t command = skid_intern_add(&commands, lane.name.command, strlen(lane.name.command));
			if (command == SKID_NO_ID)
				return false;
			thread->lane = (uint32_t)(max_threads + SKID_MIN(command, max_threads));
			lane.name = (struct skid_thread_name){ .command = command < max_threads ? lane.name.command
												: NULL };
		}
		if (thread->lane == timeline->lanes.count && !SKID_VEC_PUSH(&timeline->lanes, lane))
			return false;
		timeline->lanes.items[thread->lane].thread_count++;
		timeline->lanes.items[thread->lane].period += thread->period;
	}
	SKID_VEC_SORT(&builder->threads, compare_by_lane);
	return true;
}

static bool find_tracks(struct builder *builder)
{
	struct skid_timeline *timeline = builder->timeline;
	const struct skid_node *nodes = builder->side->profile->nodes;
	const uint32_t *of_node = builder->graph->of_node[0];
	SKID_AUTO(marks) struct marks marks = marks_new(builder->graph->nodes.count);
	SKID_AUTO(skid_heap) uint32_t *track_of = calloc(builder->graph->nodes.count, sizeof(*track_of));
	SKID_AUTO(skid_vec) SKID_VEC(uint32_t) leaves = { 0 };
	if (!marks.words || !track_of)
		return false;
	SKID_VEC_EACH(thread, &builder->threads) {
		for (uint32_t id = thread->root; id < nodes[thread->root].end; id++) {
			if (nodes[id].stacks_before == nodes[id + 1].stacks_before)
				continue;
			mark(&marks, of_node[id]);
			if (!SKID_VEC_PUSH(&leaves, id))
				return false;
		}
		if (thread + 1 < builder->threads.items + builder->threads.count && thread[1].lane == thread->lane)
			continue;
		struct skid_lane *lane = &timeline->lanes.items[thread->lane];
		lane->first_track = timeline->tracks.count;
		for (uint32_t node; (node = take_mark(&marks)) != SKID_NO_ID; lane->track_count++) {
			if (!SKID_VEC_PUSH(&timeline->tracks, node))
				return false;
			track_of[node] = (uint32_t)timeline->tracks.count;
		}
		SKID_VEC_EACH(leaf, &leaves)
			builder->track_of_node[*leaf] = track_of[of_node[*leaf]];
		leaves.count = 0;
	}
	return true;
}

struct skid_time_span skid_graph_span(const struct skid_graph *graph, const struct skid_side *side)
{
	bool spreads = skid_side_is_wall(side);
	bool is_alone = side->analysis->sections.list.count == 1;
	struct skid_time_span span = { UINT64_MAX, 0 };
	SKID_VEC_EACH(moments, &side->profile->moments) {
		SKID_VEC_EACH(moment, moments) {
			if (is_alone || graph->of_node[0][moment->node]) {
				span.start = SKID_MIN(span.start, skid_moment_start(moment, spreads));
				span.end = SKID_MAX(span.end, moment->time);
			}
		}
	}
	span.start = SKID_MIN(span.start, span.end);
	return span;
}

/* Another event's moments may lie outside the span. They join the nearest slice, where they are passed over. */
static size_t slice_at(const struct builder *builder, uint64_t time)
{
	uint64_t slice = (time - SKID_MIN(time, builder->start)) / builder->timeline->slice_ns;
	return SKID_MIN(slice, builder->timeline->slice_count - 1);
}

static bool cut_into_runs(struct builder *builder, const skid_moments *moments)
{
	const struct skid_moment *next = moments->items, *end = next + moments->count;
	uint64_t length = builder->timeline->slice_ns;
	while (next < end) {
		size_t first = slice_at(builder, skid_moment_start(next, builder->spreads)),
		       last = slice_at(builder, next->time);
		struct run run = { .first = next++ };
		uint64_t from = builder->start + last * length;
		while (first == last && next < end && next->time - from < length &&
		       skid_moment_start(next, builder->spreads) >= from)
			next++;
		run.end = next;
		for (size_t slice = first; slice <= last; slice++) {
			if (!SKID_VEC_PUSH(&builder->runs_of_slice[slice], run))
				return false;
		}
	}
	return true;
}

/* The part of @moment that lies in the slice that begins at @from. */
static struct skid_weight part_of(const struct builder *builder, const struct skid_moment *moment, uint64_t from)
{
	uint64_t since = moment->time - from, length = builder->timeline->slice_ns;
	uint64_t left = from == builder->start ? moment->period : SKID_MIN(moment->period, since);
	return (struct skid_weight){ since < length, left - (since < length ? 0 : SKID_MIN(left, since - length)) };
}

static void fill_slice(void *context, size_t index, unsigned worker)
{
	struct builder *builder = context;
	struct skid_timeline *timeline = builder->timeline;
	if (!builder->sums[worker])
		builder->sums[worker] = calloc(timeline->tracks.count + 1, sizeof(struct skid_weight));
	struct skid_weight *sums = builder->sums[worker];
	SKID_AUTO(marks) struct marks marks = marks_new(timeline->tracks.count);
	if (!sums || !marks.words) {
		builder->failed = true;
		return;
	}
	uint64_t from = builder->start + index * timeline->slice_ns;
	SKID_VEC_EACH(run, &builder->runs_of_slice[index]) {
		for (const struct skid_moment *moment = run->first; moment < run->end; moment++) {
			uint32_t track = builder->track_of_node[moment->node];
			if (!track--)
				continue;
			mark(&marks, track);
			skid_weight_add(&sums[track], builder->spreads ? part_of(builder, moment, from)
								       : (struct skid_weight){ 1, moment->period });
		}
	}
	struct skid_slice slice = { 0 };
	for (uint32_t track; (track = take_mark(&marks)) != SKID_NO_ID; sums[track] = (struct skid_weight){ 0 }) {
		if (!SKID_VEC_PUSH(&slice.cells, (struct skid_slice_cell){ track, sums[track] }))
			builder->failed = true;
	}
	timeline->slices[index] = slice;
}

/* The shortest of 1, 2, 5, 10, 20 and so on that cuts @length into at most @max_slices. */
static uint64_t round_length(uint64_t length, size_t max_slices)
{
	uint64_t step = 1;
	for (unsigned i = 0; length / step >= max_slices; i++) {
		if (step > UINT64_MAX / 3)
			return UINT64_MAX;
		step = i % 3 == 1 ? step / 2 * 5 : step * 2;
	}
	return step;
}

struct skid_error *skid_timeline_build(struct skid_timeline *timeline, const struct skid_stacks *stacks,
				       const struct skid_graph *graph, size_t max_threads, size_t max_slices)
{
	const struct skid_side *side = stacks->sides;
	struct skid_time_span span = skid_graph_span(graph, side);
	SKID_AUTO(builder) struct builder builder = { timeline, side, graph, .start = span.start };
	builder.spreads = skid_side_is_wall(side);
	timeline->slice_ns = round_length(span.end - span.start, max_slices);
	timeline->slice_count = (span.end - span.start) / timeline->slice_ns + 1;
	timeline->slices = calloc(timeline->slice_count, sizeof(*timeline->slices));
	builder.runs_of_slice = calloc(timeline->slice_count, sizeof(*builder.runs_of_slice));
	builder.track_of_node = calloc((size_t)side->profile->node_count + 1, sizeof(*builder.track_of_node));
	if (!timeline->slices || !builder.runs_of_slice || !builder.track_of_node || !list_threads(&builder) ||
	    !assign_lanes(&builder, max_threads) || !find_tracks(&builder))
		return skid_error_nomem();
	SKID_VEC_EACH(moments, &side->profile->moments) {
		if (!cut_into_runs(&builder, moments))
			return skid_error_nomem();
	}
	skid_parallel_for(skid_side_input(side)->threads, timeline->slice_count, fill_slice, &builder);
	return builder.failed ? skid_error_nomem() : NULL;
}

void skid_timeline_cleanup(struct skid_timeline *timeline)
{
	SKID_VEC_FREE(&timeline->lanes);
	SKID_VEC_FREE(&timeline->tracks);
	for (size_t i = 0; timeline->slices && i < timeline->slice_count; i++)
		SKID_VEC_FREE(&timeline->slices[i].cells);
	free(timeline->slices);
	*timeline = (struct skid_timeline){ 0 };
}
