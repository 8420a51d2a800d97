/* palette.h: the colours of frames, as 0xRRGGBB for dark text on a light page. */
#pragma once

#include "analyse/stacks.h"

struct skid_kind_style {
	const char *name; /* For a legend. */
	uint32_t from, to; /* Frames of the kind lie between these. */
};

extern const struct skid_kind_style skid_kind_styles[SKID_LABEL_KINDS];

/** The same in every recording. The functions of one binary look alike. */
uint32_t skid_label_colour(const struct skid_label *label);

/** From @from, at a @share of 0, to @to at 1. */
uint32_t skid_colour_mix(uint32_t from, uint32_t to, double share);
