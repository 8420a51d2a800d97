/* Counts the branch records of a sample: as pairs of places, or as the start of its stack. */
#include "abi/branch.h"
#include "profile/tally.h"

enum {
	BRANCHES_AT_ONCE = 32
};

/* What the branches of one sample share. */
struct sample {
	struct skid_hit plain; /* With one branch, which has no flags. */
	uint32_t context, source;
	bool kept;
	struct skid_weight dropped;
};

static bool moves_with_time(const struct skid_frame *frame)
{
	return frame->binary && frame->binary->identity.kind == SKID_BINARY_ANONYMOUS;
}

/* Sets the node of @pair. False when out of memory. */
static bool add_pair(struct skid_tally *tally, const struct sample *sample, struct skid_cached_pair *pair)
{
	struct skid_frame first = skid_resolve_branch_end(tally->resolver, &sample->plain, pair->first);
	struct skid_frame second = skid_resolve_branch_end(tally->resolver, &sample->plain, pair->second);
	if (tally->options.view == SKID_VIEW_BLOCKS && !skid_is_block(&first, &second))
		return true;
	struct skid_map_entry *context = skid_map_find(&tally->flagged_contexts, sample->context, pair->flags);
	if (!context) {
		struct skid_hit one = sample->plain;
		one.sample.branches = &(struct skid_branch){ .flags = pair->flags };
		context = skid_map_insert(&tally->flagged_contexts, sample->context, pair->flags);
		if (!context || (context->number = skid_tally_describe(tally, &one)) == SKID_NO_ID)
			return false;
	}
	uint32_t outer = skid_tally_add_frame(tally, (uint32_t)context->number, &first);
	pair->node = skid_tally_add_frame(tally, outer, &second) + 1;
	if (moves_with_time(&first) || moves_with_time(&second))
		pair->source = 0;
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
	struct skid_cached_pair *slots[BRANCHES_AT_ONCE];
	size_t count = SKID_MIN(hit->sample.branch_count - first, (size_t)BRANCHES_AT_ONCE);
	for (size_t i = 0; i < count; i++) {
		struct skid_cached_pair key = key_of(tally, hit, first + i, sample->source);
		uint64_t hash = skid_hash_pair(key.first + ((uint64_t)key.source << 40), key.second << 24 ^ key.flags);
		__builtin_prefetch(slots[i] = &tally->pairs[hash % SKID_CACHED_PAIRS]);
	}
	bool of_blocks = tally->options.view == SKID_VIEW_BLOCKS;
	for (size_t i = 0; i < count; i++) {
		struct skid_weight weight = { 1, of_blocks ? skid_branch_cycles(hit->sample.branches[first + i].flags)
							   : 1 };
		if (!weight.period)
			continue;
		struct skid_cached_pair key = key_of(tally, hit, first + i, sample->source), *pair = slots[i];
		bool known = !((pair->first ^ key.first) | (pair->second ^ key.second) | (pair->source ^ key.source) |
			       (pair->flags ^ key.flags));
		if (sample->kept && SKID_UNLIKELY(!known)) {
			*pair = key;
			if (!add_pair(tally, sample, pair))
				return false;
		}
		skid_weight_add(sample->kept && pair->node ? &tally->tree.nodes[pair->node - 1].weight
							   : &sample->dropped,
				weight);
	}
	return true;
}

static bool add_pairs(struct skid_tally *tally, const struct skid_hit *hit, bool kept)
{
	struct sample sample = { .plain = *hit, .kept = kept };
	sample.plain.sample.branches = &(struct skid_branch){ 0 };
	sample.plain.sample.branch_count = 1;
	sample.context = skid_tally_context(tally, &sample.plain);
	struct skid_map_entry *source = skid_map_insert(&tally->pair_sources, hit->task->serial, sample.context);
	if (sample.context == SKID_NO_ID || !source)
		return false;
	source->number = source->number ?: tally->pair_sources.count;
	sample.source = (uint32_t)source->number;
	for (size_t first = 0; first < hit->sample.branch_count; first += BRANCHES_AT_ONCE) {
		if (!add_some_pairs(tally, hit, &sample, first))
			return false;
	}
	return !sample.dropped.samples || skid_tally_drop(tally, hit, sample.dropped);
}

static bool add_history(struct skid_tally *tally, const struct skid_hit *hit)
{
	uint32_t root = skid_tally_context(tally, hit);
	if (root == SKID_NO_ID)
		return false;
	struct skid_stack stack = skid_resolve_branch_history(tally->resolver, hit, tally->options.max_frames ?: 1);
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
