/*
 * evaluate.h: the one evaluator of sample filters. It is freestanding, and is compiled both natively and for BPF.
 * Dual MIT/GPL when part of a BPF program.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi/data_source.h"

/* What a filter can look at. The caller supplies those before SKID_INPUT_DERIVED. */
enum skid_filter_field {
	SKID_INPUT_IP,
	SKID_INPUT_PID,
	SKID_INPUT_TID,
	SKID_INPUT_TIME,
	SKID_INPUT_ID,
	SKID_INPUT_CPU,
	SKID_INPUT_PERIOD,
	SKID_INPUT_ADDR,
	SKID_INPUT_PHYS_ADDR,
	SKID_INPUT_TRANSACTION,
	SKID_INPUT_CODE_PAGE_SIZE,
	SKID_INPUT_DATA_PAGE_SIZE,
	SKID_INPUT_WEIGHT,
	SKID_INPUT_CGROUP,
	SKID_INPUT_DATA_SOURCE,
	SKID_INPUT_UID,
	SKID_INPUT_GID,
	SKID_INPUT_NAMES, /* Bit N says whether the name in comparison N matches. */
	SKID_INPUT_DERIVED,
	SKID_INPUT_MEM_LEVEL = SKID_INPUT_DERIVED,
	SKID_INPUT_MEM_REMOTE,
	SKID_INPUT_MEM_HOPS,
	SKID_INPUT_MEM_SNOOP,
	SKID_INPUT_COUNT,
};

/* A comparison holds for a set of outcomes. */
enum skid_filter_outcome {
	SKID_IS_LESS = 1,
	SKID_IS_EQUAL = 2,
	SKID_IS_GREATER = 4,
};

enum {
	SKID_FILTER_MAX_COMPARISONS = 64,
	SKID_FILTER_KEEP = SKID_FILTER_MAX_COMPARISONS,
	SKID_FILTER_DROP,
	SKID_FILTER_TALLIED_VALUES = 4,
};

/** The term is `field >> shift & width_mask`. Its `tested_bits` are compared with `operand`, as unsigned numbers. */
struct skid_filter_comparison {
	uint64_t width_mask, tested_bits, operand;
	uint8_t field, shift, outcomes;
	uint8_t if_true, if_false; /* A later comparison, or a verdict. */
	uint8_t padding[3];
};

struct skid_filter_code {
	uint32_t count;
	uint32_t fields; /* A bit for each that is used. */
	struct skid_filter_comparison comparisons[SKID_FILTER_MAX_COMPARISONS];
};

/** The values that one comparison met: their range, and the first few that differed. */
struct skid_filter_values {
	uint64_t seen, lowest, highest;
	uint64_t values[SKID_FILTER_TALLIED_VALUES], counts[SKID_FILTER_TALLIED_VALUES];
	uint64_t drops; /* Samples whose last test was this one. */
};

struct skid_filter_tally {
	uint64_t kept, filtered;
	struct skid_filter_values comparisons[SKID_FILTER_MAX_COMPARISONS];
};

static inline __attribute__((always_inline)) void skid_filter_note_value(struct skid_filter_values *values,
									 uint64_t value, uint64_t count)
{
	if (!values->seen || value < values->lowest)
		values->lowest = value;
	if (value > values->highest)
		values->highest = value;
	values->seen += count;
	for (int i = 0; i < SKID_FILTER_TALLIED_VALUES; i++) {
		if (!values->counts[i] || values->values[i] == value) {
			values->values[i] = value;
			values->counts[i] += count;
			break;
		}
	}
}

static inline __attribute__((always_inline)) void skid_filter_derive(uint64_t *fields)
{
	struct skid_mem_place place = skid_mem_place_of(fields[SKID_INPUT_DATA_SOURCE]);
	/* After a miss, the word tells where the data was not. Where it was found is unknown. */
	fields[SKID_INPUT_MEM_LEVEL] = place.missed ? SKID_MEM_UNKNOWN : place.level;
	fields[SKID_INPUT_MEM_REMOTE] = place.remote;
	fields[SKID_INPUT_MEM_HOPS] = place.hops;
	fields[SKID_INPUT_MEM_SNOOP] = skid_data_source_of(fields[SKID_INPUT_DATA_SOURCE]).snoop;
}

/** Whether to keep a sample with these @fields, which has room for SKID_INPUT_COUNT. */
static inline __attribute__((always_inline)) bool
skid_filter_evaluate(const volatile struct skid_filter_code *code, uint64_t *fields, struct skid_filter_tally *tally)
{
	if (code->fields >> SKID_INPUT_DERIVED)
		skid_filter_derive(fields);

	/* Jumps only go forward. Stepping over the skipped comparisons keeps each index constant for BPF's verifier. */
	uint32_t next = 0;
	for (uint32_t i = 0; i < SKID_FILTER_MAX_COMPARISONS && i < code->count && next < SKID_FILTER_KEEP; i++) {
		const volatile struct skid_filter_comparison *comparison = &code->comparisons[i];
		uint8_t field = comparison->field;
		if (i != next || field >= SKID_INPUT_COUNT)
			continue;
		uint64_t value = fields[field] >> comparison->shift & comparison->width_mask;
		skid_filter_note_value(&tally->comparisons[i], value, 1);

		uint64_t tested = value & comparison->tested_bits, operand = comparison->operand;
		uint8_t outcome = tested < operand ? SKID_IS_LESS : tested == operand ? SKID_IS_EQUAL : SKID_IS_GREATER;
		next = comparison->outcomes & outcome ? comparison->if_true : comparison->if_false;
		if (next == SKID_FILTER_DROP)
			tally->comparisons[i].drops++;
	}
	if (next == SKID_FILTER_DROP)
		tally->filtered++;
	else
		tally->kept++;
	return next != SKID_FILTER_DROP;
}
