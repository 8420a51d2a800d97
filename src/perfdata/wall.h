/*
 * wall.h: how a recording holds wall-clock time.
 *
 * It is one event, whose periods are nanoseconds of one thread, ending at the sample's time. Time that is not an
 * ordinary running sample has an extra innermost frame, in a made-up kernel function that is named after its state.
 */
#pragma once

#include "perfdata/header.h"

#define SKID_WALL_EVENT_NAME "wall-clock"

/* Files hold these numbers. */
enum skid_thread_state {
	SKID_STATE_RUNNING,
	SKID_STATE_BLOCKED,
	SKID_STATE_WAITING, /* It could run, but has no CPU. */
	SKID_STATE_UNSAMPLED, /* On a CPU, where no sample could be taken. */
	SKID_STATE_COUNT,
};

/** Where the made-up functions lie. No processor has such an address. */
#define SKID_STATE_ADDRESSES 0x7c7c7c7c7c7c7d00ULL
#define SKID_STATE_FUNCTION_SIZE 16

static inline uint64_t skid_state_address(enum skid_thread_state state)
{
	return SKID_STATE_ADDRESSES + (uint64_t)state * SKID_STATE_FUNCTION_SIZE;
}

/** The state of a sample with this ip. */
static inline enum skid_thread_state skid_state_at(uint64_t ip)
{
	uint64_t state = (ip - SKID_STATE_ADDRESSES) / SKID_STATE_FUNCTION_SIZE;
	return state < SKID_STATE_COUNT ? (enum skid_thread_state)state : SKID_STATE_RUNNING;
}

/** "[blocked]" and so on. No frame has the name for SKID_STATE_RUNNING. */
const char *skid_state_name(enum skid_thread_state state);

/** SKID_STATE_RUNNING for any real function, and for NULL. */
enum skid_thread_state skid_state_of_function(const char *name);

bool skid_event_is_wall(const struct skid_recorded_event *event);

/** Whether one of its events is. */
bool skid_header_is_wall(const struct skid_header *header);
