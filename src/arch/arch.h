/* arch.h: what differs between processors, chosen by the recording and not by this machine. */
#pragma once

#include "base/base.h"

enum {
	SKID_MAX_DWARF_REGS = 33
};

struct skid_arch {
	const char *name;
	uint16_t elf_machine;
	const char *const *reg_names; /* By perf's register number, as `script` prints them. */
	size_t reg_name_count;

	/* For unwinding; dwarf_reg_count is 0 where that is not supported. */
	uint8_t dwarf_reg_count;
	uint8_t perf_reg_of[SKID_MAX_DWARF_REGS]; /* By DWARF number. */
	uint8_t sp, fp, pc, return_address; /* DWARF numbers. */
	uint64_t callee_saved; /* A bit for each DWARF register that survives a call. */
	const char *syscall; /* The bytes of that instruction. */
	uint8_t syscall_size;
	uint64_t address_mask; /* Clears what pointer authentication adds to a return address. */
};

/** By a `uname -m` name. One that is unknown, or NULL, gives an entry with no registers. */
const struct skid_arch *skid_arch_named(const char *name);
const struct skid_arch *skid_arch_of_host(void);

/** The sample_regs_user mask that unwinding needs. */
uint64_t skid_arch_unwind_regs(const struct skid_arch *arch);
