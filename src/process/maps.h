/* maps.h: an address space as a persistent tree. A change makes a new version that shares most of the old one. */
#pragma once

#include "elf/binary.h"

struct skid_mapping {
	uint64_t start, end;
	uint64_t bias; /* An address minus this is an offset in the binary. */
	/* For MAP_SHARED: what is shared, above every pid, and the bias of offsets in that. Otherwise 0. */
	uint64_t shared_object, shared_bias;
	struct skid_binary *binary;
	bool executable;
};

/** NULL is the empty space. One thread changes and counts references; any may search a version that is held. */
struct skid_maps;

struct skid_maps *skid_maps_ref(struct skid_maps *maps);
void skid_maps_unref(struct skid_maps *maps);

/** A number for this version, 0 if it is empty, which the first call draws from *@last_serial. A key for caches. */
uint64_t skid_maps_serial(struct skid_maps *maps, uint64_t *last_serial);

/**
 * Replaces the caller's reference *@maps with a version in which @mapping covers its range; one with no binary
 * leaves a hole. False, with no change, when out of memory.
 */
SKID_MUST_USE bool skid_maps_set(struct skid_maps **maps, const struct skid_mapping *mapping);

/** The result lives as long as this version. */
const struct skid_mapping *skid_maps_find(const struct skid_maps *maps, uint64_t address);

/** A mapping, or with NULL the gap between two. */
struct skid_maps_stretch {
	uint64_t start, size;
	const struct skid_mapping *mapping;
};

struct skid_maps_stretch skid_maps_stretch_at(const struct skid_maps *maps, uint64_t address);

/** Likewise, the highest mapping that ends at or before @address. */
const struct skid_mapping *skid_maps_below(const struct skid_maps *maps, uint64_t address);
