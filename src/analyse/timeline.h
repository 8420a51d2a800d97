/* timeline.h: the samples of a graph, by thread and by slice of time. */
#pragma once

#include "analyse/graph.h"

/** One thread under one name, or several light ones. */
struct skid_lane {
	const char *command; /* As recorded. NULL for several that share none. */
	uint32_t tid; /* 0 for several. */
	size_t thread_count;
};

/** The samples of one lane and one slice that end at one node. A wait has its sample in its last slice. */
struct skid_slice_cell {
	uint32_t lane, node;
	struct skid_weight weight;
};

/** Zero-initialise. */
struct skid_timeline {
	SKID_VEC(struct skid_lane) lanes; /* Heaviest first. */
	size_t slice_count;
	uint64_t slice_ns;
};

struct skid_timeline_options {
	size_t max_threads; /* Past the heaviest of them, the threads of a command share a lane. */
	size_t max_slices; /* At least 2. */
	void *context;
	/* On any thread, once for each slice. Cells are in order of lane, then of node. */
	void (*take_slice)(void *context, size_t index, const struct skid_slice_cell *cells, size_t count);
};

/** The profile of @side must have moments, and its contexts must tell commands apart. */
SKID_MUST_USE struct skid_error *skid_timeline_build(struct skid_timeline *timeline, const struct skid_side *side,
						     const struct skid_graph *graph,
						     const struct skid_timeline_options *options);
void skid_timeline_cleanup(struct skid_timeline *timeline);

/** A sample of wall-clock time covers the period before it. */
static inline uint64_t skid_moment_start(const struct skid_moment *moment, bool is_wall)
{
	return moment->time - (is_wall ? SKID_MIN(moment->period, moment->time) : 0);
}

struct skid_time_span {
	uint64_t start, end;
};

/** From the first sample of @graph to the last. In a wall-clock recording, it starts where the first wait does. */
struct skid_time_span skid_graph_span(const struct skid_graph *graph, const struct skid_side *side);
