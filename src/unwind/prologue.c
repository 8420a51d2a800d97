#include "unwind/prologue.h"

#include <elf.h>

#include "cfi/cfi.h"

enum {
	LONGEST_PROLOGUE = 96,
	LONGEST_FUNCTION = 1 << 16,
	FRAME_RECORD = 16, /* The return address and the saved frame pointer. */
	PROBED_PAGE = 4096,
};

/*
 * The code is searched and not decoded. A chance match can only spoil the size, which the return address then shows,
 * or make us give up.
 */

/* Whether it has `sub %reg,%rsp` as for alloca, `and $N,%rsp`, or `cmp %reg,%rsp` as in a loop of stack probes. */
static bool has_varying_frame(const uint8_t *code, size_t size)
{
	for (const uint8_t *at = code; at + 3 <= code + size; at++) {
		bool is_wide = (at[0] & ~4) == 0x48;
		if (is_wide && (((at[1] == 0x29 || at[1] == 0x39) && (at[2] & 0xc7) == 0xc4) ||
				((at[1] == 0x83 || at[1] == 0x81) && at[2] == 0xe4)))
			return true;
		/* clang's alloca computes in another register, and ends with `mov %reg,%rsp`. %rbp is an epilogue. */
		if (is_wide && at[1] == 0x89 && (at[2] & 0xc7) == 0xc4 && (at[0] != 0x48 || at[2] != 0xec))
			return true;
	}
	return false;
}

/* The sum of `sub $N,%rsp`, of which only stack probes have more than one. */
static uint64_t bytes_reserved(const uint8_t *code, size_t size)
{
	uint64_t total = 0;
	for (const uint8_t *at = code; at + 4 <= code + size; at++) {
		uint64_t amount = !memcmp(at, "\x48\x83\xec", 3)       ? at[3]
				  : !memcmp(at, "\x48\x83\xc4\x80", 4) ? 128
				  : !memcmp(at, "\x48\x81\xec", 3) && at + 7 <= code + size
					  ? *(const skid_u32 *)(at + 3)
					  : 0;
		total += amount;
		if (amount && amount != PROBED_PAGE)
			break;
	}
	return total;
}

static uint64_t bytes_pushed(const struct skid_cfi_row *row)
{
	int64_t lowest = -FRAME_RECORD;
	for (size_t i = 0; i < row->rule_count; i++) {
		if (row->rules[i].how == SKID_CFI_AT_CFA)
			lowest = SKID_MIN(lowest, row->rules[i].offset);
	}
	return -lowest - FRAME_RECORD;
}

bool skid_step_find_frame_pointer(const struct skid_step *step, const struct skid_cfi_row *row)
{
	const struct skid_arch *arch = step->arch;
	struct skid_frame_state *state = step->state;
	if (arch->elf_machine != EM_X86_64 || row->cfa.base != arch->fp || row->cfa.offset != FRAME_RECORD)
		return false;
	uint64_t pc = state->regs[arch->pc] - !state->interrupted, start, end;
	struct skid_mapped_code here = skid_step_code_at(step, pc);
	const struct skid_cfi *cfi = here.elf ? skid_cfi_of(here.binary) : NULL;
	if (!cfi || !skid_cfi_function_bounds(cfi, here.vaddr, &start, &end))
		return false;
	struct skid_bytes code = skid_step_code_at(step, pc - (here.vaddr - start)).bytes;
	size_t prologue = SKID_MIN(here.vaddr - start, LONGEST_PROLOGUE);
	/* The cold part of a function has no prologue of its own. */
	if (end - start > SKID_MIN(code.size, LONGEST_FUNCTION) || !memmem(code.data, prologue, "\x48\x89\xe5", 3) ||
	    has_varying_frame(code.data, end - start))
		return false;

	/* At a call the stack is aligned, and a compiler may have pushed one word for that alone. */
	uint64_t size = bytes_pushed(row) + bytes_reserved(code.data, prologue), return_address;
	uint64_t fp = state->regs[arch->sp] + (state->interrupted ? size : SKID_ALIGN_UP(size, 16));
	if (!skid_stack_read(step->memory, fp + 8, &return_address) ||
	    !skid_step_follows_call_x86_64(step, return_address))
		return false;
	skid_state_set(state, arch->fp, fp);
	return true;
}
