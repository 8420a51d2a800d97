/* events.h: the public handle for parsed events, on which counters and sessions are built. */
#pragma once

#include "api/common.h"
#include "event/event.h"

struct skid_events {
	struct skid_host host;
	struct skid_event_list *list;
};

/** An empty list, on a host that leaves the caller's limits alone. */
SKID_MUST_USE struct skid_error *skid_events_new(struct skid_events **out);
SKID_DEFINE_AUTO(skid_events);
