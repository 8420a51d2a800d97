/* trie.h: a prefix tree of integer labels. Ids are dense, and a parent's is below its children's. Zero-initialise. */
#pragma once

#include "base/intern.h"

struct skid_trie_node {
	uint32_t parent; /* SKID_NO_ID for a root. */
	uint32_t label;
};

struct skid_trie {
	SKID_VEC(struct skid_trie_node) nodes;
	uint32_t *slots; /* id + 1, or 0. */
	size_t slot_count, indexed;
	bool has_unindexed_roots;
};

/** Finds or adds the child of @parent that has @label. SKID_NO_ID when out of memory. */
uint32_t skid_trie_child(struct skid_trie *trie, uint32_t parent, uint32_t label);

/** Likewise, a root that is known to be new. A trie that has one is never searched for a root. */
uint32_t skid_trie_add_root(struct skid_trie *trie, uint32_t label);

/** Frees the index and keeps the nodes. Nothing may be added afterwards. */
void skid_trie_seal(struct skid_trie *trie);
void skid_trie_cleanup(struct skid_trie *trie);
