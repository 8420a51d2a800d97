#include "profile/tally.h"

#include "base/pages.h"

enum {
	FIRST_SLOTS = 1 << 10,
	ID_MASK = (1 << SKID_TALLY_ID_BITS) - 1,
};

void skid_tally_free(struct skid_tally *tally)
{
	if (!tally)
		return;
	free(tally->tree.nodes);
	SKID_VEC_EACH(block, &tally->tree.moments)
		SKID_VEC_FREE(block);
	SKID_VEC_FREE(&tally->tree.moments);
	SKID_VEC_FREE(&tally->tree.merged_contexts);
	SKID_VEC_FREE(&tally->tree.merged_nodes);
	skid_intern_cleanup(&tally->descriptions);
	SKID_VEC_FREE(&tally->completed);
	skid_buf_cleanup(&tally->completed_bytes);
	free(tally->slots);
	skid_resolver_free(tally->resolver);
	skid_buf_cleanup(&tally->description);
	skid_map_cleanup(&tally->dropped);
	SKID_VEC_FREE(&tally->first_children);
	skid_buf_cleanup(&tally->queue.bytes);
	skid_map_cleanup(&tally->pair_sources);
	skid_map_cleanup(&tally->flagged_contexts);
	free(tally->pairs);
	skid_site_counter_cleanup(&tally->sites);
	skid_spans_cleanup(&tally->spans);
	free(tally);
}

struct skid_tally *skid_tally_new(const struct skid_input *input, const struct skid_collect_options *options,
				  unsigned worker, uint32_t capacity)
{
	/* Without places, most of it is never touched. */
	struct skid_tally *tally = (options->without_places ? calloc : skid_big_calloc)(1, sizeof(*tally));
	if (!tally)
		return NULL;
	tally->options = *options;
	tally->options.max_frames = SKID_MIN(options->max_frames, (size_t)SKID_MAX_STACK_FRAMES);
	tally->header = input->header;
	tally->worker = worker;
	tally->cpu_mask = options->scope == SKID_SCOPE_CPU ? UINT32_MAX : 0;
	tally->source_mask = options->by_source ? UINT64_MAX : 0;
	tally->spans.symbolizer = input->symbolizer;
	tally->spans.with_source = options->detail & (SKID_DETAIL_INLINE | SKID_DETAIL_LINE);
	tally->merges_callers = !(options->detail & SKID_DETAIL_OFFSET);
	tally->merges_own = !(options->detail & (SKID_DETAIL_OFFSET | SKID_DETAIL_SAMPLED_OFFSET));
	tally->capacity = capacity;
	tally->slot_mask = FIRST_SLOTS - 1;
	tally->tree.nodes = reallocarray(NULL, capacity, sizeof(*tally->tree.nodes));
	tally->slots = reallocarray(NULL, 2 * (size_t)capacity, sizeof(*tally->slots));
	if (tally->slots)
		explicit_bzero(tally->slots, FIRST_SLOTS * sizeof(*tally->slots));
	tally->resolver = skid_resolver_new(input->header);
	bool has_pairs = skid_view_has_pairs(options->view);
	tally->pairs = has_pairs ? skid_big_calloc(SKID_CACHED_PAIRS, sizeof(*tally->pairs)) : NULL;
	if (tally->tree.nodes && tally->slots && tally->resolver && (tally->pairs || !has_pairs))
		return tally;
	skid_tally_free(tally);
	return NULL;
}

void skid_tally_clear(struct skid_tally *tally)
{
	tally->tree.count = tally->indexed = 0;
	tally->tree.merged_contexts.count = tally->tree.merged_nodes.count = 0;
	tally->completed_from = tally->completed.count = tally->completed_bytes.size = 0;
	tally->previous_count = 0;
	tally->first_children.count = 0;
	skid_intern_clear(&tally->descriptions);
	memset(tally->slots, 0, ((size_t)tally->slot_mask + 1) * sizeof(*tally->slots));
	memset(tally->cached_contexts, 0, sizeof(tally->cached_contexts));
	skid_map_cleanup(&tally->pair_sources);
	skid_map_cleanup(&tally->flagged_contexts);
	tally->pair_sources = tally->flagged_contexts = (struct skid_map){ 0 };
	if (tally->pairs)
		memset(tally->pairs, 0, SKID_CACHED_PAIRS * sizeof(*tally->pairs));
}

