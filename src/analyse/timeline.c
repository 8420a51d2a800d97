#include "analyse/timeline.h"

#include <stdatomic.h>

#include "base/pages.h"
#include "base/radix.h"

enum {
	WORD_BITS = 64
};

/* Neighbouring moments of one thread, in order of time. */
struct run {
	const struct skid_moment *first, *end;
	uint32_t thread, lane;
};

struct thread {
	const char *command;
	uint32_t tid, id;
	uint64_t period;
};

/* What one worker sums a lane's slice in. The bits give the nodes back in order, with no sorting. */
struct scratch {
	_Alignas(64) struct skid_weight *sums; /* By node. */
	uint64_t *used_nodes, *used_words; /* A bit for each sum, and one for each word of those. */
	SKID_VEC(struct skid_slice_cell) cells;
};

typedef SKID_VEC(const struct run *) run_list;

struct builder {
	struct skid_timeline *timeline;
	const struct skid_side *side;
	const struct skid_graph *graph;
	const struct skid_timeline_options *options;
	bool is_wall;
	struct skid_time_span span;
	SKID_VEC(struct run) runs;
	SKID_VEC(struct thread) threads;
	struct skid_map thread_ids; /* By tid and command, plus one. */
	struct skid_intern commands;
	run_list *runs_of_slice; /* Each in order of lane. */
	atomic_bool failed;
	struct scratch scratch[SKID_MAX_THREADS];
};

