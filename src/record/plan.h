/* plan.h: turns a user's events and options into attributes and ring sizes that will not lose samples. */
#pragma once

#include "capture/rings.h"
#include "record/options.h"

struct skid_record_plan {
	struct skid_ring_sizes rings;
	size_t smallest_ring;
	int32_t clock;
};

/** Adds the default event if @list is empty, then the side-band event, and gives them all the recorder's defaults. */
SKID_MUST_USE struct skid_error *
skid_record_plan(struct skid_event_list *list, const struct skid_record_options *options, struct skid_record_plan *out);

/** Once all fields are chosen: if samples carry the ids of cgroups, has the side-band event report their paths. */
void skid_record_plan_cgroups(struct skid_event_list *list);

/** Whether the recorder unwinds this event's samples. */
static inline bool skid_attr_copies_stack(const struct skid_attr *attr)
{
	const uint64_t copy = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	return (attr->sample_type & copy) == copy;
}
