/*
 * scout.h: reads a recording again, by instruction, for the browser's annotations. It works ahead on a thread of its
 * own, so that the key that asks for one seldom waits. Call it from one thread.
 */
#pragma once

#include "analyse/spots.h"
#include "browse/focus.h"

struct skid_scout;

/**
 * @first has read the recording that @options name, and lends its names. It and the options' strings must outlive the
 * scout, which holds the file so that another can take its name. NULL when out of memory.
 */
struct skid_scout *skid_scout_new(struct skid_input *first, const struct skid_input_options *options);
void skid_scout_free(struct skid_scout *scout);
SKID_DEFINE_AUTO(skid_scout);

/**
 * Starts to load what annotating @location, which may be NULL, would need under @zoom. It never waits: false means that
 * the thread is busy with something else, and that the caller should ask again soon.
 */
bool skid_scout_expect(struct skid_scout *scout, const struct skid_zoom *zoom, const struct skid_location *location);

/** The samples of the task that @zoom names. *@out is valid until the next call of either function. */
SKID_MUST_USE struct skid_error *skid_scout_spots(struct skid_scout *scout, const struct skid_zoom *zoom,
						  const struct skid_spots **out);

/** Whether @location lies in the function of @binary that starts at @start or, without @has_bounds, in none. */
static inline bool skid_location_is_in(const struct skid_location *location, const struct skid_binary *binary,
				       uint64_t start, bool has_bounds)
{
	bool is_bounded = location->size || location->function;
	return location->binary == binary && is_bounded == has_bounds && (!has_bounds || location->start == start);
}

/** The function of @spots in which @location lies, or NULL if that has no samples. */
const struct skid_hot_function *skid_spots_function_at(const struct skid_spots *spots,
						       const struct skid_location *location);
