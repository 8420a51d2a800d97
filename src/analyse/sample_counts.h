/* sample_counts.h: how many samples each event has. It looks up no thread and no place, unless a filter must. */
#pragma once

#include "profile/input.h"

/** Zero-initialise. */
struct skid_sample_counts {
	SKID_VEC(uint64_t) by_event; /* It may end before the events do. */
	struct skid_error *damage; /* If it is set, the counts are of what precedes that. */
};

SKID_MUST_USE struct skid_error *skid_sample_counts_run(struct skid_sample_counts *counts, struct skid_input *input,
							const struct skid_selection_options *filter,
							struct skid_notes *notes);
void skid_sample_counts_cleanup(struct skid_sample_counts *counts);
