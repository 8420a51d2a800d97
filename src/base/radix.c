#include "base/radix.h"

enum {
	MOST_TO_INSERT = 24,
	DIGIT_BITS = 8
};

static void insertion_sort(struct skid_sorted *entries, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct skid_sorted entry = entries[i];
		size_t at = i;
		for (; at && entries[at - 1].word > entry.word; at--)
			entries[at] = entries[at - 1];
		entries[at] = entry;
	}
}

static size_t split_few(struct skid_sorted *entries, size_t count, uint32_t *ends)
{
	insertion_sort(entries, count);
	size_t buckets = 0;
	for (uint32_t i = 1; i < count; i++) {
		ends[buckets] = i;
		buckets += entries[i].word != entries[i - 1].word;
	}
	ends[buckets] = (uint32_t)count;
	return buckets + 1;
}

size_t skid_radix_split(struct skid_sorted *entries, struct skid_sorted *scratch, size_t count,
			uint32_t ends[SKID_RADIX_BUCKETS])
{
	if (count <= MOST_TO_INSERT)
		return split_few(entries, count, ends);
	uint64_t least = UINT64_MAX, most = 0;
	for (size_t i = 0; i < count; i++) {
		least = SKID_MIN(least, entries[i].word);
		most = SKID_MAX(most, entries[i].word);
	}
	ends[0] = (uint32_t)count;
	if (least == most)
		return 1;

	int shift = SKID_MAX(64 - __builtin_clzll(most - least) - DIGIT_BITS, 0);
	uint32_t next[SKID_RADIX_BUCKETS] = { 0 }, placed = 0;
	for (size_t i = 0; i < count; i++)
		next[(entries[i].word - least) >> shift]++;
	size_t buckets = 0;
	for (size_t digit = 0; digit <= (most - least) >> shift; digit++) {
		uint32_t size = next[digit];
		next[digit] = placed;
		ends[buckets] = placed += size;
		buckets += size != 0;
	}
	for (size_t i = 0; i < count; i++)
		scratch[next[(entries[i].word - least) >> shift]++] = entries[i];
	memcpy(entries, scratch, count * sizeof(*entries));
	return buckets;
}

/* Each level uses up a digit, so the recursion is shallow. */
void skid_radix_sort(struct skid_sorted *entries, struct skid_sorted *scratch,
		     size_t count) // NOLINT(misc-no-recursion)
{
	if (count <= MOST_TO_INSERT) {
		insertion_sort(entries, count);
		return;
	}
	uint32_t ends[SKID_RADIX_BUCKETS];
	size_t buckets = skid_radix_split(entries, scratch, count, ends);
	for (uint32_t i = 0, first = 0; buckets > 1 && i < buckets; first = ends[i++])
		skid_radix_sort(entries + first, scratch, ends[i] - first);
}
