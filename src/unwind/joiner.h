/*
 * joiner.h: completes stacks that are deeper than the kernel's copy, while the process is still running.
 *
 * The outer frames come from the thread's previous stack, or from its memory a little after the sample. In between, the
 * thread may have returned and come back by another route, so each source must be borne out: docs/record.md has the
 * rules. A frame that is seen to switch between look-alike routes is never joined again, and its recent joins fall.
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

/** What a join rests on. */
struct skid_join {
	const struct skid_joiner *joiner;
	uint64_t seam; /* Stands for the outermost frame that the sample itself has. */
	uint32_t tid, added_frames;
	enum skid_stack_end end_without;
	bool needs_trust; /* Only reads of the process have shown the outer frames. */
};

/**
 * Tries to complete the walk of a sample taken at @time, which had this @end. On failure its frames stay as they were.
 * On success, ask skid_join_stands() about *@out once the joiner has seen more of the thread.
 */
bool skid_joiner_complete(struct skid_joiner *joiner, struct skid_unwinder *unwinder, const struct skid_task *task,
			  uint64_t time, enum skid_stack_end end, struct skid_walk *walk, struct skid_join *out);

bool skid_join_stands(const struct skid_join *join);