static void append_description(const struct skid_tally *tally, const struct skid_hit *hit, struct skid_buf *out)
{
	if (tally->options.describe)
		tally->options.describe(tally->options.context, tally->worker, tally->resolver, hit, out);
	skid_buf_u64(out, hit->event->index);
}

__attribute__((noinline)) uint32_t skid_tally_describe(struct skid_tally *tally, const struct skid_hit *hit)
{
	struct skid_buf *bytes = &tally->description;
	bytes->size = 0;
	append_description(tally, hit, bytes);
	return bytes->failed ? SKID_NO_ID
			     : skid_intern_add(&tally->descriptions, bytes->data, bytes->size) | SKID_RAW_CONTEXT;
}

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

uint32_t skid_tally_context(struct skid_tally *tally, const struct skid_hit *hit)
{
	return context_of(tally, hit);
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

static bool is_indexed(const struct skid_tally *tally, uint32_t id)
{
	uint32_t parent = tally->tree.nodes[id].parent, context = parent & ~SKID_RAW_CONTEXT;
	if (!(parent & SKID_RAW_CONTEXT))
		return id != parent + 1;
	return context >= tally->first_children.count || tally->first_children.items[context] != id;
}

/* The index uses only as much of its memory as it needs, so that it stays in the CPU's cache. */
static SKID_COLD void widen_index(struct skid_tally *tally)
{
	tally->slot_mask = tally->slot_mask * 2 + 1;
	memset(tally->slots, 0, ((size_t)tally->slot_mask + 1) * sizeof(*tally->slots));
	for (uint32_t id = 0; id < tally->tree.count; id++) {
		if (!is_indexed(tally, id))
			continue;
		const struct skid_raw_node *node = &tally->tree.nodes[id];
		uint64_t hash = hash_of(node->parent, node->tag, node->offset), slot = hash;
		while (tally->slots[slot & tally->slot_mask])
			slot++;
		tally->slots[slot & tally->slot_mask] = mark_of(hash) | (id + 1);
	}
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
		widen_index(tally);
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

/* Each pass asks for what the next one reads. */
void skid_tally_add_frames(struct skid_tally *tally, uint32_t *parents, const struct skid_frame *frames, size_t count)
{
	struct skid_tally_step steps[SKID_TALLY_BATCH];
	for (size_t i = 0; i < count; i++) {
		uint64_t offset = offset_of(tally, &frames[i]);
		uint32_t tag = tag_of(&frames[i]), slot = (uint32_t)hash_of(parents[i], tag, offset) & tally->slot_mask;
		steps[i] = (struct skid_tally_step){ offset, tag, slot };
		__builtin_prefetch(&tally->slots[slot]);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t entry = tally->slots[steps[i].node] & ID_MASK;
		__builtin_prefetch(&tally->tree.nodes[entry - (entry != 0)]);
	}
	for (size_t i = 0; i < count; i++)
		parents[i] = child_of(tally, parents[i], steps[i].tag, steps[i].offset);
}

/* A caller in no mapping is whatever a frame pointer led to. They count as one, or each would get a row. */
SKID_INLINE struct skid_tally_step step_of(const struct skid_stack *stack, size_t depth)
{
	const struct skid_frame *frame = &stack->frames[stack->count - 1 - depth];
	if (SKID_UNLIKELY(!frame->binary && frame != stack->frames))
		return (struct skid_tally_step){ .tag = tag_of(frame) | SKID_TAG_RETURN };
	return (struct skid_tally_step){ .offset = frame->offset, .tag = tag_of(frame) };
}

/* The outer frames mostly repeat the previous stack's, and those need no probe. */
uint32_t skid_tally_add_stack(struct skid_tally *tally, uint32_t root, const struct skid_stack *stack)
{
	if (stack->end != SKID_STACK_COMPLETE)
		root = child_of(tally, root, SKID_TAG_TRUNCATED | PERF_RECORD_MISC_USER, 0);

	const struct skid_frame *outermost = &stack->frames[stack->count - 1];
	size_t comparable = root == tally->previous_root ? SKID_MIN(tally->previous_count, stack->count) : 0;
	size_t depth = stack->serial == tally->previous_serial + 1 ? SKID_MIN(stack->unchanged, comparable) : 0;
	while (depth < comparable && tally->previous[depth].offset == step_of(stack, depth).offset &&
	       tally->previous[depth].tag == step_of(stack, depth).tag)
		depth++;

	for (size_t later = depth; later < stack->count; later++)
		skid_tally_expect(tally, outermost - later);
	uint32_t node = depth ? tally->previous[depth - 1].node : root;
	for (; depth < stack->count; depth++) {
		const struct skid_frame *frame = outermost - depth;
		struct skid_tally_step step = step_of(stack, depth);
		node = frame->binary ? child_at(tally, node, step.tag, frame)
				     : child_of(tally, node, step.tag, step.offset);
		step.node = node;
		tally->previous[depth] = step;
	}
	tally->previous_root = root;
	tally->previous_serial = stack->serial;
	tally->previous_count = stack->count;
	return node;
}

static __attribute__((noinline)) uint32_t add_sample_with_stack(struct skid_tally *tally, uint32_t root,
								const struct skid_hit *hit, size_t max_frames)
{
	struct skid_frame own = skid_resolve_ip(tally->resolver, hit);
	struct skid_stack stack = skid_resolve_stack(tally->resolver, hit, max_frames);
	if (!stack.count) {
		if (stack.end != SKID_STACK_COMPLETE)
			root = child_of(tally, root, SKID_TAG_TRUNCATED | PERF_RECORD_MISC_USER, 0);
		return child_at(tally, root, tag_of(&own), &own);
	}

	uint32_t node = skid_tally_add_stack(tally, root, &stack);
	bool has_ip = hit->event->attr.sample_type & PERF_SAMPLE_IP;
	if (!has_ip || (own.offset == stack.frames[0].offset && tag_of(&own) == tag_of(&stack.frames[0])))
		return node;
	return child_at(tally, node, tag_of(&own) | SKID_TAG_OWN_IP, &own);
}

SKID_INLINE void find_own_frame(struct skid_tally *tally, const struct skid_hit *hit, struct skid_frame *out)
{
	if (SKID_UNLIKELY(tally->options.without_places))
		*out = (struct skid_frame){ .cpumode = hit->sample.misc & PERF_RECORD_MISC_CPUMODE_MASK };
	else
		skid_resolve_ip_to(tally->resolver, hit, out);
}

/* Most of these contexts have one child, which then needs no slot. */
SKID_INLINE uint32_t child_of_rare(struct skid_tally *tally, uint32_t context, const struct skid_frame *frame)
{
	uint32_t *first = &tally->first_children.items[context], parent = context | SKID_RAW_CONTEXT;
	uint64_t offset = offset_of(tally, frame);
	if (*first == SKID_NO_ID)
		*first = new_node(tally, parent, tag_of(frame), offset);
	return node_is(&tally->tree.nodes[*first], parent, tag_of(frame), offset)
		       ? *first
		       : child_of(tally, parent, tag_of(frame), offset);
}

/* As skid_tally_add_frames(), for the queue's descriptions. */
static bool add_described(struct skid_tally *tally, uint32_t *nodes, size_t count)
{
	struct skid_tally_queue *queue = &tally->queue;
	queue->bytes.size = 0;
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
		nodes[i] = child_of_rare(tally, nodes[i], &queue->frames[i]);
	return true;
}

static __attribute__((noinline)) bool drain_queue(struct skid_tally *tally)
{
	struct skid_tally_queue *queue = &tally->queue;
	uint32_t *nodes = queue->contexts;
	size_t count = queue->count;
	queue->count = 0;
	if (tally->options.scope != SKID_SCOPE_SAMPLE)
		skid_tally_add_frames(tally, nodes, queue->frames, count);
	else if (!add_described(tally, nodes, count))
		return false;
	for (size_t i = 0; i < count; i++)
		skid_weight_add(&tally->tree.nodes[nodes[i]].weight, queue->weights[i]);
	return true;
}

SKID_INLINE bool queue_sample(struct skid_tally *tally, const struct skid_hit *hit)
{
	struct skid_tally_queue *queue = &tally->queue;
	size_t at = queue->count;
	if (SKID_UNLIKELY(tally->options.scope == SKID_SCOPE_SAMPLE)) {
		size_t start = queue->bytes.size;
		append_description(tally, hit, &queue->bytes);
		queue->descriptions[at].size = (uint32_t)(queue->bytes.size - start);
	} else if (SKID_UNLIKELY((queue->contexts[at] = context_of(tally, hit)) == SKID_NO_ID)) {
		return false;
	}
	find_own_frame(tally, hit, &queue->frames[at]);
	skid_tally_expect(tally, &queue->frames[at]);
	queue->weights[at] = skid_tally_weight_of(tally, hit);
	return ++queue->count < SKID_TALLY_BATCH || drain_queue(tally);
}

static bool complete_drafts(struct skid_tally *tally)
{
	struct skid_buf *bytes = &tally->completed_bytes;
	if (tally->completed_from < tally->tree.merged_contexts.count) {
		tally->completed_from = tally->tree.merged_contexts.count;
		bytes->size = tally->completed.count = 0;
	}
	size_t first = tally->completed_from + tally->completed.count, end = tally->descriptions.by_id.count;
	if (!SKID_VEC_RESERVE(&tally->completed, end - first))
		return false;
	for (size_t id = first; id < end; id++) {
		const struct skid_interned *draft = &tally->descriptions.by_id.items[id];
		struct skid_bytes text = { (const uint8_t *)draft->text, draft->size - SKID_DESCRIPTION_TAIL };
		uint64_t event = *(const skid_u64 *)(text.data + text.size);
		size_t start = bytes->size;
		tally->options.complete(tally->options.context, tally->worker, tally->header->events.items[event], text,
					bytes);
		skid_buf_u64(bytes, event);
		tally->completed.items[tally->completed.count++].size = (uint32_t)(bytes->size - start);
	}
	if (!bytes->failed)
		skid_intern_delimit(bytes->data, tally->completed.items, tally->completed.count);
	return !bytes->failed;
}

bool skid_tally_complete(struct skid_tally *tally)
{
	if ((tally->queue.count && !drain_queue(tally)) || (tally->options.complete && !complete_drafts(tally)))
		return false;
	size_t known = tally->tree.merged_contexts.count;
	tally->tree.new_context_count = tally->descriptions.by_id.count - known;
	if (tally->tree.new_context_count)
		tally->tree.new_contexts =
			tally->options.complete ? tally->completed.items : &tally->descriptions.by_id.items[known];
	return true;
}

bool skid_tally_drop(struct skid_tally *tally, const struct skid_hit *hit, struct skid_weight weight)
{
	const uint64_t amounts[] = { weight.samples, weight.period };
	for (size_t i = 0; i < SKID_COUNT(amounts); i++) {
		struct skid_map_entry *entry = skid_map_insert(&tally->dropped, hit->event->index, i);
		if (!entry)
			return false;
		entry->number += amounts[i];
	}
	return true;
}

/* Blocks are never moved. Each is four times the last, up to a huge page. */
static bool add_moment(struct skid_raw_tree *tree, const struct skid_hit *hit, uint32_t node)
{
	skid_moments none = { 0 }, *block = tree->moments.count ? &tree->moments.items[tree->moments.count - 1] : &none;
	if (SKID_UNLIKELY(block->count == block->capacity)) {
		size_t size = SKID_MIN(4 * block->capacity ?: 4096, (2 << 20) / sizeof(*block->items));
		if (!SKID_VEC_PUSH(&tree->moments, (skid_moments){ 0 }))
			return false;
		block = &tree->moments.items[tree->moments.count - 1];
		if (!SKID_VEC_RESERVE(block, size))
			return false;
	}
	block->items[block->count++] =
		(struct skid_moment){ hit->sample.time, hit->sample.period, node, hit->task->tid };
	return true;
}

bool skid_tally_add_sample(struct skid_tally *tally, const struct skid_hit *hit)
{
	if (tally->options.filter && !skid_selection_keeps(tally->options.filter, tally->worker, hit))
		return skid_tally_drop(tally, hit, skid_tally_weight_of(tally, hit));
	bool has_stack = tally->options.max_frames && skid_event_has_stacks(hit->event);
	if (!has_stack && !tally->options.with_moments)
		return queue_sample(tally, hit);
	uint32_t node = context_of(tally, hit);
	if (SKID_UNLIKELY(node == SKID_NO_ID))
		return false;
	if (has_stack) {
		node = add_sample_with_stack(tally, node, hit, tally->options.max_frames);
	} else {
		struct skid_frame own;
		find_own_frame(tally, hit, &own);
		node = child_at(tally, node, tag_of(&own), &own);
	}
	skid_weight_add(&tally->tree.nodes[node].weight, skid_tally_weight_of(tally, hit));
	return !tally->options.with_moments || add_moment(&tally->tree, hit, node);
}
