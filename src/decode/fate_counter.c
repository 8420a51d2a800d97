#include "decode/fate_counter.h"

SKID_INLINE uint8_t count_of(const struct skid_fate_counter *counter, unsigned flag)
{
	return (uint8_t)(counter->counts[flag % 8] >> (flag & ~7U));
}

static void read_narrow(const struct skid_fate_counter *restrict counter, struct skid_fate_totals *restrict totals)
{
	totals->samples += count_of(counter, SKID_COUNTER_SAMPLES);
#pragma GCC unroll 32
	for (unsigned i = 0; i < SKID_FACT_COUNT; i++) {
		totals->facts[i] += count_of(counter, i);
		totals->known[i] += count_of(counter, SKID_COUNTER_KNOWN + i);
	}
#pragma GCC unroll 16
	for (unsigned i = 0; i < SKID_MEASURE_COUNT; i++) {
		uint8_t count = count_of(counter, SKID_COUNTER_MEASURED + i);
		totals->measured[i] += count;
		totals->sums[i] += count ? counter->sums[i % SKID_MEASURE_SLOTS] : 0;
	}
}

/* The counter has @fate already, but its measures may have wrapped the sums around. */
bool skid_fate_counter_overflow(struct skid_fate_counter *counter, const struct skid_fate *fate,
				struct skid_arena *arena)
{
	struct skid_fate_totals *totals = counter->overflow ?: skid_arena_alloc(arena, sizeof(*totals));
	if (!totals)
		return false;
	for (uint32_t rest = fate->measured; rest; rest &= rest - 1) {
		unsigned measure = __builtin_ctz(rest);
		counter->sums[measure % SKID_MEASURE_SLOTS] -= skid_fate_measure(fate, measure);
		totals->sums[measure] += skid_fate_measure(fate, measure);
	}
	if (fate->facts & 1U << SKID_FACT_TRAPPED)
		totals->traps[fate->trap]++;
	read_narrow(counter, totals);
	*counter = (struct skid_fate_counter){ .overflow = totals };
	return true;
}

void skid_fate_counter_read(const struct skid_fate_counter *counter, struct skid_fate_totals *totals)
{
	read_narrow(counter, totals);
	if (counter->overflow)
		skid_fate_totals_merge(totals, counter->overflow);
}
