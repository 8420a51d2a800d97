/* clock.h: the time, as one number. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline uint64_t skid_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
