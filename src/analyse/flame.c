#include "analyse/flame.h"

/* An ancestor of the profile's current node. */
struct level {
	uint32_t end;
	uint32_t label;
	uint32_t merged; /* Its node in the flame. */
};

struct builder {
	struct skid_flame *flame;
	const struct skid_profile *profile;
	const struct skid_flame_options *options;
	SKID_VEC(struct level) path;
	uint32_t *times_on_path; /* By label. */
};

static void builder_cleanup(struct builder *builder)
{
	SKID_VEC_FREE(&builder->path);
	free(builder->times_on_path);
}

static uint32_t child_of(struct skid_flame *flame, uint32_t parent, uint32_t label)
{
	uint32_t node = skid_trie_child(&flame->tree, parent, label);
	if (node == flame->self.count && !SKID_VEC_PUSH(&flame->self, (struct skid_weight){ 0 }))
		return SKID_NO_ID;
	return node;
}

static uint32_t step(struct builder *builder, uint32_t parent, uint32_t label)
{
	if (label == SKID_NO_LABEL)
		return parent;
	const struct skid_trie_node *nodes = builder->flame->tree.nodes.items;
	if (builder->times_on_path[label]++ && builder->options->fold_recursion) {
		for (uint32_t ancestor = parent; ancestor; ancestor = nodes[ancestor].parent) {
			if (nodes[ancestor].label == label)
				return ancestor;
		}
	}
	return child_of(builder->flame, parent, label);
}

static void leave_levels(struct builder *builder, uint32_t node)
{
	while (builder->path.count && builder->path.items[builder->path.count - 1].end <= node) {
		uint32_t label = builder->path.items[--builder->path.count].label;
		if (label != SKID_NO_LABEL)
			builder->times_on_path[label]--;
	}
}

static bool add_context(struct builder *builder, uint32_t root, uint32_t context_label)
{
	const struct skid_node *nodes = builder->profile->nodes;
	for (uint32_t id = root; id < nodes[root].end; id++) {
		leave_levels(builder, id);
		struct level level = { .end = nodes[id].end };
		level.label = id == root ? context_label : builder->options->location_labels[nodes[id].location];
		uint32_t parent = builder->path.count ? builder->path.items[builder->path.count - 1].merged : 0;
		level.merged = step(builder, parent, level.label);
		if (level.merged == SKID_NO_ID || !SKID_VEC_PUSH(&builder->path, level))
			return false;
		skid_weight_add(&builder->flame->self.items[level.merged], skid_node_self(builder->profile, id));
	}
	return true;
}

struct skid_error *skid_flame_build(struct skid_flame *flame, const struct skid_profile *profile,
				    const struct skid_flame_options *options)
{
	SKID_AUTO(builder) struct builder builder = { .flame = flame, .profile = profile, .options = options };
	builder.times_on_path = calloc((size_t)options->label_count + 1, sizeof(*builder.times_on_path));
	if (!builder.times_on_path || child_of(flame, SKID_NO_ID, SKID_NO_LABEL) == SKID_NO_ID)
		return skid_error_nomem();
	for (size_t i = 0; i < profile->contexts.count; i++) {
		uint32_t label = options->context_labels[i];
		if (label != SKID_NO_ID && !add_context(&builder, profile->contexts.items[i].root, label))
			return skid_error_nomem();
	}
	skid_trie_seal(&flame->tree);
	return NULL;
}

void skid_flame_cleanup(struct skid_flame *flame)
{
	skid_trie_cleanup(&flame->tree);
	SKID_VEC_FREE(&flame->self);
}

struct skid_weight *skid_flame_totals(const struct skid_flame *flame)
{
	struct skid_weight *totals = calloc(flame->self.count, sizeof(*totals));
	for (size_t node = flame->self.count; totals && node--;) {
		skid_weight_add(&totals[node], flame->self.items[node]);
		if (node)
			skid_weight_add(&totals[flame->tree.nodes.items[node].parent], totals[node]);
	}
	return totals;
}
