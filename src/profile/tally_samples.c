/*
 * tally_samples.c: counts samples. Each level of a stack costs a wait for memory, so those with few levels are queued
 * and added together, a level at a time, which makes their waits overlap.
 */
#include "profile/tally_nodes.h"

/* Each pass asks for what the next one reads. */
static void add_level(struct skid_tally *tally, uint32_t *nodes, struct skid_tally_level *level)
{
	uint32_t slots[SKID_TALLY_BATCH];
	struct skid_queued_frame *frames = level->frames;
	size_t count = level->count;
	level->count = 0;
	for (size_t i = 0; i < count; i++) {
		if (frames[i].merged_in)
			frames[i].offset = skid_span_start(&tally->spans, frames[i].merged_in, frames[i].offset);
		slots[i] =
			(uint32_t)hash_of(nodes[frames[i].owner], frames[i].tag, frames[i].offset) & tally->slot_mask;
		__builtin_prefetch(&tally->slots[slots[i]]);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t entry = tally->slots[slots[i]] & ID_MASK;
		__builtin_prefetch(&tally->tree.nodes[entry - (entry != 0)]);
	}
	for (size_t i = 0; i < count; i++)
		nodes[frames[i].owner] = child_of(tally, nodes[frames[i].owner], frames[i].tag, frames[i].offset);
}

SKID_INLINE void queue_frame(struct skid_tally *tally, struct skid_tally_level *level, size_t owner,
			     const struct skid_frame *frame, struct skid_tally_step step)
{
	skid_tally_expect(tally, frame);
	level->frames[level->count++] =
		(struct skid_queued_frame){ skid_tally_merges(tally, frame) ? frame->binary : NULL, step.offset,
					    step.tag, (uint32_t)owner };
}

SKID_INLINE struct skid_tally_step plain_step(const struct skid_frame *frame, uint32_t flags)
{
	return (struct skid_tally_step){ .offset = frame->offset, .tag = tag_of(frame) | flags };
}

void skid_tally_add_frames(struct skid_tally *tally, uint32_t *parents, const struct skid_frame *frames, size_t count)
{
	struct skid_tally_level level;
	level.count = 0;
	for (size_t i = 0; i < count; i++)
		queue_frame(tally, &level, i, &frames[i], plain_step(&frames[i], 0));
	add_level(tally, parents, &level);
}

/* Most of these contexts have one child, which then needs no slot. */
SKID_INLINE uint32_t child_of_rare(struct skid_tally *tally, uint32_t context, const struct skid_queued_frame *frame)
{
	uint32_t *first = &tally->first_children.items[context], parent = context | SKID_RAW_CONTEXT;
	uint64_t offset =
		frame->merged_in ? skid_span_start(&tally->spans, frame->merged_in, frame->offset) : frame->offset;
	if (*first == SKID_NO_ID)
		*first = new_node(tally, parent, frame->tag, offset);
	return node_is(&tally->tree.nodes[*first], parent, frame->tag, offset)
		       ? *first
		       : child_of(tally, parent, frame->tag, offset);
}

/* As add_level(), for the queue's descriptions. */
static bool add_described(struct skid_tally *tally, uint32_t *nodes, size_t count)
{
	struct skid_tally_queue *queue = &tally->queue;
	queue->bytes.size = queue->levels->count = 0;
	if (queue->bytes.failed)
		return false;
	skid_intern_delimit(queue->bytes.data, queue->descriptions, count);
	if (!skid_intern_add_batch(&tally->descriptions, queue->descriptions, count, nodes) ||
	    !SKID_VEC_RESERVE(&tally->first_children, tally->descriptions.by_id.count - tally->first_children.count))
		return false;
	while (tally->first_children.count < tally->descriptions.by_id.count)
		tally->first_children.items[tally->first_children.count++] = SKID_NO_ID;
	for (size_t i = 0; i < count; i++) {
		uint32_t first = tally->first_children.items[nodes[i]];
		__builtin_prefetch(&tally->tree.nodes[first == SKID_NO_ID ? 0 : first]);
	}
	for (size_t i = 0; i < count; i++)
		nodes[i] = child_of_rare(tally, nodes[i], &queue->levels->frames[i]);
	return true;
}

bool skid_tally_drain_queue(struct skid_tally *tally)
{
	struct skid_tally_queue *queue = &tally->queue;
	size_t count = queue->count;
	queue->count = 0;
	if (tally->options.scope == SKID_SCOPE_SAMPLE && !add_described(tally, queue->nodes, count))
		return false;
	for (size_t depth = 0; depth < SKID_TALLY_LEVELS && queue->levels[depth].count; depth++)
		add_level(tally, queue->nodes, &queue->levels[depth]);
	for (size_t i = 0; i < count; i++)
		skid_weight_add(&tally->tree.nodes[queue->nodes[i]].weight, queue->weights[i]);
	for (size_t i = 0; tally->options.with_moments && i < count; i++)
		queue->moments[i]->node = queue->nodes[i];
	return true;
}

