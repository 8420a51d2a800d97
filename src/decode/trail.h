/* trail.h: where the address that an x86-64 instruction accesses came from. Zero-initialise; one thread at a time. */
#pragma once

#include "base/vec.h"
#include "decode/instruction.h"
#include "symbol/data_types.h"

enum skid_access_kind {
	SKID_ACCESS_NONE,
	SKID_ACCESS_DATA,
	SKID_ACCESS_STACK, /* A push, a pop or a return. */
	SKID_ACCESS_CANARY,
};

/** One function, as far as it can be decoded. */
struct skid_trail_function {
	SKID_VEC(struct skid_trail_instruction) instructions;
};

/** @disassembler must be a detailed one. False when out of memory. */
SKID_MUST_USE bool skid_trail_function_read(struct skid_trail_function *function,
					    struct skid_disassembler *disassembler, struct skid_elf_region code);
void skid_trail_function_cleanup(struct skid_trail_function *function);

/** For SKID_ACCESS_DATA, fills @out. A trail stays within the straight run of code that leads to @vaddr. */
enum skid_access_kind skid_trail_at(const struct skid_trail_function *function, uint64_t vaddr, struct skid_trail *out);
