/* String and vector instructions. Compilers copy ordinary data with them, so moves matter more than arithmetic. */
#include "follow/x86_operands.h"

enum {
	LONGEST_STRING = 256 /* In elements. */
};

static void repeat_string(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction)
{
	const struct skid_x86_operand *to = instruction->operands, *from = to + 1;
	uint64_t count = instruction->detail ? get_register(cpu, SKID_X86_CX, 8) : 1;
	cpu->stuck |= cpu->unsure || count > LONGEST_STRING || cpu->flags & BACKWARD;
	if (instruction->detail)
		cpu->regs[SKID_X86_CX] = 0;
	for (; count && !cpu->stuck; count--) {
		cpu->unsure = false;
		put(cpu, to, get(cpu, from));
		cpu->regs[SKID_X86_DI] += to->size;
		cpu->regs[SKID_X86_SI] += instruction->action == SKID_DO_MOVE_STRING ? to->size : 0;
	}
}

void skid_x86_execute_wide(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction)
{
	const struct skid_x86_operand *to = instruction->operands;
	const struct skid_x86_operand *left = to + (instruction->operand_count == 3), *right = left + 1;
	unsigned size = instruction->detail;
	struct skid_x86_vector result = { .known = low_bits(16) };
	switch (instruction->action) {
	case SKID_DO_STORE_STRING:
	case SKID_DO_MOVE_STRING:
		repeat_string(cpu, instruction);
		return;
	case SKID_DO_FORGET_FLAGS:
		put_flags(cpu, ALL_FLAGS, 0, 0);
		return;
	case SKID_DO_VECTOR_MOVE:
	case SKID_DO_VECTOR_MOVE_SCALAR:
		result = get_vector(cpu, right, size);
		if (instruction->action == SKID_DO_VECTOR_MOVE_SCALAR && right->place == SKID_IN_VECTOR)
			result.known = low_bits(size);
		break;
	case SKID_DO_VECTOR_JOIN:
		result.words[0] = get_vector(cpu, left, size).words[0];
		result.words[1] = get_vector(cpu, right, size).words[0];
		break;
	case SKID_DO_VECTOR_HIGH_HALF:
		size = 8;
		result.words[0] = get_vector(cpu, right, 16).words[1];
		result.known = low_bits(size);
		break;
	case SKID_DO_CLEAR_UPPER:
		for (struct skid_x86_vector *vector = cpu->vectors; vector < cpu->vectors + 16; vector++)
			vector->known &= low_bits(16);
		return;
	case SKID_DO_TEST_MASKS:
		result.words[0] = get(cpu, to) | get(cpu, to + 1);
		put_flags(cpu, ALL_FLAGS, ALL_FLAGS,
			  !result.words[0]			 ? ZERO
			  : result.words[0] == mask_of(to->size) ? CARRY
								 : 0);
		return;
	default:
		cpu->unsure = true;
		size = to->size;
	}
	put_vector(cpu, to, &result, size);
}
