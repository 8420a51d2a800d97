/*
 * profile.h: the distinct stacks of a recording, named, with their weights. Immutable, so any thread may read it.
 *
 * The stacks form a forest, outermost frames first, with one root for each context. Nodes are numbered in preorder:
 * a subtree is a range of ids, and its weight is one subtraction. Ids depend on how threads shared the work, so
 * whatever is shown must be ordered by content.
 */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "elf/binary.h"

struct skid_weight {
	uint64_t samples, period;
};

static inline void skid_weight_add(struct skid_weight *sum, struct skid_weight weight)
{
	sum->samples += weight.samples;
	sum->period += weight.period;
}

static inline struct skid_weight skid_weight_minus(struct skid_weight whole, struct skid_weight part)
{
	return (struct skid_weight){ whole.samples - part.samples, whole.period - part.period };
}

static inline double skid_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* What tells locations apart, beyond their function. Each costs time and memory. */
enum skid_detail {
	SKID_DETAIL_INLINE = 1 << 0, /* Inlined functions are frames. */
	SKID_DETAIL_LINE = 1 << 1,
	SKID_DETAIL_OFFSET = 1 << 2,
	SKID_DETAIL_SAMPLED_OFFSET = 1 << 3, /* The same, but not in callers. */
	SKID_DETAIL_SITE = 1 << 4, /* Needs SKID_DETAIL_OFFSET. */
};

/** What all branch records say of one instruction. */
struct skid_branch_site {
	uint32_t binary; /* Its id, or 0. */
	uint64_t offset;
	uint64_t taken, fell_through; /* Of the times that it is known to have been reached. */
	uint64_t mispredicted, judged; /* The latter counts the records that have a prediction. */
	uint64_t cycles, timed; /* Likewise. */
};

/** One frame. Equal strings have equal addresses; unknown ones are NULL. Two locations may say the same. */
struct skid_location {
	struct skid_binary *binary; /* NULL if nothing was mapped there. */
	const char *binary_name; /* Never NULL. */
	const char *function; /* Its linkage name. */
	const char *file;
	const struct skid_branch_site *site; /* With SKID_DETAIL_SITE, if a branch left or reached this offset. */
	uint64_t start, size; /* Of the real function. With no known bounds, the offset and 0. */
	uint64_t offset; /* The start, unless offsets were asked for. */
	uint32_t function_id; /* Of the name, in the profile's strings, or SKID_NO_ID. */
	uint32_t line;
	uint32_t sampled; /* The location that a sample here is charged to: this line, but the real function. */
	uint8_t cpumode;
	bool inlined;
	bool truncated; /* Stands for the callers that a cut stack lacks. */
};

struct skid_node {
	uint32_t parent; /* SKID_NO_ID for a root. */
	uint32_t location; /* SKID_NO_ID for a root. */
	uint32_t end; /* The first id after its subtree. */
	uint32_t stacks_before; /* How many earlier nodes are the innermost frame of some sample. */
};

enum {
	SKID_DESCRIPTION_TAIL = 8 /* A description is what `describe` wrote, then its event in this many bytes. */
};

/** The samples of one event that the collector's `describe` could not tell apart. */
struct skid_context {
	uint32_t event; /* Its index in the header. */
	uint32_t description; /* An id in the profile's descriptions. */
	uint32_t root;
};

/** One sample, for views that need more than sums. */
struct skid_moment {
	uint64_t time, period;
	uint32_t node; /* Its innermost frame. */
	uint32_t tid;
};

/** Samples in the order in which one worker met them: runs that are each in order of time. */
typedef SKID_VEC(struct skid_moment) skid_moments;

struct skid_profile {
	SKID_VEC(struct skid_context) contexts;
	SKID_VEC(struct skid_location) locations;
	struct skid_intern descriptions; /* Sealed. */
	struct skid_intern strings;
	struct skid_node *nodes; /* One more follows the last, for its stacks_before. */
	uint32_t node_count;
	struct skid_map dropped; /* What the filter left out, by event: samples at subkey 0, the period at 1. */
	struct skid_branch_site *sites;
	struct skid_weight *weight_before; /* By stacks_before. */
	SKID_VEC(skid_moments) moments; /* Only on request. */
};

/** The weight of the nodes from @first up to, and without, @end. */
static inline struct skid_weight skid_profile_weight(const struct skid_profile *profile, uint32_t first, uint32_t end)
{
	return skid_weight_minus(profile->weight_before[profile->nodes[end].stacks_before],
				 profile->weight_before[profile->nodes[first].stacks_before]);
}

/** The samples whose stack ends at @node. */
static inline struct skid_weight skid_node_self(const struct skid_profile *profile, uint32_t node)
{
	return skid_profile_weight(profile, node, node + 1);
}

/** The samples whose stack passes through @node or ends there. */
static inline struct skid_weight skid_node_total(const struct skid_profile *profile, uint32_t node)
{
	return skid_profile_weight(profile, node, profile->nodes[node].end);
}

void skid_profile_free(struct skid_profile *profile);
SKID_DEFINE_AUTO(skid_profile);
