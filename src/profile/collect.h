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
	SKID_SCOPE_PAYLOAD, /* The raw field, and both of those. */
	SKID_SCOPE_SAMPLE,
};

struct skid_collect_options {
	size_t max_frames; /* 0 keeps only each sample's own place. */
	unsigned detail; /* enum skid_detail */
	struct skid_selection *filter; /* Unlike the input's own, what it drops is counted. May be NULL. */

	void *context;
	enum skid_scope scope;
	/* Appends the bytes that set this sample's context apart. Called as a consumer's `sample` is; may be NULL. */
	void (*describe)(void *context, unsigned worker, struct skid_resolver *resolver, const struct skid_hit *hit,
			 struct skid_buf *out);
};

/** Whether the samples of @event carry callers in any form. */
bool skid_event_has_stacks(const struct skid_recorded_event *event);

/**
 * Runs @input, which must outlive the profile. Memory follows the distinct stacks, not the samples.
 * A corrupt file gives both an error and, in *@out, the profile of what precedes the damage.
 */
SKID_MUST_USE struct skid_error *
skid_profile_collect(struct skid_input *input, const struct skid_collect_options *options, struct skid_profile **out);
