/* ranges.h: sets of numbers as users type them: ids, CPUs and spans of time. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct skid_range {
	uint64_t first, last; /* Both are inside. */
};

/** Zero-initialise. Sorted and disjoint after each successful parse. */
struct skid_ranges {
	SKID_VEC(struct skid_range) list;
};

void skid_ranges_cleanup(struct skid_ranges *ranges);

/** Adds numbers and FIRST-LAST ranges, parted by commas or white space. */
SKID_MUST_USE struct skid_error *skid_ranges_parse_numbers(struct skid_ranges *ranges, const char *text);

/**
 * Adds spans in nanoseconds: "START,STOP" in seconds, several parted by spaces, with either end left out; or
 * "10%/2", "10%" and "0%-25%", parted by commas, as parts of @whole, which is zero if it is not known.
 */
SKID_MUST_USE struct skid_error *skid_ranges_parse_time(struct skid_ranges *ranges, const char *text,
							struct skid_range whole);

bool skid_ranges_hold(const struct skid_ranges *ranges, uint64_t value);
