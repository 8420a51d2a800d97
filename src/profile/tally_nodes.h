/* tally_nodes.h: finds or adds one node of a tally. Private to the files that count. */
#pragma once

#include "profile/tally.h"

enum {
	ID_MASK = (1 << SKID_TALLY_ID_BITS) - 1,
	TRUNCATED_TAG = SKID_TAG_TRUNCATED | PERF_RECORD_MISC_USER,
};

SKID_COLD void skid_tally_widen_index(struct skid_tally *tally);

/** The sample's context, which stands for a parent. SKID_NO_ID when out of memory. */
SKID_INLINE uint32_t context_of(struct skid_tally *tally, const struct skid_hit *hit)
{
	if (SKID_UNLIKELY(tally->options.scope == SKID_SCOPE_SAMPLE))
		return skid_tally_describe(tally, hit);
	uint64_t serial = tally->options.ignores_task ? 0 : hit->task->serial;
	uint32_t cpu = hit->sample.cpu & tally->cpu_mask;
	uint64_t source = hit->sample.data_source & tally->source_mask;
	uint64_t slot = serial + 29 * cpu + 101 * hit->event->index + (source * 0x9e3779b97f4a7c15 >> 54);
	struct skid_cached_context *cached = &tally->cached_contexts[slot % SKID_CACHED_CONTEXTS];
	if (SKID_UNLIKELY(cached->task_serial != serial || cached->event != hit->event || cached->cpu != cpu ||
			  cached->data_source != source))
		*cached = (struct skid_cached_context){ serial, hit->event, cpu, skid_tally_describe(tally, hit),
							source };
	return cached->parent;
}

SKID_INLINE uint32_t tag_of(const struct skid_frame *frame)
{
	return (frame->binary ? frame->binary->id << SKID_TAG_BINARY_SHIFT : 0) | (frame->cpumode & SKID_TAG_CPUMODE) |
	       (frame->is_return ? SKID_TAG_RETURN : 0);
}

SKID_INLINE uint64_t hash_of(uint32_t parent, uint32_t tag, uint64_t offset)
{
	return skid_hash_pair(offset, (uint64_t)parent << 32 | tag);
}

/* What a slot holds besides an id. It spares a probe the nodes of other keys. */
SKID_INLINE uint32_t mark_of(uint64_t hash)
{
	return (uint32_t)hash & ~ID_MASK;
}

SKID_INLINE bool node_is(const struct skid_raw_node *node, uint32_t parent, uint32_t tag, uint64_t offset)
{
	return node->offset == offset && node->tag == tag && node->parent == parent;
}

SKID_INLINE uint32_t new_node(struct skid_tally *tally, uint32_t parent, uint32_t tag, uint64_t offset)
{
	tally->tree.nodes[tally->tree.count] = (struct skid_raw_node){ .offset = offset, .tag = tag, .parent = parent };
	return tally->tree.count++;
}

/* Most nodes of a stack directly follow their parent. They are found there, and the index leaves them out. */
SKID_INLINE uint32_t child_of(struct skid_tally *tally, uint32_t parent, uint32_t tag, uint64_t offset)
{
	const struct skid_raw_node *nodes = tally->tree.nodes;
	if (!(parent & SKID_RAW_CONTEXT)) {
		if (parent + 1 == tally->tree.count)
			return new_node(tally, parent, tag, offset);
		if (node_is(&nodes[parent + 1], parent, tag, offset))
			return parent + 1;
	}
	uint64_t hash = hash_of(parent, tag, offset), slot = hash;
	for (uint32_t entry; (entry = tally->slots[slot & tally->slot_mask]); slot++) {
		if (SKID_LIKELY(mark_of(entry) == mark_of(hash) &&
				node_is(&nodes[(entry & ID_MASK) - 1], parent, tag, offset)))
			return (entry & ID_MASK) - 1;
	}
	uint32_t id = new_node(tally, parent, tag, offset);
	tally->slots[slot & tally->slot_mask] = mark_of(hash) | (id + 1);
	if (4 * ++tally->indexed > tally->slot_mask && tally->slot_mask < tally->capacity)
		skid_tally_widen_index(tally);
	return id;
}

SKID_INLINE uint64_t offset_of(struct skid_tally *tally, const struct skid_frame *frame)
{
	return skid_tally_merges(tally, frame) ? skid_span_start(&tally->spans, frame->binary, frame->offset)
					       : frame->offset;
}

SKID_INLINE uint32_t child_at(struct skid_tally *tally, uint32_t parent, uint32_t tag, const struct skid_frame *frame)
{
	return child_of(tally, parent, tag, offset_of(tally, frame));
}

/* A caller in no mapping is whatever a frame pointer led to. They count as one, or each would get a row. */
SKID_INLINE struct skid_tally_step step_of(const struct skid_stack *stack, size_t depth)
{
	const struct skid_frame *frame = &stack->frames[stack->count - 1 - depth];
	if (SKID_UNLIKELY(!frame->binary && frame != stack->frames))
		return (struct skid_tally_step){ .tag = tag_of(frame) | SKID_TAG_RETURN };
	return (struct skid_tally_step){ .offset = frame->offset, .tag = tag_of(frame) };
}
