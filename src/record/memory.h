/* memory.h: the events with which this machine samples memory accesses. */
#pragma once

#include "event/event.h"
#include "record/options.h"

enum skid_memory_purpose {
	SKID_MEMORY_UNWANTED,
	SKID_MEMORY_ACCESSES,
	SKID_MEMORY_CONTENTION, /* Needs addresses and snoop results. */
};

struct skid_memory_request {
	enum skid_memory_purpose purpose;
	bool without_loads, without_stores;
	uint64_t least_latency; /* Of loads, in cycles. 0 for the default. */
};

/** Adds the fields of an access to @options, and to an empty @list the best events, or else page faults. */
SKID_MUST_USE struct skid_error *skid_record_memory(struct skid_event_list *list, struct skid_record_options *options,
						    const struct skid_memory_request *request);
