/*
 * joiner.h: completes stacks that are deeper than the kernel's copy, while the process is still running.
 *
 * The rest of the stack is read from the process, a little after the sample. By then the thread may have returned and
 * come back by another route. So the outer frames are taken only if they are the ones known from before the sample, in
 * stack pointer and return address, or if they are new and were read within microseconds. A frame that has been seen to
 * switch between look-alike routes is never joined again.
 */
#pragma once

#include <time.h>

#include "unwind/unwinder.h"

/** One thread's memory of the deep stacks that it has seen. Samples of one task must come in time order. */
struct skid_joiner;

/** @clock is that of the samples. NULL when out of memory. */
struct skid_joiner *skid_joiner_new(clockid_t clock);
void skid_joiner_free(struct skid_joiner *joiner);

/** Learns from a walk that reached the root by itself. */
void skid_joiner_observe(struct skid_joiner *joiner, const struct skid_task *task, uint64_t time,
			 const struct skid_walk *walk);

/** Tries to complete the walk of a sample taken at @time. On failure its frames stay as they were. */
bool skid_joiner_complete(struct skid_joiner *joiner, struct skid_unwinder *unwinder, const struct skid_task *task,
			  uint64_t time, struct skid_walk *walk);
