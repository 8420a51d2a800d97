#include "profile/merge.h"

#include "base/pages.h"

enum {
	NODES_AHEAD = 16
};

/* @id is what the profile's descriptions gave. */
static bool cover_context(struct skid_profile *profile, const struct skid_interned *description, uint32_t id)
{
	uint64_t event = *(const skid_u64 *)(description->text + description->size - SKID_DESCRIPTION_TAIL);
	if (id == profile->contexts.count)
		return SKID_VEC_PUSH(&profile->contexts, (struct skid_context){ (uint32_t)event, id, SKID_NO_ID });
	__builtin_prefetch(&profile->contexts.items[id]);
	return true;
}

static bool add_contexts(struct skid_profile *profile, struct skid_raw_tree *tree)
{
	if (!SKID_VEC_RESERVE(&tree->merged_contexts, tree->new_context_count))
		return false;
	for (size_t i = 0; i < tree->new_context_count; i++) {
		const struct skid_interned *raw = &tree->new_contexts[i];
		uint32_t *id = &tree->merged_contexts.items[tree->merged_contexts.count++];
		size_t batch = SKID_MIN(tree->new_context_count - i, (size_t)SKID_INTERN_BATCH);
		if (i % SKID_INTERN_BATCH == 0 && !skid_intern_add_batch(&profile->descriptions, raw, batch, id))
			return false;
		if (!cover_context(profile, raw, *id))
			return false;
	}
	return true;
}

/* A context gets its root with its first node, so that the two are neighbours. */
static uint32_t root_of(struct skid_merger *merger, uint32_t id)
{
	struct skid_context *context = &merger->places.profile->contexts.items[id];
	if (context->root == SKID_NO_ID)
		context->root = skid_trie_add_root(&merger->tree, id);
	return context->root;
}

uint32_t skid_merger_root(struct skid_merger *merger, const struct skid_interned *description)
{
	struct skid_profile *profile = merger->places.profile;
	uint32_t id;
	return skid_intern_add_batch(&profile->descriptions, description, 1, &id) &&
			       cover_context(profile, description, id)
		       ? root_of(merger, id)
		       : SKID_NO_ID;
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

static bool same_function(const struct skid_places *places, const struct skid_place *a, const struct skid_place *b)
{
	const struct skid_location *left = &places->profile->locations.items[places->chains.items[a->first]];
	const struct skid_location *right = &places->profile->locations.items[places->chains.items[b->first]];
	return left->binary == right->binary && left->start == right->start;
}

static bool take_moments(struct skid_profile *profile, struct skid_raw_tree *tree)
{
	if (!SKID_VEC_RESERVE(&profile->moments, tree->moments.count))
		return false;
	SKID_VEC_EACH(block, &tree->moments) {
		SKID_VEC_EACH(moment, block)
			moment->node = tree->merged_nodes.items[moment->node];
		profile->moments.items[profile->moments.count++] = *block;
	}
	tree->moments.count = 0;
	return true;
}

static uint32_t place_of(struct skid_places *places, const struct skid_raw_node *raw)
{
	return skid_places_add(places, raw->tag & ~SKID_TAG_OWN_IP, raw->offset);
}

/* Each new node's entry in merged_nodes holds its place, until this replaces it. */
static bool add_nodes(struct skid_merger *merger, struct skid_raw_tree *tree)
{
	struct skid_places *places = &merger->places;
	const uint32_t *contexts = tree->merged_contexts.items;
	uint32_t *merged = tree->merged_nodes.items;
	for (size_t id = tree->merged_nodes.count; id < tree->count; id++) {
		const struct skid_raw_node *raw = &tree->nodes[id];
		if (id + NODES_AHEAD < tree->count && raw[NODES_AHEAD].parent & SKID_RAW_CONTEXT) {
			uint32_t later = contexts[raw[NODES_AHEAD].parent & ~SKID_RAW_CONTEXT];
			uint32_t root = places->profile->contexts.items[later].root;
			if (root != SKID_NO_ID)
				__builtin_prefetch(&merger->tree.nodes.items[root + 1]);
		}
		const struct skid_place *place = &places->all.items[merged[id]];
		uint32_t parent = raw->parent;
		if (raw->tag & SKID_TAG_OWN_IP && !(parent & SKID_RAW_CONTEXT)) {
			uint32_t outer = place_of(places, &tree->nodes[parent]); /* It is known, so none moves. */
			if (outer != SKID_NO_ID && same_function(places, place, &places->all.items[outer]))
				parent = tree->nodes[parent].parent;
		}
		uint32_t node = parent & SKID_RAW_CONTEXT ? root_of(merger, contexts[parent & ~SKID_RAW_CONTEXT])
							  : merged[parent];
		for (uint32_t i = 0; i < place->count && node != SKID_NO_ID; i++)
			node = skid_trie_child(&merger->tree, node, places->chains.items[place->first + i]);
		if (node == SKID_NO_ID)
			return false;
		merged[id] = node;
	}
	tree->merged_nodes.count = tree->count;
	return true;
}

bool skid_merger_add(struct skid_merger *merger, struct skid_raw_tree *const *trees, size_t count)
{
	for (struct skid_raw_tree *const *tree = trees; tree < trees + count; tree++) {
		size_t known = (*tree)->merged_nodes.count;
		if (!SKID_VEC_RESERVE(&(*tree)->merged_nodes, (*tree)->count - known))
			return false;
		for (size_t id = known; id < (*tree)->count; id++) {
			(*tree)->merged_nodes.items[id] = place_of(&merger->places, &(*tree)->nodes[id]);
			if ((*tree)->merged_nodes.items[id] == SKID_NO_ID)
				return false;
		}
	}
	if (!skid_places_name(&merger->places))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (!add_contexts(merger->places.profile, trees[i]) || !add_nodes(merger, trees[i]))
			return false;
	}
	return true;
}

