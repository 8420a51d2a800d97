#include "decode/trail.h"

#include <capstone.h>

enum {
	ALL_REGISTERS = 0xffff,
	CANARY_OFFSET = 0x28, /* From %fs, or from %gs in the kernel. */
	MAX_LOOK_BACK = 64,
};

struct skid_trail_instruction {
	struct skid_trail_step address; /* What it accesses, or else what it puts in a register. */
	enum skid_access_kind access;
	uint16_t written; /* A bit for each DWARF register. */
	bool defines; /* The one that it writes gets `address`, or what lies there. */
	bool is_target; /* Of a jump. */
};

/* By DWARF number: the whole register, then its parts. */
static const x86_reg registers[][5] = {
#define LETTERED(x) \
	{ \
		X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H \
	}
#define NAMED(x) \
	{ \
		X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L \
	}
#define NUMBERED(n) \
	{ \
		X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B \
	}
	LETTERED(A), LETTERED(D), LETTERED(C),	LETTERED(B),  NAMED(SI),    NAMED(DI),	  NAMED(BP),	NAMED(SP),
	NUMBERED(8), NUMBERED(9), NUMBERED(10), NUMBERED(11), NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
};

static uint16_t number_of(unsigned name, size_t parts)
{
	for (uint16_t number = 0; name != X86_REG_INVALID && number < SKID_COUNT(registers); number++) {
		for (size_t part = 0; part < parts; part++) {
			if (registers[number][part] == name)
				return number;
		}
	}
	return SKID_NO_REGISTER;
}

static uint16_t bit_of(unsigned name)
{
	uint16_t number = number_of(name, SKID_COUNT(*registers));
	return (uint16_t)(number == SKID_NO_REGISTER ? 0 : 1 << number);
}

static bool in_group(const cs_insn *insn, uint8_t group)
{
	return memchr(insn->detail->groups, group, insn->detail->groups_count);
}

/* Nothing is known of the registers after a call, or of code that only a jump reaches. */
static uint16_t registers_written(const cs_insn *insn)
{
	if (in_group(insn, X86_GRP_CALL) || in_group(insn, X86_GRP_RET) || in_group(insn, X86_GRP_INT) ||
	    insn->id == X86_INS_JMP || insn->id == X86_INS_CMPXCHG)
		return ALL_REGISTERS;
	const cs_detail *detail = insn->detail;
	uint16_t written = 0;
	for (size_t i = 0; i < detail->regs_write_count; i++)
		written |= bit_of(detail->regs_write[i]);
	for (const cs_x86_op *op = detail->x86.operands; op < detail->x86.operands + detail->x86.op_count; op++)
		written |= op->type == X86_OP_REG && op->access != CS_AC_READ ? bit_of(op->reg) : 0;
	return written;
}

static bool read_address(const cs_insn *insn, const x86_op_mem *memory, struct skid_trail_step *out)
{
	out->base = number_of(memory->base, 1);
	out->displacement = memory->disp + (memory->base == X86_REG_RIP ? (int64_t)(insn->address + insn->size) : 0);
	out->is_indexed = memory->index != X86_REG_INVALID;
	return memory->segment != X86_REG_FS && memory->segment != X86_REG_GS &&
	       (out->base != SKID_NO_REGISTER || memory->base == X86_REG_RIP || memory->base == X86_REG_INVALID);
}

static struct skid_trail_instruction simplify(const cs_insn *insn)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const cs_x86_op *to = x86->operands, *memory = NULL;
	for (const cs_x86_op *op = to; op < to + x86->op_count && !memory; op++)
		memory = op->type == X86_OP_MEM && insn->id != X86_INS_NOP ? op : NULL;
	struct skid_trail_instruction result = { .address.vaddr = insn->address, .written = registers_written(insn) };
	bool moves = (insn->id == X86_INS_MOV || insn->id == X86_INS_LEA) && to->type == X86_OP_REG &&
		     number_of(to->reg, 1) != SKID_NO_REGISTER;
	if (memory && read_address(insn, &memory->mem, &result.address)) {
		result.address.loads = insn->id != X86_INS_LEA;
		result.access = result.address.loads ? SKID_ACCESS_DATA : SKID_ACCESS_NONE;
		result.defines = moves;
	} else if (memory) {
		bool is_canary = memory->mem.disp == CANARY_OFFSET && !memory->mem.base && !memory->mem.index;
		result.access = is_canary ? SKID_ACCESS_CANARY : SKID_ACCESS_NONE;
	} else if (moves && to[1].type == X86_OP_REG) {
		result.address.base = number_of(to[1].reg, 1);
		result.defines = result.address.base != SKID_NO_REGISTER;
	} else if (insn->id == X86_INS_PUSH || insn->id == X86_INS_POP || insn->id == X86_INS_RET ||
		   insn->id == X86_INS_LEAVE) {
		result.access = SKID_ACCESS_STACK;
	}
	return result;
}

static struct skid_trail_instruction *instruction_at(const struct skid_trail_function *function, uint64_t vaddr)
{
	struct skid_trail_instruction *all = function->instructions.items;
	size_t index = SKID_PARTITION_POINT(i, 0, function->instructions.count, all[i].address.vaddr < vaddr);
	return index < function->instructions.count && all[index].address.vaddr == vaddr ? &all[index] : NULL;
}

bool skid_trail_function_read(struct skid_trail_function *function, struct skid_disassembler *disassembler,
			      struct skid_elf_region code)
{
	SKID_AUTO(skid_vec) SKID_VEC(uint64_t) targets = { 0 };
	for (const cs_insn *insn;
	     code.bytes.size && (insn = skid_disassemble_in_detail(disassembler, code.bytes, code.vaddr));) {
		const cs_x86_op *target = insn->detail->x86.operands;
		if (!SKID_VEC_PUSH(&function->instructions, simplify(insn)) ||
		    (in_group(insn, X86_GRP_JUMP) && target->type == X86_OP_IMM &&
		     !SKID_VEC_PUSH(&targets, (uint64_t)target->imm)))
			return false;
		code = (struct skid_elf_region){ { code.bytes.data + insn->size, code.bytes.size - insn->size },
						 code.vaddr + insn->size };
	}
	SKID_VEC_EACH(target, &targets) {
		struct skid_trail_instruction *instruction = instruction_at(function, *target);
		if (instruction)
			instruction->is_target = true;
	}
	return true;
}

void skid_trail_function_cleanup(struct skid_trail_function *function)
{
	SKID_VEC_FREE(&function->instructions);
}

enum skid_access_kind skid_trail_at(const struct skid_trail_function *function, uint64_t vaddr, struct skid_trail *out)
{
	const struct skid_trail_instruction *sampled = instruction_at(function, vaddr), *at = sampled;
	if (!sampled)
		return SKID_ACCESS_NONE;
	out->steps[0] = sampled->address;
	out->count = 1;
	while (at > function->instructions.items && !at->is_target && sampled - at < MAX_LOOK_BACK &&
	       out->count < SKID_MAX_TRAIL) {
		uint16_t base = out->steps[out->count - 1].base;
		if (base == SKID_NO_REGISTER || ((--at)->written >> base & 1 && !at->defines))
			break;
		if (at->written >> base & 1)
			out->steps[out->count++] = at->address;
	}
	return sampled->access;
}
