/* flame.h: all stacks of some events as one tree, outermost frames first, with frames merged by label. */
#pragma once

#include "profile/profile.h"
#include "profile/trie.h"

/* As a context's label: its stacks start at the root. As a location's: the frame is left out. */
#define SKID_NO_LABEL (SKID_NO_ID - 1)

struct skid_flame_options {
	const uint32_t *context_labels; /* Each context's outermost frame. SKID_NO_ID leaves its samples out. */
	const uint32_t *location_labels;
	uint32_t label_count;
	/* A call to a function that is already on the path goes back to that frame. Every edge is still a real call. */
	bool fold_recursion;
};

/** Zero-initialise. Node 0 is the root, and has no label. */
struct skid_flame {
	struct skid_trie tree;
	SKID_VEC(struct skid_weight) self;
};

SKID_MUST_USE struct skid_error *skid_flame_build(struct skid_flame *flame, const struct skid_profile *profile,
						  const struct skid_flame_options *options);
void skid_flame_cleanup(struct skid_flame *flame);

/** The weight of each node with its descendants, for the caller to free. NULL when out of memory. */
struct skid_weight *skid_flame_totals(const struct skid_flame *flame);
