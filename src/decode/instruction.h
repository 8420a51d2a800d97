/* instruction.h: the instruction at a place in a binary, through Capstone, which is loaded on first use. */
#pragma once

#include "elf/binary.h"

/** One thread at a time. */
struct skid_disassembler;

/** Valid until the next call. `bytes` is empty if the code is not at hand or is no instruction. */
struct skid_instruction {
	struct skid_bytes bytes;
	const char *mnemonic, *operands;
};

SKID_MUST_USE struct skid_error *skid_disassembler_new(uint16_t elf_machine, struct skid_disassembler **out);
void skid_disassembler_free(struct skid_disassembler *disassembler);
SKID_DEFINE_AUTO(skid_disassembler);

/** @binary may be NULL. @address is where the code ran, for the targets of jumps. */
struct skid_instruction skid_disassemble(struct skid_disassembler *disassembler, struct skid_binary *binary,
					 uint64_t offset, uint64_t address);

/** One that also describes operands, with the destination first. */
SKID_MUST_USE struct skid_error *skid_disassembler_new_detailed(uint16_t elf_machine, struct skid_disassembler **out);

/** Capstone's own form of the instruction that @code starts with, valid until the next call; or NULL. */
const struct cs_insn *skid_disassemble_in_detail(struct skid_disassembler *disassembler, struct skid_bytes code,
						 uint64_t address);

/** The first instruction of @code. */
struct skid_instruction skid_disassemble_bytes(struct skid_disassembler *disassembler, struct skid_bytes code,
					       uint64_t address);

/** Has no effect but on x86-64. */
void skid_disassembler_use_intel_syntax(struct skid_disassembler *disassembler);
