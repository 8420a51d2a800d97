/* code.h: a run of machine code as instructions, from Capstone or, for what that lacks, from objdump. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "decode/instruction.h"

enum skid_flow {
	SKID_FLOW_NEXT,
	SKID_FLOW_CALL,
	SKID_FLOW_RETURN,
	SKID_FLOW_JUMP,
	SKID_FLOW_CONDITIONAL,
	SKID_FLOW_COUNT,
};

struct skid_code_line {
	uint64_t address;
	struct skid_bytes bytes;
	const char *mnemonic, *operands; /* Prefixes are part of the mnemonic. */
	enum skid_flow flow;
	bool has_target; /* It is a direct call or jump. */
	uint64_t target;
};

/** Zero-initialise. The lines cover every byte, in order. */
struct skid_code {
	SKID_VEC(struct skid_code_line) lines;
	struct skid_arena arena;
};

struct skid_code_options {
	const char *objdump; /* A program to use for everything, or NULL. */
	bool intel_syntax;
};

/** Zero-initialise, and set the options. It keeps Capstone open, which is slow to set up. One thread at a time. */
struct skid_code_reader {
	const struct skid_code_options *options;
	struct skid_disassembler *disassembler;
	uint16_t elf_machine; /* The disassembler's. */
};

static inline void skid_code_reader_cleanup(struct skid_code_reader *reader)
{
	skid_disassembler_free(SKID_TAKE(reader->disassembler));
}

/**
 * Disassembles @region, whose bytes must outlive @code.
 * If only some instructions cannot be decoded, they become "(bad)" bytes and @notes says so.
 */
SKID_MUST_USE struct skid_error *skid_code_read(struct skid_code *code, uint16_t elf_machine,
						struct skid_elf_region region, struct skid_code_reader *reader,
						struct skid_notes *notes);

/** The same from objdump's @listing, which is changed. @elf_machine must be one that skid_code_read() takes. */
SKID_MUST_USE struct skid_error *skid_code_read_listing(struct skid_code *code, uint16_t elf_machine,
							struct skid_elf_region region, char *listing);

/** The index of the line that holds @address; the count of lines if none does. */
size_t skid_code_line_at(const struct skid_code *code, uint64_t address);

void skid_code_cleanup(struct skid_code *code);
