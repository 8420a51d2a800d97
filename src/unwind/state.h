/* state.h: the registers and stack memory that a walk works on. */
#pragma once

#include "arch/arch.h"

/** The registers in one frame. */
struct skid_frame_state {
	uint64_t regs[SKID_MAX_DWARF_REGS]; /* By DWARF number. */
	uint64_t known; /* A bit for each register whose value is right. */
	uint64_t time; /* Of the sample, which tells what JIT code an address held. */
	bool interrupted; /* The pc is the next instruction to run, and not a return address. */
	bool sp_is_floor; /* The stack pointer is only a lower bound. */
};

/** Part of a stack. */
struct skid_stack_memory {
	uint64_t start;
	struct skid_bytes bytes;
};

SKID_INLINE bool skid_stack_read(const struct skid_stack_memory *memory, uint64_t address, uint64_t *out)
{
	uint64_t offset = address - memory->start;
	if (SKID_UNLIKELY(offset >= memory->bytes.size || memory->bytes.size - offset < sizeof(*out)))
		return false;
	*out = *(const skid_u64 *)(memory->bytes.data + offset);
	return true;
}

SKID_INLINE bool skid_state_knows(const struct skid_frame_state *state, uint64_t reg)
{
	return reg < SKID_MAX_DWARF_REGS && (state->known >> reg & 1);
}

SKID_INLINE void skid_state_set(struct skid_frame_state *state, unsigned reg, uint64_t value)
{
	state->regs[reg] = value;
	state->known |= 1ULL << reg;
}
