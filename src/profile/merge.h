/* merge.h: sums trees of raw places into one tree of named locations, which becomes a profile. One thread at a time. */
#pragma once

#include "profile/places.h"
#include "profile/trie.h"

/* Marks a parent that is the id of a context rather than of a node. */
#define SKID_RAW_CONTEXT (1U << 31)

enum {
	/* The sample's own ip, where the stack ends elsewhere. It replaces a parent that is in the same function. */
	SKID_TAG_OWN_IP = 1 << 5
};

struct skid_raw_node {
	uint64_t offset;
	uint32_t tag, parent;
	struct skid_weight weight; /* Of the samples that end here. */
};

struct skid_raw_tree {
	struct skid_raw_node *nodes; /* Parents come first. */
	uint32_t count;
	/* Those that the merger has not seen. They are as the descriptions of a profile, but some may be equal. */
	const struct skid_interned *new_contexts;
	size_t new_context_count;
	/* The merger's ids for those that it has. */
	SKID_VEC(uint32_t) merged_contexts;
	SKID_VEC(uint32_t) merged_nodes;
	SKID_VEC(skid_moments) moments; /* Merging hands them to the profile. */
};

/** Set up `places`, whose profile starts empty, and zero the rest. */
struct skid_merger {
	struct skid_places places;
	struct skid_trie tree; /* A root's label is its context; any other node's, its location. */
	SKID_VEC(uint32_t) weight_of_node; /* An index in `weights` plus one, or 0. */
	SKID_VEC(struct skid_weight) weights;
};

/** Adds what is new in the @trees, which may go on growing, but no weights. False when out of memory, as below. */
SKID_MUST_USE bool skid_merger_add(struct skid_merger *merger, struct skid_raw_tree *const *trees, size_t count);

/** Adds the weights and moments of a tree that has been added in full. */
SKID_MUST_USE bool skid_merger_weigh(struct skid_merger *merger, struct skid_raw_tree *tree);

/* For adding what is named already: the root of a context, or SKID_NO_ID; and the samples that end at a node. */
uint32_t skid_merger_root(struct skid_merger *merger, const struct skid_interned *description);
SKID_MUST_USE bool skid_merger_weigh_node(struct skid_merger *merger, uint32_t node, struct skid_weight weight);

/** Completes the profile. Nothing may be added afterwards. */
SKID_MUST_USE bool skid_merger_finish(struct skid_merger *merger);

/** Leaves the profile alone. */
void skid_merger_cleanup(struct skid_merger *merger);
