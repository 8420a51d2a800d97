/* access_log.h: every sampled load and store, kept small. Only the end of a file tells which lines matter. */
#pragma once

#include "analyse/contention.h"
#include "base/intern.h"
#include "base/workers.h"

/** Where the bytes of an access lie, as one process sees them. */
struct skid_region {
	uint64_t space;
	uint64_t bias; /* An address minus this is a position in the space. */
	struct skid_binary *binary;
	const char *variable;
	uint64_t variable_start; /* A position. */
	uint64_t pid;
};

struct skid_logged_access {
	uint64_t position;
	uint32_t region, actor; /* Ids in the log that holds it. */
	uint32_t cycles;
	uint16_t cpu; /* UINT16_MAX if unknown. */
	uint16_t touches; /* A bit for each enum skid_touch. */
};

/** What one worker saw. */
struct skid_access_log {
	_Alignas(64) SKID_VEC(struct skid_logged_access) accesses;
	struct skid_intern regions, actors;
	struct skid_map kinds; /* By data-source word: its touches, and above them how many samples had it. */
	struct skid_resolver *resolver;
};

/** Set `input` and zero the rest. */
struct skid_access_logs {
	struct skid_input *input;
	struct skid_access_log of_worker[SKID_MAX_THREADS];
};

/** Runs the input. Accesses with no address are counted in @whole, but not logged. */
SKID_MUST_USE struct skid_error *skid_access_logs_fill(struct skid_access_logs *logs, struct skid_touches *whole);
void skid_access_logs_cleanup(struct skid_access_logs *logs);

static inline const struct skid_region *skid_log_region(const struct skid_access_log *log, uint32_t id)
{
	return (const void *)log->regions.by_id.items[id].text;
}

static inline const struct skid_actor *skid_log_actor(const struct skid_access_log *log, uint32_t id)
{
	return (const void *)log->actors.by_id.items[id].text;
}

static inline void skid_touches_add(struct skid_touches *sum, unsigned touches, uint64_t times)
{
	for (; touches; touches &= touches - 1)
		sum->counts[__builtin_ctz(touches)] += times;
}
