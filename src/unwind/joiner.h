/*
 * joiner.h: completes stacks that are deeper than the kernel's copy, while the process is still running.
 *
 * The rest of the stack is read from the process, a little after the sample. That alone could show a later state, and
 * an earlier sample alone an older one. So the outer frames are taken only when they are the same before and after
 * the sample, in stack pointer and return address, and have been for several observations.
 */
#pragma once

#include "unwind/unwinder.h"

/** One thread's memory of the deep stacks that it has seen. Samples of one task must come in time order. */
struct skid_joiner;

/** NULL when out of memory. */
struct skid_joiner *skid_joiner_new(void);
void skid_joiner_free(struct skid_joiner *joiner);

/** Learns from a walk that reached the root by itself. */
void skid_joiner_observe(struct skid_joiner *joiner, const struct skid_task *task, const struct skid_walk *walk);

/**
 * Tries to complete a walk that ran out of stack; on failure its frames stay as they were. A read of the process
 * serves all samples with the same @epoch, so change it whenever samples newer than the last read come.
 */
bool skid_joiner_complete(struct skid_joiner *joiner, struct skid_unwinder *unwinder, const struct skid_task *task,
			  uint64_t epoch, struct skid_walk *walk);
