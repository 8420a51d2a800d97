#include "event/generic.h"

#include <stdio.h>

// clang-format off
#define HARDWARE(name, other, config, text) { name, other, PERF_TYPE_HARDWARE, config, text, SKID_TOOL_NONE }
#define SOFTWARE(name, other, config, text) { name, other, PERF_TYPE_SOFTWARE, config, text, SKID_TOOL_NONE }
#define TOOL(name, tool, text) { name, NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, text, tool }
// clang-format on

const struct skid_generic skid_generics[] = {
	HARDWARE("cpu-cycles", "cycles", 0, "Core clock cycles; their rate follows the CPU's frequency"),
	HARDWARE("instructions", NULL, 1, "Instructions retired"),
	HARDWARE("cache-references", NULL, 2, "Cache accesses, usually to the last level"),
	HARDWARE("cache-misses", NULL, 3, "Cache misses, usually in the last level"),
	HARDWARE("branch-instructions", "branches", 4, "Branches retired"),
	HARDWARE("branch-misses", NULL, 5, "Branches that were mispredicted"),
	HARDWARE("bus-cycles", NULL, 6, "Bus clock cycles"),
	HARDWARE("stalled-cycles-frontend", "idle-cycles-frontend", 7, "Cycles stalled in fetch and decode"),
	HARDWARE("stalled-cycles-backend", "idle-cycles-backend", 8, "Cycles stalled in execution"),
	HARDWARE("ref-cycles", NULL, 9, "Cycles at a fixed reference frequency"),
	SOFTWARE("cpu-clock", NULL, 0, "Nanoseconds on a per-CPU timer"),
	SOFTWARE("task-clock", NULL, 1, "Nanoseconds for which the task ran"),
	SOFTWARE("page-faults", "faults", 2, "Page faults of every kind"),
	SOFTWARE("context-switches", "cs", 3, "Times that a task left a CPU"),
	SOFTWARE("cpu-migrations", "migrations", 4, "Times that a task moved to another CPU"),
	SOFTWARE("minor-faults", NULL, 5, "Page faults served without I/O"),
	SOFTWARE("major-faults", NULL, 6, "Page faults that waited for I/O"),
	SOFTWARE("alignment-faults", NULL, 7, "Unaligned accesses that the kernel completed"),
	SOFTWARE("emulation-faults", NULL, 8, "Instructions that the kernel emulated"),
	SOFTWARE("dummy", NULL, 9, "Never fires; carries records of tasks and mappings"),
	SOFTWARE("bpf-output", NULL, 10, "Records that a BPF program writes"),
	SOFTWARE("cgroup-switches", NULL, 11, "Context switches into another cgroup"),
	TOOL("duration_time", SKID_TOOL_DURATION_TIME, "Nanoseconds of wall-clock time"),
	TOOL("user_time", SKID_TOOL_USER_TIME, "Nanoseconds of CPU time in user space"),
	TOOL("system_time", SKID_TOOL_SYSTEM_TIME, "Nanoseconds of CPU time in the kernel"),
	{ 0 },
};

enum {
	SPELLINGS = 5,
	LOAD = 1 << PERF_COUNT_HW_CACHE_OP_READ,
	STORE = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
	PREFETCH = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
};

/* Each is indexed by the kernel's number. */
static const char *const caches[][SPELLINGS] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "branches", "bpu", "btb", "bpc" },
	{ "node" },
};
static const unsigned operations_of_cache[] = {
	LOAD | STORE | PREFETCH, LOAD | PREFETCH, LOAD | STORE | PREFETCH, LOAD | STORE | PREFETCH, LOAD, LOAD,
	LOAD | STORE | PREFETCH,
};
static const char *const operations[][SPELLINGS] = {
	{ "load", "loads", "read" },
	{ "store", "stores", "write" },
	{ "prefetch", "prefetches", "speculative-read", "speculative-load" },
};
static const char *const results[][SPELLINGS] = {
	{ "refs", "Reference", "ops", "access" },
	{ "misses", "miss" },
};

/* Steps over a spelling that ends at a hyphen or with the text, and gives its row; or -1. */
static int take_part(const char **at, const char *const table[][SPELLINGS], size_t rows)
{
	for (size_t row = 0; row < rows; row++) {
		for (size_t i = 0; i < SPELLINGS && table[row][i]; i++) {
			size_t length = strlen(table[row][i]);
			if (!strncasecmp(*at, table[row][i], length) && (!(*at)[length] || (*at)[length] == '-')) {
				*at += length;
				return (int)row;
			}
		}
	}
	return -1;
}

static bool find_cache(const char *at, uint32_t *config)
{
	int cache = take_part(&at, caches, SKID_COUNT(caches)), operation = -1, result = -1;
	while (cache >= 0 && *at++) {
		bool taken = operation < 0 && (operation = take_part(&at, operations, SKID_COUNT(operations))) >= 0;
		if (!taken && (result >= 0 || (result = take_part(&at, results, SKID_COUNT(results))) < 0))
			return false;
	}
	operation = SKID_MAX(operation, 0);
	if (cache < 0 || !(operations_of_cache[cache] >> operation & 1))
		return false;
	*config = cache | operation << 8 | SKID_MAX(result, 0) << 16;
	return true;
}

bool skid_generic_find(const char *name, struct skid_generic *out)
{
	for (const struct skid_generic *row = skid_generics; row->name; row++) {
		if (!strcasecmp(row->name, name) || (row->other_name && !strcasecmp(row->other_name, name))) {
			*out = *row;
			return true;
		}
	}
	*out = (struct skid_generic){ .type = PERF_TYPE_HW_CACHE };
	return find_cache(name, &out->config);
}

bool skid_generic_cache_names(struct skid_listing *out)
{
	for (size_t cache = 0; cache < SKID_COUNT(caches); cache++) {
		for (size_t i = 0; i < 2 * SKID_COUNT(operations); i++) {
			size_t operation = i / 2, misses = i % 2;
			if (!(operations_of_cache[cache] >> operation & 1))
				continue;
			char text[64];
			snprintf(text, sizeof(text), "%s-%s%s", caches[cache][0], operations[operation][!misses],
				 misses ? "-misses" : "");
			const char *name = skid_arena_strdup(&out->arena, text);
			if (!name || !SKID_VEC_PUSH(&out->names, name))
				return false;
		}
	}
	return true;
}
