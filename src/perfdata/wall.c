#include "perfdata/wall.h"

#include "abi/clocks.h"

static const char *const names[SKID_STATE_COUNT] = {
	[SKID_STATE_RUNNING] = "[running]",
	[SKID_STATE_BLOCKED] = "[blocked]",
	[SKID_STATE_WAITING] = "[waiting to run]",
	[SKID_STATE_UNSAMPLED] = "[running, not sampled]",
};

const char *skid_state_name(enum skid_thread_state state)
{
	return names[state];
}

enum skid_thread_state skid_state_of_function(const char *name)
{
	for (enum skid_thread_state state = 0; name && name[0] == '[' && state < SKID_STATE_COUNT; state++) {
		if (!strcmp(name, names[state]))
			return state;
	}
	return SKID_STATE_RUNNING;
}

bool skid_event_is_wall(const struct skid_recorded_event *event)
{
	return skid_attr_is_clock(&event->attr) && !strcmp(event->name, SKID_WALL_EVENT_NAME);
}

bool skid_header_is_wall(const struct skid_header *header)
{
	SKID_VEC_EACH(event, &header->events) {
		if (skid_event_is_wall(*event))
			return true;
	}
	return false;
}
