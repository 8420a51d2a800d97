#include "analyse/costs.h"

#include "analyse/flame.h"
#include "base/pages.h"

static void add_cost(struct skid_cost *sum, const struct skid_cost *part)
{
	sum->samples += part->samples;
	sum->period += part->period;
	sum->blocked += part->blocked;
	sum->waiting += part->waiting;
	sum->variance += part->variance;
}

/* Adds the cost of the nodes from @first up to, and without, @end. */
SKID_INLINE void add_range(struct skid_cost *sum, const struct skid_costs *costs, const struct skid_node *first,
			   const struct skid_node *end)
{
	const struct skid_cost *low = &costs->before[first->stacks_before], *high = &costs->before[end->stacks_before];
	add_cost(sum, &(struct skid_cost){ high->samples - low->samples, high->period - low->period,
					   high->blocked - low->blocked, high->waiting - low->waiting,
					   high->variance - low->variance });
}

/*
 * Each sample adds the square of its period. A long wait is timed, not sampled, so it is taken to be as uncertain as
 * the same time on the CPU would be, and no more.
 */
static void add_variances(struct skid_cost *by_stack, const struct skid_side *side)
{
	uint64_t step = (skid_side_is_wall(side) ? skid_side_nominal_period(side) : 0) ?: UINT64_MAX;
	SKID_VEC_EACH(moments, &side->profile->moments) {
		SKID_VEC_EACH(moment, moments)
			by_stack[side->profile->nodes[moment->node].stacks_before].variance +=
				(double)moment->period * (double)SKID_MIN(moment->period, step);
	}
}

/* Other events' samples count as nothing, so that their variances cannot swamp the running sum. */
static void sum_stacks(struct skid_costs *costs, const struct skid_side *side)
{
	const struct skid_profile *profile = side->profile;
	const struct skid_node *nodes = profile->nodes;
	struct skid_cost *by_stack = costs->before + 1;
	if (costs->stacks->side_count > 1) /* Only a comparison reads them. */
		add_variances(by_stack, side);
	SKID_VEC_EACH(context, &profile->contexts) {
		bool counts = skid_side_has(side, context);
		for (uint32_t id = context->root; id < nodes[context->root].end; id++) {
			if (nodes[id].stacks_before == nodes[id + 1].stacks_before)
				continue;
			struct skid_weight self = skid_node_self(profile, id);
			enum skid_label_kind kind =
				costs->stacks->labels.items[side->of_location[nodes[id].location]].kind;
			struct skid_cost *cost = &by_stack[nodes[id].stacks_before];
			*cost = !counts ? (struct skid_cost){ 0 }
					: (struct skid_cost){ self.samples, self.period,
							      kind == SKID_LABEL_BLOCKED ? self.period : 0,
							      kind == SKID_LABEL_WAITING ? self.period : 0,
							      cost->variance };
		}
	}
	uint32_t count = nodes[profile->node_count].stacks_before;
	for (uint32_t i = 0; i < count; i++)
		add_cost(&by_stack[i], &costs->before[i]);
	costs->whole = costs->before[count];
}

struct skid_error *skid_costs_build(struct skid_costs *costs, const struct skid_stacks *stacks, size_t side_index)
{
	const struct skid_side *side = &stacks->sides[side_index];
	const struct skid_node *nodes = side->profile->nodes;
	*costs = (struct skid_costs){ stacks, .side = side_index };
	costs->before =
		skid_big_calloc((size_t)nodes[side->profile->node_count].stacks_before + 1, sizeof(*costs->before));
	costs->by_label = calloc(stacks->labels.count, sizeof(*costs->by_label));
	SKID_AUTO(skid_heap) uint32_t *counted_until = calloc(stacks->labels.count, sizeof(*counted_until));
	if (!costs->before || !costs->by_label || !counted_until)
		return skid_error_nomem();
	sum_stacks(costs, side);

	for (uint32_t id = 0; id < side->profile->node_count; id++) {
		if (nodes[id].location == SKID_NO_ID)
			continue;
		uint32_t label = side->of_location[nodes[id].location];
		if (nodes[id].stacks_before != nodes[id + 1].stacks_before)
			add_range(&costs->by_label[label].self, costs, &nodes[id], &nodes[id + 1]);
		if (counted_until[label] <= id) {
			counted_until[label] = nodes[id].end;
			add_range(&costs->by_label[label].total, costs, &nodes[id], &nodes[nodes[id].end]);
		}
	}
	for (size_t i = 0; i < side->profile->contexts.count; i++) {
		const struct skid_node *root = &nodes[side->profile->contexts.items[i].root];
		if (side->of_context[i] < SKID_NO_LABEL)
			add_range(&costs->by_label[side->of_context[i]].total, costs, root, &nodes[root->end]);
	}
	return NULL;
}

void skid_costs_cleanup(struct skid_costs *costs)
{
	free(SKID_TAKE(costs->before));
	free(SKID_TAKE(costs->by_label));
}

struct skid_cost *skid_costs_of_graph(const struct skid_costs *costs, const struct skid_graph *graph)
{
	const struct skid_profile *profile = costs->stacks->sides[costs->side].profile;
	const struct skid_node *nodes = profile->nodes;
	struct skid_cost *totals = calloc(graph->nodes.count, sizeof(*totals));
	if (!totals)
		return NULL;
	for (uint32_t id = 0; id < profile->node_count; id++) {
		if (nodes[id].stacks_before != nodes[id + 1].stacks_before)
			add_range(&totals[graph->of_node[costs->side][id]], costs, &nodes[id], &nodes[id + 1]);
	}
	for (size_t id = graph->nodes.count; --id;)
		add_cost(&totals[graph->nodes.items[id].parent], &totals[id]);
	return totals;
}
