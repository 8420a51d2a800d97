/* function_match.h: finds sampled functions by whatever a user calls them. */
#pragma once

#include "analyse/spots.h"

typedef SKID_VEC(const struct skid_hot_function *) skid_hot_functions;

/** Whether @name is the whole name of a sampled function, so that no other could fit it better. */
bool skid_has_function_called(const struct skid_spots *spots, const char *name);

/**
 * Adds the functions that fit @name best, hottest first: overloads and compiler-made clones come together.
 * Failing those, adds the ones that it was inlined into, with a note. With none, the error lists near misses.
 */
SKID_MUST_USE struct skid_error *skid_functions_named(const struct skid_spots *spots, const char *name,
						      skid_hot_functions *out, struct skid_notes *notes);
