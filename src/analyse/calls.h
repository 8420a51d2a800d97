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
