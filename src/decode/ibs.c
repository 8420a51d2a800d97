/* ibs.c: the fate of an op or a fetch that AMD's IBS tagged. */
#include "decode/ibs.h"

#include "abi/data_source.h"
#include "base/hash.h"

enum {
	DATA3_LOAD = 0,
	DATA3_STORE = 1,
	DATA3_DCACHE_MISS = 7,
	DATA3_UNCACHED = 14,
	DATA3_L2_MISS = 20,
	DATA2_REMOTE_NODE = 4,
	SOURCE_IO = 7,
	KNOWN_OUTCOMES = 1024,
};

/* The bits of each register that say what happened, as opposed to how long it took. */
static const uint64_t data_flags = 0x5fULL << 34, data3_flags = 0x37c18f, data2_flags = 0xff;
static const uint32_t caps_flags = 1 << SKID_IBS_CAP_RIP_INVALID | 1 << SKID_IBS_CAP_ZEN4 | 1 << SKID_IBS_CAP_PAGE_SIZE;

struct origin {
	uint8_t level, hops;
};

/* By the source in DATA2, before and since Zen 4. A level of 0 is unknown. */
static const struct origin origins[2][32] = {
	{ [2] = { SKID_MEM_ANY_CACHE, 1 }, { SKID_MEM_RAM, 0 }, { SKID_MEM_ANY_CACHE, 2 }, [7] = { SKID_MEM_IO, 0 } },
	{ [1] = { SKID_MEM_L3, 0 },
	  { SKID_MEM_ANY_CACHE, 1 },
	  { SKID_MEM_RAM, 0 },
	  [5] = { SKID_MEM_ANY_CACHE, 2 },
	  { SKID_MEM_PMEM, 0 },
	  { SKID_MEM_IO, 0 },
	  { SKID_MEM_CXL, 0 } },
};

/* Where a load or store was served, by the kernel's rules. */
static struct origin origin_of(const struct skid_ibs_op *op)
{
	uint32_t source = op->trusts_data2 ? op->source : 0;
	if (SKID_BIT(op->data3, DATA3_UNCACHED) && source != SOURCE_IO)
		return (struct origin){ SKID_MEM_UNCACHED, 0 };
	if (!SKID_BIT(op->data3, DATA3_DCACHE_MISS))
		return (struct origin){ SKID_MEM_L1, 0 };
	if (!SKID_BIT(op->data3, DATA3_L2_MISS) && op->trusts_data2)
		return (struct origin){ SKID_MEM_L2, 0 };
	struct origin origin =
		origins[SKID_BIT(op->caps, SKID_IBS_CAP_ZEN4)][SKID_BIT(op->data3, DATA3_LOAD) ? source : 0];
	bool is_memory = origin.level == SKID_MEM_RAM || origin.level == SKID_MEM_PMEM || origin.level == SKID_MEM_CXL;
	if (is_memory && SKID_BIT(op->data2, DATA2_REMOTE_NODE))
		origin.hops = 2;
	if (!origin.level && SKID_BIT(op->data3, SKID_IBS_DATA3_MERGED_MISS))
		origin.level = SKID_MEM_LFB;
	return origin;
}

static void tell_origin(const struct skid_ibs_op *op, bool past_l2, struct skid_fate *fate)
{
	struct origin origin = origin_of(op);
	/* Before Zen 4 one code stands for the core's own L3 and for the node's other caches. */
	bool own_node = !SKID_BIT(op->caps, SKID_IBS_CAP_ZEN4) && origin.hops == 1;
	bool known = origin.level && origin.level != SKID_MEM_LFB && origin.level != SKID_MEM_UNCACHED;
	skid_fate_tell_if(fate, past_l2 && known, SKID_FACT_L3_MISS, origin.level != SKID_MEM_L3 && !own_node);
	fate->data_source = PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) | PERF_MEM_S(TLB, NA) |
			    (SKID_BIT(op->data3, DATA3_LOAD) ? PERF_MEM_OP_LOAD : PERF_MEM_OP_STORE) |
			    (uint64_t)(origin.level ?: SKID_MEM_UNKNOWN) << PERF_MEM_LVLNUM_SHIFT |
			    (uint64_t)(origin.hops && !own_node) << PERF_MEM_REMOTE_SHIFT |
			    (uint64_t)origin.hops << PERF_MEM_HOPS_SHIFT;
}

