/* pebs.c: the fate of an instruction, as far as a precise sample's data source, weight and address tell it. */
#include "abi/data_source.h"
#include "decode/fate_sources.h"

/* How many of L1, L2 and L3 an access missed to get there. A miss buffer hides where the line came from. */
static const struct {
	uint8_t missed;
	bool more_unknown;
} levels[SKID_MEM_UNKNOWN + 1] = {
	[SKID_MEM_L2] = { 1, false },
	[SKID_MEM_L3] = { 2, false },
	[SKID_MEM_L4] = { 3, false },
	[SKID_MEM_L2_MISS_BUFFER] = { 2, true },
	[SKID_MEM_MEMORY_SIDE_CACHE] = { 3, false },
	[SKID_MEM_UNCACHED] = { 0, true },
	[SKID_MEM_CXL] = { 3, false },
	[SKID_MEM_IO] = { 0, true },
	[SKID_MEM_ANY_CACHE] = { 2, true },
	[SKID_MEM_LFB] = { 1, true },
	[SKID_MEM_RAM] = { 3, false },
	[SKID_MEM_PMEM] = { 3, false },
	[SKID_MEM_UNKNOWN] = { 0, true },
};

static void tell_caches(uint64_t word, struct skid_fate *fate)
{
	struct skid_mem_place place = skid_mem_place_of(word);
	unsigned missed = levels[place.level].missed;
	bool more_unknown = levels[place.level].more_unknown || place.missed;
	if (place.remote && place.level != SKID_MEM_UNKNOWN)
		missed = 3;
	else if (place.missed && place.level <= SKID_MEM_L3)
		missed++;
	for (unsigned cache = 0; cache < 3; cache++)
		skid_fate_tell_if(fate, cache < missed || !more_unknown, SKID_FACT_DCACHE_MISS + cache, cache < missed);
}

static void tell_access(uint64_t word, bool tells_first_tlb, struct skid_fate *fate)
{
	struct skid_data_source source = skid_data_source_of(word);
	bool knows_op = source.op & ~PERF_MEM_OP_NA;
	skid_fate_tell_if(fate, knows_op, SKID_FACT_LOAD, source.op & PERF_MEM_OP_LOAD);
	skid_fate_tell_if(fate, knows_op, SKID_FACT_STORE, source.op & PERF_MEM_OP_STORE);
	skid_fate_tell_if(fate, knows_op && !(source.lock & PERF_MEM_LOCK_NA), SKID_FACT_LOCKED,
			  source.lock & PERF_MEM_LOCK_LOCKED);
	tell_caches(word, fate);

	bool hit = source.tlb & PERF_MEM_TLB_HIT, missed = source.tlb & PERF_MEM_TLB_MISS;
	bool first = source.tlb & PERF_MEM_TLB_L1, second = source.tlb & PERF_MEM_TLB_L2;
	bool walked = (missed && second) || source.tlb & (PERF_MEM_TLB_WK | PERF_MEM_TLB_OS);
	skid_fate_tell_if(fate, tells_first_tlb && (walked || missed || (hit && first != second)), SKID_FACT_DTLB_MISS,
			  walked || missed || second);
	skid_fate_tell_if(fate, walked || hit, SKID_FACT_L2_DTLB_MISS, walked);
	fate->data_source = word;
}

bool skid_pebs_decode(const struct skid_fate_decoder *decoder, const struct skid_sample *sample, struct skid_fate *fate)
{
	skid_fate_tell_if(fate, decoder->only_retired, SKID_FACT_RETIRED, true);
	if (decoder->sample_type & PERF_SAMPLE_DATA_SRC)
		tell_access(sample->data_source, decoder->tells_first_tlb, fate);
	fate->has_data_address = sample->addr;
	fate->data_address = sample->addr;

	/* A weight of 0 is how the kernel says that it has none. */
	bool has_parts = decoder->sample_type & PERF_SAMPLE_WEIGHT_STRUCT;
	uint64_t weight = has_parts ? sample->weight : SKID_MIN(sample->weight, (uint64_t)UINT32_MAX);
	uint32_t parts[] = { (uint32_t)weight, SKID_BITS(weight, 32, 16), SKID_BITS(weight, 48, 16) };
	for (size_t i = 0; i < SKID_COUNT(parts); i++) {
		if (decoder->weights[i] < SKID_MEASURE_COUNT)
			skid_fate_measure_if(fate, parts[i], decoder->weights[i], parts[i]);
	}
	return true;
}
