/* collect.h: reads a recording into a profile. */
#pragma once

#include "profile/input.h"
#include "profile/profile.h"
#include "profile/selection.h"
#include "profile/stack.h"

enum {
	SKID_MAX_STACK_FRAMES = 8192 /* More than a record holds. */
};

/* What a description depends on, besides the event. The narrower, the more samples share one call. */
enum skid_scope {
	SKID_SCOPE_TASK,
	SKID_SCOPE_CPU, /* And the task. */
	SKID_SCOPE_SAMPLE,
};

/** What is counted. A branch or a block becomes a stack of two frames, of which its end is the inner. */
enum skid_view {
	SKID_VIEW_SAMPLES,
	SKID_VIEW_BRANCH_HISTORY, /* Samples, whose stacks start with their branches. */
	SKID_VIEW_BRANCHES, /* Each with a period of 1. */
	SKID_VIEW_BLOCKS, /* From one branch's target to the next one's source, with its cycles as the period. */
};

static inline bool skid_view_has_pairs(enum skid_view view)
{
	return view == SKID_VIEW_BRANCHES || view == SKID_VIEW_BLOCKS;
}

struct skid_collect_options {
	enum skid_view view;
	uint64_t branch_flags; /* The bits that `describe` reads. With pairs, it gets a hit with that one branch. */
	size_t max_frames; /* 0 keeps only each sample's own place. */
	bool by_latency; /* A sample's period is its latency, or 1 if it has none. */
	unsigned detail; /* enum skid_detail */
	bool with_moments; /* For the view of samples. Memory then follows their number too. */
	bool without_places; /* Of the place of a sample that has no stack, only the cpumode is wanted. */
	struct skid_selection *filter; /* Unlike the input's own, what it drops is counted. May be NULL. */

	void *context;
	enum skid_scope scope;
	bool by_source; /* Descriptions also depend on the data source. */
	bool ignores_task; /* They do not depend on the task. */
	/* Appends the bytes that set this sample's context apart. Called as a consumer's `sample` is; may be NULL. */
	void (*describe)(void *context, unsigned worker, struct skid_resolver *resolver, const struct skid_hit *hit,
			 struct skid_buf *out);
	/* If set, those bytes are only a draft. This makes the description of it, far less often than once a sample. */
	void (*complete)(void *context, unsigned worker, const struct skid_recorded_event *event,
			 struct skid_bytes draft, struct skid_buf *out);
};

/** Whether the samples of @event carry callers in any form. */
static inline bool skid_event_has_stacks(const struct skid_recorded_event *event)
{
	return event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

/**
 * Runs @input, which must outlive the profile. Memory follows the distinct stacks, not the samples.
 * A corrupt file gives both an error and, in *@out, the profile of what precedes the damage.
 */
SKID_MUST_USE struct skid_error *
skid_profile_collect(struct skid_input *input, const struct skid_collect_options *options, struct skid_profile **out);