static void builder_cleanup(struct builder *builder)
{
	SKID_VEC_FREE(&builder->runs);
	SKID_VEC_FREE(&builder->threads);
	skid_map_cleanup(&builder->thread_ids);
	skid_intern_cleanup(&builder->commands);
	for (size_t i = 0; builder->runs_of_slice && i < builder->timeline->slice_count; i++)
		SKID_VEC_FREE(&builder->runs_of_slice[i]);
	free(builder->runs_of_slice);
	for (struct scratch *each = builder->scratch; each < builder->scratch + SKID_MAX_THREADS; each++) {
		free(each->sums);
		free(each->used_nodes);
		SKID_VEC_FREE(&each->cells);
	}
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

struct command {
	uint32_t root, end; /* The nodes of a context. */
	uint32_t id; /* SKID_NO_ID for another event's. */
	const char *name;
};

static int compare_roots(const void *left, const void *right)
{
	return SKID_COMPARE(((const struct command *)left)->root, ((const struct command *)right)->root);
}

static bool add_run(struct builder *builder, struct run run, const struct command *command, uint64_t period)
{
	struct skid_map_entry *id = skid_map_insert(&builder->thread_ids, run.first->tid, command->id);
	struct thread fresh = { command->name, run.first->tid, .id = (uint32_t)builder->threads.count };
	if (!id || (!id->number && !SKID_VEC_PUSH(&builder->threads, fresh)) || !builder->threads.items)
		return false;
	id->number = id->number ?: builder->threads.count;
	run.thread = (uint32_t)id->number - 1;
	builder->threads.items[run.thread].period += period;
	builder->span.start = SKID_MIN(builder->span.start, skid_moment_start(run.first, builder->is_wall));
	builder->span.end = SKID_MAX(builder->span.end, run.end[-1].time);
	return SKID_VEC_PUSH(&builder->runs, run);
}

static bool cut_block(struct builder *builder, const skid_moments *block, const struct command *commands)
{
	for (const struct skid_moment *next = block->items, *end = next + block->count; next < end;) {
		struct run run = { .first = next };
		const struct command *command = &commands[SKID_PARTITION_POINT(
			i, 0, builder->side->profile->contexts.count, commands[i].end <= next->node)];
		uint64_t period = next->period;
		while (++next < end && next->tid == run.first->tid &&
		       next->node - command->root < command->end - command->root && next->time >= next[-1].time &&
		       (!builder->is_wall || skid_moment_start(next, true) >= skid_moment_start(next - 1, true)))
			period += next->period;
		run.end = next;
		if (command->id != SKID_NO_ID && !add_run(builder, run, command, period))
			return false;
	}
	return true;
}

static bool cut_into_runs(struct builder *builder)
{
	const struct skid_profile *profile = builder->side->profile;
	SKID_AUTO(skid_heap) struct command *commands = calloc(profile->contexts.count + 1, sizeof(*commands));
	if (!commands)
		return false;
	for (size_t i = 0; i < profile->contexts.count; i++) {
		const struct skid_context *context = &profile->contexts.items[i];
		const char *name = skid_side_thread(builder->side, context).command;
		uint32_t id = skid_intern_add(&builder->commands, name, strlen(name));
		if (id == SKID_NO_ID)
			return false;
		commands[i] = (struct command){ context->root, profile->nodes[context->root].end,
						skid_side_has(builder->side, context) ? id : SKID_NO_ID, name };
	}
	qsort(commands, profile->contexts.count, sizeof(*commands), compare_roots);
	SKID_VEC_EACH(block, &profile->moments) {
		if (!cut_block(builder, block, commands))
			return false;
	}
	builder->span.start = SKID_MIN(builder->span.start, builder->span.end);
	return true;
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread *a = left, *b = right;
	return SKID_COMPARE(b->period, a->period) ?: SKID_COMPARE(a->tid, b->tid) ?: strcmp(a->command, b->command);
}

static bool assign_lanes(struct builder *builder)
{
	struct skid_timeline *timeline = builder->timeline;
	size_t limit = builder->options->max_threads;
	SKID_AUTO(skid_intern) struct skid_intern shared = { 0 };
	SKID_AUTO(skid_heap) uint32_t *lane_of = calloc(builder->threads.count + 1, sizeof(*lane_of));
	if (!lane_of)
		return false;
	SKID_VEC_SORT(&builder->threads, compare_threads);
	SKID_VEC_EACH(thread, &builder->threads) {
		struct skid_lane lane = { thread->command, .tid = thread->tid };
		size_t index = timeline->lanes.count;
		if (index >= limit) {
			uint32_t command = skid_intern_add(&shared, lane.command, strlen(lane.command));
			if (command == SKID_NO_ID)
				return false;
			index = limit + SKID_MIN(command, limit);
			lane = (struct skid_lane){ .command = command < limit ? lane.command : NULL };
		}
		if ((index == timeline->lanes.count && !SKID_VEC_PUSH(&timeline->lanes, lane)) ||
		    !timeline->lanes.items)
			return false;
		timeline->lanes.items[index].thread_count++;
		lane_of[thread->id] = (uint32_t)index;
	}
	SKID_VEC_EACH(run, &builder->runs)
		run->lane = lane_of[run->thread];
	return true;
}

static size_t slice_at(const struct builder *builder, uint64_t time)
{
	return (time - builder->span.start) / builder->timeline->slice_ns;
}

/* There may be as many runs as samples, which is too many for qsort(). */
static bool list_runs_by_slice(struct builder *builder)
{
	size_t count = builder->runs.count;
	SKID_AUTO(skid_heap) struct skid_sorted *by_lane = skid_big_realloc(NULL, 2 * count, sizeof(*by_lane));
	builder->runs_of_slice = calloc(builder->timeline->slice_count, sizeof(*builder->runs_of_slice));
	if (!by_lane || !builder->runs_of_slice)
		return false;
	for (size_t i = 0; i < count; i++)
		by_lane[i] = (struct skid_sorted){ .word = builder->runs.items[i].lane, .item = (uint32_t)i };
	skid_radix_sort(by_lane, by_lane + count, count);
	for (size_t i = 0; i < count; i++) {
		const struct run *run = &builder->runs.items[by_lane[i].item];
		size_t last = slice_at(builder, run->end[-1].time);
		for (size_t slice = slice_at(builder, skid_moment_start(run->first, builder->is_wall)); slice <= last;
		     slice++) {
			if (!SKID_VEC_PUSH(&builder->runs_of_slice[slice], run))
				return false;
		}
	}
	return true;
}

/* The part of a wall-clock @moment that lies in the slice that begins at @from. */
static struct skid_weight part_of(const struct builder *builder, const struct skid_moment *moment, uint64_t from)
{
	uint64_t since = moment->time - from, length = builder->timeline->slice_ns;
	uint64_t left = from == builder->span.start ? moment->period : SKID_MIN(moment->period, since);
	return (struct skid_weight){ since < length, left - (since < length ? 0 : SKID_MIN(left, since - length)) };
}

static void sum_run(const struct builder *builder, struct scratch *scratch, const struct run *run, size_t slice)
{
	const struct skid_moment *moments = run->first;
	size_t count = run->end - moments;
	uint64_t from = builder->span.start + slice * builder->timeline->slice_ns;
	size_t first = SKID_PARTITION_POINT(i, 0, count, moments[i].time < from);
	size_t end = SKID_PARTITION_POINT(i, first, count,
					  slice_at(builder, skid_moment_start(&moments[i], builder->is_wall)) <= slice);
	for (const struct skid_moment *moment = moments + first; moment < moments + end; moment++) {
		uint32_t node = builder->graph->of_node[0][moment->node], word = node / WORD_BITS;
		scratch->used_nodes[word] |= (uint64_t)1 << node % WORD_BITS;
		scratch->used_words[word / WORD_BITS] |= (uint64_t)1 << word % WORD_BITS;
		skid_weight_add(&scratch->sums[node], builder->is_wall ? part_of(builder, moment, from)
								       : (struct skid_weight){ 1, moment->period });
	}
}

SKID_INLINE uint32_t take_lowest_bit(uint64_t *words, size_t index)
{
	uint32_t number = (uint32_t)index * WORD_BITS + __builtin_ctzll(words[index]);
	words[index] &= words[index] - 1;
	return number;
}

static bool take_sums(struct scratch *scratch, size_t node_count, uint32_t lane)
{
	for (size_t top = 0; top <= node_count / WORD_BITS / WORD_BITS; top++) {
		while (scratch->used_words[top]) {
			if (!SKID_VEC_RESERVE(&scratch->cells, WORD_BITS))
				return false;
			for (uint32_t word = take_lowest_bit(scratch->used_words, top); scratch->used_nodes[word];) {
				uint32_t node = take_lowest_bit(scratch->used_nodes, word);
				scratch->cells.items[scratch->cells.count++] =
					(struct skid_slice_cell){ lane, node, scratch->sums[node] };
				scratch->sums[node] = (struct skid_weight){ 0 };
			}
		}
	}
	return true;
}

static void fill_slice(void *context, size_t slice, unsigned worker)
{
	struct builder *builder = context;
	struct scratch *scratch = &builder->scratch[worker];
	size_t node_count = builder->graph->nodes.count, word_count = node_count / WORD_BITS + 1;
	if (!scratch->sums && !scratch->used_nodes) {
		scratch->sums = skid_big_calloc(node_count, sizeof(*scratch->sums));
		scratch->used_nodes = calloc(2 * word_count, sizeof(*scratch->used_nodes));
	}
	bool done = scratch->sums && scratch->used_nodes;
	scratch->used_words = done ? scratch->used_nodes + word_count : NULL;
	scratch->cells.count = 0;
	const run_list *runs = &builder->runs_of_slice[slice];
	for (size_t i = 0; done && i < runs->count; i++) {
		sum_run(builder, scratch, runs->items[i], slice);
		if (i + 1 == runs->count || runs->items[i + 1]->lane != runs->items[i]->lane)
			done = take_sums(scratch, node_count, runs->items[i]->lane);
	}
	if (done)
		builder->options->take_slice(builder->options->context, slice, scratch->cells.items,
					     scratch->cells.count);
	else
		builder->failed = true;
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

struct skid_error *skid_timeline_build(struct skid_timeline *timeline, const struct skid_side *side,
				       const struct skid_graph *graph, const struct skid_timeline_options *options)
{
	SKID_AUTO(builder)
	struct builder builder = { timeline, side, graph, options, skid_side_is_wall(side), .span.start = UINT64_MAX };
	if (!cut_into_runs(&builder) || !assign_lanes(&builder))
		return skid_error_nomem();
	timeline->slice_ns = round_length(builder.span.end - builder.span.start, options->max_slices);
	timeline->slice_count = slice_at(&builder, builder.span.end) + 1;
	if (!list_runs_by_slice(&builder))
		return skid_error_nomem();
	skid_parallel_for(skid_side_input(side)->threads, timeline->slice_count, fill_slice, &builder);
	return builder.failed ? skid_error_nomem() : NULL;
}

void skid_timeline_cleanup(struct skid_timeline *timeline)
{
	SKID_VEC_FREE(&timeline->lanes);
}
