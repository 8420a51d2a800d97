/* fate_counter.h: counts the fates of one event at one place, in a fifth of the room that their totals take. */
#pragma once

#include "base/arena.h"
#include "decode/fate.h"

/* A fate is one word of flags, and each flag has a byte to count in. */
enum {
	SKID_COUNTER_KNOWN = SKID_FACT_COUNT,
	SKID_COUNTER_MEASURED = 2 * SKID_FACT_COUNT,
	SKID_COUNTER_SAMPLES = 63,
};

_Static_assert(SKID_COUNTER_MEASURED + SKID_MEASURE_COUNT <= SKID_COUNTER_SAMPLES, "the flags fit in a word");

/** Zero-initialise. */
struct skid_fate_counter {
	uint64_t counts[8]; /* Byte k of word j counts flag 8k + j. */
	uint32_t sums[SKID_MEASURE_SLOTS];
	struct skid_fate_totals *overflow; /* NULL until something does not fit above. */
};

bool skid_fate_counter_overflow(struct skid_fate_counter *counter, const struct skid_fate *fate,
				struct skid_arena *arena);

/** @arena must live as long as the counter. False when out of memory. */
SKID_MUST_USE SKID_INLINE bool skid_fate_counter_add(struct skid_fate_counter *restrict counter,
						     const struct skid_fate *restrict fate, struct skid_arena *arena)
{
	uint64_t flags = fate->facts | (uint64_t)fate->known << SKID_COUNTER_KNOWN |
			 (uint64_t)fate->measured << SKID_COUNTER_MEASURED | 1ULL << SKID_COUNTER_SAMPLES;
	typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
#pragma GCC unroll 4
	for (size_t i = 0; i < SKID_COUNT(counter->counts); i += 2)
		*(pair *)&counter->counts[i] += (pair){ flags, flags >> 1 } >> i & 0x0101010101010101;
	uint32_t largest = 0;
	for (size_t i = 0; i < SKID_MEASURE_SLOTS; i++) {
		counter->sums[i] += fate->slots[i];
		largest |= fate->slots[i];
	}
	/* Up to 255 measures of 24 bits fit in a sum. */
	bool fits =
		counter->counts[7] >> 56 < UINT8_MAX && !(largest >> 24) && !(fate->facts & 1U << SKID_FACT_TRAPPED);
	return SKID_LIKELY(fits) || skid_fate_counter_overflow(counter, fate, arena);
}

/** Adds what @counter holds to @totals. */
void skid_fate_counter_read(const struct skid_fate_counter *counter, struct skid_fate_totals *totals);
