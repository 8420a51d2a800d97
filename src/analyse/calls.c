/*
 * A call in a tree stands for a set of walkers, each at some node of the profile. Expanding it moves every walker one
 * frame and groups them by function; the groups that are heavy enough become its children.
 */
#include "analyse/calls.h"

#include <stdatomic.h>

enum direction {
	OUTWARD,
	INWARD_TO_OWN, /* Along the stacks of the row's own samples. */
	INWARD_TO_OTHERS, /* Along all the rest. */
};

struct walker {
	uint32_t node;
	enum direction direction;
	uint32_t first_own, end_own; /* The row's own stacks that lie under the node. */
	struct skid_weight weight;
};

struct own_stack {
	uint32_t node;
	struct skid_weight before; /* The weight of the earlier ones. */
};

struct group {
	const struct skid_location *location;
	uint32_t class;
	uint32_t count;
	struct skid_weight weight;
};

/* A call that is yet to be expanded. Its walkers run from `first` to the next task's, or to the end. */
struct task {
	uint32_t call;
	size_t first;
};

struct grower {
	_Alignas(64) const struct skid_profile *profile;
	const struct skid_classes *classes;
	const struct skid_calls_options *options;
	struct skid_call_tree *tree;
	uint64_t whole_period;
	SKID_VEC(struct own_stack) own; /* In preorder, then a sentinel. */
	SKID_VEC(struct walker) walkers, moved;
	SKID_VEC(struct group) groups;
	SKID_VEC(struct task) tasks;
	SKID_VEC(size_t) enclosing;
	size_t *slot_of_class; /* 0 between expansions. */
};

static void grower_cleanup(struct grower *grower)
{
	SKID_VEC_FREE(&grower->own);
	SKID_VEC_FREE(&grower->walkers);
	SKID_VEC_FREE(&grower->moved);
	SKID_VEC_FREE(&grower->groups);
	SKID_VEC_FREE(&grower->tasks);
	SKID_VEC_FREE(&grower->enclosing);
	free(grower->slot_of_class);
}

/* The first own stack in the range that lies at or after @node. */
static uint32_t own_from(const struct grower *grower, uint32_t first, uint32_t end, uint32_t node)
{
	return (uint32_t)SKID_PARTITION_POINT(i, first, end, grower->own.items[i].node < node);
}

/* A walker at @node, whose own stacks lie somewhere in the given range. */
static struct walker inward_walker(const struct grower *grower, uint32_t node, enum direction direction, uint32_t first,
				   uint32_t end)
{
	first = own_from(grower, first, end, node);
	end = own_from(grower, first, end, grower->profile->nodes[node].end);
	struct skid_weight weight = skid_weight_minus(grower->own.items[end].before, grower->own.items[first].before);
	if (direction != INWARD_TO_OWN)
		weight = skid_weight_minus(skid_node_total(grower->profile, node), weight);
	return (struct walker){ node, direction, first, end, weight };
}

static bool move_outward(struct grower *grower, struct walker walker)
{
	const struct skid_node *nodes = grower->profile->nodes;
	walker.node = nodes[walker.node].parent;
	if (nodes[walker.node].parent == SKID_NO_ID)
		return true;
	size_t count = grower->moved.count;
	if (!count || grower->moved.items[count - 1].node != walker.node)
		return SKID_VEC_PUSH(&grower->moved, walker);
	skid_weight_add(&grower->moved.items[count - 1].weight, walker.weight);
	return true;
}

static bool move_inward(struct grower *grower, struct walker walker)
{
	const struct skid_node *nodes = grower->profile->nodes;
	for (uint32_t child = walker.node + 1; child < nodes[walker.node].end; child = nodes[child].end) {
		if (walker.direction == INWARD_TO_OWN) {
			if (walker.first_own == walker.end_own)
				break;
			if (grower->own.items[walker.first_own].node >= nodes[child].end)
				continue;
		}
		struct walker next = inward_walker(grower, child, walker.direction, walker.first_own, walker.end_own);
		walker.first_own = next.end_own;
		if (next.weight.samples && !SKID_VEC_PUSH(&grower->moved, next))
			return false;
	}
	return true;
}

static uint32_t class_of(const struct grower *grower, const struct walker *walker)
{
	return grower->classes->of_location[grower->profile->nodes[walker->node].location];
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left, *b = right;
	if (a->weight.period != b->weight.period)
		return SKID_COMPARE(b->weight.period, a->weight.period);
	return skid_location_compare(a->location, b->location);
}

