#include "analyse/graph.h"

#include "analyse/flame.h"

/* A member is a node of a profile, with its side in the top bit. Lists of them are linked through of_node. */
enum {
	SIDE_SHIFT = 31,
	NODE_MASK = INT32_MAX,
	FINEST_SHARE = 1 << 18, /* Of the whole: where the search for a threshold starts. */
};

/* The members that will become one node. */
struct group {
	uint32_t parent, label;
	uint32_t first, last;
	uint64_t period;
	bool has_callees;
	bool is_leaf; /* Only the members' own samples belong to it. */
};

struct builder {
	struct skid_graph *graph;
	const struct skid_stacks *stacks;
	SKID_VEC(struct group) pending; /* A stack, with the next in preorder on top. */
	size_t first_child; /* In `pending`, of the node at hand. */
	uint32_t *group_of_label; /* An index from there, plus one; 0 between nodes. */
	bool failed;
};

static void builder_cleanup(struct builder *builder)
{
	SKID_VEC_FREE(&builder->pending);
	free(builder->group_of_label);
}

SKID_INLINE uint32_t *link_of(const struct builder *builder, uint32_t member)
{
	return &builder->graph->of_node[member >> SIDE_SHIFT][member & NODE_MASK];
}

/* Puts @member in the child that has @label. NULL when out of memory. */
SKID_INLINE struct group *join(struct builder *builder, uint32_t label, uint32_t member)
{
	uint32_t *index = &builder->group_of_label[label];
	if (!*index) {
		struct group fresh = { (uint32_t)builder->graph->nodes.count - 1, label, SKID_NO_ID, .last = member };
		if (!SKID_VEC_PUSH(&builder->pending, fresh)) {
			builder->failed = true;
			return NULL;
		}
		*index = (uint32_t)(builder->pending.count - builder->first_child);
	}
	struct group *group = &builder->pending.items[builder->first_child + *index - 1];
	*link_of(builder, member) = group->first;
	group->first = member;
	return group;
}

SKID_INLINE void join_whole(struct builder *builder, uint32_t label, uint32_t member)
{
	const struct skid_profile *profile = builder->stacks->sides[member >> SIDE_SHIFT].profile;
	uint32_t node = member & NODE_MASK;
	struct group *group = join(builder, label, member);
	if (group && builder->graph->min_period) {
		group->period += skid_node_total(profile, node).period;
		group->has_callees |= profile->nodes[node].end > node + 1;
	}
}

static void join_children(struct builder *builder, uint32_t member)
{
	const struct skid_side *side = &builder->stacks->sides[member >> SIDE_SHIFT];
	const struct skid_node *nodes = side->profile->nodes;
	uint32_t node = member & NODE_MASK;
	for (uint32_t child = node + 1; child < nodes[node].end; child = nodes[child].end)
		join_whole(builder, side->of_location[nodes[child].location], member - node + child);
}

static void join_innermost_frames(struct builder *builder, uint32_t member)
{
	const struct skid_side *side = &builder->stacks->sides[member >> SIDE_SHIFT];
	const struct skid_node *nodes = side->profile->nodes;
	uint32_t node = member & NODE_MASK;
	skid_weight_add(&builder->graph->merged, skid_node_total(side->profile, node));
	for (uint32_t inner = node, end = nodes[node].end; inner < end; inner++) {
		if (nodes[inner].stacks_before == nodes[inner + 1].stacks_before)
			continue;
		struct group *group = join(builder, side->of_location[nodes[inner].location], member - node + inner);
		if (group)
			group->is_leaf = true;
	}
}

static int compare_groups(const void *left, const void *right)
{
	return SKID_COMPARE(((const struct group *)right)->label, ((const struct group *)left)->label);
}

/* Joins the light children into one, and leaves the first by name on top. */
static void order_children(struct builder *builder)
{
	struct group *children = builder->pending.items + builder->first_child;
	struct group merged = { .label = builder->stacks->merged, .first = SKID_NO_ID };
	size_t count = 0;
	for (size_t i = 0; i < builder->pending.count - builder->first_child; i++) {
		builder->group_of_label[children[i].label] = 0;
		if (children[i].period >= builder->graph->min_period || !children[i].has_callees) {
			children[count++] = children[i];
			continue;
		}
		*link_of(builder, children[i].last) = merged.first;
		merged.first = children[i].first;
		merged.parent = children[i].parent;
	}
	if (merged.first != SKID_NO_ID)
		children[count++] = merged;
	builder->pending.count = builder->first_child + count;
	if (count > 1)
		qsort(children, count, sizeof(*children), compare_groups);
}

