/* ibs.h: the layout of AMD's IBS payloads, for their decoders and their dump. */
#pragma once

#include "decode/fate_sources.h"

/* Bit numbers. */
enum {
	SKID_IBS_CAP_BRANCH_TARGET = 5,
	SKID_IBS_CAP_RIP_INVALID = 7,
	SKID_IBS_CAP_FETCH_EXTENDED = 9,
	SKID_IBS_CAP_DATA4 = 10,
	SKID_IBS_CAP_ZEN4 = 11,
	SKID_IBS_CAP_LOAD_LATENCY = 12,
	SKID_IBS_CAP_REMOTE_SOCKET = 16,
	SKID_IBS_CAP_PAGE_SIZE = 19,

	SKID_IBS_DATA_BRANCH = 37,
	SKID_IBS_DATA_RIP_INVALID = 38,
	SKID_IBS_DATA3_MERGED_MISS = 16,
	SKID_IBS_DATA3_LINEAR_VALID = 17,
	SKID_IBS_DATA3_PHYSICAL_VALID = 18,
	SKID_IBS_DATA3_PREFETCH = 21,
	SKID_IBS_FETCH_COMPLETED = 50,
	SKID_IBS_FETCH_PHYSICAL_VALID = 52,
};

struct skid_ibs_op {
	uint32_t caps;
	uint64_t control, rip, data, data2, data3, linear, physical, target;
	uint32_t source;
	bool trusts_data2; /* And the L2 miss and the open misses: erratum 1293. */
	bool trusts_tlb;
};

struct skid_ibs_fetch {
	uint32_t caps;
	uint64_t control, linear, physical, extended;
};

/** False if @raw lacks a register that its own capabilities promise. Later kernels may add more. */
SKID_INLINE bool skid_ibs_op_read(struct skid_bytes raw, bool early_zen3, struct skid_ibs_op *op)
{
	uint32_t caps = op->caps = skid_payload_head(raw, 7);
	bool has_target = SKID_BIT(caps, SKID_IBS_CAP_BRANCH_TARGET);
	if (!caps || !skid_payload_head(raw, 7 + has_target + SKID_BIT(caps, SKID_IBS_CAP_DATA4)))
		return false;
	op->control = skid_payload_register(raw, 0);
	op->rip = skid_payload_register(raw, 1);
	op->data = skid_payload_register(raw, 2);
	op->data2 = skid_payload_register(raw, 3);
	op->data3 = skid_payload_register(raw, 4);
	op->linear = skid_payload_register(raw, 5);
	op->physical = skid_payload_register(raw, 6);
	op->target = has_target ? skid_payload_register(raw, 7) : 0;
	op->source =
		SKID_BITS(op->data2, 0, 3) | (SKID_BIT(caps, SKID_IBS_CAP_ZEN4) ? SKID_BITS(op->data2, 6, 2) << 3 : 0);
	op->trusts_data2 = !early_zen3 || !(SKID_BIT(op->data3, SKID_IBS_DATA3_MERGED_MISS) ||
					    SKID_BIT(op->data3, SKID_IBS_DATA3_PREFETCH));
	op->trusts_tlb = !SKID_BIT(caps, SKID_IBS_CAP_PAGE_SIZE) || SKID_BIT(op->data3, SKID_IBS_DATA3_PHYSICAL_VALID);
	return true;
}

SKID_INLINE bool skid_ibs_fetch_read(struct skid_bytes raw, struct skid_ibs_fetch *fetch)
{
	fetch->caps = skid_payload_head(raw, 3);
	bool extended = SKID_BIT(fetch->caps, SKID_IBS_CAP_FETCH_EXTENDED);
	if (!fetch->caps || !skid_payload_head(raw, 3 + extended))
		return false;
	fetch->control = skid_payload_register(raw, 0);
	fetch->linear = skid_payload_register(raw, 1);
	fetch->physical = skid_payload_register(raw, 2);
	fetch->extended = extended ? skid_payload_register(raw, 3) : 0;
	return true;
}
