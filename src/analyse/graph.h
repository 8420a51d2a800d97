/*
 * graph.h: labelled stacks as a flame graph draws them: in preorder, with siblings in order of name.
 *
 * Unlike flame.h, it is built from the root down, so stacks too light to be shown need never be merged. Below the
 * last frame that is heavy enough, such stacks keep only their innermost frame, under one called "[merged]". The
 * weights of all frames that remain, and the own cost of every function, are exact.
 */
#pragma once

#include "analyse/stacks.h"

struct skid_graph_node {
	uint32_t parent, label; /* Both SKID_NO_ID for node 0, the root. */
	uint32_t depth;
	struct skid_weight self; /* Over all sides. */
};

/** Zero-initialise. */
struct skid_graph {
	SKID_VEC(struct skid_graph_node) nodes;
	uint32_t *of_node[SKID_MAX_SIDES]; /* For a profile's node where samples end; 0 if of another event. */
	uint64_t min_period; /* Lighter frames that have callees were merged. */
	struct skid_weight merged;
};

/** Keeps the frames of at least @min_period, or raises that until there are at most about @max_nodes. May be repeated.
 */
SKID_MUST_USE struct skid_error *skid_graph_build(struct skid_graph *graph, const struct skid_stacks *stacks,
						  uint64_t min_period, size_t max_nodes);
void skid_graph_cleanup(struct skid_graph *graph);

/** The next threshold to try after @min_period, for stacks that weigh @whole together. */
uint64_t skid_graph_coarser(uint64_t min_period, uint64_t whole);
