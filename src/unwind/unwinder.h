/* unwinder.h: walks a stack outwards from a set of registers. A frame that might be wrong is not given. */
#pragma once

#include "abi/sample.h"
#include "base/vec.h"
#include "perfdata/account.h"
#include "process/task.h"
#include "unwind/state.h"

/** With the kernel's frames and markers, this many still fit one record. */
enum {
	SKID_MAX_USER_FRAMES = 7000
};

struct skid_walk_frame {
	uint64_t pc, sp;
	uint32_t fingerprint; /* Of the registers that survive a call, which tell one call of a function from the next.
			       */
	bool interrupted; /* The pc does not follow a call. */
};

/** A walk in progress. Zero-initialise; it may be used again. */
struct skid_walk {
	SKID_VEC(struct skid_walk_frame) frames; /* Innermost first. */
	struct skid_frame_state state; /* In the last frame. */
	bool spans_stacks; /* Its outer frames lie on another stack, at unknown places. */
	bool reached_root; /* It is complete by more than a return address of 0. */
};

/** One thread's caches of rules, which serve every process that maps the same binaries. */
struct skid_unwinder;

/** With @is_live the tasks are running here, so their JIT code may be read. NULL when out of memory. */
struct skid_unwinder *skid_unwinder_new(const struct skid_arch *arch, bool is_live);
void skid_unwinder_free(struct skid_unwinder *unwinder);

/** Walks the stack copy in @sample. It gives no frame for a thread with no user stack, such as a kernel thread. */
enum skid_stack_end skid_unwind_sample(struct skid_unwinder *unwinder, const struct skid_task *task,
				       const struct skid_sample *sample, struct skid_walk *walk);

/** Goes on with a walk that ran out of stack, through other @memory. */
enum skid_stack_end skid_unwind_further(struct skid_unwinder *unwinder, const struct skid_task *task,
					const struct skid_stack_memory *memory, struct skid_walk *walk);

/**
 * Appends to @chain, as 64-bit values, the callchain of @sample with its user part replaced by @walk.
 * A context marker precedes each frame that is not a return address, and a cut walk ends in SKID_CUT_MARKER.
 */
void skid_walk_to_callchain(const struct skid_walk *walk, enum skid_stack_end end, const struct skid_sample *sample,
			    struct skid_buf *chain);
