/* outline.h: the main call paths of one event, cut down to a number of lines. */
#pragma once

#include "analyse/analysis.h"

/** A run of calls with no branch worth showing. */
struct skid_outline_line {
	uint32_t depth;
	bool last; /* Among its siblings. */
	uint32_t first_frame, frame_count; /* In the outline's `frames`. */
	uint64_t period; /* Under its last frame. */
};

/** Zero-initialise. Lines are in preorder, heaviest first. Recursion is folded. */
struct skid_outline {
	SKID_VEC(struct skid_outline_line) lines;
	SKID_VEC(uint32_t) frames; /* Locations. */
};

SKID_MUST_USE struct skid_error *skid_outline_build(struct skid_outline *outline, const struct skid_analysis *analysis,
						    size_t section, size_t max_lines);
void skid_outline_cleanup(struct skid_outline *outline);
