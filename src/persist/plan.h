/* plan.h: what a user may ask of a persistent entry, and what that means for each event's attributes and program. */
#pragma once

#include "bpf/persist.h"
#include "capture/target.h"
#include "event/event.h"

/** Zero-initialise for the defaults. */
struct skid_persist_options {
	struct skid_target target; /* `pids`, `cgroups` or `all_cpus`; with none, every process. */
	uint64_t frequency, period;
	uint64_t size; /* Of the ring, in bytes; a power of two. */
	bool stacks, data;
};

/** Parses bytes, or a number with K, M or G, and rounds it up to a power of two. */
SKID_MUST_USE struct skid_error *skid_persist_size_parse(const char *text, uint64_t *out);

enum {
	SKID_PERSIST_MAX_EVENTS = 4096,
	SKID_PERSIST_MAX_PROGRAMS = 64,
};

/** Zero-initialise. */
struct skid_persist_plan {
	struct skid_persist_setup common;
	struct skid_persist_shape *shapes; /* By event, as is the next. */
	uint32_t *setup_of_event;
	SKID_VEC(struct skid_persist_setup) setups; /* One for each program. Tracepoints share those that are equal. */
};

/** Adds the default event if @list is empty, chooses the attributes, and takes the events' filters for the plan. */
SKID_MUST_USE struct skid_error *skid_persist_plan(struct skid_event_list *list,
						   const struct skid_persist_options *options,
						   struct skid_persist_plan *plan);
void skid_persist_plan_cleanup(struct skid_persist_plan *plan);

/** The attributes that a dump gives an event, once it is open. */
struct skid_attr skid_persist_file_attr(const struct skid_event *event, const struct skid_persist_setup *setup);
