/*
 * spans.h: one thread's cache of the stretches of code that are named alike.
 *
 * A large program is sampled at hundreds of thousands of addresses but in only thousands of functions. Tables keyed by
 * a stretch's first offset stay in the CPU's cache, where tables keyed by address would not.
 */
#pragma once

#include "base/hash.h"
#include "symbol/symbolizer.h"

enum {
	SKID_SPAN_SETS = 16384,
	SKID_SPAN_WAYS = 4,
	SKID_SPAN_GRAIN_BITS = 9
};

struct skid_span {
	uint64_t start;
	uint32_t size, binary_id;
};

/** Zero-initialise, and set the first two. */
struct skid_spans {
	struct skid_symbolizer *symbolizer;
	bool with_source; /* Offsets are alike only in binaries that have no lines and no inline frames. */
	struct skid_span room[(SKID_SPAN_SETS + 1) * SKID_SPAN_WAYS]; /* Each set is in one cache line of this. */
	SKID_VEC(uint8_t) has_source; /* By binary id: 0 until known, then 1 + the answer. */
};

void skid_spans_cleanup(struct skid_spans *spans);
uint64_t skid_spans_load(struct skid_spans *spans, struct skid_span *set, struct skid_binary *binary, uint64_t offset);

SKID_INLINE struct skid_span *skid_span_set(struct skid_spans *spans, const struct skid_binary *binary, uint64_t offset)
{
	const size_t set_size = SKID_SPAN_WAYS * sizeof(*spans->room);
	size_t set = ((offset >> SKID_SPAN_GRAIN_BITS) + binary->id * 1031) % SKID_SPAN_SETS;
	return (void *)((char *)spans->room + -(uintptr_t)spans->room % set_size + set * set_size);
}

/** The records that stream past push even this cache out of the CPU's, so those who can should ask early. */
SKID_INLINE void skid_span_prefetch(struct skid_spans *spans, const struct skid_binary *binary, uint64_t offset)
{
	__builtin_prefetch(skid_span_set(spans, binary, offset));
}

/** An offset that the symbolizer names just as it does @offset, and that is the same for as many as possible. */
SKID_INLINE uint64_t skid_span_start(struct skid_spans *spans, struct skid_binary *binary, uint64_t offset)
{
	uint32_t id = binary->id;
	struct skid_span *set = skid_span_set(spans, binary, offset);
	/* Which way holds it cannot be predicted, so all are tested without a branch. */
	uint64_t inside = UINT64_MAX;
#pragma GCC unroll 4
	for (size_t way = 0; way < SKID_SPAN_WAYS; way++) {
		uint64_t distance = offset - set[way].start;
		inside &= distance | -(uint64_t)((distance >= set[way].size) | (set[way].binary_id != id));
	}
	return SKID_LIKELY(inside != UINT64_MAX) ? offset - inside : skid_spans_load(spans, set, binary, offset);
}
