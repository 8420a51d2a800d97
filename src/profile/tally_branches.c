/* Counts the branch records of a sample: as pairs of places, or as the start of its stack. */
#include "abi/branch.h"
#include "profile/tally_nodes.h"

/* What the branches of one sample share. */
struct sample {
	struct skid_hit plain; /* With one branch, which has no flags. */
	uint32_t context, source;
	bool kept;
	struct skid_weight dropped;
};

/* The pairs that the cache lacks. They are added together, so that their waits for memory overlap. */
struct misses {
	size_t count;
	uint32_t nodes[SKID_TALLY_BATCH];
	struct skid_frame firsts[SKID_TALLY_BATCH], seconds[SKID_TALLY_BATCH];
	struct miss {
		struct skid_cached_pair key, *slot;
		uint64_t period;
	} items[SKID_TALLY_BATCH];
};

static uint32_t flagged_context(struct skid_tally *tally, const struct sample *sample, uint32_t flags)
{
	struct skid_map_entry *context = skid_map_find(&tally->flagged_contexts, sample->context, flags);
	if (context)
		return (uint32_t)context->number;
	struct skid_hit one = sample->plain;
	one.sample.branches = &(struct skid_branch){ .flags = flags };
	context = skid_map_insert(&tally->flagged_contexts, sample->context, flags);
	return context ? (uint32_t)(context->number = skid_tally_describe(tally, &one)) : SKID_NO_ID;
}

/* False when out of memory. */
static bool add_misses(struct skid_tally *tally, struct sample *sample, struct misses *misses)
{
	size_t kept = 0;
	for (const struct miss *miss = misses->items; miss < misses->items + misses->count; miss++) {
		struct skid_frame *first = &misses->firsts[kept], *second = &misses->seconds[kept];
		*first = skid_resolve_branch_end(tally->resolver, &sample->plain, miss->key.first);
		*second = skid_resolve_branch_end(tally->resolver, &sample->plain, miss->key.second);
		if (tally->options.view == SKID_VIEW_BLOCKS && !skid_is_block(first, second)) {
			*miss->slot = miss->key;
			skid_weight_add(&sample->dropped, (struct skid_weight){ 1, miss->period });
			continue;
		}
		skid_tally_expect(tally, first);
		skid_tally_expect(tally, second);
		misses->nodes[kept] = flagged_context(tally, sample, miss->key.flags);
		if (misses->nodes[kept] == SKID_NO_ID)
			return false;
		misses->items[kept++] = *miss;
	}
	skid_tally_add_frames(tally, misses->nodes, misses->firsts, kept);
	skid_tally_add_frames(tally, misses->nodes, misses->seconds, kept);
	for (size_t i = 0; i < kept; i++) {
		struct miss *miss = &misses->items[i];
		skid_weight_add(&tally->tree.nodes[misses->nodes[i]].weight, (struct skid_weight){ 1, miss->period });
		miss->key.node = misses->nodes[i] + 1;
		if (!skid_frame_moves_with_time(&misses->firsts[i]) && !skid_frame_moves_with_time(&misses->seconds[i]))
			*miss->slot = miss->key;
	}
	return true;
}

SKID_INLINE struct skid_cached_pair key_of(const struct skid_tally *tally, const struct skid_hit *hit, size_t index,
					   uint32_t source)
{
	const struct skid_branch *branch = &hit->sample.branches[index];
	struct skid_cached_pair key = { branch->from, branch->to, source,
					.flags = (uint32_t)(branch->flags & tally->options.branch_flags) };
	if (tally->options.view == SKID_VIEW_BLOCKS) {
		bool has_start = index + 1 < hit->sample.branch_count && skid_attr_has_blocks(&hit->event->attr);
		key.first = has_start ? branch[1].to : 0;
		key.second = branch->from;
	}
	return key;
}

/* All entries of the cache are asked for before the first is read, since few are near the CPU. */
static bool add_some_pairs(struct skid_tally *tally, const struct skid_hit *hit, struct sample *sample, size_t first)
{
	struct skid_cached_pair *slots[SKID_TALLY_BATCH];
	size_t count = SKID_MIN(hit->sample.branch_count - first, (size_t)SKID_TALLY_BATCH);
	for (size_t i = 0; i < count; i++) {
		struct skid_cached_pair key = key_of(tally, hit, first + i, sample->source);
		uint64_t hash = skid_hash_pair(key.first + ((uint64_t)key.source << 40), key.second << 24 ^ key.flags);
		__builtin_prefetch(slots[i] = &tally->pairs[hash % SKID_CACHED_PAIRS]);
	}
	struct misses misses;
	misses.count = 0;
	bool of_blocks = tally->options.view == SKID_VIEW_BLOCKS;
	for (size_t i = 0; i < count; i++) {
		struct skid_weight weight = { 1, of_blocks ? skid_branch_cycles(hit->sample.branches[first + i].flags)
							   : 1 };
		if (!weight.period)
			continue;
		struct skid_cached_pair key = key_of(tally, hit, first + i, sample->source), *pair = slots[i];
		bool known = !((pair->first ^ key.first) | (pair->second ^ key.second) | (pair->source ^ key.source) |
			       (pair->flags ^ key.flags));
		if (sample->kept && SKID_UNLIKELY(!known))
			misses.items[misses.count++] = (struct miss){ key, pair, weight.period };
		else
			skid_weight_add(sample->kept && pair->node ? &tally->tree.nodes[pair->node - 1].weight
								   : &sample->dropped,
					weight);
	}
	return !misses.count || add_misses(tally, sample, &misses);
}

static bool add_pairs(struct skid_tally *tally, const struct skid_hit *hit, bool kept)
{
	struct sample sample = { .plain = *hit, .kept = kept };
	sample.plain.sample.branches = &(struct skid_branch){ 0 };
	sample.plain.sample.branch_count = 1;
	sample.context = context_of(tally, &sample.plain);
	struct skid_map_entry *source = skid_map_insert(&tally->pair_sources, hit->task->serial, sample.context);
	if (sample.context == SKID_NO_ID || !source)
		return false;
	source->number = source->number ?: tally->pair_sources.count;
	sample.source = (uint32_t)source->number;
	for (size_t first = 0; first < hit->sample.branch_count; first += SKID_TALLY_BATCH) {
		if (!add_some_pairs(tally, hit, &sample, first))
			return false;
	}
	return !sample.dropped.samples || skid_tally_drop(tally, hit, sample.dropped);
}

static bool add_history(struct skid_tally *tally, const struct skid_hit *hit)
{
	uint32_t root = context_of(tally, hit);
	if (root == SKID_NO_ID)
		return false;
	struct skid_stack stack = skid_resolve_branch_history(tally->resolver, hit, tally->options.max_frames ?: 1);
	if (stack.end != SKID_STACK_COMPLETE)
		root = child_of(tally, root, TRUNCATED_TAG, 0);
	skid_weight_add(&tally->tree.nodes[skid_tally_add_stack(tally, root, &stack)].weight,
			skid_tally_weight_of(tally, hit));
	return true;
}

bool skid_tally_add_branches(struct skid_tally *tally, const struct skid_hit *hit)
{
	const struct skid_collect_options *options = &tally->options;
	bool kept = !options->filter || skid_selection_keeps(options->filter, tally->worker, hit);
	if (kept && options->detail & SKID_DETAIL_SITE && !skid_sites_count(&tally->sites, tally->resolver, hit))
		return false;
	if (skid_view_has_pairs(options->view))
		return add_pairs(tally, hit, kept);
	return kept ? add_history(tally, hit) : skid_tally_drop(tally, hit, skid_tally_weight_of(tally, hit));
}
