#include "profile/trie.h"

#include "base/hash.h"
#include "base/pages.h"

enum {
	FIRST_SLOT_COUNT = 1024,
	MAX_NODES = INT32_MAX
};

static size_t first_slot(const struct skid_trie *trie, uint32_t parent, uint32_t label)
{
	return skid_hash_u64((uint64_t)parent << 32 | label) & (trie->slot_count - 1);
}

/* Most nodes directly follow their parent. They are found there, and the index leaves them out. */
static bool follows_parent(uint32_t id, uint32_t parent)
{
	return id == parent + 1 && parent != SKID_NO_ID;
}

/* The nodes hold all that the index does, so it grows in place and never needs room for two copies. */
static bool grow(struct skid_trie *trie)
{
	size_t slot_count = SKID_MAX(2 * trie->slot_count, (size_t)FIRST_SLOT_COUNT);
	uint32_t *slots = skid_big_realloc(trie->slots, slot_count, sizeof(*slots));
	if (!slots)
		return false;
	memset(slots, 0, slot_count * sizeof(*slots));
	trie->slots = slots;
	trie->slot_count = slot_count;
	for (uint32_t id = 0; id < trie->nodes.count; id++) {
		const struct skid_trie_node *node = &trie->nodes.items[id];
		if (follows_parent(id, node->parent) || (node->parent == SKID_NO_ID && trie->has_unindexed_roots))
			continue;
		size_t slot = first_slot(trie, node->parent, node->label);
		while (slots[slot])
			slot = (slot + 1) & (slot_count - 1);
		slots[slot] = id + 1;
	}
	return true;
}

static uint32_t append(struct skid_trie *trie, uint32_t parent, uint32_t label)
{
	bool added =
		trie->nodes.count < MAX_NODES && SKID_VEC_PUSH(&trie->nodes, (struct skid_trie_node){ parent, label });
	return added ? (uint32_t)trie->nodes.count - 1 : SKID_NO_ID;
}

uint32_t skid_trie_add_root(struct skid_trie *trie, uint32_t label)
{
	trie->has_unindexed_roots = true;
	return append(trie, SKID_NO_ID, label);
}

uint32_t skid_trie_child(struct skid_trie *trie, uint32_t parent, uint32_t label)
{
	if (follows_parent((uint32_t)trie->nodes.count, parent))
		return append(trie, parent, label);
	if (parent != SKID_NO_ID && trie->nodes.items[parent + 1].parent == parent &&
	    trie->nodes.items[parent + 1].label == label)
		return parent + 1;
	if (SKID_UNLIKELY(2 * trie->indexed >= trie->slot_count) && !grow(trie))
		return SKID_NO_ID;

	size_t slot = first_slot(trie, parent, label);
	for (; trie->slots[slot]; slot = (slot + 1) & (trie->slot_count - 1)) {
		uint32_t id = trie->slots[slot] - 1;
		/* A child is younger than its parent, which spares most loads of a node that is not in the cache. */
		if (parent != SKID_NO_ID && id <= parent)
			continue;
		if (trie->nodes.items[id].parent == parent && trie->nodes.items[id].label == label)
			return id;
	}
	trie->indexed++;
	trie->slots[slot] = append(trie, parent, label) + 1;
	return trie->slots[slot] - 1;
}

void skid_trie_seal(struct skid_trie *trie)
{
	free(SKID_TAKE(trie->slots));
	trie->slot_count = trie->indexed = 0;
}

void skid_trie_cleanup(struct skid_trie *trie)
{
	skid_trie_seal(trie);
	SKID_VEC_FREE(&trie->nodes);
}
