/* sections.h: which events a report shows together. A section is one table; each series is a set of its columns. */
#pragma once

#include "abi/clocks.h"
#include "profile/input.h"
#include "profile/profile.h"

/** One event, or the same event on each kind of core of a hybrid processor. */
struct skid_series {
	const char *name;
	struct skid_weight kept;
	struct skid_weight whole; /* What is 100%. */
	SKID_VEC(const struct skid_recorded_event *) events;
};

struct skid_section {
	const char *name;
	struct skid_series *series;
	size_t series_count;
	bool has_stacks; /* Its first series has. */
};

struct skid_event_place {
	uint32_t section, series; /* The latter counts within the section. */
	struct skid_weight kept;
};

enum skid_grouping {
	SKID_GROUP_AS_RECORDED,
	SKID_GROUP_NONE,
	SKID_GROUP_ALL, /* As recorded if there are groups, else all events as one. */
};

struct skid_sections_options {
	enum skid_grouping grouping;
	bool split_hybrid;
	bool relative; /* Samples that the selection dropped do not count toward 100%. */
};

/** Zero-initialise. */
struct skid_sections {
	SKID_VEC(struct skid_section) list;
	struct skid_event_place *by_event;
	struct skid_series *all_series;
	size_t series_count;
	struct skid_intern strings;
};

SKID_MUST_USE struct skid_error *skid_sections_build(struct skid_sections *sections, const struct skid_input *input,
						     const struct skid_profile *profile,
						     const struct skid_sections_options *options);
void skid_sections_cleanup(struct skid_sections *sections);

/** The sum over its series. */
struct skid_weight skid_section_whole(const struct skid_section *section);

/** Whether the event's period is nanoseconds. */
static inline bool skid_event_counts_time(const struct skid_recorded_event *event)
{
	return skid_attr_is_clock(&event->attr);
}
