/* places.h: names each distinct place in a binary once, as locations of a profile. One thread at a time. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"
#include "symbol/symbolizer.h"

/* A place is an offset and a tag. The tag holds a cpumode, these flags and, above them, a binary's id or 0. */
enum {
	SKID_TAG_CPUMODE = 7,
	SKID_TAG_RETURN = 1 << 3, /* The offset is one byte before a return address. With no binary: any caller. */
	SKID_TAG_TRUNCATED = 1 << 4,
	SKID_TAG_BINARY_SHIFT = 6,
};

struct skid_place {
	uint64_t offset;
	uint32_t tag;
	uint32_t first, count; /* Once named, its locations in `chains`, outermost first. */
};

/** Set the first group of fields and zero the rest. */
struct skid_places {
	struct skid_profile *profile; /* Receives the locations and their strings. */
	struct skid_binaries *binaries;
	struct skid_symbolizer *symbolizer;
	unsigned detail, threads;

	SKID_VEC(struct skid_place) all;
	size_t named;
	SKID_VEC(uint32_t) chains;
	uint32_t *slots; /* id + 1, or 0. */
	size_t slot_count;
	struct skid_intern identities; /* An id here is that of the location. */
};

/** The place's index in `all`. SKID_NO_ID when out of memory. */
uint32_t skid_places_add(struct skid_places *places, uint32_t tag, uint64_t offset);

/** Names those added since the last call, in parallel. False when out of memory. */
SKID_MUST_USE bool skid_places_name(struct skid_places *places);

/** Gives a location of another profile its id here. Its `sampled` is an id here, or SKID_NO_ID for itself. */
uint32_t skid_places_adopt(struct skid_places *places, struct skid_location location);

void skid_places_cleanup(struct skid_places *places);