/* Blocks are never moved. Each is four times the last, up to a huge page. NULL when out of memory. */
SKID_INLINE struct skid_moment *add_moment(struct skid_raw_tree *tree, const struct skid_hit *hit, uint32_t node)
{
	skid_moments none = { 0 }, *block = tree->moments.count ? &tree->moments.items[tree->moments.count - 1] : &none;
	if (SKID_UNLIKELY(block->count == block->capacity)) {
		size_t size = SKID_MIN(4 * block->capacity ?: 4096, (2 << 20) / sizeof(*block->items));
		if (!SKID_VEC_PUSH(&tree->moments, (skid_moments){ 0 }))
			return NULL;
		block = &tree->moments.items[tree->moments.count - 1];
		if (!SKID_VEC_RESERVE(block, size))
			return NULL;
	}
	block->items[block->count] = (struct skid_moment){ hit->sample.time, hit->sample.period, node, hit->task->tid };
	return &block->items[block->count++];
}

/* Its frames, and its context or description, are queued already. */
SKID_INLINE bool queue_sample(struct skid_tally *tally, const struct skid_hit *hit)
{
	struct skid_tally_queue *queue = &tally->queue;
	queue->weights[queue->count] = skid_tally_weight_of(tally, hit);
	if (tally->options.with_moments && !(queue->moments[queue->count] = add_moment(&tally->tree, hit, 0)))
		return false;
	return ++queue->count < SKID_TALLY_BATCH || skid_tally_drain_queue(tally);
}

SKID_INLINE bool add_without_stack(struct skid_tally *tally, const struct skid_hit *hit)
{
	struct skid_tally_queue *queue = &tally->queue;
	size_t at = queue->count;
	if (SKID_UNLIKELY(tally->options.scope == SKID_SCOPE_SAMPLE)) {
		size_t start = queue->bytes.size;
		skid_tally_append_description(tally, hit, &queue->bytes);
		queue->descriptions[at].size = (uint32_t)(queue->bytes.size - start);
	} else if (SKID_UNLIKELY((queue->nodes[at] = context_of(tally, hit)) == SKID_NO_ID)) {
		return false;
	}
	struct skid_frame own;
	if (SKID_UNLIKELY(tally->options.without_places))
		own = (struct skid_frame){ .cpumode = hit->sample.misc & PERF_RECORD_MISC_CPUMODE_MASK };
	else
		own = skid_resolve_ip(tally->resolver, hit);
	queue_frame(tally, queue->levels, at, &own, plain_step(&own, 0));
	return queue_sample(tally, hit);
}

static __attribute__((noinline)) bool add_with_stack(struct skid_tally *tally, const struct skid_hit *hit)
{
	uint32_t node = context_of(tally, hit);
	if (SKID_UNLIKELY(node == SKID_NO_ID))
		return false;
	struct skid_frame own = skid_resolve_ip(tally->resolver, hit);
	struct skid_stack stack = skid_resolve_stack(tally->resolver, hit, tally->options.max_frames);
	bool adds_own = !stack.count || (hit->event->attr.sample_type & PERF_SAMPLE_IP &&
					 (own.offset != stack.frames->offset || tag_of(&own) != tag_of(stack.frames)));
	struct skid_tally_step own_step = plain_step(&own, stack.count ? SKID_TAG_OWN_IP : 0);
	if (stack.end != SKID_STACK_COMPLETE)
		node = child_of(tally, node, TRUNCATED_TAG, 0);

	if (stack.count < SKID_TALLY_LEVELS && tally->options.scope != SKID_SCOPE_SAMPLE) {
		struct skid_tally_queue *queue = &tally->queue;
		queue->nodes[queue->count] = node;
		for (size_t depth = 0; depth < stack.count; depth++)
			queue_frame(tally, &queue->levels[depth], queue->count, &stack.frames[stack.count - 1 - depth],
				    step_of(&stack, depth));
		if (adds_own)
			queue_frame(tally, &queue->levels[stack.count], queue->count, &own, own_step);
		return queue_sample(tally, hit);
	}
	if (stack.count)
		node = skid_tally_add_stack(tally, node, &stack);
	if (adds_own)
		node = child_at(tally, node, own_step.tag, &own);
	skid_weight_add(&tally->tree.nodes[node].weight, skid_tally_weight_of(tally, hit));
	return !tally->options.with_moments || add_moment(&tally->tree, hit, node);
}

bool skid_tally_add_sample(struct skid_tally *tally, const struct skid_hit *hit)
{
	if (tally->options.filter && !skid_selection_keeps(tally->options.filter, tally->worker, hit))
		return skid_tally_drop(tally, hit, skid_tally_weight_of(tally, hit));
	return tally->options.max_frames && skid_event_has_stacks(hit->event) ? add_with_stack(tally, hit)
									      : add_without_stack(tally, hit);
}

bool skid_tally_add_placed(struct skid_tally *tally, const struct skid_hit *hit,
			   const struct skid_placed_sample *samples, size_t count)
{
	_Static_assert((int)SKID_PLACED_BATCH <= (int)SKID_TALLY_BATCH, "they fit an empty queue");
	struct skid_tally_queue *queue = &tally->queue;
	uint32_t context = context_of(tally, hit);
	if (context == SKID_NO_ID || (queue->count + count > SKID_TALLY_BATCH && !skid_tally_drain_queue(tally)))
		return false;
	for (size_t i = 0, at = queue->count; i < count; i++, at++) {
		queue->nodes[at] = context;
		queue->weights[at] = (struct skid_weight){ 1, samples[i].period };
		queue_frame(tally, queue->levels, at, &samples[i].frame, plain_step(&samples[i].frame, 0));
	}
	return (queue->count += count) < SKID_TALLY_BATCH || skid_tally_drain_queue(tally);
}
