/* clocks.h: the events whose periods are nanoseconds. */
#pragma once

#include "abi/attr.h"

static inline bool skid_attr_is_clock(const struct skid_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}
