/* fate_text.c: fates and their totals in words, columns and JSON. */
#include "abi/data_source.h"
#include "decode/fate_sources.h"

enum {
	CELL_WIDTH = 7
};

const struct skid_fate_term skid_facts[SKID_FACT_COUNT] = {
	[SKID_FACT_RETIRED] = { "retired", "Retired", "ran to their end" },
	[SKID_FACT_KILLED] = { "killed", "Killed", "were dropped between fetch and map" },
	[SKID_FACT_ABORTED] = { "aborted", "Aborted",
				"were stopped by their own trap, or never completed their fetch" },
	[SKID_FACT_INVALID] = { "invalid", "Invalid", "were dropped after map, because of an earlier instruction" },
	[SKID_FACT_TRAPPED] = { "trapped", "Trapped", "caused a trap" },
	[SKID_FACT_BRANCH] = { "branch", "Branch", "were branches" },
	[SKID_FACT_TAKEN] = { "taken", "Taken", "were taken branches" },
	[SKID_FACT_MISPREDICTED] = { "mispredicted", "Mispred", "were mispredicted branches" },
	[SKID_FACT_RETURN] = { "return", "Return", "were returns" },
	[SKID_FACT_STALLED] = { "stalled", "Stalled", "waited between fetch and map" },
	[SKID_FACT_MICROCODE] = { "microcode", "Ucode", "came from microcode" },
	[SKID_FACT_OP_CACHE_MISS] = { "op_cache_miss", "OpMiss", "missed the op cache" },
	[SKID_FACT_ICACHE_MISS] = { "icache_miss", "L1iMiss", "missed the instruction cache" },
	[SKID_FACT_ITLB_MISS] = { "itlb_miss", "iTLB1", "missed the first instruction TLB" },
	[SKID_FACT_L2_ITLB_MISS] = { "l2_itlb_miss", "iTLB2", "missed the second instruction TLB" },
	[SKID_FACT_LOAD] = { "load", "Load", "read memory" },
	[SKID_FACT_STORE] = { "store", "Store", "wrote memory" },
	[SKID_FACT_DCACHE_MISS] = { "dcache_miss", "L1dMiss", "missed the data cache" },
	[SKID_FACT_L2_MISS] = { "l2_miss", "L2Miss", "missed L2" },
	[SKID_FACT_L3_MISS] = { "l3_miss", "L3Miss", "missed L3" },
	[SKID_FACT_DTLB_MISS] = { "dtlb_miss", "dTLB1", "missed the first data TLB" },
	[SKID_FACT_L2_DTLB_MISS] = { "l2_dtlb_miss", "dTLB2", "missed the second data TLB" },
	[SKID_FACT_LOCKED] = { "locked", "Locked", "were locked accesses" },
	[SKID_FACT_MISALIGNED] = { "misaligned", "Misalgn", "were misaligned accesses" },
};

const struct skid_fate_term skid_measures[SKID_MEASURE_COUNT] = {
	[SKID_MEASURE_TAG_TO_RETIRE] = { "tag_to_retire", "TagRet", "cycles from dispatch to retirement" },
	[SKID_MEASURE_COMPLETION_TO_RETIRE] = { "completion_to_retire", "CompRet",
						"cycles from completion to retirement" },
	[SKID_MEASURE_MISS_LATENCY] = { "miss_latency", "MissLat", "cycles to serve a load that missed" },
	[SKID_MEASURE_DTLB_REFILL] = { "dtlb_refill", "dRefill", "cycles to refill the data TLB" },
	[SKID_MEASURE_FETCH_LATENCY] = { "fetch_latency", "Fetch", "cycles until the fetch ended" },
	[SKID_MEASURE_ITLB_REFILL] = { "itlb_refill", "iRefill", "cycles to refill the instruction TLB" },
	[SKID_MEASURE_WINDOW_CYCLES] = { "window_cycles", "Cycles", "cycles while it was in flight" },
	[SKID_MEASURE_RETIRE_DELAY] = { "retire_delay", "Delay", "cycles by which it delayed retirement" },
	[SKID_MEASURE_BCACHE_MISSES] = { "bcache_misses", "BcMiss", "Bcache misses while it was in flight" },
	[SKID_MEASURE_REPLAY_TRAPS] = { "replay_traps", "Replays", "replay traps while it was in flight" },
	[SKID_MEASURE_ACCESS_LATENCY] = { "access_latency", "MemLat", "cycles of the memory access" },
	[SKID_MEASURE_INSTRUCTION_LATENCY] = { "instruction_latency", "InsnLat", "cycles from dispatch to completion" },
	[SKID_MEASURE_RETIRE_LATENCY] = { "retire_latency", "RetLat", "cycles since the previous retirement" },
};

