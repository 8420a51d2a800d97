/* timeline.h: the samples of a graph, by thread and by slice of time. */
#pragma once

#include "analyse/graph.h"

/** One thread under one name, or several light ones. */
struct skid_lane {
	struct skid_thread_name name; /* For several, the ids are 0, and the command is NULL if they share none. */
	size_t thread_count;
	uint64_t period;
	size_t first_track, track_count;
};

/** What one track weighs in one slice. A wait that began earlier has its sample in its last slice. */
struct skid_slice_cell {
	uint32_t track;
	struct skid_weight weight;
};

struct skid_slice {
	SKID_VEC(struct skid_slice_cell) cells; /* In order of track. */
};

/** Zero-initialise. */
struct skid_timeline {
	SKID_VEC(struct skid_lane) lanes; /* Heaviest first. */
	SKID_VEC(uint32_t) tracks; /* The nodes at which samples end: lane by lane, ascending in each. */
	struct skid_slice *slices;
	size_t slice_count;
	uint64_t slice_ns;
};

/** Of side 0, whose profile must have moments. Past the heaviest @max_threads, a command's threads share a lane. */
SKID_MUST_USE struct skid_error *skid_timeline_build(struct skid_timeline *timeline, const struct skid_stacks *stacks,
						     const struct skid_graph *graph, size_t max_threads,
						     size_t max_slices);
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
