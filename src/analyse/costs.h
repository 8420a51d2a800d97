/* costs.h: what each label and each node of a graph costs in one recording, with the variance of that estimate. */
#pragma once

#include "analyse/graph.h"

struct skid_cost {
	uint64_t samples, period;
	uint64_t blocked, waiting; /* The parts of the period that were spent off the CPU. */
	double variance; /* Of the period, if samples fall at random. 0 unless two profiles with moments are compared.
			  */
};

struct skid_label_cost {
	struct skid_cost self;
	struct skid_cost total; /* With callees. A recursive function counts once a sample. */
};

/** Zero-initialise. */
struct skid_costs {
	const struct skid_stacks *stacks;
	size_t side;
	struct skid_cost *before; /* By a node's stacks_before. */
	struct skid_cost whole;
	struct skid_label_cost *by_label;
};

SKID_MUST_USE struct skid_error *skid_costs_build(struct skid_costs *costs, const struct skid_stacks *stacks,
						  size_t side);
void skid_costs_cleanup(struct skid_costs *costs);

/** The cost of each node of @graph with its descendants, for the caller to free. NULL when out of memory. */
struct skid_cost *skid_costs_of_graph(const struct skid_costs *costs, const struct skid_graph *graph);