const char *const skid_trap_names[SKID_TRAP_COUNT] = {
	"replay",	 "trap_1",	    "dtb_double_miss_3", "dtb_double_miss_4", "fp_disabled",
	"unaligned",	 "dtb_single_miss", "data_fault",	 "illegal_opcode",    "trap_9",
	"machine_check", "trap_11",	    "arithmetic",	 "trap_13",	      "fpcr_write",
	"reset",	 "mispredict",
};

static void add_word(struct skid_buf *out, size_t start, const char *word)
{
	if (out->size > start)
		skid_buf_putc(out, ' ');
	skid_buf_puts(out, word);
}

const char *skid_fate_served_by(const struct skid_fate *fate)
{
	static const char *const levels[SKID_MEM_UNKNOWN + 1] = {
		NULL,  "l1", "l2",    "l3",	     "l4",  "l2_miss_buffer", "memory_side_cache", "l0", "uncached",
		"cxl", "io", "cache", "miss_buffer", "ram", "pmem",
	};
	struct skid_mem_place place = skid_mem_place_of(fate->data_source);
	return place.missed ? NULL : levels[place.level];
}

void skid_fate_print(struct skid_buf *out, const struct skid_fate *fate)
{
	size_t start = out->size;
	if (fate->source == SKID_FATE_IBS_FETCH && !SKID_BIT(fate->facts, SKID_FACT_ABORTED))
		add_word(out, start, "fetched");
	for (uint32_t rest = fate->facts; rest; rest &= rest - 1) {
		add_word(out, start, skid_facts[__builtin_ctz(rest)].name);
		if (__builtin_ctz(rest) == SKID_FACT_TRAPPED) {
			skid_buf_putc(out, '=');
			skid_buf_puts(out, skid_trap_names[fate->trap]);
		}
	}
	for (uint32_t rest = fate->measured; rest; rest &= rest - 1) {
		add_word(out, start, skid_measures[__builtin_ctz(rest)].name);
		skid_buf_putc(out, '=');
		skid_buf_decimal(out, skid_fate_measure(fate, __builtin_ctz(rest)), 0, ' ');
	}
	if (fate->has_data_address || fate->has_pal_pc) {
		add_word(out, start, fate->has_pal_pc ? "palcode=0x" : "address=0x");
		skid_buf_hex(out, fate->has_pal_pc ? fate->pal_pc : fate->data_address, 0, ' ');
	}
	if (fate->misplaced && !fate->has_pal_pc)
		add_word(out, start, "ip_invalid");
	if (skid_fate_served_by(fate)) {
		add_word(out, start, skid_mem_place_of(fate->data_source).remote ? "source=remote_" : "source=");
		skid_buf_puts(out, skid_fate_served_by(fate));
	}
	if (out->size == start)
		skid_buf_puts(out, "unknown");
}

struct skid_fate_columns skid_fate_columns_of(const struct skid_fate_totals *all)
{
	struct skid_fate_columns columns = { 0 };
	for (unsigned i = 0; i < SKID_FACT_COUNT; i++)
		columns.facts |= (uint32_t)(all->facts[i] != 0) << i;
	for (unsigned i = 0; i < SKID_MEASURE_COUNT; i++)
		columns.measures |= (uint32_t)(all->measured[i] != 0) << i;
	if (all->facts[SKID_FACT_RETIRED] == all->samples && (columns.facts != 1 || columns.measures))
		columns.facts &= ~(1U << SKID_FACT_RETIRED);
	return columns;
}

void skid_fate_print_headings(struct skid_buf *out, struct skid_fate_columns columns)
{
	for (uint32_t rest = columns.facts; rest; rest &= rest - 1)
		skid_buf_printf(out, " %*s", CELL_WIDTH, skid_facts[__builtin_ctz(rest)].heading);
	for (uint32_t rest = columns.measures; rest; rest &= rest - 1)
		skid_buf_printf(out, " %*s", CELL_WIDTH, skid_measures[__builtin_ctz(rest)].heading);
}

