/* blend.h: sums profiles, of which the older may fade. */
#pragma once

#include "profile/profile.h"

struct skid_blend_part {
	const struct skid_profile *profile; /* NULL counts as empty. */
	/*
	 * The share of its samples to keep. They stay whole, so a stack that has faded takes no room, and every
	 * subtree's count is right to within one. Which are kept depends on `phase`, from 0 to 1; vary it.
	 */
	double kept, phase;
};

/** The result shares only binaries with the parts. Of equal locations, the first part's come first. */
SKID_MUST_USE struct skid_error *skid_profile_blend(const struct skid_blend_part *parts, size_t count,
						    struct skid_profile **out);
