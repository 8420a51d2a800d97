#include "profile/merge.h"

#include "base/pages.h"

enum {
	CONTEXTS_AHEAD = 16
};

/* As it is merged, a raw node's offset is overwritten by the id of its place, then by that and its merged node. */
static uint32_t place_of(const struct skid_raw_node *node)
{
	return (uint32_t)node->offset;
}

static uint32_t merged_node_of(const struct skid_raw_node *node)
{
	return (uint32_t)(node->offset >> 32);
}

/* A new context gets its root with its first node, so that the two are neighbours. */
static uint32_t context_of(struct skid_profile *profile, const struct skid_interned *raw)
{
	uint32_t id = skid_intern_add_copy(&profile->descriptions, raw);
	if (id != profile->contexts.count)
		return id;
	uint64_t event = *(const skid_u64 *)(raw->text + raw->size - SKID_DESCRIPTION_TAIL);
	return SKID_VEC_PUSH(&profile->contexts, (struct skid_context){ (uint32_t)event, id, SKID_NO_ID }) ? id
													   : SKID_NO_ID;
}

static uint32_t root_of(struct skid_merger *merger, const struct skid_intern *raw, uint32_t raw_id, uint32_t *roots)
{
	if (roots[raw_id])
		return roots[raw_id] - 1;
	struct skid_profile *profile = merger->places.profile;
	if (raw_id + CONTEXTS_AHEAD < raw->by_id.count)
		skid_intern_prefetch(&profile->descriptions, &raw->by_id.items[raw_id + CONTEXTS_AHEAD]);
	uint32_t id = context_of(profile, &raw->by_id.items[raw_id]);
	if (id == SKID_NO_ID)
		return SKID_NO_ID;
	struct skid_context *context = &profile->contexts.items[id];
	if (context->root == SKID_NO_ID)
		context->root = skid_trie_add_root(&merger->tree, id);
	roots[raw_id] = context->root + 1;
	return context->root;
}

static bool cover_all_nodes(struct skid_merger *merger)
{
	size_t missing = merger->tree.nodes.count - merger->weight_of_node.count;
	if (!SKID_VEC_RESERVE(&merger->weight_of_node, missing))
		return false;
	while (missing--)
		merger->weight_of_node.items[merger->weight_of_node.count++] = 0;
	return true;
}

static bool add_weight(struct skid_merger *merger, uint32_t node, struct skid_weight weight)
{
	if (!cover_all_nodes(merger))
		return false;
	uint32_t *index = &merger->weight_of_node.items[node];
	if (!*index) {
		if (!SKID_VEC_PUSH(&merger->weights, (struct skid_weight){ 0 }))
			return false;
		*index = (uint32_t)merger->weights.count;
	}
	skid_weight_add(&merger->weights.items[*index - 1], weight);
	return true;
}

static bool same_function(const struct skid_places *places, const struct skid_place *a, const struct skid_place *b)
{
	const struct skid_location *left = &places->profile->locations.items[places->chains.items[a->first]];
	const struct skid_location *right = &places->profile->locations.items[places->chains.items[b->first]];
	return left->binary == right->binary && left->start == right->start;
}

static bool take_moments(struct skid_profile *profile, struct skid_raw_tree *tree)
{
	SKID_VEC_EACH(moment, &tree->moments)
		moment->node = merged_node_of(&tree->nodes[moment->node]);
	if (tree->moments.count && !SKID_VEC_PUSH(&profile->moments, tree->moments))
		return false;
	tree->moments = (skid_moments){ 0 };
	return true;
}

static bool merge_tree(struct skid_merger *merger, struct skid_raw_tree *tree)
{
	const struct skid_places *places = &merger->places;
	SKID_AUTO(skid_heap) uint32_t *roots = calloc(tree->contexts.by_id.count + 1, sizeof(*roots));
	if (!roots)
		return false;
	for (struct skid_raw_node *raw = tree->nodes; raw < tree->nodes + tree->count; raw++) {
		const struct skid_place *place = &places->all.items[place_of(raw)];
		uint32_t parent = raw->parent;
		if (raw->tag & SKID_TAG_OWN_IP && !(parent & SKID_RAW_CONTEXT) &&
		    same_function(places, place, &places->all.items[place_of(&tree->nodes[parent])]))
			parent = tree->nodes[parent].parent;

		uint32_t node = parent & SKID_RAW_CONTEXT
					? root_of(merger, &tree->contexts, parent & ~SKID_RAW_CONTEXT, roots)
					: merged_node_of(&tree->nodes[parent]);
		for (uint32_t i = 0; i < place->count && node != SKID_NO_ID; i++)
			node = skid_trie_child(&merger->tree, node, places->chains.items[place->first + i]);
		if (node == SKID_NO_ID || (raw->weight.samples && !add_weight(merger, node, raw->weight)))
			return false;
		raw->offset |= (uint64_t)node << 32;
	}
	return take_moments(places->profile, tree);
}

