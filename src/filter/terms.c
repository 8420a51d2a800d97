#include "filter/terms.h"

#include <inttypes.h>

#include "abi/attr.h"

/* Where two names have one value, the first is the one shown. */
static const struct skid_term_constant operations[] = {
	{ "na", 1 }, { "load", 2 }, { "store", 4 }, { "pfetch", 8 }, { "exec", 16 }, { 0 },
};

static const struct skid_term_constant levels[] = {
	{ "l1", 1 },   { "l2", 2 },	    { "l3", 3 },
	{ "l4", 4 },   { "l2_mhb", 5 },	    { "msc", 6 },
	{ "l0", 7 },   { "unc", 8 },	    { "cxl", 9 },
	{ "io", 10 },  { "any_cache", 11 }, { "lfb", 12 },
	{ "ram", 13 }, { "pmem", 14 },	    { "na", SKID_MEM_UNKNOWN },
	{ 0 },
};

static const struct skid_term_constant snoops[] = {
	{ "na", 1 }, { "none", 2 }, { "hit", 4 }, { "miss", 8 }, { "hitm", 16 }, { "fwd", 32 }, { "peer", 64 }, { 0 },
};

static const struct skid_term_constant remotes[] = { { "local", 0 }, { "remote", 1 }, { 0 } };
static const struct skid_term_constant locks[] = { { "na", 1 }, { "locked", 2 }, { 0 } };

static const struct skid_term_constant translations[] = {
	{ "na", 1 },
	{ "l1_hit", 0x0a },
	{ "l1_miss", 0x0c },
	{ "l2_hit", 0x12 },
	{ "l2_miss", 0x14 },
	{ "any_hit", 2 },
	{ "any_miss", 4 },
	{ "walk", 0x20 },
	{ "os", 0x40 },
	{ "fault", 0x40 },
	{ 0 },
};

static const struct skid_term_constant blocks[] = { { "na", 1 }, { "by_data", 2 }, { "by_addr", 4 }, { 0 } };

static const struct skid_term_constant hops[] = {
	{ "na", 0 }, { "hops0", 1 }, { "hops1", 2 }, { "hops2", 3 }, { "hops3", 4 }, { 0 },
};

#define PLAIN(text, how, from, bit, flag) \
	{ \
		.name = (text), .kind = SKID_TERM_##how, .field = SKID_INPUT_##from, .needs = (bit), .option = (flag) \
	}

#define FROM_PMU(text, how, from, bit, flag) \
	{ \
		.name = (text), .kind = SKID_TERM_##how, .field = SKID_INPUT_##from, .needs = (bit), .option = (flag), \
		.optional = true \
	}

#define WEIGHT(text, at, bits) \
	{ \
		.name = (text), .field = SKID_INPUT_WEIGHT, .shift = (at), .width = (bits), \
		.needs = PERF_SAMPLE_WEIGHT_STRUCT, .option = "-W", .optional = true \
	}

#define MEMORY(text, how, from, at, bits, names, nothing) \
	{ \
		.name = (text), .kind = SKID_TERM_##how, .field = SKID_INPUT_##from, .shift = (at), .width = (bits), \
		.needs = PERF_SAMPLE_DATA_SRC, .option = "-d", .constants = (names), .optional = true, \
		.unfilled = (nothing) \
	}

const struct skid_filter_term skid_terms[] = {
	PLAIN("ip", ADDRESS, IP, PERF_SAMPLE_IP, NULL),
	PLAIN("pid", NUMBER, PID, PERF_SAMPLE_TID, NULL),
	PLAIN("tid", NUMBER, TID, PERF_SAMPLE_TID, NULL),
	PLAIN("time", NUMBER, TIME, PERF_SAMPLE_TIME, "-T"),
	PLAIN("id", NUMBER, ID, PERF_SAMPLE_ID, "--filter 'id > 0'"),
	PLAIN("cpu", NUMBER, CPU, PERF_SAMPLE_CPU, "--sample-cpu"),
	PLAIN("period", NUMBER, PERIOD, 0, NULL),
	PLAIN("uid", NUMBER, UID, 0, NULL),
	PLAIN("gid", NUMBER, GID, 0, NULL),
	PLAIN("cgroup", CGROUP, CGROUP, PERF_SAMPLE_CGROUP, "--all-cgroups"),
	FROM_PMU("addr", ADDRESS, ADDR, PERF_SAMPLE_ADDR, "-d"),
	FROM_PMU("phys_addr", ADDRESS, PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR, "--phys-data"),
	FROM_PMU("txn", ADDRESS, TRANSACTION, PERF_SAMPLE_TRANSACTION, "--transaction"),
	FROM_PMU("code_pgsz", NUMBER, CODE_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size"),
	FROM_PMU("data_pgsz", NUMBER, DATA_PAGE_SIZE, PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size"),
	WEIGHT("weight", 0, 0),
	WEIGHT("weight1", 0, 32),
	WEIGHT("weight2", 32, 16),
	WEIGHT("ins_lat", 32, 16),
	WEIGHT("weight3", 48, 16),
	WEIGHT("p_stage_cyc", 48, 16),
	WEIGHT("retire_lat", 48, 16),
	MEMORY("mem_op", FLAGS, DATA_SOURCE, 0, 5, operations, 1),
	MEMORY("mem_lvl", CHOICE, MEM_LEVEL, 0, 4, levels, SKID_MEM_UNKNOWN),
	MEMORY("mem_lvlnum", CHOICE, MEM_LEVEL, 0, 4, levels, SKID_MEM_UNKNOWN),
	MEMORY("mem_snoop", FLAGS, MEM_SNOOP, 0, 7, snoops, 1),
	MEMORY("mem_remote", CHOICE, MEM_REMOTE, 0, 1, remotes, 0),
	MEMORY("mem_lock", FLAGS, DATA_SOURCE, 24, 2, locks, 1),
	MEMORY("mem_dtlb", FLAGS, DATA_SOURCE, 26, 7, translations, 1),
	MEMORY("mem_blk", FLAGS, DATA_SOURCE, 40, 3, blocks, 0),
	MEMORY("mem_hops", CHOICE, MEM_HOPS, 0, 3, hops, 0),
	PLAIN("comm", COMM, NAMES, PERF_SAMPLE_TID, NULL),
	PLAIN("dso", DSO, NAMES, PERF_SAMPLE_IP, NULL),
	PLAIN("sym", SYMBOL, NAMES, PERF_SAMPLE_IP, NULL),
	{ 0 },
};

void skid_term_format(const struct skid_filter_term *term, uint64_t value, struct skid_buf *out)
{
	uint64_t named_bits = 0;
	size_t start = out->size;
	for (const struct skid_term_constant *constant = term->constants; constant && constant->name; constant++) {
		bool adds_bits = (value & constant->value) == constant->value && (constant->value & ~named_bits);
		if (term->kind == SKID_TERM_FLAGS ? !adds_bits : value != constant->value)
			continue;
		skid_buf_printf(out, "%s%s", out->size > start ? "+" : "", constant->name);
		named_bits |= constant->value;
	}
	if (out->size == start)
		skid_buf_printf(out, term->kind == SKID_TERM_ADDRESS ? "%#" PRIx64 : "%" PRIu64, value);
}
