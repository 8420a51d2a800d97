/* pairing.h: which functions and binaries of two recordings are the same, though rebuilt or renamed. */
#pragma once

#include "analyse/analysis.h"

/** Zero-initialise. Side 0 is the old recording and side 1 the new. */
struct skid_pairing {
	struct skid_intern strings;
	const char **functions[2]; /* By function id. */
	const char **binaries[2]; /* By binary id. */
};

/** Names have the style of each analysis. */
SKID_MUST_USE struct skid_error *skid_pairing_build(struct skid_pairing *pairing, const struct skid_analysis *old,
						    const struct skid_analysis *new);
void skid_pairing_cleanup(struct skid_pairing *pairing);

/** The name of a location that has one, without what a compiler adds to its clones. Safe for a terminal. */
static inline const char *skid_pairing_function(const struct skid_pairing *pairing, size_t side,
						const struct skid_location *location)
{
	return pairing->functions[side][location->function_id];
}

/** What its binary is called in the new recording. */
static inline const char *skid_pairing_binary(const struct skid_pairing *pairing, size_t side,
					      const struct skid_location *location)
{
	return location->binary ? pairing->binaries[side][location->binary->id] : location->binary_name;
}