/* Leaves in `groups` the heavy ones among the moved walkers, in order, and takes all from the call's self weight. */
static bool find_groups(struct grower *grower, struct skid_call *call)
{
	grower->groups.count = 0;
	SKID_VEC_EACH(walker, &grower->moved) {
		uint32_t class = class_of(grower, walker);
		if (!grower->slot_of_class[class]) {
			uint32_t example = grower->classes->example.items[class];
			struct group group = { &grower->profile->locations.items[example], .class = class };
			if (!SKID_VEC_PUSH(&grower->groups, group))
				return false;
			grower->slot_of_class[class] = grower->groups.count;
		}
		struct group *group = &grower->groups.items[grower->slot_of_class[class] - 1];
		group->count++;
		skid_weight_add(&group->weight, walker->weight);
		call->self = skid_weight_minus(call->self, walker->weight);
	}

	uint64_t base = grower->options->relative ? call->total.period - call->self.period : grower->whole_period;
	uint64_t threshold = (uint64_t)((double)base * grower->options->min_percent / 100);
	size_t kept = 0;
	SKID_VEC_EACH(group, &grower->groups) {
		grower->slot_of_class[group->class] = 0;
		if (group->weight.period >= threshold)
			grower->groups.items[kept++] = *group;
	}
	grower->groups.count = kept;
	SKID_VEC_SORT(&grower->groups, compare_groups);
	return true;
}

/* Makes the children of a call from the moved walkers, and queues them. */
static bool branch(struct grower *grower, uint32_t index)
{
	struct skid_call_tree *tree = grower->tree;
	struct skid_call *call = &tree->calls.items[index];
	if (!find_groups(grower, call) || !SKID_VEC_RESERVE(&grower->walkers, grower->moved.count))
		return false;
	call->first_child = (uint32_t)tree->calls.count;
	call->child_count = (uint32_t)grower->groups.count;

	SKID_VEC_EACH(group, &grower->groups) {
		struct skid_call child = { (uint32_t)(group->location - grower->profile->locations.items),
					   .total = group->weight, .self = group->weight };
		if (!SKID_VEC_PUSH(&grower->tasks,
				   (struct task){ (uint32_t)tree->calls.count, grower->walkers.count }) ||
		    !SKID_VEC_PUSH(&tree->calls, child))
			return false;
		grower->slot_of_class[group->class] = grower->walkers.count + 1;
		grower->walkers.count += group->count;
	}
	SKID_VEC_EACH(walker, &grower->moved) {
		size_t *slot = &grower->slot_of_class[class_of(grower, walker)];
		if (*slot)
			grower->walkers.items[(*slot)++ - 1] = *walker;
	}
	SKID_VEC_EACH(group, &grower->groups)
		grower->slot_of_class[group->class] = 0;
	grower->moved.count = 0;
	return true;
}

static bool list_own_stacks(struct grower *grower, const struct skid_ranking *table, const struct skid_row *row)
{
	struct own_stack stack = { .node = skid_row_nodes(table, row)->stacks.first };
	grower->own.count = 0;
	while (SKID_VEC_PUSH(&grower->own, stack)) {
		if (stack.node == SKID_NO_ID)
			return true;
		skid_weight_add(&stack.before, skid_node_self(grower->profile, stack.node));
		stack.node = table->next_stack[grower->profile->nodes[stack.node].stacks_before];
	}
	return false;
}

static bool start_own_walkers(struct grower *grower)
{
	const struct skid_node *nodes = grower->profile->nodes;
	uint32_t count = (uint32_t)grower->own.count - 1;
	for (uint32_t i = 0; i < count;) {
		struct walker walker = { .node = grower->own.items[i].node, .direction = OUTWARD };
		if (grower->options->callers_first) {
			while (nodes[walker.node].parent != SKID_NO_ID)
				walker.node = nodes[walker.node].parent;
			walker = inward_walker(grower, walker.node, INWARD_TO_OWN, i, count);
			i = walker.end_own;
			if (!move_inward(grower, walker))
				return false;
		} else {
			walker.weight = skid_node_self(grower->profile, walker.node);
			const struct skid_location *locations = grower->profile->locations.items;
			while (grower->options->from_real_function && locations[nodes[walker.node].location].inlined)
				walker.node = nodes[walker.node].parent;
			i++;
			if (!SKID_VEC_PUSH(&grower->moved, walker))
				return false;
		}
	}
	return true;
}

