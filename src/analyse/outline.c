#include "analyse/outline.h"

#include "analyse/flame.h"

enum {
	LIGHTEST_SHARE = 100, /* Nothing under one part in this many is shown. */
	RUN_SHARE = 5 /* A callee continues its caller's line if it loses under one part in this many. */
};

struct heavy {
	uint32_t node, parent, location;
	uint64_t period;
};

struct builder {
	struct skid_outline *outline;
	SKID_VEC(struct heavy) heavy; /* Sorted by parent, then heaviest first. */
	uint64_t threshold;
	bool failed;
};

static int compare_heavy(const void *left, const void *right, void *locations)
{
	const struct heavy *a = left, *b = right;
	const struct skid_location *all = locations;
	struct skid_value name_a = skid_coarse_function_key.of_place(&all[a->location]);
	struct skid_value name_b = skid_coarse_function_key.of_place(&all[b->location]);
	return SKID_COMPARE(a->parent, b->parent)
		       ?: SKID_COMPARE(b->period, a->period) ?: skid_value_compare(&name_a, &name_b);
}

/* Gives how many children of @node reach the threshold. */
static size_t children_of(const struct builder *builder, uint32_t node, const struct heavy **first)
{
	size_t low = SKID_PARTITION_POINT(i, 0, builder->heavy.count, builder->heavy.items[i].parent < node);
	size_t high = low;
	while (high < builder->heavy.count && builder->heavy.items[high].parent == node &&
	       builder->heavy.items[high].period >= builder->threshold)
		high++;
	*first = high > low ? &builder->heavy.items[low] : NULL;
	return high - low;
}

/* Each level branches or loses a fifth of the weight, so this stays shallow. */
static void add_lines(struct builder *builder, uint32_t node, uint32_t depth) // NOLINT(misc-no-recursion)
{
	struct skid_outline *outline = builder->outline;
	const struct heavy *children, *next;
	size_t count = children_of(builder, node, &children);
	for (size_t i = 0; i < count; i++) {
		const struct heavy *call = &children[i];
		struct skid_outline_line line = { depth, i + 1 == count,
						  .first_frame = (uint32_t)outline->frames.count };
		for (uint64_t floor = call->period - call->period / RUN_SHARE;; call = next) {
			builder->failed |= !SKID_VEC_PUSH(&outline->frames, call->location);
			line.frame_count++;
			if (children_of(builder, call->node, &next) != 1 || next->period < floor)
				break;
		}
		line.period = call->period;
		builder->failed |= !SKID_VEC_PUSH(&outline->lines, line);
		add_lines(builder, call->node, depth + 1);
	}
}

struct skid_error *skid_outline_build(struct skid_outline *outline, const struct skid_analysis *analysis,
				      size_t section, size_t max_lines)
{
	const struct skid_profile *profile = analysis->profile;
	SKID_AUTO(skid_classes) struct skid_classes classes = { 0 };
	SKID_TRY(skid_classes_build(&classes, profile, &(const struct skid_key *){ &skid_coarse_function_key }, 1));
	SKID_AUTO(skid_heap) uint32_t *contexts = calloc(profile->contexts.count + 1, sizeof(*contexts));
	if (!contexts)
		return skid_error_nomem();
	for (size_t i = 0; i < profile->contexts.count; i++) {
		bool wanted = analysis->sections.by_event[profile->contexts.items[i].event].section == section;
		contexts[i] = wanted ? SKID_NO_LABEL : SKID_NO_ID;
	}
	SKID_AUTO(skid_flame) struct skid_flame flame = { 0 };
	struct skid_flame_options options = { contexts, classes.of_location, (uint32_t)classes.example.count, true };
	SKID_TRY(skid_flame_build(&flame, profile, &options));
	SKID_AUTO(skid_heap) struct skid_weight *totals = skid_flame_totals(&flame);
	if (!totals)
		return skid_error_nomem();

	struct builder builder = { outline, .threshold = totals[0].period / LIGHTEST_SHARE + 1 };
	for (uint32_t node = 1; node < flame.self.count; node++) {
		const struct skid_trie_node *call = &flame.tree.nodes.items[node];
		struct heavy heavy = { node, call->parent, classes.example.items[call->label], totals[node].period };
		builder.failed |= heavy.period >= builder.threshold && !SKID_VEC_PUSH(&builder.heavy, heavy);
	}
	if (builder.heavy.count)
		qsort_r(builder.heavy.items, builder.heavy.count, sizeof(struct heavy), compare_heavy,
			profile->locations.items);
	do {
		outline->lines.count = outline->frames.count = 0;
		add_lines(&builder, 0, 0);
		builder.threshold += builder.threshold / 10 + 1;
	} while (outline->lines.count > max_lines && !builder.failed);
	SKID_VEC_FREE(&builder.heavy);
	return builder.failed ? skid_error_nomem() : NULL;
}

void skid_outline_cleanup(struct skid_outline *outline)
{
	SKID_VEC_FREE(&outline->lines);
	SKID_VEC_FREE(&outline->frames);
}
