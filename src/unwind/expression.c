#include "unwind/expression.h"

#include <dwarf.h>

enum {
	MAX_DEPTH = 32,
	MAX_LENGTH = 256
};

/* Any fault fails the cursor, which ends the evaluation. There are no jumps, so it always ends. */
struct evaluation {
	struct skid_cursor code;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
};

static void push(struct evaluation *run, uint64_t value)
{
	if (run->depth < MAX_DEPTH)
		run->stack[run->depth++] = value;
	else
		skid_cursor_fail(&run->code);
}

static uint64_t peek(struct evaluation *run, size_t below_top)
{
	if (below_top < run->depth)
		return run->stack[run->depth - 1 - below_top];
	skid_cursor_fail(&run->code);
	return 0;
}

static uint64_t pop(struct evaluation *run)
{
	uint64_t value = peek(run, 0);
	run->depth -= run->depth > 0;
	return value;
}

static void apply_binary(struct evaluation *run, uint8_t opcode)
{
	uint64_t b = pop(run), a = pop(run);
	int order = SKID_COMPARE((int64_t)a, (int64_t)b);
	const struct {
		uint8_t opcode;
		uint64_t result;
	} results[] = {
		{ DW_OP_plus, a + b },
		{ DW_OP_minus, a - b },
		{ DW_OP_mul, a * b },
		{ DW_OP_and, a & b },
		{ DW_OP_or, a | b },
		{ DW_OP_xor, a ^ b },
		{ DW_OP_shl, b < 64 ? a << b : 0 },
		{ DW_OP_shr, b < 64 ? a >> b : 0 },
		{ DW_OP_eq, order == 0 },
		{ DW_OP_ne, order != 0 },
		{ DW_OP_lt, order < 0 },
		{ DW_OP_le, order <= 0 },
		{ DW_OP_gt, order > 0 },
		{ DW_OP_ge, order >= 0 },
	};
	for (size_t i = 0; i < SKID_COUNT(results); i++) {
		if (results[i].opcode == opcode) {
			push(run, results[i].result);
			return;
		}
	}
	skid_cursor_fail(&run->code);
}

static uint64_t read_constant(struct skid_cursor *code, uint8_t opcode)
{
	switch (opcode) {
	case DW_OP_const1u:
		return skid_cursor_u8(code);
	case DW_OP_const1s:
		return (int64_t)(skid_cursor_u8(code) ^ 0x80) - 0x80;
	case DW_OP_const2u:
		return skid_cursor_u16(code);
	case DW_OP_const2s:
		return (int16_t)skid_cursor_u16(code);
	case DW_OP_const4u:
		return skid_cursor_u32(code);
	case DW_OP_const4s:
		return (int32_t)skid_cursor_u32(code);
	case DW_OP_constu:
	case DW_OP_consts:
		return skid_cursor_leb(code, opcode == DW_OP_consts);
	default:
		return skid_cursor_u64(code);
	}
}

static void push_register(struct evaluation *run, const struct skid_frame_state *state, uint64_t reg)
{
	uint64_t offset = skid_cursor_sleb(&run->code);
	if (skid_state_knows(state, reg))
		push(run, state->regs[reg] + offset);
	else
		skid_cursor_fail(&run->code);
}

static void execute(struct evaluation *run, uint8_t opcode, const struct skid_frame_state *state)
{
	if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) {
		push(run, opcode - DW_OP_lit0);
	} else if (opcode >= DW_OP_const1u && opcode <= DW_OP_consts) {
		push(run, read_constant(&run->code, opcode));
	} else if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
		push_register(run, state, opcode - DW_OP_breg0);
	} else if (opcode == DW_OP_bregx) {
		push_register(run, state, skid_cursor_uleb(&run->code));
	} else if (opcode == DW_OP_plus_uconst) {
		uint64_t addend = skid_cursor_uleb(&run->code);
		push(run, pop(run) + addend);
	} else if (opcode == DW_OP_dup || opcode == DW_OP_over) {
		push(run, peek(run, opcode == DW_OP_over));
	} else if (opcode == DW_OP_drop) {
		pop(run);
	} else if (opcode == DW_OP_swap) {
		uint64_t top = pop(run), second = pop(run);
		push(run, top);
		push(run, second);
	} else if (opcode != DW_OP_nop) {
		apply_binary(run, opcode);
	}
}

enum skid_stack_end skid_expression_evaluate(const struct skid_cfi_rule *rule, const struct skid_frame_state *state,
					     const struct skid_stack_memory *memory, const uint64_t *cfa, uint64_t *out)
{
	if (rule->offset > MAX_LENGTH)
		return SKID_STACK_BAD_FRAME;
	struct evaluation run = { .code = skid_cursor_over(rule->expression, rule->offset) };
	if (cfa)
		push(&run, *cfa);
	while (skid_cursor_left(&run.code)) {
		uint8_t opcode = skid_cursor_u8(&run.code);
		uint64_t value;
		if (opcode != DW_OP_deref)
			execute(&run, opcode, state);
		else if (skid_stack_read(memory, pop(&run), &value))
			push(&run, value);
		else
			return SKID_STACK_TOO_DEEP;
	}
	*out = pop(&run);
	return run.code.failed ? SKID_STACK_BAD_FRAME : SKID_STACK_COMPLETE;
}