static void tell_access(const struct skid_ibs_op *op, struct skid_fate *fate)
{
	uint64_t data3 = op->data3;
	bool load = SKID_BIT(data3, DATA3_LOAD), accesses = load | SKID_BIT(data3, DATA3_STORE);
	bool missed = accesses & SKID_BIT(data3, DATA3_DCACHE_MISS), past_l2 = missed & SKID_BIT(data3, DATA3_L2_MISS);
	bool knows_l2 = !missed | op->trusts_data2;
	bool has_address = accesses & SKID_BIT(data3, SKID_IBS_DATA3_LINEAR_VALID);
	bool translated = has_address & op->trusts_tlb, tlb_missed = translated & SKID_BIT(data3, 2);

	skid_fate_tell(fate, SKID_FACT_LOAD, load);
	skid_fate_tell(fate, SKID_FACT_STORE, SKID_BIT(data3, DATA3_STORE));
	skid_fate_tell(fate, SKID_FACT_DCACHE_MISS, missed);
	skid_fate_tell_if(fate, knows_l2, SKID_FACT_L2_MISS, past_l2);
	skid_fate_tell_if(fate, knows_l2 & !past_l2, SKID_FACT_L3_MISS, false);
	skid_fate_tell_if(fate, translated | !accesses, SKID_FACT_DTLB_MISS, tlb_missed);
	skid_fate_tell_if(fate, translated | !accesses, SKID_FACT_L2_DTLB_MISS, tlb_missed & SKID_BIT(data3, 3));
	skid_fate_tell(fate, SKID_FACT_MISALIGNED, accesses & SKID_BIT(data3, 8));
	skid_fate_tell(fate, SKID_FACT_LOCKED, accesses & SKID_BIT(data3, 15));
	skid_fate_measure_if(fate, load & missed, SKID_MEASURE_MISS_LATENCY, UINT16_MAX);
	skid_fate_measure_if(fate, tlb_missed, SKID_MEASURE_DTLB_REFILL, UINT16_MAX);
	fate->has_data_address = has_address;
	fate->data_address = has_address ? UINT64_MAX : 0;
	if (accesses)
		tell_origin(op, past_l2, fate);
}

/*
 * The fate that the flags of @op give, with all ones for each number that it has. Only ops that retire give a sample,
 * so IBS cannot tell how many were killed or aborted.
 */
static __attribute__((noinline)) void tell_outcome(struct skid_bytes raw, bool early_zen3, struct skid_fate *fate)
{
	struct skid_ibs_op op = { 0 };
	skid_ibs_op_read(raw, early_zen3, &op); /* Again, so that the usual case reads only what its key needs. */
	op.caps &= caps_flags;
	op.data &= data_flags;
	op.data2 &= data2_flags;
	op.data3 &= data3_flags;
	*fate = (struct skid_fate){ 0 };
	bool branch = SKID_BIT(op.data, SKID_IBS_DATA_BRANCH);
	skid_fate_tell(fate, SKID_FACT_RETIRED, true);
	skid_fate_tell(fate, SKID_FACT_BRANCH, branch);
	skid_fate_tell(fate, SKID_FACT_RETURN, branch & SKID_BIT(op.data, 34));
	skid_fate_tell(fate, SKID_FACT_TAKEN, branch & SKID_BIT(op.data, 35));
	skid_fate_tell(fate, SKID_FACT_MISPREDICTED, branch & SKID_BIT(op.data, 36));
	skid_fate_tell(fate, SKID_FACT_MICROCODE, SKID_BIT(op.data, 40));
	skid_fate_measure_if(fate, true, SKID_MEASURE_COMPLETION_TO_RETIRE, UINT16_MAX);
	skid_fate_measure_if(fate, true, SKID_MEASURE_TAG_TO_RETIRE, UINT16_MAX);
	fate->misplaced = SKID_BIT(op.caps, SKID_IBS_CAP_RIP_INVALID) && SKID_BIT(op.data, SKID_IBS_DATA_RIP_INVALID);
	tell_access(&op, fate);
}

