/* calls.h: the call trees under the rows of a table. A branch below the threshold is never expanded. */
#pragma once

#include "analyse/table.h"

struct skid_call {
	uint32_t location; /* SKID_NO_ID for the root, which stands for the row. */
	uint32_t first_child, child_count; /* Neighbours in the tree's array, heaviest first. */
	struct skid_weight total;
	struct skid_weight self; /* The paths that end here. */
};

/** The root comes first. A tree with no branch above the threshold may be empty. */
struct skid_call_tree {
	SKID_VEC(struct skid_call) calls;
};

struct skid_calls_options {
	/*
	 * Paths run from callers to callees. A row's own samples then show their whole stack, and the others what the
	 * row called. Otherwise all paths run from the row to its callers.
	 */
	bool callers_first;
	bool from_real_function; /* Outward paths leave out the inlined frames that a sample lies in. */
	bool by_line; /* Frames of one function differ by their line. */
	double min_percent;
	bool relative; /* The threshold is a share of the parent rather than of the whole. */
	size_t max_rows; /* Only the first rows of each section get trees; 0 for all. */
	unsigned threads;
};

/** Zero-initialise. */
struct skid_call_trees {
	struct skid_call_tree *by_row;
	size_t count;
};

/** @table must have been built with link_nodes. */
SKID_MUST_USE struct skid_error *skid_call_trees_build(struct skid_call_trees *trees, const struct skid_ranking *table,
						       const struct skid_calls_options *options);
void skid_call_trees_cleanup(struct skid_call_trees *trees);

/** Announces each function that the trees show. */
void skid_call_trees_want_names(const struct skid_call_trees *trees, struct skid_names *names);

/** The callers or callees of one function, with no threshold, for a view that asks for one call at a time. */
struct skid_lazy_tree;

/**
 * Its root, call 0, stands for @class; with SKID_NO_ID and @inward, for all of the profile's contexts.
 * The arguments must outlive it. NULL when out of memory.
 */
struct skid_lazy_tree *skid_lazy_tree_new(const struct skid_profile *profile, const struct skid_classes *classes,
					  uint32_t class, bool inward);
void skid_lazy_tree_free(struct skid_lazy_tree *lazy);

/** Its children and its self weight mean something only once it is expanded. */
struct skid_call skid_lazy_tree_call(const struct skid_lazy_tree *lazy, uint32_t index);

/** False when out of memory; the tree can then only be freed. */
SKID_MUST_USE bool skid_lazy_tree_expand(struct skid_lazy_tree *lazy, uint32_t index);
