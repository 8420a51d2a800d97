/* row.h: how to recover the caller's registers at one instruction. */
#pragma once

#include "arch/arch.h"
#include "cfi/entry.h"

enum skid_cfi_how {
	SKID_CFI_UNSPECIFIED, /* The calling convention decides. */
	SKID_CFI_UNDEFINED,
	SKID_CFI_AT_CFA, /* Saved at CFA + offset. */
	SKID_CFI_IS_CFA, /* Equal to CFA + offset. */
	SKID_CFI_IS_REGISTER, /* Equal to base + offset. */
	SKID_CFI_AT_EXPRESSION, /* The expression's length is in `offset`, here and below. */
	SKID_CFI_IS_EXPRESSION,
};

/** It has no padding, so rules can be compared and hashed as bytes. */
struct skid_cfi_rule {
	const uint8_t *expression;
	int32_t offset;
	uint8_t how, base;
	uint16_t reg; /* The DWARF register that it recovers. */
};

struct skid_cfi_row {
	struct skid_cfi_rule cfa; /* IS_REGISTER or IS_EXPRESSION. */
	uint16_t return_address_reg;
	uint16_t is_signal_frame; /* The caller was interrupted, and made no call. */
	uint32_t rule_count;
	struct skid_cfi_rule rules[SKID_MAX_DWARF_REGS]; /* Only those that are specified. */
};

/** The bytes of @row that are in use. */
static inline size_t skid_cfi_row_size(const struct skid_cfi_row *row)
{
	return offsetof(struct skid_cfi_row, rules) + row->rule_count * sizeof(*row->rules);
}

/** Runs the instructions of @fde up to @vaddr. False if they are malformed. */
bool skid_fde_row(const struct skid_fde *fde, uint64_t vaddr, struct skid_cfi_row *out);
