/* field.h: the fields and flags of perf_event_attr, by the kernel's names. */
#pragma once

#include "abi/attr.h"

enum {
	SKID_WORD_TYPE = 0,
	SKID_WORD_CONFIG = 1,
	SKID_WORD_PERIOD = 2,
	SKID_WORD_SAMPLE_TYPE = 3,
	SKID_WORD_READ_FORMAT = 4,
	SKID_WORD_FLAGS = 5,
	SKID_WORD_CONFIG1 = 7,
	SKID_WORD_CONFIG2 = 8,
	SKID_WORD_BRANCH_TYPE = 9,
	SKID_WORD_CONFIG3 = 16,
	SKID_WORD_CONFIG4 = 17,
};

#define SKID_LOW_HALF 0x00000000ffffffffULL
#define SKID_HIGH_HALF 0xffffffff00000000ULL

struct skid_field {
	const char *name;
	size_t word;
	uint64_t bits;
	bool hex;
	const char *other_names[3]; /* In the same union. */
};

/** In the order of the struct. Ends with a zeroed row. */
extern const struct skid_field skid_fields[];

static inline uint64_t skid_field_value(const struct skid_field *field, const struct skid_attr *attr)
{
	return (attr->words[field->word] & field->bits) >> __builtin_ctzll(field->bits);
}

/** Whether a word holds independent bits, and not numbers. */
static inline bool skid_word_is_bit_set(size_t word)
{
	return word >= SKID_WORD_SAMPLE_TYPE && word <= SKID_WORD_FLAGS;
}

/** Reads "config", "config1" to "config4", "attr" or "attrN" as the index of a word, which may be past the struct. */
bool skid_word_named(const char *name, uint64_t *word);
