/* names.h: putting the names of the places that were hit into a recording, so that it stands alone. */
#pragma once

#include "symbol/symbolizer.h"

/** The distinct places that one thread saw. Zero-initialise. */
struct skid_hit_places {
	struct skid_map places;
};

/** False when out of memory. */
SKID_INLINE bool skid_hit_places_add(struct skid_hit_places *hits, const struct skid_binary *binary, uint64_t offset)
{
	return !binary || skid_map_find(&hits->places, binary->id, offset) ||
	       skid_map_insert(&hits->places, binary->id, offset);
}

/** Moves all of @from into @to. False when out of memory. */
bool skid_hit_places_merge(struct skid_hit_places *to, struct skid_hit_places *from);

static inline void skid_hit_places_cleanup(struct skid_hit_places *hits)
{
	skid_map_cleanup(&hits->places);
}

/**
 * Names @hits and sets the names part of @header. Functions are always stored. Lines and inline frames are stored
 * for @line_budget_ms; a reader seeks the rest in the binaries.
 */
SKID_MUST_USE struct skid_error *skid_names_store(struct skid_symbolizer *symbolizer,
						  const struct skid_hit_places *hits, uint32_t line_budget_ms,
						  struct skid_header *header);

/** While recording: holds whatever will name the code that @mmap brought at @wall_ns, which is 0 if unknown. */
void skid_names_hold(struct skid_symbolizer *symbolizer, const struct skid_mmap_record *mmap, uint64_t wall_ns);

/** While recording, often: dates the lines of perf maps. */
void skid_names_poll(struct skid_symbolizer *symbolizer);

/** "NAME=value" settings that make runtimes publish their code, ending with NULL. NULL when out of memory. */
char **skid_jit_environment(struct skid_arena *arena);
