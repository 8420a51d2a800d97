#include "profile/stitcher.h"

#include "base/text.h"

enum {
	MAX_CALLS = 1024 /* Also the most that a ring may claim. */
};

/* A thread's previous stack, innermost first. */
struct previous {
	uint64_t top_slot;
	size_t recorded; /* The calls after these were stitched on. */
	SKID_VEC(struct skid_branch) calls;
};

unsigned skid_stitch_depth(const struct skid_header *header, const struct skid_recorded_event *event)
{
	const uint64_t needed = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_HW_INDEX;
	if ((event->attr.branch_sample_type & needed) != needed)
		return 0;
	uint64_t depth = 0;
	SKID_VEC_EACH(pmu, &header->pmus) {
		const char *text = skid_recorded_pmu_cap(pmu, "branches");
		if (text && (!depth || pmu->type == event->attr.type || pmu->type == event->attr.config >> 32))
			skid_parse_u64(text, &depth);
	}
	return depth <= MAX_CALLS ? (unsigned)depth : 0;
}

/* How many of the previous calls lie beyond the sample's oldest, if that one is still in the same slot. */
static size_t lost_callers(const struct previous *previous, unsigned depth, const struct skid_sample *sample)
{
	size_t count = sample->branch_count;
	if (!count || count > depth || sample->branch_hw_index >= depth || previous->top_slot >= depth)
		return 0;
	size_t oldest_slot = (sample->branch_hw_index + depth - count + 1) % depth;
	size_t index = (previous->top_slot + depth - oldest_slot) % depth;
	if (index >= previous->recorded ||
	    memcmp(&previous->calls.items[index], &sample->branches[count - 1], sizeof(struct skid_branch)) != 0)
		return 0;
	return previous->calls.count - index - 1;
}

bool skid_stitch(struct skid_stitcher *stitcher, unsigned depth, struct skid_sample *sample)
{
	struct skid_map_entry *entry = skid_map_insert(&stitcher->threads, sample->tid, 0);
	if (!entry || (!entry->pointer && !(entry->pointer = calloc(1, sizeof(struct previous)))))
		return false;
	struct previous *previous = entry->pointer;
	size_t count = sample->branch_count, lost = lost_callers(previous, depth, sample);
	size_t kept = lost ? SKID_MIN(lost, MAX_CALLS - count) : 0;
	if (!SKID_VEC_RESERVE(&previous->calls, count + 1) || !previous->calls.items)
		return false;
	struct skid_branch *calls = previous->calls.items;
	if (kept)
		memmove(calls + count, calls + previous->calls.count - lost, kept * sizeof(*calls));
	if (count)
		memcpy(calls, sample->branches, count * sizeof(*calls));
	previous->top_slot = sample->branch_hw_index;
	previous->recorded = count;
	sample->branch_count = previous->calls.count = count + kept;
	sample->branches = calls;
	return true;
}

void skid_stitcher_cleanup(struct skid_stitcher *stitcher)
{
	SKID_MAP_EACH(entry, &stitcher->threads) {
		struct previous *previous = entry->pointer;
		if (previous)
			SKID_VEC_FREE(&previous->calls);
		free(previous);
	}
	skid_map_cleanup(&stitcher->threads);
}
