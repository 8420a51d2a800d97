/* generic.h: the events that every kernel knows by number: hardware, software and cache events, and the tool's own. */
#pragma once

#include "event/event.h"

struct skid_generic {
	const char *name, *other_name;
	uint32_t type, config;
	const char *description;
	enum skid_tool_event tool;
};

/** Ends with a zeroed row. Cache events are not in it. */
extern const struct skid_generic skid_generics[];

/** Finds a row or a cache event, in any letter case. A cache event's row has no name or description. */
bool skid_generic_find(const char *name, struct skid_generic *out);

/** Appends the usual names of the cache events. They live in @arena. False when out of memory. */
bool skid_generic_cache_names(struct skid_listing *out);