/* Where a row recurs in a stack, the path starts at its outermost frame going in, and at its innermost going out. */
static bool start_at_frame(struct grower *grower, uint32_t node)
{
	const struct skid_node *nodes = grower->profile->nodes;
	bool inward = grower->options->callers_first;
	struct walker *outer = NULL;
	while (grower->enclosing.count && !outer) {
		outer = &grower->moved.items[grower->enclosing.items[grower->enclosing.count - 1]];
		if (nodes[outer->node].end <= node) {
			outer = NULL;
			grower->enclosing.count--;
		}
	}
	if (outer && inward)
		return true;
	struct walker walker =
		inward_walker(grower, node, inward ? INWARD_TO_OTHERS : OUTWARD, 0, (uint32_t)grower->own.count - 1);
	if (outer)
		outer->weight = skid_weight_minus(outer->weight, walker.weight);
	return SKID_VEC_PUSH(&grower->enclosing, grower->moved.count) && SKID_VEC_PUSH(&grower->moved, walker);
}

static void drop_weightless(struct grower *grower, size_t first)
{
	size_t kept = first;
	for (size_t i = first; i < grower->moved.count; i++) {
		if (grower->moved.items[i].weight.samples)
			grower->moved.items[kept++] = grower->moved.items[i];
	}
	grower->moved.count = kept;
}

static bool start_other_walkers(struct grower *grower, const struct skid_ranking *table, const struct skid_row *row)
{
	size_t first = grower->moved.count;
	grower->enclosing.count = 0;
	for (uint32_t node = skid_row_nodes(table, row)->frames.first; node != SKID_NO_ID;
	     node = table->next_frame[node]) {
		if (!start_at_frame(grower, node))
			return false;
	}
	drop_weightless(grower, first);
	return true;
}

static bool move_walkers(struct grower *grower, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++) {
		struct walker walker = grower->walkers.items[i];
		if (!(walker.direction == OUTWARD ? move_outward(grower, walker) : move_inward(grower, walker)))
			return false;
	}
	return true;
}

static bool grow_tree(struct grower *grower, const struct skid_ranking *table, const struct skid_row *row)
{
	struct skid_weight weight = skid_row_weight(table, row);
	struct skid_call root = { SKID_NO_ID, .total = weight, .self = weight };
	if (!SKID_VEC_PUSH(&grower->tree->calls, root) || !list_own_stacks(grower, table, row) ||
	    !start_own_walkers(grower) || !start_other_walkers(grower, table, row) || !branch(grower, 0))
		return false;

	while (grower->tasks.count) {
		struct task task = grower->tasks.items[--grower->tasks.count];
		if (!move_walkers(grower, task.first, grower->walkers.count))
			return false;
		grower->walkers.count = task.first;
		if (!branch(grower, task.call))
			return false;
	}
	return true;
}

struct forest {
	struct grower growers[SKID_MAX_THREADS];
	const struct skid_ranking *table;
	const struct skid_calls_options *options;
	struct skid_call_trees *trees;
	struct skid_classes classes;
	SKID_VEC(size_t) rows; /* Those that get a tree. */
	atomic_bool failed;
};

static void forest_cleanup(struct forest *forest)
{
	skid_classes_cleanup(&forest->classes);
	SKID_VEC_FREE(&forest->rows);
	for (size_t i = 0; i < SKID_COUNT(forest->growers); i++)
		grower_cleanup(&forest->growers[i]);
}

static void grow_row(void *context, size_t index, unsigned worker)
{
	struct forest *forest = context;
	const struct skid_ranking *table = forest->table;
	const struct skid_row *row = &table->rows.items[forest->rows.items[index]];
	struct grower *grower = &forest->growers[worker];
	grower->profile = table->profile;
	grower->classes = &forest->classes;
	grower->options = forest->options;
	grower->tree = &forest->trees->by_row[forest->rows.items[index]];
	grower->whole_period = table->sections->list.items[row->section].series->whole.period;
	if (!grower->slot_of_class)
		grower->slot_of_class = calloc(forest->classes.example.count, sizeof(*grower->slot_of_class));
	if (forest->failed || !grower->slot_of_class || !grow_tree(grower, table, row))
		forest->failed = true;
}

static bool gets_tree(const struct skid_ranking *table, const struct skid_calls_options *options, size_t index)
{
	const struct skid_row *row = &table->rows.items[index];
	const struct skid_section *section = &table->sections->list.items[row->section];
	if (!section->has_stacks ||
	    (options->max_rows && index - table->section_starts[row->section] >= options->max_rows))
		return false;
	uint64_t threshold = (uint64_t)((double)section->series->whole.period * options->min_percent / 100);
	return options->relative || skid_row_weight(table, row).period >= threshold;
}

