/* accesses.h: the memory samples of each event, summed separately by level, latency, variable, page and so on. */
#pragma once

#include "base/intern.h"
#include "profile/input.h"

enum skid_facet {
	SKID_FACET_OPERATION,
	SKID_FACET_LEVEL,
	SKID_FACET_SNOOP,
	SKID_FACET_TLB,
	SKID_FACET_LATENCY,
	SKID_FACET_VARIABLE,
	SKID_FACET_PAGE,
	SKID_FACET_FUNCTION,
	SKID_FACET_COUNT,
};

struct skid_access_sum {
	uint64_t samples;
	uint64_t cycles, timed; /* The latter counts the samples that have a latency. */
};

struct skid_access_row {
	const char *label; /* Safe for a terminal. */
	struct skid_access_sum sum;
};

enum {
	SKID_LONGEST_RANKING = 10 /* Of variables, pages and functions. */
};

struct skid_access_table {
	SKID_VEC(struct skid_access_row) rows; /* Costliest first, but latencies in order. None if nothing is known. */
	size_t left_out;
};

struct skid_event_accesses {
	const struct skid_recorded_event *event;
	struct skid_access_sum whole;
	uint64_t others; /* Samples of instructions that touched no memory. */
	struct skid_access_table tables[SKID_FACET_COUNT];
};

/** Zero-initialise. */
struct skid_accesses {
	SKID_VEC(struct skid_event_accesses) events;
	struct skid_arena labels;
};

/** Runs @input. A corrupt file gives both an error and the sums of what precedes the damage. */
SKID_MUST_USE struct skid_error *skid_accesses_collect(struct skid_accesses *accesses, struct skid_input *input,
						       enum skid_name_style style);
void skid_accesses_cleanup(struct skid_accesses *accesses);

/** Refuses a recording whose samples have neither data addresses nor data sources. */
SKID_MUST_USE struct skid_error *skid_accesses_check(const struct skid_header *header);
