/* sequence.h: the samples of each thread in order of time, as timeline viewers want them. */
#pragma once

#include "analyse/timeline.h"

struct skid_thread_sequence {
	const struct skid_label *label;
	uint32_t root, end; /* Its range of the graph's nodes. */
	struct skid_moment *moments; /* Their nodes are the graph's. A wait has the time at which it began. */
	size_t count;
	uint64_t period;
};

/** Zero-initialise. */
struct skid_sequence {
	struct skid_graph graph; /* With no merging, and a root for each thread. */
	SKID_VEC(struct skid_thread_sequence) threads; /* Heaviest first. */
	struct skid_moment *moments;
	struct skid_time_span span;
};

/** Labels @stacks, whose one side must have moments. */
SKID_MUST_USE struct skid_error *skid_sequence_build(struct skid_sequence *sequence, struct skid_stacks *stacks);
void skid_sequence_cleanup(struct skid_sequence *sequence);