static bool add_node(struct builder *builder, uint32_t parent, uint32_t label)
{
	struct skid_graph *graph = builder->graph;
	uint32_t depth = parent == SKID_NO_ID ? 0 : graph->nodes.items[parent].depth + 1;
	builder->first_child = builder->pending.count;
	builder->failed |= !SKID_VEC_PUSH(&graph->nodes, (struct skid_graph_node){ parent, label, .depth = depth });
	return !builder->failed;
}

static void add_group(struct builder *builder, struct group group)
{
	if (!add_node(builder, group.parent, group.label))
		return;
	uint32_t id = (uint32_t)builder->graph->nodes.count - 1;
	for (uint32_t member = group.first, next; member != SKID_NO_ID; member = next) {
		next = *link_of(builder, member);
		if (group.label == builder->stacks->merged) {
			join_innermost_frames(builder, member);
			continue;
		}
		*link_of(builder, member) = id;
		skid_weight_add(
			&builder->graph->nodes.items[id].self,
			skid_node_self(builder->stacks->sides[member >> SIDE_SHIFT].profile, member & NODE_MASK));
		if (!group.is_leaf)
			join_children(builder, member);
	}
	if (builder->pending.count > builder->first_child)
		order_children(builder);
}

static void add_root(struct builder *builder)
{
	if (!add_node(builder, SKID_NO_ID, SKID_NO_ID))
		return;
	for (uint32_t index = 0; index < builder->stacks->side_count; index++) {
		const struct skid_side *side = &builder->stacks->sides[index];
		for (size_t i = 0; i < side->profile->contexts.count; i++) {
			uint32_t member = index << SIDE_SHIFT | side->profile->contexts.items[i].root;
			if (side->of_context[i] == SKID_NO_LABEL)
				join_children(builder, member);
			else if (side->of_context[i] != SKID_NO_ID)
				join_whole(builder, side->of_context[i], member);
		}
	}
	if (builder->pending.count)
		order_children(builder);
}

/* False if it gave up at @max_nodes. */
static bool attempt(struct builder *builder, size_t max_nodes)
{
	builder->graph->nodes.count = builder->pending.count = 0;
	builder->graph->merged = (struct skid_weight){ 0 };
	add_root(builder);
	while (builder->pending.count && !builder->failed && builder->graph->nodes.count < max_nodes)
		add_group(builder, builder->pending.items[--builder->pending.count]);
	return !builder->pending.count;
}

struct skid_error *skid_graph_build(struct skid_graph *graph, const struct skid_stacks *stacks, uint64_t min_period,
				    size_t max_nodes)
{
	SKID_AUTO(builder) struct builder builder = { graph, .stacks = stacks };
	builder.group_of_label = calloc(stacks->labels.count, sizeof(*builder.group_of_label));
	builder.failed = !builder.group_of_label;
	uint64_t whole = 0;
	for (size_t i = 0; i < stacks->side_count; i++) {
		const struct skid_side *side = &stacks->sides[i];
		if (!graph->of_node[i])
			graph->of_node[i] = calloc((size_t)side->profile->node_count + 1, sizeof(*graph->of_node[i]));
		builder.failed |= !graph->of_node[i];
		whole += skid_side_series(side)->kept.period;
	}
	/* Past the whole, all is merged, and nothing more can be done. */
	for (graph->min_period = min_period; !builder.failed;) {
		if (attempt(&builder,
			    graph->min_period > whole || graph->min_period == UINT64_MAX ? SIZE_MAX : max_nodes))
			break;
		graph->min_period = skid_graph_coarser(graph->min_period, whole);
	}
	return builder.failed ? skid_error_nomem() : NULL;
}

uint64_t skid_graph_coarser(uint64_t min_period, uint64_t whole)
{
	return min_period > UINT64_MAX / 3 ? UINT64_MAX : SKID_MAX(3 * min_period, whole / FINEST_SHARE + 2);
}

void skid_graph_cleanup(struct skid_graph *graph)
{
	SKID_VEC_FREE(&graph->nodes);
	for (size_t i = 0; i < SKID_MAX_SIDES; i++)
		free(graph->of_node[i]);
}