bool skid_merger_add(struct skid_merger *merger, struct skid_raw_tree *const *trees, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (uint32_t id = 0; id < trees[i]->count; id++) {
			struct skid_raw_node *raw = &trees[i]->nodes[id];
			raw->offset = skid_places_add(&merger->places, raw->tag & ~SKID_TAG_OWN_IP, raw->offset);
			if (raw->offset == SKID_NO_ID)
				return false;
		}
	}
	if (!skid_places_name(&merger->places))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (!merge_tree(merger, trees[i]))
			return false;
	}
	return true;
}

/* Fills the profile's nodes in preorder. Until sum_weights(), stacks_before holds the node's weight_of_node. */
static bool renumber(struct skid_merger *merger, struct skid_profile *profile)
{
	const struct skid_trie_node *old = merger->tree.nodes.items;
	uint32_t count = (uint32_t)merger->tree.nodes.count;
	uint32_t *new_id = merger->weight_of_node.items; /* Each entry is read just before it is replaced. */
	/* For each node, the size of its subtree; once it is placed, the next free id inside that. */
	SKID_AUTO(skid_heap) uint32_t *room = skid_big_calloc((size_t)count + 1, sizeof(*room));
	profile->nodes = skid_big_calloc((size_t)count + 1, sizeof(*profile->nodes));
	if (!room || !profile->nodes)
		return false;
	profile->node_count = count;

	for (uint32_t id = count; id--;) {
		room[id]++;
		if (old[id].parent != SKID_NO_ID)
			room[old[id].parent] += room[id];
	}
	uint32_t next_root = 0;
	for (uint32_t id = 0; id < count; id++) {
		bool is_root = old[id].parent == SKID_NO_ID;
		uint32_t *next = is_root ? &next_root : &room[old[id].parent];
		uint32_t placed = *next;
		*next += room[id];
		profile->nodes[placed] = (struct skid_node){
			.parent = is_root ? SKID_NO_ID : new_id[old[id].parent],
			.location = is_root ? SKID_NO_ID : old[id].label,
			.end = *next,
			.stacks_before = merger->weight_of_node.items[id],
		};
		if (is_root)
			profile->contexts.items[old[id].label].root = placed;
		new_id[id] = placed;
		room[id] = placed + 1;
	}
	SKID_VEC_EACH(moments, &profile->moments) {
		SKID_VEC_EACH(moment, moments)
			moment->node = new_id[moment->node];
	}
	return true;
}

static bool sum_weights(const struct skid_merger *merger, struct skid_profile *profile)
{
	struct skid_weight *before = skid_big_calloc(merger->weights.count + 1, sizeof(*before));
	if (!before)
		return false;
	uint32_t stacks = 0;
	for (uint32_t id = 0; id <= profile->node_count; id++) {
		uint32_t weight = profile->nodes[id].stacks_before;
		profile->nodes[id].stacks_before = stacks;
		if (weight) {
			before[stacks + 1] = before[stacks];
			skid_weight_add(&before[++stacks], merger->weights.items[weight - 1]);
		}
	}
	profile->weight_before = before;
	return true;
}

bool skid_merger_finish(struct skid_merger *merger)
{
	struct skid_profile *profile = merger->places.profile;
	skid_trie_seal(&merger->tree);
	skid_intern_seal(&profile->descriptions);
	skid_places_cleanup(&merger->places);
	if (!cover_all_nodes(merger) || !renumber(merger, profile))
		return false;
	skid_trie_cleanup(&merger->tree);
	SKID_VEC_FREE(&merger->weight_of_node);
	return sum_weights(merger, profile);
}

void skid_merger_cleanup(struct skid_merger *merger)
{
	skid_places_cleanup(&merger->places);
	skid_trie_cleanup(&merger->tree);
	SKID_VEC_FREE(&merger->weight_of_node);
	SKID_VEC_FREE(&merger->weights);
}

void skid_profile_free(struct skid_profile *profile)
{
	if (!profile)
		return;
	SKID_VEC_FREE(&profile->contexts);
	SKID_VEC_FREE(&profile->locations);
	skid_intern_cleanup(&profile->descriptions);
	skid_intern_cleanup(&profile->strings);
	skid_map_cleanup(&profile->dropped);
	free(profile->nodes);
	free(profile->sites);
	SKID_VEC_EACH(moments, &profile->moments)
		SKID_VEC_FREE(moments);
	SKID_VEC_FREE(&profile->moments);
	free(profile->weight_before);
	free(profile);
}
