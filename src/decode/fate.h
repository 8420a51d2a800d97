/* fate.h: what happened to one sampled instruction, whichever hardware told, and the totals of many. */
#pragma once

#include "perfdata/header.h"

enum skid_fate_source {
	SKID_FATE_NONE,
	SKID_FATE_IBS_OP,
	SKID_FATE_IBS_FETCH,
	SKID_FATE_PROFILEME,
	SKID_FATE_PEBS, /* Or any PMU that fills in a sample's data source and weight. */
};

/* Each is true, false or unknown. The first four exclude each other. */
enum skid_fact {
	SKID_FACT_RETIRED,
	SKID_FACT_KILLED, /* Fetched, then dropped before it was mapped to registers. */
	SKID_FACT_ABORTED, /* By its own trap; for a fetch, never completed. */
	SKID_FACT_INVALID, /* Mapped, then dropped because of an earlier instruction. */
	SKID_FACT_TRAPPED,
	SKID_FACT_BRANCH,
	SKID_FACT_TAKEN,
	SKID_FACT_MISPREDICTED,
	SKID_FACT_RETURN,
	SKID_FACT_STALLED,
	SKID_FACT_MICROCODE,
	SKID_FACT_OP_CACHE_MISS,
	SKID_FACT_ICACHE_MISS,
	SKID_FACT_ITLB_MISS,
	SKID_FACT_L2_ITLB_MISS,
	SKID_FACT_LOAD,
	SKID_FACT_STORE,
	SKID_FACT_DCACHE_MISS,
	SKID_FACT_L2_MISS,
	SKID_FACT_L3_MISS,
	SKID_FACT_DTLB_MISS,
	SKID_FACT_L2_DTLB_MISS,
	SKID_FACT_LOCKED,
	SKID_FACT_MISALIGNED,
	SKID_FACT_COUNT,
};

/*
 * Each is a number or unknown. Unlike things never share one, so that no mean mixes them.
 * Those that one event gives lie within SKID_MEASURE_SLOTS of each other.
 */
enum skid_measure {
	SKID_MEASURE_TAG_TO_RETIRE,
	SKID_MEASURE_COMPLETION_TO_RETIRE,
	SKID_MEASURE_MISS_LATENCY,
	SKID_MEASURE_DTLB_REFILL,
	SKID_MEASURE_FETCH_LATENCY,
	SKID_MEASURE_ITLB_REFILL,
	SKID_MEASURE_WINDOW_CYCLES, /* These four are in the order of ProfileMe's counter modes. */
	SKID_MEASURE_RETIRE_DELAY,
	SKID_MEASURE_BCACHE_MISSES,
	SKID_MEASURE_REPLAY_TRAPS,
	SKID_MEASURE_ACCESS_LATENCY,
	SKID_MEASURE_INSTRUCTION_LATENCY,
	SKID_MEASURE_RETIRE_LATENCY,
	SKID_MEASURE_COUNT,
};

enum {
	SKID_MEASURE_SLOTS = 4
};

/* 0 to 15 are Alpha's trap types. */
enum {
	SKID_TRAP_MISPREDICT = 16,
	SKID_TRAP_COUNT
};

struct skid_fate_term {
	const char *name; /* For JSON and single samples. */
	const char *heading; /* For a narrow column. */
	const char *help;
};

extern const struct skid_fate_term skid_facts[SKID_FACT_COUNT], skid_measures[SKID_MEASURE_COUNT];
extern const char *const skid_trap_names[SKID_TRAP_COUNT];
const char *skid_fate_source_name(enum skid_fate_source source);

