/* stack.h: a sample's stack as places in binaries, whether it came as a callchain or as a copy of the stack. */
#pragma once

#include "perfdata/account.h"
#include "process/locator.h"
#include "profile/pipeline.h"

struct skid_frame {
	struct skid_binary *binary; /* NULL if nothing was mapped there. */
	uint64_t offset; /* What to name: in a caller, the last byte of the call. With no binary, the address. */
	uint64_t address; /* As recorded. */
	uint8_t cpumode; /* PERF_RECORD_MISC_KERNEL and so on. */
	bool is_return; /* The offset is one byte before the address. */
};

/** A runtime may put one function after another at an address. */
static inline bool skid_frame_moves_with_time(const struct skid_frame *frame)
{
	return frame->binary && frame->binary->identity.kind == SKID_BINARY_ANONYMOUS;
}

/** A sample of which only the place and the period matter. */
struct skid_placed_sample {
	struct skid_frame frame;
	uint64_t period;
	uint16_t misc;
};

struct skid_stack {
	const struct skid_frame *frames; /* Innermost first. */
	size_t count;
	enum skid_stack_end end; /* Anything but COMPLETE is shown as an outermost frame, "[truncated]". */
	bool unwound; /* The user frames came from a stack copy. */
	uint64_t serial; /* A resolver numbers its stacks from 1. */
	size_t unchanged; /* At least this many outer frames are those of the stack before it. */
};

/** One thread's caches for resolving stacks. It begins with a struct skid_locator. */
struct skid_resolver;

/** NULL when out of memory. */
struct skid_resolver *skid_resolver_new(const struct skid_header *header);
void skid_resolver_free(struct skid_resolver *resolver);

/** The place of one exact @address, in the space that @cpumode selects. */
struct skid_frame skid_resolve_address(struct skid_resolver *resolver, const struct skid_task *task, unsigned cpumode,
				       uint64_t address);

/** The mapping of @address, or NULL. It lives as long as the task. */
const struct skid_mapping *skid_resolve_mapping(struct skid_resolver *resolver, const struct skid_task *task,
						bool in_kernel, uint64_t address);

struct skid_frame skid_resolve_unusual_ip(struct skid_resolver *resolver, const struct skid_hit *hit);

/** The place of the sample's own ip. */
SKID_INLINE struct skid_frame skid_resolve_ip(struct skid_resolver *resolver, const struct skid_hit *hit)
{
	uint8_t cpumode = hit->sample.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	uint64_t ip = hit->sample.ip;
	if (SKID_LIKELY(cpumode == PERF_RECORD_MISC_USER || cpumode == PERF_RECORD_MISC_KERNEL)) {
		const struct skid_locator_slot *slot = skid_locate_slot((struct skid_locator *)resolver, hit->task,
									cpumode == PERF_RECORD_MISC_KERNEL, ip);
		if (SKID_LIKELY(slot->lasting_binary))
			return (struct skid_frame){ slot->lasting_binary, ip - slot->bias, ip, cpumode, false };
	}
	/* Field by field, or the usual frame would go through memory too. */
	struct skid_frame frame = skid_resolve_unusual_ip(resolver, hit);
	return (struct skid_frame){ frame.binary, frame.offset, ip, cpumode, false };
}

/** The place of a branch's source or target. The record does not say whether that is in the kernel. */
struct skid_frame skid_resolve_branch_end(struct skid_resolver *resolver, const struct skid_hit *hit, uint64_t address);

/** As skid_resolve_stack(), but between the ip and its callers come both ends of each branch, with loops folded. */
struct skid_stack skid_resolve_branch_history(struct skid_resolver *resolver, const struct skid_hit *hit,
					      size_t max_frames);

struct skid_hit_places;

/**
 * Adds every place that a report on this sample would name. A resolver serves one @out, which may be emptied between
 * calls. False when out of memory.
 */
bool skid_resolve_hit_places(struct skid_resolver *resolver, const struct skid_hit *hit, struct skid_hit_places *out);

/** Up to @max_frames frames, valid until the next call. It has none if the sample has no callchain or stack copy. */
struct skid_stack skid_resolve_stack(struct skid_resolver *resolver, const struct skid_hit *hit, size_t max_frames);
