/* diff.h: how the absolute cost of each function changed between two recordings, and which changes are only noise. */
#pragma once

#include "analyse/costs.h"

struct skid_change {
	const struct skid_cost *old, *new;
	double margin; /* A change of the period by no more than this could be noise. */
	bool is_real;
};

struct skid_diff_row {
	uint32_t label;
	struct skid_change self, total;
};

struct skid_diff_options {
	bool children; /* Rows are ranked and judged with their callees. */
	double tolerance; /* How much of its cost a function may change from run to run, apart from sampling. */
};

/** Zero-initialise. */
struct skid_diff {
	const struct skid_stacks *stacks;
	struct skid_diff_options options;
	struct skid_costs costs[2];
	struct skid_change whole;
	SKID_VEC(struct skid_diff_row) rows; /* Real changes first, and the largest first among both kinds. */
};

/** @stacks must have two sides, with moments. */
SKID_MUST_USE struct skid_error *skid_diff_build(struct skid_diff *diff, const struct skid_stacks *stacks,
						 struct skid_diff_options options);
void skid_diff_cleanup(struct skid_diff *diff);

/** Sets the margin and the verdict of @count changes that lie @stride bytes apart, allowing for how many they are. */
void skid_diff_judge(const struct skid_diff *diff, struct skid_change *first, size_t count, size_t stride);

static inline const struct skid_change *skid_diff_row_change(const struct skid_diff *diff,
							     const struct skid_diff_row *row)
{
	return diff->options.children ? &row->total : &row->self;
}

static inline double skid_change_amount(const struct skid_change *change)
{
	return (double)change->new->period - (double)change->old->period;
}

/** As a percentage of the old cost. Infinite for what is new. */
static inline double skid_change_percent(const struct skid_change *change)
{
	double amount = skid_change_amount(change);
	return amount != 0 ? 100 * amount / (double)change->old->period : 0;
}

/**
 * Where neither recording could sample the kernel: by what percentage of the old CPU time its time there changed.
 * Otherwise, or if that could be noise, 0.
 */
double skid_diff_unsampled_change(const struct skid_diff *diff);

/** Whether @change is real, is a rise of more than @percent, and concerns at least 1% of the new recording. */
bool skid_diff_is_regression(const struct skid_diff *diff, const struct skid_change *change, double percent);
