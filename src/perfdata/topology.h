/* topology.h: the CPUs, caches and memory of the recording machine. Sets of CPUs are text, such as "0-3,8". */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

typedef SKID_VEC(const char *) skid_strings;

struct skid_cpu_place {
	int32_t core, die, socket; /* -1 for a CPU that was offline. */
};

struct skid_numa_node {
	uint32_t number;
	uint64_t total_kb, free_kb;
	const char *cpus;
};

struct skid_cpu_cache {
	uint32_t level, line_size, sets, ways;
	const char *type, *size, *cpus;
};

struct skid_memory_node {
	uint64_t number, block_count;
	struct skid_cursor blocks; /* 64-bit words with a bit for each block of memory that the node has. */
};

struct skid_topology {
	skid_strings socket_siblings, die_siblings, thread_siblings;
	SKID_VEC(struct skid_cpu_place) cpus; /* By CPU number. */
	SKID_VEC(struct skid_numa_node) nodes;
	SKID_VEC(struct skid_cpu_cache) caches;
	uint64_t memory_block_size;
	SKID_VEC(struct skid_memory_node) memory_nodes;
};

static inline void skid_topology_cleanup(struct skid_topology *topology)
{
	SKID_VEC_FREE(&topology->socket_siblings);
	SKID_VEC_FREE(&topology->die_siblings);
	SKID_VEC_FREE(&topology->thread_siblings);
	SKID_VEC_FREE(&topology->cpus);
	SKID_VEC_FREE(&topology->nodes);
	SKID_VEC_FREE(&topology->caches);
	SKID_VEC_FREE(&topology->memory_nodes);
}
