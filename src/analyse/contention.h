/* contention.h: the cache lines that processors took from each other, who used them, and where. */
#pragma once

#include "profile/datum.h"
#include "profile/input.h"

/* What is counted of accesses. Each load that hit counts under one level. */
enum skid_touch {
	SKID_TOUCH_ANY,
	SKID_TOUCH_LOAD,
	SKID_TOUCH_STORE,
	SKID_TOUCH_LOCKED,
	SKID_TOUCH_LOCAL_HITM, /* Found modified in another core's cache. */
	SKID_TOUCH_REMOTE_HITM,
	SKID_TOUCH_PEER, /* Found in another core's cache, on a PMU that does not say in which state. */
	SKID_TOUCH_FILL_BUFFER,
	SKID_TOUCH_L1,
	SKID_TOUCH_L2,
	SKID_TOUCH_LLC,
	SKID_TOUCH_REMOTE_CACHE,
	SKID_TOUCH_LOCAL_DRAM,
	SKID_TOUCH_REMOTE_DRAM,
	SKID_TOUCH_STORE_L1_HIT,
	SKID_TOUCH_STORE_L1_MISS,
	SKID_TOUCH_COUNT,
};

struct skid_touches {
	uint64_t counts[SKID_TOUCH_COUNT];
	uint64_t contended, contended_cycles; /* Of the loads that rank lines. */
};

enum skid_sharing {
	SKID_SHARING_UNKNOWN,
	SKID_SHARING_FALSE, /* Threads use different bytes of the line. */
	SKID_SHARING_TRUE, /* They use the same bytes. */
	SKID_SHARING_BOTH,
};

/** Who made an access, and what the line is to them. */
struct skid_actor {
	struct skid_binary *binary; /* Of the code; may be NULL. */
	uint64_t offset;
	uint32_t pid, tid;
	const char *comm;
};

/** A sorted run of distinct numbers in the contention's `ids`. */
struct skid_id_set {
	size_t first, count;
};

/** The accesses to one offset of a line that the coalescing keys do not tell apart. */
struct skid_line_use {
	uint32_t offset;
	struct skid_actor actor; /* One of them. */
	struct skid_variable variable;
	struct skid_touches touches;
	struct skid_id_set readers, writers, cpus; /* The first two hold threads. */
};

struct skid_shared_line {
	uint64_t address; /* In the process below, if several share the line. */
	uint32_t pid;
	const struct skid_binary *object; /* May be NULL. */
	enum skid_sharing sharing;
	struct skid_touches touches;
	size_t first_use, use_count;
};

enum skid_coalesce {
	SKID_BY_PROCESS = 1 << 0,
	SKID_BY_THREAD = 1 << 1,
	SKID_BY_INSTRUCTION = 1 << 2,
	SKID_BY_BINARY = 1 << 3,
};

struct skid_contention_options {
	unsigned coalesce; /* enum skid_coalesce */
	unsigned ranked; /* A bit for each enum skid_touch that counts as contention. */
	bool double_lines; /* Pairs of lines, which some prefetchers move together. */
	bool show_all; /* Also lines with under a thousandth of the contention. */
};

/** Zero-initialise. */
struct skid_contention {
	struct skid_contention_options options;
	struct skid_touches whole;
	size_t contended_lines;
	SKID_VEC(struct skid_shared_line) lines; /* Those to show, worst first. */
	SKID_VEC(struct skid_line_use) uses;
	SKID_VEC(uint32_t) ids;
	struct skid_error *damage; /* Of a corrupt file, to be taken and reported after what precedes it is shown. */
};

/** Runs @input, which must outlive the result. */
SKID_MUST_USE struct skid_error *skid_contention_find(struct skid_contention *contention, struct skid_input *input,
						      const struct skid_contention_options *options,
						      struct skid_notes *notes);
void skid_contention_cleanup(struct skid_contention *contention);
