/*
 * tally.h: one thread's count of samples, in a prefix tree of raw places. Private to the collector.
 * The tree is small enough to stay in the CPU's cache, and names nothing.
 */
#pragma once

#include "profile/collect.h"
#include "profile/datum.h"
#include "profile/merge.h"
#include "profile/sites.h"
#include "profile/spans.h"

enum {
	SKID_CACHED_CONTEXTS = 1024,
	SKID_CACHED_PAIRS = 1 << 16,
	SKID_MOST_CONTEXT_BYTES = 16 << 20,
	SKID_TALLY_BATCH = SKID_INTERN_BATCH,
	SKID_TALLY_LEVELS = 12,
	SKID_TALLY_ID_BITS = 18, /* Of a slot. They limit the capacity. */
};

struct skid_cached_context {
	uint64_t task_serial;
	const struct skid_recorded_event *event; /* NULL in an empty entry. */
	uint32_t cpu, parent;
	uint64_t data_source;
};

struct skid_cached_pair {
	uint64_t first, second;
	uint32_t source; /* Stands for a task and a context; 0 in an empty entry. */
	uint32_t flags;
	uint32_t node; /* Plus one; 0 for what cannot be a block. */
	uint32_t unused; /* Keeps an entry within a cache line. */
};

/** One frame of the previous stack. */
struct skid_tally_step {
	uint64_t offset;
	uint32_t tag, node;
};

struct skid_queued_frame {
	struct skid_binary *merged_in; /* Set if the offset is yet to be moved to the start of its span. */
	uint64_t offset;
	uint32_t tag, owner; /* The latter is its sample's index. */
};

/** The frames that some samples have at one depth. */
struct skid_tally_level {
	size_t count;
	struct skid_queued_frame frames[SKID_TALLY_BATCH];
};

/** Samples that have no stack, or a short one, and wait to be counted together. */
struct skid_tally_queue {
	size_t count;
	struct skid_buf bytes;
	struct skid_interned descriptions[SKID_TALLY_BATCH]; /* With SKID_SCOPE_SAMPLE; else the nodes are known. */
	uint32_t nodes[SKID_TALLY_BATCH]; /* Where each has got to. */
	struct skid_weight weights[SKID_TALLY_BATCH];
	struct skid_moment *moments[SKID_TALLY_BATCH];
	struct skid_tally_level levels[SKID_TALLY_LEVELS]; /* Outermost first. */
};

struct skid_tally {
	struct skid_raw_tree tree; /* Its new contexts are set by skid_tally_complete(). */
	const struct skid_header *header;
	struct skid_intern descriptions; /* Or drafts of them. */
	SKID_VEC(struct skid_interned) completed; /* For the drafts from `completed_from` on. */
	size_t completed_from;
	struct skid_buf completed_bytes;
	uint32_t *slots; /* A node's id + 1 under some bits of its hash, or 0. */
	uint32_t slot_mask, indexed, capacity;
	uint32_t next_merge; /* For the collector: at how many nodes. */
	struct skid_collect_options options;
	unsigned worker;
	uint32_t cpu_mask; /* All ones if descriptions depend on the CPU. */
	uint64_t source_mask; /* Likewise, on the data source. */
	bool merges_own, merges_callers; /* Whether offsets that are named alike may be counted as one. */
	struct skid_resolver *resolver;
	struct skid_buf description;
	struct skid_map dropped; /* As a profile's. */
	SKID_VEC(uint32_t) first_children; /* By context, where few samples share one. The slots leave them out. */
	struct skid_tally_queue queue;

	struct skid_map pair_sources; /* By task and context. */
	struct skid_map flagged_contexts; /* By a sample's context and a branch's flags. */
	struct skid_cached_pair *pairs;
	struct skid_site_counter sites;

	uint32_t previous_root;
	uint64_t previous_serial;
	size_t previous_count;
	struct skid_cached_context cached_contexts[SKID_CACHED_CONTEXTS];
	struct skid_spans spans;
	struct skid_tally_step previous[SKID_MAX_STACK_FRAMES]; /* Outermost first. */
};

/** A tally with room for @capacity nodes, which is a power of two. NULL when out of memory. */
struct skid_tally *skid_tally_new(const struct skid_input *input, const struct skid_collect_options *options,
				  unsigned worker, uint32_t capacity);
void skid_tally_free(struct skid_tally *tally);

/** Makes the tree ready to be merged. False when out of memory. */
bool skid_tally_complete(struct skid_tally *tally);

/** Starts a new tree. What was dropped, and the sites, stay. */
void skid_tally_clear(struct skid_tally *tally);

/** Up to how many nodes any sample fits, with "[truncated]", its ip and the queue. Those below need that. */
static inline uint32_t skid_tally_limit(const struct skid_tally *tally)
{
	bool is_bulky = tally->descriptions.arena.total >= SKID_MOST_CONTEXT_BYTES;
	return is_bulky ? 0 : tally->capacity - (SKID_MAX_STACK_FRAMES + SKID_TALLY_BATCH * SKID_TALLY_LEVELS + 2);
}

/* These count one sample, for SKID_VIEW_SAMPLES and for the other views. False when out of memory. */
bool skid_tally_add_sample(struct skid_tally *tally, const struct skid_hit *hit);
bool skid_tally_add_branches(struct skid_tally *tally, const struct skid_hit *hit);

/** Likewise, a consumer's `placed_samples`, where only the task, event, place and period count. */
bool skid_tally_add_placed(struct skid_tally *tally, const struct skid_hit *hit,
			   const struct skid_placed_sample *samples, size_t count);

/* The rest is what those share. A parent is a node, or a context with SKID_RAW_CONTEXT. */

/** The sample's context, with no help from caches. SKID_NO_ID when out of memory. */
uint32_t skid_tally_describe(struct skid_tally *tally, const struct skid_hit *hit);
void skid_tally_append_description(const struct skid_tally *tally, const struct skid_hit *hit, struct skid_buf *out);

/** Counts the samples that wait. False when out of memory. */
bool skid_tally_drain_queue(struct skid_tally *tally);

/** Replaces each of up to SKID_TALLY_BATCH @parents with its child at the frame of the same index. */
void skid_tally_add_frames(struct skid_tally *tally, uint32_t *parents, const struct skid_frame *frames, size_t count);

/** Gives the innermost node. */
uint32_t skid_tally_add_stack(struct skid_tally *tally, uint32_t root, const struct skid_stack *stack);

SKID_INLINE bool skid_tally_merges(const struct skid_tally *tally, const struct skid_frame *frame)
{
	return frame->binary && (frame->is_return ? tally->merges_callers : tally->merges_own);
}

/** Announces a frame that will soon be added. */
SKID_INLINE void skid_tally_expect(struct skid_tally *tally, const struct skid_frame *frame)
{
	if (skid_tally_merges(tally, frame))
		skid_span_prefetch(&tally->spans, frame->binary, frame->offset);
}

bool skid_tally_drop(struct skid_tally *tally, const struct skid_hit *hit, struct skid_weight weight);

SKID_INLINE struct skid_weight skid_tally_weight_of(const struct skid_tally *tally, const struct skid_hit *hit)
{
	return (struct skid_weight){ 1, tally->options.by_latency ? skid_hit_latency(hit) ?: 1 : hit->sample.period };
}
