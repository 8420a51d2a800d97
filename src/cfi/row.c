#include "cfi/row.h"

#include <dwarf.h>

enum {
	MAX_REMEMBERED = 16
};

struct state {
	struct skid_cfi_rule cfa, regs[SKID_MAX_DWARF_REGS];
};

struct interpreter {
	const struct skid_fde *fde;
	struct skid_cursor code;
	uint64_t location;
	size_t depth;
	struct state now, initial, remembered[MAX_REMEMBERED];
};

static int32_t narrow(struct interpreter *in, uint64_t value)
{
	if ((int64_t)value != (int32_t)value)
		skid_cursor_fail(&in->code);
	return (int32_t)value;
}

static int32_t read_factored(struct interpreter *in, bool is_signed)
{
	return narrow(in, skid_cursor_leb(&in->code, is_signed) * (uint64_t)in->fde->data_alignment);
}

/* One past the table stands for every register that we do not follow. */
static uint8_t read_base(struct interpreter *in)
{
	uint64_t reg = skid_cursor_uleb(&in->code);
	return (uint8_t)SKID_MIN(reg, SKID_MAX_DWARF_REGS);
}

static struct skid_cfi_rule read_expression(struct interpreter *in, enum skid_cfi_how how)
{
	uint64_t length = skid_cursor_uleb(&in->code);
	const uint8_t *expression = skid_cursor_take(&in->code, length);
	return (struct skid_cfi_rule){ .how = (uint8_t)how, .expression = expression, .offset = narrow(in, length) };
}

/* Instructions whose first operand, @reg, has been read. */
static void set_register(struct interpreter *in, uint8_t opcode, uint64_t reg)
{
	struct skid_cfi_rule rule = { .how = SKID_CFI_AT_CFA };
	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		rule.offset = read_factored(in, opcode == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		rule.offset = narrow(in, -(int64_t)read_factored(in, false));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		rule.how = SKID_CFI_IS_CFA;
		rule.offset = read_factored(in, opcode == DW_CFA_val_offset_sf);
		break;
	case DW_CFA_restore_extended:
		rule = in->initial.regs[reg < SKID_MAX_DWARF_REGS ? reg : 0];
		break;
	case DW_CFA_undefined:
		rule.how = SKID_CFI_UNDEFINED;
		break;
	case DW_CFA_same_value:
	case DW_CFA_register:
		rule.how = SKID_CFI_IS_REGISTER;
		rule.base = opcode == DW_CFA_register ? read_base(in) : (uint8_t)reg;
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		rule = read_expression(in,
				       opcode == DW_CFA_expression ? SKID_CFI_AT_EXPRESSION : SKID_CFI_IS_EXPRESSION);
		break;
	default:
		skid_cursor_fail(&in->code);
	}
	if (reg < SKID_MAX_DWARF_REGS)
		in->now.regs[reg] = rule;
}

static void set_cfa(struct interpreter *in, uint8_t opcode)
{
	struct skid_cfi_rule *cfa = &in->now.cfa;
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_register) {
		cfa->how = SKID_CFI_IS_REGISTER;
		cfa->base = read_base(in);
		cfa->expression = NULL;
	}
	/* `offset` holds an expression's length, which no later instruction may change. */
	if (cfa->how != SKID_CFI_IS_REGISTER)
		skid_cursor_fail(&in->code);
	else if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		cfa->offset = narrow(in, skid_cursor_uleb(&in->code));
	else if (opcode != DW_CFA_def_cfa_register)
		cfa->offset = read_factored(in, true);
}

static void execute_extended(struct interpreter *in, uint8_t opcode)
{
	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* Every return address is masked, signed or not. */
		break;
	case DW_CFA_advance_loc1:
		in->location += skid_cursor_u8(&in->code) * in->fde->code_alignment;
		break;
	case DW_CFA_advance_loc2:
		in->location += skid_cursor_u16(&in->code) * in->fde->code_alignment;
		break;
	case DW_CFA_advance_loc4:
		in->location += skid_cursor_u32(&in->code) * in->fde->code_alignment;
		break;
	case DW_CFA_GNU_args_size:
		skid_cursor_uleb(&in->code);
		break;
	case DW_CFA_remember_state:
		if (in->depth < MAX_REMEMBERED)
			in->remembered[in->depth++] = in->now;
		else
			skid_cursor_fail(&in->code);
		break;
	case DW_CFA_restore_state:
		if (in->depth)
			in->now = in->remembered[--in->depth];
		else
			skid_cursor_fail(&in->code);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		set_cfa(in, opcode);
		break;
	case DW_CFA_def_cfa_expression:
		in->now.cfa = read_expression(in, SKID_CFI_IS_EXPRESSION);
		break;
	default:
		set_register(in, opcode, skid_cursor_uleb(&in->code));
	}
}

static bool run(struct interpreter *in, struct skid_cursor code, uint64_t vaddr)
{
	for (in->code = code; skid_cursor_left(&in->code) && in->location <= vaddr;) {
		uint8_t opcode = skid_cursor_u8(&in->code), operand = opcode & 0x3f;
		if ((opcode & 0xc0) == DW_CFA_advance_loc)
			in->location += operand * in->fde->code_alignment;
		else if ((opcode & 0xc0) == DW_CFA_offset)
			set_register(in, DW_CFA_offset_extended, operand);
		else if ((opcode & 0xc0) == DW_CFA_restore)
			set_register(in, DW_CFA_restore_extended, operand);
		else
			execute_extended(in, opcode);
	}
	return !in->code.failed;
}

bool skid_fde_row(const struct skid_fde *fde, uint64_t vaddr, struct skid_cfi_row *out)
{
	struct interpreter in; /* Its remembered states are large, and are written before they are read. */
	memset(&in, 0, offsetof(struct interpreter, remembered));
	in.fde = fde;
	in.location = fde->start;
	if (fde->return_address_reg >= SKID_MAX_DWARF_REGS || !run(&in, fde->initial_instructions, vaddr))
		return false;
	in.initial = in.now;
	if (!run(&in, fde->instructions, vaddr) || in.now.cfa.how == SKID_CFI_UNSPECIFIED)
		return false;

	out->cfa = in.now.cfa;
	out->return_address_reg = (uint16_t)fde->return_address_reg;
	out->is_signal_frame = fde->is_signal_frame;
	out->rule_count = 0;
	for (unsigned reg = 0; reg < SKID_MAX_DWARF_REGS; reg++) {
		if (in.now.regs[reg].how == SKID_CFI_UNSPECIFIED)
			continue;
		out->rules[out->rule_count] = in.now.regs[reg];
		out->rules[out->rule_count++].reg = (uint16_t)reg;
	}
	return true;
}
