/* datum.h: what lies at a sample's data address. */
#pragma once

#include "profile/stack.h"
#include "symbol/symbolizer.h"

enum {
	SKID_CACHE_LINE = 64,
	SKID_SMALLEST_PAGE = 4096
};

struct skid_datum {
	struct skid_binary *binary; /* What is mapped there, or NULL. A variable in .bss has its program. */
	struct skid_variable variable; /* Zero unless it was asked for and found. */
	/* Equal for one byte, whichever process or mapping reached it, and different for private copies. */
	uint64_t space, position;
	uint8_t cpumode; /* Of the address: kernel code touches user memory too. */
};

/** With no @symbolizer, no variable is sought. */
struct skid_datum skid_resolve_datum(struct skid_resolver *resolver, struct skid_symbolizer *symbolizer,
				     const struct skid_hit *hit);

/** The sample's first weight: the cycles that a load took. 0 if the PMU does not say. */
static inline uint64_t skid_hit_latency(const struct skid_hit *hit)
{
	return hit->event->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT ? (uint32_t)hit->sample.weight
									: hit->sample.weight;
}

static inline uint64_t skid_hit_data_page(const struct skid_hit *hit)
{
	return hit->sample.addr & -(hit->sample.data_page_size ?: SKID_SMALLEST_PAGE);
}
