/* radix.h: stable sorting by 64-bit words, leading bits first, in steps that threads can share. */
#pragma once

#include "base/base.h"

struct skid_sorted {
	uint64_t word;
	uint32_t item, extra; /* The caller's. */
};

enum {
	SKID_RADIX_BUCKETS = 256
};

/**
 * Orders @entries by some leading bits that differ, into buckets that need only be ordered within. Sets where each
 * ends, and gives their number, which is 1 only if all words are equal. @scratch has room for as many entries.
 */
size_t skid_radix_split(struct skid_sorted *entries, struct skid_sorted *scratch, size_t count,
			uint32_t ends[SKID_RADIX_BUCKETS]);

/** Orders them in full. */
void skid_radix_sort(struct skid_sorted *entries, struct skid_sorted *scratch, size_t count);
