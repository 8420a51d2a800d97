#include <capstone.h>

#include "decode/recent_x86.h"
#include "follow/x86.h"

/* clang-format off */
#define IS(name, action) [X86_INS_##name] = { SKID_DO_##action, 0 }
#define VECTOR(name, action, bytes) \
	[X86_INS_##name] = { SKID_DO_##action, bytes }, [X86_INS_V##name] = { SKID_DO_##action, bytes }
#define REAL(name, action) VECTOR(name##SD, action##_REAL, 8), VECTOR(name##SS, action##_REAL, 4)
#define CONDITION(name, code) \
	[X86_INS_J##name] = { SKID_DO_JUMP_IF, code }, [X86_INS_SET##name] = { SKID_DO_SET_IF, code }, \
	[X86_INS_CMOV##name] = { SKID_DO_MOVE_IF, code }

static const struct meaning {
	uint8_t action, detail;
} meanings[X86_INS_ENDING] = {
	IS(NOP, NOTHING), IS(ENDBR64, NOTHING), IS(PAUSE, NOTHING), IS(LFENCE, NOTHING), IS(SFENCE, NOTHING),
	IS(MFENCE, NOTHING), IS(PREFETCHT0, NOTHING), IS(PREFETCHT1, NOTHING), IS(PREFETCHT2, NOTHING),
	IS(PREFETCHNTA, NOTHING), IS(PREFETCHW, NOTHING), IS(VZEROUPPER, CLEAR_UPPER),
	IS(MOV, MOVE), IS(MOVABS, MOVE), IS(MOVZX, MOVE), IS(MOVSX, MOVE_SIGNED), IS(MOVSXD, MOVE_SIGNED),
	IS(CDQE, MOVE_SIGNED), IS(CWDE, MOVE_SIGNED), IS(CDQ, SPREAD_SIGN), IS(CQO, SPREAD_SIGN), IS(LEA, ADDRESS),
	IS(XCHG, EXCHANGE), IS(XADD, EXCHANGE_ADD), IS(CMPXCHG, COMPARE_EXCHANGE),
	IS(PUSH, PUSH), IS(POP, POP), IS(LEAVE, LEAVE),
	IS(ADD, ADD), IS(ADC, ADD_CARRY), IS(SUB, SUBTRACT), IS(SBB, SUBTRACT_BORROW), IS(CMP, COMPARE),
	IS(INC, INCREMENT), IS(DEC, DECREMENT), IS(NEG, NEGATE),
	IS(AND, AND), IS(OR, OR), IS(XOR, XOR), IS(TEST, TEST), IS(NOT, NOT), IS(ANDN, AND_NOT),
	IS(BLSR, CLEAR_LOWEST), IS(BLSMSK, MASK_LOWEST), IS(BZHI, CLEAR_HIGH), IS(BSWAP, SWAP_BYTES),
	IS(MOVBE, SWAP_BYTES),
	IS(SHL, SHIFT_LEFT), IS(SAL, SHIFT_LEFT), IS(SHLX, SHIFT_LEFT), IS(SHR, SHIFT_RIGHT), IS(SHRX, SHIFT_RIGHT),
	IS(SAR, SHIFT_SIGNED), IS(SARX, SHIFT_SIGNED), IS(ROL, ROTATE_LEFT), IS(ROR, ROTATE_RIGHT),
	IS(RORX, ROTATE_RIGHT),
	IS(MUL, MULTIPLY), IS(IMUL, MULTIPLY_SIGNED), IS(DIV, DIVIDE), IS(IDIV, DIVIDE_SIGNED),
	IS(BT, BIT_TEST), IS(BTS, BIT_SET), IS(BTR, BIT_RESET), IS(BTC, BIT_FLIP),
	IS(BSF, LOWEST_BIT), IS(BSR, HIGHEST_BIT), IS(TZCNT, TRAILING_ZEROS), IS(LZCNT, LEADING_ZEROS),
	IS(POPCNT, COUNT_BITS),
	IS(STOSB, STORE_STRING), IS(STOSD, STORE_STRING), IS(STOSQ, STORE_STRING),
	IS(MOVSB, MOVE_STRING), IS(MOVSQ, MOVE_STRING),
	VECTOR(MOVQ, VECTOR_MOVE, 8), VECTOR(MOVD, VECTOR_MOVE, 4),
	VECTOR(MOVSD, VECTOR_MOVE_SCALAR, 8), VECTOR(MOVSS, VECTOR_MOVE_SCALAR, 4),
	VECTOR(PUNPCKLQDQ, VECTOR_JOIN, 8), VECTOR(MOVLHPS, VECTOR_JOIN, 8), VECTOR(MOVHPS, VECTOR_JOIN, 8),
	IS(MOVHLPS, VECTOR_HIGH_HALF),
	REAL(COMI, COMPARE), REAL(UCOMI, COMPARE), REAL(ADD, ADD), REAL(SUB, SUBTRACT), REAL(MUL, MULTIPLY),
	REAL(DIV, DIVIDE), REAL(MIN, LESSER), REAL(MAX, GREATER), REAL(CVTSI2, TO),
	VECTOR(CVTSS2SD, RESIZE_REAL, 8), VECTOR(CVTSD2SS, RESIZE_REAL, 4),
	VECTOR(CVTTSD2SI, TRUNCATE_REAL, 8), VECTOR(CVTTSS2SI, TRUNCATE_REAL, 4),
	VECTOR(PTEST, FORGET_FLAGS, 0), IS(VTESTPS, FORGET_FLAGS), IS(VTESTPD, FORGET_FLAGS),
	IS(PDEP, FORGET), IS(PEXT, FORGET), IS(CRC32, FORGET),
	CONDITION(O, 0), CONDITION(NO, 1), CONDITION(B, 2), CONDITION(AE, 3), CONDITION(E, 4), CONDITION(NE, 5),
	CONDITION(BE, 6), CONDITION(A, 7), CONDITION(S, 8), CONDITION(NS, 9), CONDITION(P, 10), CONDITION(NP, 11),
	CONDITION(L, 12), CONDITION(GE, 13), CONDITION(LE, 14), CONDITION(G, 15),
	IS(JMP, JUMP), IS(CALL, CALL), IS(RET, RETURN),
};

#define LETTERED(x, number) \
	[X86_REG_R##x##X] = { SKID_IN_REGISTER, number }, [X86_REG_E##x##X] = { SKID_IN_REGISTER, number }, \
	[X86_REG_##x##X] = { SKID_IN_REGISTER, number }, [X86_REG_##x##L] = { SKID_IN_REGISTER, number }, \
	[X86_REG_##x##H] = { SKID_IN_HIGH_BYTE, number }
#define POINTER(name) \
	[X86_REG_R##name] = { SKID_IN_REGISTER, SKID_X86_##name }, \
	[X86_REG_E##name] = { SKID_IN_REGISTER, SKID_X86_##name }, \
	[X86_REG_##name] = { SKID_IN_REGISTER, SKID_X86_##name }, \
	[X86_REG_##name##L] = { SKID_IN_REGISTER, SKID_X86_##name }
#define NUMBERED(n) \
	[X86_REG_R##n] = { SKID_IN_REGISTER, n }, [X86_REG_R##n##D] = { SKID_IN_REGISTER, n }, \
	[X86_REG_R##n##W] = { SKID_IN_REGISTER, n }, [X86_REG_R##n##B] = { SKID_IN_REGISTER, n }
#define MASK(n) [X86_REG_K##n] = { SKID_IN_REGISTER, SKID_X86_MASKS + (n) }
#define WIDE(n) \
	[X86_REG_XMM##n] = { SKID_IN_VECTOR, n }, [X86_REG_YMM##n] = { SKID_IN_VECTOR, n }, \
	[X86_REG_ZMM##n] = { SKID_IN_VECTOR, n }

static const struct {
	uint8_t place, number;
} registers[X86_REG_ENDING] = {
	[X86_REG_INVALID] = { SKID_IN_REGISTER, SKID_X86_ZERO }, [X86_REG_RIP] = { SKID_IN_REGISTER, SKID_X86_ZERO },
	[X86_REG_RIZ] = { SKID_IN_REGISTER, SKID_X86_ZERO },
	LETTERED(A, SKID_X86_AX), LETTERED(B, SKID_X86_BX), LETTERED(C, SKID_X86_CX), LETTERED(D, SKID_X86_DX),
	POINTER(SP), POINTER(BP), POINTER(SI), POINTER(DI),
	NUMBERED(8), NUMBERED(9), NUMBERED(10), NUMBERED(11), NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
	WIDE(0), WIDE(1), WIDE(2), WIDE(3), WIDE(4), WIDE(5), WIDE(6), WIDE(7),
	WIDE(8), WIDE(9), WIDE(10), WIDE(11), WIDE(12), WIDE(13), WIDE(14), WIDE(15),
	WIDE(16), WIDE(17), WIDE(18), WIDE(19), WIDE(20), WIDE(21), WIDE(22), WIDE(23),
	WIDE(24), WIDE(25), WIDE(26), WIDE(27), WIDE(28), WIDE(29), WIDE(30), WIDE(31),
	MASK(0), MASK(1), MASK(2), MASK(3), MASK(4), MASK(5), MASK(6), MASK(7),
};
/* clang-format on */

static struct skid_x86_operand register_operand(uint8_t number, uint8_t size)
{
	return (struct skid_x86_operand){ .place = SKID_IN_REGISTER, .size = size, .reg = number };
}

/* False for an address that cannot be computed. */
static bool convert_operand(const cs_insn *found, const cs_x86_op *from, struct skid_x86_operand *to)
{
	to->size = from->size;
	if (from->type == X86_OP_REG) {
		to->place = registers[from->reg].place;
		to->reg = registers[from->reg].number;
		to->size = to->place == SKID_IN_REGISTER && to->reg >= SKID_X86_MASKS ? 8 : to->size;
		return true;
	}
	if (from->type == X86_OP_IMM) {
		to->place = SKID_IN_CONSTANT;
		to->value = from->imm;
		return true;
	}
	const x86_op_mem *memory = &from->mem;
	to->place = SKID_IN_MEMORY;
	to->value = memory->disp + (memory->base == X86_REG_RIP ? found->address + found->size : 0);
	to->relative = memory->base == X86_REG_RIP;
	to->reg = registers[memory->base].number;
	to->index = registers[memory->index].number;
	to->scale = (uint8_t)memory->scale;
	to->thread_local = memory->segment == X86_REG_FS;
	return registers[memory->base].place == SKID_IN_REGISTER &&
	       registers[memory->index].place == SKID_IN_REGISTER && memory->segment != X86_REG_GS &&
	       found->detail->x86.addr_size == 8;
}

/* Nearly all vector instructions write their first operand and nothing else. These are the rest. */
static bool has_hidden_effects(const cs_insn *found)
{
	static const char *const names[] = { "pcmpistr", "pcmpestr", "maskmov", "gather", "scatter" };
	for (size_t i = 0; i < SKID_COUNT(names); i++) {
		if (strstr(found->mnemonic, names[i]))
			return true;
	}
	return false;
}

/* Beside the packed instructions, only scalar moves and arithmetic are modelled. */
static uint8_t vector_action(const cs_insn *found, const struct skid_x86_instruction *instruction)
{
	const struct skid_x86_operand *first = instruction->operands;
	uint8_t action = instruction->action;
	bool is_evex = skid_x86_is_evex((struct skid_bytes){ found->bytes, found->size }), is_plain = !is_evex;
	for (unsigned i = 0; i < instruction->operand_count; i++)
		is_plain &= first[i].size <= 16 && first[i].place != SKID_IN_NOTHING;
	if (action == SKID_DO_COMPARE_REAL || action == SKID_DO_FORGET_FLAGS)
		return is_plain ? action : SKID_DO_FORGET_FLAGS;
	/* Capstone scales the short displacements of some EVEX instructions wrongly. */
	if (has_hidden_effects(found) || (is_evex && first->place == SKID_IN_MEMORY && first->value))
		return SKID_DO_STOP;
	bool moves = action == SKID_DO_VECTOR_MOVE || action == SKID_DO_VECTOR_MOVE_SCALAR;
	if (!is_plain || action == SKID_DO_STOP || (moves && instruction->operand_count != 2))
		return SKID_DO_FORGET;
	return action == SKID_DO_VECTOR_JOIN && first->place == SKID_IN_MEMORY ? SKID_DO_VECTOR_HIGH_HALF : action;
}

/* Makes explicit what the encoding implies, and turns away rare forms. */
static void complete(const cs_insn *found, struct skid_x86_instruction *out)
{
	const cs_x86 *x86 = &found->detail->x86;
	struct skid_x86_operand *operands = out->operands;
	uint8_t size = found->id == X86_INS_CDQE || found->id == X86_INS_CQO ? 8 : 4;
	bool is_narrow = x86->prefix[2] == X86_PREFIX_OPSIZE && !(x86->rex & 8);
	switch (out->action) {
	case SKID_DO_MOVE_SIGNED:
		if (!out->operand_count) {
			operands[0] = register_operand(SKID_X86_AX, size);
			operands[1] = register_operand(SKID_X86_AX, size / 2);
		}
		break;
	case SKID_DO_SPREAD_SIGN:
		operands[0] = register_operand(SKID_X86_DX, size);
		operands[1] = register_operand(SKID_X86_AX, size);
		break;
	case SKID_DO_STORE_STRING:
	case SKID_DO_MOVE_STRING:
		out->detail = x86->prefix[0] != 0;
		break;
	case SKID_DO_VECTOR_MOVE:
		if (out->detail == 4 && (operands[0].size == 8 || operands[1].size == 8))
			out->detail = 8; /* Capstone calls some forms of movq movd. */
		break;
	case SKID_DO_PUSH:
	case SKID_DO_POP:
	case SKID_DO_LEAVE:
	case SKID_DO_JUMP_IF:
	case SKID_DO_JUMP:
	case SKID_DO_CALL:
	case SKID_DO_RETURN:
		out->action = is_narrow ? SKID_DO_STOP : out->action;
		operands[0].size = 8;
		operands[0].relative |= operands[0].place == SKID_IN_CONSTANT && out->action >= SKID_DO_JUMP_IF &&
					out->action != SKID_DO_RETURN;
		break;
	default:
		break;
	}
}

void skid_x86_decode(struct skid_disassembler *disassembler, struct skid_bytes code, uint64_t address,
		     struct skid_x86_instruction *out)
{
	*out = (struct skid_x86_instruction){ .address = address, .size = (uint8_t)code.size };
	memcpy(out->bytes, code.data, code.size);
	if (skid_x86_decode_packed(code, out))
		return;
	const cs_insn *found = skid_disassemble_in_detail(disassembler, code, address);
	if (!found || found->id >= X86_INS_ENDING)
		return;
	out->size = (uint8_t)found->size;
	const cs_x86 *x86 = &found->detail->x86;
	out->action = meanings[found->id].action;
	out->detail = meanings[found->id].detail;
	out->operand_count = SKID_MIN(x86->op_count, SKID_COUNT(out->operands));
	if (out->action == SKID_DO_NOTHING)
		return;

	bool computable = true, has_vector = false;
	for (unsigned i = 0; i < out->operand_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];
		computable &= convert_operand(found, operand, &out->operands[i]);
		has_vector |= operand->type == X86_OP_REG && operand->size >= 16;
	}
	has_vector |= out->action == SKID_DO_TRUNCATE_REAL; /* It may take memory to a general register. */
	/* These are MMX, and the string instruction that is also named movsd. */
	bool is_namesake =
		out->detail && out->action >= SKID_DO_VECTOR_MOVE && out->action < SKID_DO_FORGET && !has_vector;
	if (!computable || is_namesake)
		out->action = SKID_DO_STOP;
	else if (has_vector)
		out->action = vector_action(found, out);
	complete(found, out);
}
