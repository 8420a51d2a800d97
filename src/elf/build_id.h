/* build_id.h: finding, comparing and printing build ids. */
#pragma once

#include "abi/record.h"
#include "base/cursor.h"

struct skid_build_id_text {
	char hex[2 * SKID_BUILD_ID_MAX + 1];
};

struct skid_build_id_text skid_build_id_text(const struct skid_build_id *id);

/** False if either is absent. Old recordings pad short ids with zeros, so sizes are not compared. */
static inline bool skid_build_id_matches(const struct skid_build_id *a, const struct skid_build_id *b)
{
	return a->size && b->size && !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

/** An id that is too long is cut, as perf cuts it. */
struct skid_build_id skid_build_id_from(const uint8_t *bytes, size_t size);

/** The id in a run of ELF notes, such as /sys/kernel/notes. */
struct skid_build_id skid_build_id_in_notes(struct skid_cursor notes);