/* A recording has few distinct outcomes, so each thread keeps those that it has worked out. */
bool skid_ibs_op_decode(const struct skid_fate_decoder *decoder, const struct skid_sample *sample,
			struct skid_fate *fate)
{
	static _Thread_local struct known_outcome {
		uint64_t key;
		struct skid_fate fate;
	} outcomes[KNOWN_OUTCOMES];
	struct skid_ibs_op op;
	if (!skid_ibs_op_read(sample->raw, decoder->early_zen3, &op))
		return false;
	uint64_t key = (op.data3 & data3_flags) | (op.data2 & data2_flags) << 24 | (op.data & data_flags) |
		       (uint64_t)(op.caps & caps_flags) << 40 | (uint64_t)(2 + decoder->early_zen3) << 62;
	struct known_outcome *known = &outcomes[skid_hash_u64(key) % SKID_COUNT(outcomes)];
	if (SKID_UNLIKELY(known->key != key)) {
		known->key = key;
		tell_outcome(sample->raw, decoder->early_zen3, &known->fate);
	}
	*fate = known->fate;
	fate->data_address = known->fate.data_address & op.linear;
	const uint32_t numbers[SKID_MEASURE_SLOTS] = {
		[SKID_MEASURE_TAG_TO_RETIRE] = (uint32_t)(op.data >> 16),
		[SKID_MEASURE_COMPLETION_TO_RETIRE] = (uint32_t)op.data,
		[SKID_MEASURE_MISS_LATENCY] = (uint32_t)(op.data3 >> 32),
		[SKID_MEASURE_DTLB_REFILL] = (uint32_t)(op.data3 >> 48),
	};
	for (size_t i = 0; i < SKID_MEASURE_SLOTS; i++)
		fate->slots[i] = known->fate.slots[i] & numbers[i];
	return true;
}

bool skid_ibs_fetch_decode(const struct skid_fate_decoder *decoder, const struct skid_sample *sample,
			   struct skid_fate *fate)
{
	struct skid_ibs_fetch fetch;
	/* Erratum 1197 gives false samples at address 0. */
	if (!skid_ibs_fetch_read(sample->raw, &fetch) || (decoder->early_zen3 && !fetch.linear))
		return false;
	uint64_t control = fetch.control;
	bool completed = SKID_BIT(control, SKID_IBS_FETCH_COMPLETED), zen4 = SKID_BIT(fetch.caps, SKID_IBS_CAP_ZEN4);
	bool tlb_missed = SKID_BIT(control, 55);
	skid_fate_tell(fate, SKID_FACT_ABORTED, !completed);
	skid_fate_tell_if(fate, !decoder->early_zen3, SKID_FACT_ICACHE_MISS, SKID_BIT(control, 51));
	skid_fate_tell(fate, SKID_FACT_ITLB_MISS, tlb_missed);
	skid_fate_tell(fate, SKID_FACT_L2_ITLB_MISS, SKID_BIT(control, 56));
	skid_fate_tell_if(fate, completed, SKID_FACT_L2_MISS, SKID_BIT(control, 58));
	skid_fate_tell_if(fate, zen4, SKID_FACT_OP_CACHE_MISS, SKID_BIT(control, 60));
	skid_fate_tell_if(fate, zen4, SKID_FACT_L3_MISS, SKID_BIT(control, 61));
	skid_fate_measure_if(fate, true, SKID_MEASURE_FETCH_LATENCY, SKID_BITS(control, 32, 16));
	skid_fate_measure_if(fate, tlb_missed && SKID_BIT(fetch.caps, SKID_IBS_CAP_FETCH_EXTENDED),
			     SKID_MEASURE_ITLB_REFILL, SKID_BITS(fetch.extended, 0, 16));
	return true;
}
