/* x86.h: x86-64 instructions in a form that is quick to run, on a processor whose state is partly known. */
#pragma once

#include "decode/instruction.h"
#include "follow/memory.h"

/* Registers are numbered as instructions encode them. */
enum {
	SKID_X86_AX,
	SKID_X86_CX,
	SKID_X86_DX,
	SKID_X86_BX,
	SKID_X86_SP,
	SKID_X86_BP,
	SKID_X86_SI,
	SKID_X86_DI,
	SKID_X86_ZERO = 16, /* Stands for an absent base or index. */
	SKID_X86_MASKS, /* k0 to k7 are kept with the general registers. */
	SKID_X86_REGISTERS = SKID_X86_MASKS + 8,
	SKID_X86_VECTORS = 32,
	SKID_X86_VECTOR_BYTES = 64,
	SKID_X86_XOR_TABLE = 0x66,
	SKID_X86_LONGEST = 15,
};

/* clang-format off */
enum skid_x86_action {
	SKID_DO_STOP, /* Its effects are not modelled. */
	SKID_DO_NOTHING,
	SKID_DO_MOVE, SKID_DO_MOVE_SIGNED, SKID_DO_ADDRESS, SKID_DO_MOVE_IF, SKID_DO_SET_IF, SKID_DO_SPREAD_SIGN,
	SKID_DO_EXCHANGE, SKID_DO_EXCHANGE_ADD, SKID_DO_COMPARE_EXCHANGE, SKID_DO_PUSH, SKID_DO_POP, SKID_DO_LEAVE,
	SKID_DO_ADD, SKID_DO_ADD_CARRY, SKID_DO_SUBTRACT, SKID_DO_SUBTRACT_BORROW, SKID_DO_COMPARE, SKID_DO_INCREMENT,
	SKID_DO_DECREMENT, SKID_DO_NEGATE,
	SKID_DO_AND, SKID_DO_OR, SKID_DO_XOR, SKID_DO_TEST, SKID_DO_NOT, SKID_DO_AND_NOT, SKID_DO_CLEAR_LOWEST,
	SKID_DO_MASK_LOWEST, SKID_DO_CLEAR_HIGH, SKID_DO_SWAP_BYTES,
	SKID_DO_SHIFT_LEFT, SKID_DO_SHIFT_RIGHT, SKID_DO_SHIFT_SIGNED, SKID_DO_ROTATE_LEFT, SKID_DO_ROTATE_RIGHT,
	SKID_DO_MULTIPLY, SKID_DO_MULTIPLY_SIGNED, SKID_DO_DIVIDE, SKID_DO_DIVIDE_SIGNED,
	SKID_DO_BIT_TEST, SKID_DO_BIT_SET, SKID_DO_BIT_RESET, SKID_DO_BIT_FLIP,
	SKID_DO_LOWEST_BIT, SKID_DO_HIGHEST_BIT, SKID_DO_TRAILING_ZEROS, SKID_DO_LEADING_ZEROS, SKID_DO_COUNT_BITS,
	SKID_DO_STORE_STRING, SKID_DO_MOVE_STRING,
	SKID_DO_VECTOR_MOVE, SKID_DO_VECTOR_MOVE_SCALAR, SKID_DO_VECTOR_JOIN, SKID_DO_VECTOR_HIGH_HALF,
	SKID_DO_CLEAR_UPPER, SKID_DO_TEST_MASKS,
	SKID_DO_COMPARE_REAL, SKID_DO_ADD_REAL, SKID_DO_SUBTRACT_REAL, SKID_DO_MULTIPLY_REAL, SKID_DO_DIVIDE_REAL,
	SKID_DO_LESSER_REAL, SKID_DO_GREATER_REAL, SKID_DO_RESIZE_REAL, SKID_DO_TO_REAL, SKID_DO_TRUNCATE_REAL,
	SKID_DO_FORGET, /* The first operand becomes unknown. */
	SKID_DO_FORGET_FLAGS,
	SKID_DO_PACKED_MOVE, SKID_DO_PACKED_SPREAD, SKID_DO_PACKED_SIGNS, SKID_DO_PACKED_SHUFFLE,
	SKID_DO_PACKED_PICK, SKID_DO_PACKED_LOGIC, SKID_DO_PACKED_LEAST,
	SKID_DO_PACKED_ADD, SKID_DO_PACKED_COMPARE, SKID_DO_PACKED_COMPARE_UNSIGNED, SKID_DO_PACKED_TEST,
	SKID_DO_JUMP_IF, SKID_DO_JUMP, SKID_DO_CALL, SKID_DO_RETURN,
};
/* clang-format on */

enum skid_x86_place {
	SKID_IN_NOTHING, /* Absent, or a register that is not modelled. */
	SKID_IN_REGISTER,
	SKID_IN_HIGH_BYTE,
	SKID_IN_VECTOR,
	SKID_IN_CONSTANT,
	SKID_IN_MEMORY,
};

struct skid_x86_operand {
	uint64_t value; /* A constant or a displacement. */
	uint8_t place, size, reg, index, scale;
	bool thread_local;
	bool relative; /* The value moves with the instruction. */
};

struct skid_x86_instruction {
	uint64_t address;
	uint8_t bytes[SKID_X86_LONGEST], size;
	uint8_t action, operand_count;
	uint8_t detail; /* A condition as it is encoded; the bytes of a vector that count; or whether it repeats. */
	struct skid_x86_packing {
		uint8_t width, element, function, mask;
		bool zeroing, clears_rest;
	} packed;
	struct skid_x86_operand operands[3]; /* The destination is first. */
};

struct skid_x86 {
	uint64_t ip, flags, known_flags;
	uint64_t regs[SKID_X86_REGISTERS];
	uint64_t unknown_bits[SKID_X86_REGISTERS];
	struct skid_x86_vector {
		union {
			uint8_t bytes[SKID_X86_VECTOR_BYTES];
			uint64_t words[SKID_X86_VECTOR_BYTES / 8];
		};
		uint64_t known; /* A bit for each byte. */
	} vectors[SKID_X86_VECTORS];
	uint64_t thread_pointer; /* 0 until it is needed. */
	struct skid_memory_view *memory;
	bool unsure; /* This instruction has read something unknown, so what it writes is unknown. */
	bool stuck;
};

/** Bytes that are no instruction give SKID_DO_STOP. */
void skid_x86_decode(struct skid_disassembler *disassembler, struct skid_bytes code, uint64_t address,
		     struct skid_x86_instruction *out);

/** Part of that: fills in @out, which has its address, if @bytes start with a packed instruction that is modelled. */
bool skid_x86_decode_packed(struct skid_bytes bytes, struct skid_x86_instruction *out);

/** Starts from a thread's general registers, in the order above. Vectors and masks are unknown. */
void skid_x86_start(struct skid_x86 *cpu, struct skid_memory_view *memory, const uint64_t regs[static SKID_X86_ZERO],
		    uint64_t ip, uint64_t flags);

enum skid_x86_outcome {
	SKID_X86_WENT_ON,
	SKID_X86_BRANCHED,
	SKID_X86_STUCK, /* What comes next is not certain, and the state is of no more use. */
};

enum skid_x86_outcome skid_x86_execute(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction);
