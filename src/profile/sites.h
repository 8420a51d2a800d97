/* sites.h: what branch records say of each branch instruction: how often it was taken, and mispredicted. */
#pragma once

#include "profile/profile.h"
#include "profile/stack.h"

/** Whether control can have run straight from @start to @end, between one taken branch and the next. */
static inline bool skid_is_block(const struct skid_frame *start, const struct skid_frame *end)
{
	const uint64_t longest = 1 << 16;
	return start->binary && start->binary == end->binary && end->address - start->address < longest &&
	       end->offset - start->offset == end->address - start->address;
}

/** Whether the event records every taken branch, so that neighbouring records bound a block. */
static inline bool skid_attr_has_blocks(const struct skid_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK && attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY;
}

/** One thread's counts. Zero-initialise. */
struct skid_site_counter {
	struct skid_map index; /* By binary and offset: a position in `sites`, plus one. */
	SKID_VEC(struct skid_branch_site) sites;
};

/** Counts the sample's branches. False when out of memory, as below. */
SKID_MUST_USE bool skid_sites_count(struct skid_site_counter *counter, struct skid_resolver *resolver,
				    const struct skid_hit *hit);
SKID_MUST_USE bool skid_sites_merge(struct skid_site_counter *sum, const struct skid_site_counter *part);

/** Hands the sites to @profile, and links its locations to them. */
void skid_sites_finish(struct skid_site_counter *counter, struct skid_profile *profile);
void skid_site_counter_cleanup(struct skid_site_counter *counter);
