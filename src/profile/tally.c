#include "profile/tally.h"

#include "base/pages.h"
#include "profile/tally_nodes.h"

enum {
	FIRST_SLOTS = 1 << 10,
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

void skid_tally_append_description(const struct skid_tally *tally, const struct skid_hit *hit, struct skid_buf *out)
{
	if (tally->options.describe)
		tally->options.describe(tally->options.context, tally->worker, tally->resolver, hit, out);
	skid_buf_u64(out, hit->event->index);
}

__attribute__((noinline)) uint32_t skid_tally_describe(struct skid_tally *tally, const struct skid_hit *hit)
{
	struct skid_buf *bytes = &tally->description;
	bytes->size = 0;
	skid_tally_append_description(tally, hit, bytes);
	return bytes->failed ? SKID_NO_ID
			     : skid_intern_add(&tally->descriptions, bytes->data, bytes->size) | SKID_RAW_CONTEXT;
}

static bool is_indexed(const struct skid_tally *tally, uint32_t id)
{
	uint32_t parent = tally->tree.nodes[id].parent, context = parent & ~SKID_RAW_CONTEXT;
	if (!(parent & SKID_RAW_CONTEXT))
		return id != parent + 1;
	return context >= tally->first_children.count || tally->first_children.items[context] != id;
}

/* The index uses only as much of its memory as it needs, so that it stays in the CPU's cache. */
void skid_tally_widen_index(struct skid_tally *tally)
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

/* The outer frames mostly repeat the previous stack's, and those need no probe. */
uint32_t skid_tally_add_stack(struct skid_tally *tally, uint32_t root, const struct skid_stack *stack)
{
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
	if ((tally->queue.count && !skid_tally_drain_queue(tally)) ||
	    (tally->options.complete && !complete_drafts(tally)))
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
