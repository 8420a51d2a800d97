/* data_source.h: the data-source word of a memory sample. Freestanding, so that BPF programs can use it too. */
#pragma once

#include <linux/types.h>

/* The kernel's level numbers. */
enum skid_mem_level {
	SKID_MEM_L1 = 1,
	SKID_MEM_L2,
	SKID_MEM_L3,
	SKID_MEM_L4,
	SKID_MEM_L2_MISS_BUFFER,
	SKID_MEM_MEMORY_SIDE_CACHE,
	SKID_MEM_L0,
	SKID_MEM_UNCACHED,
	SKID_MEM_CXL,
	SKID_MEM_IO,
	SKID_MEM_ANY_CACHE,
	SKID_MEM_LFB,
	SKID_MEM_RAM,
	SKID_MEM_PMEM,
	SKID_MEM_UNKNOWN,
};

/* The older field, one bit a level. */
enum {
	SKID_LEGACY_HIT = 0x2,
	SKID_LEGACY_MISS = 0x4,
	SKID_LEGACY_L1 = 0x8,
	SKID_LEGACY_LFB = 0x10,
	SKID_LEGACY_L2 = 0x20,
	SKID_LEGACY_L3 = 0x40,
	SKID_LEGACY_LOCAL_RAM = 0x80,
	SKID_LEGACY_REMOTE_RAM_1 = 0x100,
	SKID_LEGACY_REMOTE_RAM_2 = 0x200,
	SKID_LEGACY_REMOTE_CACHE_1 = 0x400,
	SKID_LEGACY_REMOTE_CACHE_2 = 0x800,
	SKID_LEGACY_IO = 0x1000,
	SKID_LEGACY_UNCACHED = 0x2000,
};

/* Bits of the other fields below. */
enum {
	SKID_MEM_OP_LOAD = 0x2,
	SKID_MEM_OP_STORE = 0x4,
	SKID_MEM_OP_PREFETCH = 0x8,
	SKID_MEM_SNOOP_MODIFIED = 0x10,
	SKID_MEM_SNOOP_PEER = 0x40,
	SKID_MEM_LOCKED = 0x2,
};

/** The word's fields as they are. The snoop extension follows the five snoop bits. */
struct skid_data_source {
	__u32 op, legacy_level, snoop, lock, tlb, level_number, remote, blocked, hops;
};

static inline struct skid_data_source skid_data_source_of(__u64 word)
{
	return (struct skid_data_source){
		.op = word & 0x1f,
		.legacy_level = word >> 5 & 0x3fff,
		.snoop = (__u32)((word >> 19 & 0x1f) | (word >> 38 & 0x3) << 5),
		.lock = word >> 24 & 0x3,
		.tlb = word >> 26 & 0x7f,
		.level_number = word >> 33 & 0xf,
		.remote = word >> 37 & 0x1,
		.blocked = word >> 40 & 0x7,
		.hops = word >> 43 & 0x7,
	};
}

/** With `missed`, `level` is where the access missed, and what served it is not known. */
struct skid_mem_place {
	enum skid_mem_level level;
	__u32 hops; /* 0 for none, then another core, node, socket or board. */
	_Bool remote, hit, missed;
};

static inline enum skid_mem_level skid_legacy_mem_level(__u32 bits)
{
	if (bits & (SKID_LEGACY_REMOTE_CACHE_1 | SKID_LEGACY_REMOTE_CACHE_2))
		return SKID_MEM_ANY_CACHE;
	if (bits & (SKID_LEGACY_LOCAL_RAM | SKID_LEGACY_REMOTE_RAM_1 | SKID_LEGACY_REMOTE_RAM_2))
		return SKID_MEM_RAM;
	if (bits & (SKID_LEGACY_IO | SKID_LEGACY_UNCACHED))
		return bits & SKID_LEGACY_IO ? SKID_MEM_IO : SKID_MEM_UNCACHED;
	if (bits & (SKID_LEGACY_L3 | SKID_LEGACY_L2))
		return bits & SKID_LEGACY_L3 ? SKID_MEM_L3 : SKID_MEM_L2;
	return bits & SKID_LEGACY_LFB ? SKID_MEM_LFB : bits & SKID_LEGACY_L1 ? SKID_MEM_L1 : SKID_MEM_UNKNOWN;
}

/** One answer, whether the PMU fills the legacy bits, the level number or both. */
static inline struct skid_mem_place skid_mem_place_of(__u64 word)
{
	struct skid_data_source source = skid_data_source_of(word);
	__u32 bits = source.legacy_level;
	struct skid_mem_place place = { (enum skid_mem_level)source.level_number, source.hops, source.remote,
					bits & SKID_LEGACY_HIT,
					(bits & SKID_LEGACY_MISS) && !(bits & SKID_LEGACY_HIT) };
	if (source.level_number && source.level_number != SKID_MEM_UNKNOWN)
		return place;

	place.level = skid_legacy_mem_level(bits);
	if (bits & (SKID_LEGACY_REMOTE_RAM_1 | SKID_LEGACY_REMOTE_RAM_2 | SKID_LEGACY_REMOTE_CACHE_2)) {
		place.remote = 1;
		place.hops = bits & SKID_LEGACY_REMOTE_RAM_2 ? 3 : 2;
	} else if (bits & SKID_LEGACY_REMOTE_CACHE_1) {
		place.remote = !(bits & SKID_LEGACY_L3);
		place.hops = 1;
	}
	return place;
}
