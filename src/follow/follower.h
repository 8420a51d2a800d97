/*
 * follower.h: the branches that a thread is about to take, found by running its code on a model of the processor.
 * The thread's memory is only read: nothing stops it, signals it or runs in it.
 */
#pragma once

#include "abi/sample.h"
#include "base/error.h"

enum {
	SKID_LEAST_BURST = 16, /* A burst has this many taken branches, unless the path becomes uncertain first. */
	SKID_LONGEST_BURST = 512,
	SKID_FOLLOWER_REGS = 0xff03ff, /* As a sample_regs_user mask: the general registers, ip and flags. */
};

/** One thread at a time. */
struct skid_follower;

SKID_MUST_USE struct skid_error *skid_follower_new(struct skid_follower **out);
void skid_follower_free(struct skid_follower *follower);

enum skid_burst_end {
	SKID_BURST_WHOLE,
	SKID_BURST_SHORT, /* It has fewer than SKID_LEAST_BURST branches. */
	SKID_BURST_MISSED, /* The thread ran on, or ended. */
	SKID_BURST_UNREADABLE, /* Its memory may not be read, or it is not 64-bit. */
};

enum skid_burst_stop {
	SKID_STOP_LIMIT, /* Of instructions, or of memory that can be followed. */
	SKID_STOP_SYSTEM_CALL,
	SKID_STOP_UNKNOWN_VALUE,
	SKID_STOP_UNKNOWN_INSTRUCTION,
};

/** Valid until the next burst. */
struct skid_burst {
	const struct skid_branch *branches; /* The latest first. Their flags hold only the type. */
	size_t count;
	enum skid_burst_end end;
	enum skid_burst_stop stop;
};

/** Follows thread @tid, which must be off the processor with the x86-64 registers @regs. */
struct skid_burst skid_follow(struct skid_follower *follower, uint32_t tid, const struct skid_regs *regs);

#define SKID_FOLLOWED_TYPE_SHIFT 20 /* Of the PERF_BR_ type in a branch's flags. */