/* There must be room. */
SKID_INLINE void add_weight(struct skid_merger *merger, uint32_t node, struct skid_weight weight)
{
	uint32_t *index = &merger->weight_of_node.items[node];
	if (*index) {
		skid_weight_add(&merger->weights.items[*index - 1], weight);
	} else {
		merger->weights.items[merger->weights.count++] = weight;
		*index = (uint32_t)merger->weights.count;
	}
}

bool skid_merger_weigh_node(struct skid_merger *merger, uint32_t node, struct skid_weight weight)
{
	if (!cover_all_nodes(merger) || !SKID_VEC_RESERVE(&merger->weights, 1))
		return false;
	add_weight(merger, node, weight);
	return true;
}

bool skid_merger_weigh(struct skid_merger *merger, struct skid_raw_tree *tree)
{
	if (!cover_all_nodes(merger) || !SKID_VEC_RESERVE(&merger->weights, tree->count))
		return false;
	for (uint32_t id = 0; id < tree->count; id++) {
		if (tree->nodes[id].weight.samples)
			add_weight(merger, tree->merged_nodes.items[id], tree->nodes[id].weight);
	}
	return take_moments(merger->places.profile, tree);
}

/* Fills the profile's nodes in preorder. Until sum_weights(), stacks_before holds the node's weight_of_node. */
static bool renumber(struct skid_merger *merger, struct skid_profile *profile)
{
	const struct skid_trie_node *old = merger->tree.nodes.items;
	uint32_t count = (uint32_t)merger->tree.nodes.count;
	uint32_t *new_id = merger->weight_of_node.items; /* Each entry is read just before it is replaced. */
	/* For each node, the size of its subtree; once it is placed, the next free id inside that. */
	SKID_AUTO(skid_heap) uint32_t *room = skid_big_calloc((size_t)count + 1, sizeof(*room));
	profile->nodes = skid_big_realloc(NULL, (size_t)count + 1, sizeof(*profile->nodes));
	if (!room || !profile->nodes)
		return false;
	profile->node_count = count;
	profile->nodes[count] = (struct skid_node){ 0 };

	for (uint32_t id = count; id--;) {
		room[id]++;
		if (old[id].parent != SKID_NO_ID)
			room[old[id].parent] += room[id];
	}
	/* Until a root is placed, its context says where. */
	uint32_t next_root = 0;
	SKID_VEC_EACH(context, &profile->contexts) {
		uint32_t size = room[context->root];
		context->root = next_root;
		next_root += size;
	}
	for (uint32_t id = 0; id < count; id++) {
		bool is_root = old[id].parent == SKID_NO_ID;
		uint32_t placed = is_root ? profile->contexts.items[old[id].label].root : room[old[id].parent];
		if (!is_root)
			room[old[id].parent] += room[id];
		profile->nodes[placed] = (struct skid_node){
			.parent = is_root ? SKID_NO_ID : new_id[old[id].parent],
			.location = is_root ? SKID_NO_ID : old[id].label,
			.end = placed + room[id],
			.stacks_before = merger->weight_of_node.items[id],
		};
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
	struct skid_weight *before = skid_big_realloc(NULL, merger->weights.count + 1, sizeof(*before));
	if (!before)
		return false;
	uint32_t stacks = 0;
	before[0] = (struct skid_weight){ 0 };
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
	for (uint32_t id = 0; id < profile->contexts.count; id++) {
		if (root_of(merger, id) == SKID_NO_ID)
			return false;
	}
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
