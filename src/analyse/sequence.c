#include "analyse/sequence.h"

static int compare_moments(const void *left, const void *right)
{
	const struct skid_moment *a = left, *b = right;
	return SKID_COMPARE(a->time, b->time) ?: SKID_COMPARE(a->node, b->node) ?: SKID_COMPARE(a->period, b->period);
}

static void sort_thread(void *context, size_t index, SKID_UNUSED unsigned worker)
{
	const struct skid_thread_sequence *thread = &((struct skid_sequence *)context)->threads.items[index];
	qsort(thread->moments, thread->count, sizeof(*thread->moments), compare_moments);
}

static int compare_threads(const void *left, const void *right)
{
	const struct skid_thread_sequence *a = left, *b = right;
	return SKID_COMPARE(b->period, a->period) ?: SKID_COMPARE(a->root, b->root);
}

struct skid_error *skid_sequence_build(struct skid_sequence *sequence, struct skid_stacks *stacks)
{
	const struct skid_side *side = stacks->sides;
	const struct skid_graph *graph = &sequence->graph;
	SKID_TRY(skid_stacks_label(stacks, SKID_ROOTS_THREADS, SKID_GRAIN_FUNCTION));
	SKID_TRY(skid_graph_build(&sequence->graph, stacks, 0, SIZE_MAX));
	sequence->span = skid_graph_span(graph, side);
	sequence->moments = calloc(skid_side_series(side)->kept.samples + 1, sizeof(*sequence->moments));
	SKID_AUTO(skid_heap) uint32_t *thread_of = calloc(graph->nodes.count, sizeof(*thread_of));
	if (!sequence->moments || !thread_of)
		return skid_error_nomem();

	struct skid_moment *room = sequence->moments;
	for (uint32_t id = 1; id < graph->nodes.count;) {
		struct skid_thread_sequence thread = { &stacks->labels.items[graph->nodes.items[id].label], id,
						       .moments = room };
		do {
			thread_of[id] = (uint32_t)sequence->threads.count;
			room += graph->nodes.items[id].self.samples;
			thread.period += graph->nodes.items[id].self.period;
		} while (++id < graph->nodes.count && graph->nodes.items[id].parent);
		thread.end = id;
		if (!SKID_VEC_PUSH(&sequence->threads, thread))
			return skid_error_nomem();
	}
	bool is_wall = skid_side_is_wall(side);
	SKID_VEC_EACH(moments, &side->profile->moments) {
		SKID_VEC_EACH(moment, moments) {
			uint32_t node = graph->of_node[0][moment->node];
			if (!node || !sequence->threads.count)
				continue;
			struct skid_thread_sequence *thread = &sequence->threads.items[thread_of[node]];
			thread->moments[thread->count++] = (struct skid_moment){ skid_moment_start(moment, is_wall),
										 moment->period, node, moment->tid };
		}
	}
	SKID_VEC_SORT(&sequence->threads, compare_threads);
	skid_parallel_for(skid_side_input(side)->threads, sequence->threads.count, sort_thread, sequence);
	return NULL;
}

void skid_sequence_cleanup(struct skid_sequence *sequence)
{
	skid_graph_cleanup(&sequence->graph);
	SKID_VEC_FREE(&sequence->threads);
	free(sequence->moments);
}