struct skid_fate {
	enum skid_fate_source source;
	uint32_t known, facts; /* A bit for each skid_fact. An unknown fact's bit is clear in both. */
	uint32_t measured; /* A bit for each skid_measure. */
	uint32_t slots[SKID_MEASURE_SLOTS]; /* See skid_fate_measure(). One that is not in use is 0. */
	uint8_t trap; /* With SKID_FACT_TRAPPED. */
	/* The sample's ip is not the instruction: it ran in PALcode, at `pal_pc`, or IBS had no valid address. */
	bool misplaced;
	bool has_pal_pc, has_data_address;
	uint64_t pal_pc, data_address;
	uint64_t data_source; /* The kernel's word; 0 if unknown. */
};

static inline uint32_t skid_fate_measure(const struct skid_fate *fate, enum skid_measure measure)
{
	return fate->slots[measure % SKID_MEASURE_SLOTS];
}

/** How to read the samples of one event. */
struct skid_fate_decoder {
	enum skid_fate_source source;
	uint64_t sample_type;
	bool early_zen3; /* Family 0x19, models 0 to 0xf, which have errata. */
	bool only_retired; /* With no payload to say so, every sample is of a retired instruction. */
	bool tells_first_tlb; /* Intel says "L1 or L2 hit", so only its misses would be known, and seem to be all. */
	uint8_t weights[3]; /* The skid_measure in each part of the weight, or SKID_MEASURE_COUNT. */
};

/** Depends on the recording alone, never on this host. The source is SKID_FATE_NONE for an ordinary event. */
struct skid_fate_decoder skid_fate_decoder_of(const struct skid_header *header,
					      const struct skid_recorded_event *event);

/** If the hardware was told to keep only some instructions, which: such as "retired instructions". Else NULL. */
const char *skid_fate_filter_of(const struct skid_header *header, const struct skid_recorded_event *event);

/** False, with nothing known in @fate, if the sample has no valid payload. */
bool skid_fate_decode(const struct skid_fate_decoder *decoder, const struct skid_sample *sample,
		      struct skid_fate *fate);

/** The level that served the access, such as "l2" or "ram"; NULL if unknown. */
const char *skid_fate_served_by(const struct skid_fate *fate);

/** Appends such as "retired load dcache_miss tag_to_retire=310". */
void skid_fate_print(struct skid_buf *out, const struct skid_fate *fate);

/** Appends lines that give every field of the sample's raw payload; nothing if it has none that we know. */
void skid_fate_print_payload(struct skid_buf *out, const struct skid_fate_decoder *decoder,
			     const struct skid_sample *sample);

/** The fates of one instruction or function. Zero-initialise. It holds up to SKID_FATE_MAX_SAMPLES. */
struct skid_fate_totals {
	uint32_t samples;
	uint32_t known[SKID_FACT_COUNT], facts[SKID_FACT_COUNT]; /* With `known` 0 the count is unknown, not 0. */
	uint32_t measured[SKID_MEASURE_COUNT];
	uint32_t traps[SKID_TRAP_COUNT];
	uint64_t sums[SKID_MEASURE_COUNT];
};

#define SKID_FATE_MAX_SAMPLES UINT32_MAX

void skid_fate_totals_merge(struct skid_fate_totals *sum, const struct skid_fate_totals *part);

/** The columns that say something of @all, the totals of a whole event: a bit for each fact and measure. */
struct skid_fate_columns {
	uint32_t facts, measures;
};

struct skid_fate_columns skid_fate_columns_of(const struct skid_fate_totals *all);

/* Both lines have one width, and each cell starts with a space. A cell is a rate, a mean, or "-" for unknown. */
void skid_fate_print_headings(struct skid_buf *out, struct skid_fate_columns columns);
void skid_fate_print_cells(struct skid_buf *out, struct skid_fate_columns columns,
			   const struct skid_fate_totals *totals);

/** Appends such as "replay:3,unaligned:1"; nothing if there were no traps. */
void skid_fate_print_traps(struct skid_buf *out, const struct skid_fate_totals *totals);

/** Appends members of a JSON object, each after a comma: all but `samples`, and null where unknown. */
void skid_fate_print_json(struct skid_buf *out, const struct skid_fate_totals *totals);
