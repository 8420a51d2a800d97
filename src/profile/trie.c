#include "profile/trie.h"

#include "base/hash.h"

enum {
	FIRST_SLOT_COUNT = 1024,
	MAX_NODES = INT32_MAX
};

static size_t first_slot(const struct skid_trie *trie, uint32_t parent, uint32_t label)
{
	return skid_hash_u64((uint64_t)parent << 32 | label) & (trie->slot_count - 1);
}

/* The nodes hold all that the index does, so it grows in place and never needs room for two copies. */
static bool grow(struct skid_trie *trie)
{
	size_t slot_count = SKID_MAX(2 * trie->slot_count, (size_t)FIRST_SLOT_COUNT);
	uint32_t *slots = trie->nodes.count < MAX_NODES ? reallocarray(trie->slots, slot_count, sizeof(*slots)) : NULL;
	if (!slots)
		return false;
	memset(slots, 0, slot_count * sizeof(*slots));
	trie->slots = slots;
	trie->slot_count = slot_count;
	for (uint32_t id = 0; id < trie->nodes.count; id++) {
		size_t slot = first_slot(trie, trie->nodes.items[id].parent, trie->nodes.items[id].label);
		while (slots[slot])
			slot = (slot + 1) & (slot_count - 1);
		slots[slot] = id + 1;
	}
	return true;
}

uint32_t skid_trie_child(struct skid_trie *trie, uint32_t parent, uint32_t label)
{
	if (SKID_UNLIKELY(8 * trie->nodes.count >= 5 * trie->slot_count) && !grow(trie))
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
	if (!SKID_VEC_PUSH(&trie->nodes, (struct skid_trie_node){ parent, label }))
		return SKID_NO_ID;
	trie->slots[slot] = (uint32_t)trie->nodes.count;
	return trie->slots[slot] - 1;
}

void skid_trie_seal(struct skid_trie *trie)
{
	free(SKID_TAKE(trie->slots));
	trie->slot_count = 0;
}

void skid_trie_cleanup(struct skid_trie *trie)
{
	skid_trie_seal(trie);
	SKID_VEC_FREE(&trie->nodes);
}