/* With one decimal, where that fits. */
static void add_ratio(struct skid_buf *out, uint64_t sum, uint32_t count, bool percent)
{
	if (!count) {
		skid_buf_fill(out, ' ', CELL_WIDTH);
		skid_buf_putc(out, '-');
		return;
	}
	uint64_t tenths = (uint64_t)((double)sum * (percent ? 1000 : 10) / count + 0.5);
	skid_buf_putc(out, ' ');
	if (tenths >= 1000000) {
		skid_buf_decimal(out, (tenths + 5) / 10, CELL_WIDTH, ' ');
		return;
	}
	skid_buf_decimal(out, tenths / 10, CELL_WIDTH - 2 - percent, ' ');
	skid_buf_add(out, (char[]){ '.', (char)('0' + tenths % 10), '%' }, 2 + percent);
}

void skid_fate_print_cells(struct skid_buf *out, struct skid_fate_columns columns,
			   const struct skid_fate_totals *totals)
{
	for (uint32_t rest = columns.facts; rest; rest &= rest - 1)
		add_ratio(out, totals->facts[__builtin_ctz(rest)], totals->known[__builtin_ctz(rest)], true);
	for (uint32_t rest = columns.measures; rest; rest &= rest - 1)
		add_ratio(out, totals->sums[__builtin_ctz(rest)], totals->measured[__builtin_ctz(rest)], false);
}

static void add_traps(struct skid_buf *out, const struct skid_fate_totals *totals, const char *quote)
{
	size_t start = out->size;
	for (size_t i = 0; i < SKID_TRAP_COUNT; i++) {
		if (totals->traps[i])
			skid_buf_printf(out, "%s%s%s%s:%u", out->size > start ? "," : "", quote, skid_trap_names[i],
					quote, totals->traps[i]);
	}
}

void skid_fate_print_traps(struct skid_buf *out, const struct skid_fate_totals *totals)
{
	add_traps(out, totals, "");
}

/* Gives @known, having written null without it. */
static bool start_member(struct skid_buf *out, const char *prefix, const char *name, bool known)
{
	skid_buf_puts(out, prefix);
	skid_buf_puts(out, name);
	skid_buf_puts(out, known ? "\":" : "\":null");
	return known;
}

void skid_fate_print_json(struct skid_buf *out, const struct skid_fate_totals *totals)
{
	for (size_t i = 0; i < SKID_FACT_COUNT; i++) {
		if (start_member(out, ",\"", skid_facts[i].name, totals->known[i]))
			skid_buf_decimal(out, totals->facts[i], 0, ' ');
	}
	for (size_t i = 0; i < SKID_MEASURE_COUNT; i++) {
		if (!start_member(out, ",\"mean_", skid_measures[i].name, totals->measured[i]))
			continue;
		uint64_t thousandths = (uint64_t)((double)totals->sums[i] * 1000 / totals->measured[i] + 0.5);
		skid_buf_decimal(out, thousandths / 1000, 0, ' ');
		skid_buf_putc(out, '.');
		skid_buf_decimal(out, thousandths % 1000, 3, '0');
	}
	if (start_member(out, ",\"", "traps", totals->known[SKID_FACT_TRAPPED])) {
		skid_buf_putc(out, '{');
		add_traps(out, totals, "\"");
		skid_buf_putc(out, '}');
	}
	skid_buf_puts(out, ",\"known_in\":{");
	const char *prefix = "\"";
	for (size_t i = 0; i < SKID_FACT_COUNT; i++) {
		if (totals->known[i] && totals->known[i] < totals->samples) {
			start_member(out, prefix, skid_facts[i].name, true);
			skid_buf_decimal(out, totals->known[i], 0, ' ');
			prefix = ",\"";
		}
	}
	skid_buf_putc(out, '}');
}

void skid_register_print(struct skid_buf *out, const char *name, uint64_t value)
{
	skid_buf_puts(out, name);
	skid_buf_puts(out, ":\t");
	skid_buf_hex(out, value, 16, '0');
}

void skid_register_print_fields(struct skid_buf *out, uint64_t value, const struct skid_register_field *fields,
				unsigned has)
{
	for (; fields->name; fields++) {
		if (fields->needs & ~has)
			continue;
		skid_buf_putc(out, ' ');
		skid_buf_puts(out, fields->name);
		skid_buf_putc(out, ' ');
		skid_buf_decimal(out, SKID_BITS(value, fields->first, fields->count), fields->width, ' ');
	}
}