struct skid_error *skid_call_trees_build(struct skid_call_trees *trees, const struct skid_ranking *table,
					 const struct skid_calls_options *options)
{
	SKID_AUTO(forest) struct forest forest = { .table = table, .options = options, .trees = trees };
	const struct skid_key *keys[] = { skid_key_named("symbol"), skid_key_named("srcline") };
	SKID_TRY(skid_classes_build(&forest.classes, table->profile, keys, options->by_line ? 2 : 1));
	trees->by_row = calloc(table->rows.count + 1, sizeof(*trees->by_row));
	if (!trees->by_row)
		return skid_error_nomem();
	trees->count = table->rows.count;

	for (size_t i = 0; i < table->rows.count; i++) {
		if (gets_tree(table, options, i) && !SKID_VEC_PUSH(&forest.rows, i))
			return skid_error_nomem();
	}
	skid_parallel_for(options->threads, forest.rows.count, grow_row, &forest);
	return forest.failed ? skid_error_nomem() : NULL;
}

void skid_call_trees_cleanup(struct skid_call_trees *trees)
{
	for (size_t i = 0; i < trees->count; i++)
		SKID_VEC_FREE(&trees->by_row[i].calls);
	free(trees->by_row);
}

void skid_call_trees_want_names(const struct skid_call_trees *trees, struct skid_names *names)
{
	for (size_t row = 0; row < trees->count; row++) {
		const struct skid_call_tree *tree = &trees->by_row[row];
		for (size_t i = 1; i < tree->calls.count; i++)
			skid_names_want(names, &names->profile->locations.items[tree->calls.items[i].location]);
	}
}

/* No task is ever dropped, so each call's walkers stay where the task of the same index says. */
struct skid_lazy_tree {
	struct grower grower;
	struct skid_call_tree tree;
	struct skid_calls_options options;
};

static bool plant(struct grower *grower, uint32_t class)
{
	const struct skid_node *nodes = grower->profile->nodes;
	if (!SKID_VEC_PUSH(&grower->own, (struct own_stack){ .node = SKID_NO_ID }))
		return false;
	SKID_VEC_EACH(context, &grower->profile->contexts) {
		if (class == SKID_NO_ID && !start_at_frame(grower, context->root))
			return false;
		uint32_t end = class == SKID_NO_ID ? 0 : nodes[context->root].end;
		for (uint32_t node = context->root + 1; node < end; node++) {
			if (grower->classes->of_location[nodes[node].location] == class &&
			    !start_at_frame(grower, node))
				return false;
		}
	}
	drop_weightless(grower, 0);
	struct skid_call root = { .location = class == SKID_NO_ID ? class : grower->classes->example.items[class] };
	SKID_VEC_EACH(walker, &grower->moved) {
		skid_weight_add(&root.total, walker->weight);
		if (!SKID_VEC_PUSH(&grower->walkers, *walker))
			return false;
	}
	root.self = root.total;
	grower->moved.count = 0;
	return SKID_VEC_PUSH(&grower->tree->calls, root) && SKID_VEC_PUSH(&grower->tasks, (struct task){ 0 });
}

struct skid_lazy_tree *skid_lazy_tree_new(const struct skid_profile *profile, const struct skid_classes *classes,
					  uint32_t class, bool inward)
{
	struct skid_lazy_tree *lazy = aligned_alloc(_Alignof(struct skid_lazy_tree), sizeof(*lazy));
	if (!lazy)
		return NULL;
	*lazy = (struct skid_lazy_tree){ .grower = { profile, classes, &lazy->options, .tree = &lazy->tree },
					 .options.callers_first = inward };
	lazy->grower.slot_of_class = calloc(classes->example.count + 1, sizeof(*lazy->grower.slot_of_class));
	if (lazy->grower.slot_of_class && plant(&lazy->grower, class))
		return lazy;
	skid_lazy_tree_free(lazy);
	return NULL;
}

void skid_lazy_tree_free(struct skid_lazy_tree *lazy)
{
	if (!lazy)
		return;
	grower_cleanup(&lazy->grower);
	SKID_VEC_FREE(&lazy->tree.calls);
	free(lazy);
}

struct skid_call skid_lazy_tree_call(const struct skid_lazy_tree *lazy, uint32_t index)
{
	return lazy->tree.calls.items[index];
}

bool skid_lazy_tree_expand(struct skid_lazy_tree *lazy, uint32_t index)
{
	struct grower *grower = &lazy->grower;
	if (lazy->tree.calls.items[index].first_child)
		return true;
	size_t end = index + 1 < grower->tasks.count ? grower->tasks.items[index + 1].first : grower->walkers.count;
	return move_walkers(grower, grower->tasks.items[index].first, end) && branch(grower, index);
}
