/* step.h: what the ways of finding one caller have in common. Private to the unwinder. */
#pragma once

#include "perfdata/account.h"
#include "process/locator.h"
#include "unwind/code_copies.h"
#include "unwind/state.h"

/* A step ends the walk with a skid_stack_end, or gives this, with the state moved to the caller. */
#define SKID_STEP_TAKEN SKID_STACK_END_COUNT
/* Or this, in code that says it has no caller. */
#define SKID_STEP_AT_ROOT (SKID_STACK_END_COUNT + 1)

struct skid_step {
	const struct skid_arch *arch;
	const struct skid_task *task;
	struct skid_locator *locator;
	const struct skid_stack_memory *memory;
	struct skid_frame_state *state; /* Changed only by a step that is taken. */
	struct skid_code_copies *copies; /* NULL unless the task runs on this machine now. */
};

/** The executable mapping at @address, or NULL. */
SKID_INLINE const struct skid_mapping *skid_step_code_mapping(const struct skid_step *step, uint64_t address)
{
	const struct skid_mapping *mapping = skid_locate(step->locator, step->task, false, address);
	return mapping && mapping->executable ? mapping : NULL;
}

/** Code as its binary holds it. */
struct skid_mapped_code {
	struct skid_binary *binary;
	const struct skid_elf *elf; /* NULL if the code cannot be read; then nothing below is set. */
	uint64_t vaddr;
	struct skid_bytes bytes; /* From that address on. */
};

struct skid_mapped_code skid_step_code_at(const struct skid_step *step, uint64_t address);

bool skid_code_starts_with(const struct skid_mapped_code *code, const char *bytes, size_t size);
bool skid_code_is_in(const struct skid_mapped_code *code, const char *section);
bool skid_code_is_in_plt(const struct skid_mapped_code *code);

/** Whether a call to the runtime address @target can lead to @pc without passing code that has CFI. */
bool skid_step_runs_into(const struct skid_step *step, uint64_t target, uint64_t pc);

/** Moves to a caller of which only these three registers are known. */
enum skid_stack_end skid_step_to(const struct skid_step *step, uint64_t pc, uint64_t sp, const uint64_t *fp);

/** Steps over the frame record (saved frame pointer, then return address) that the frame pointer points at. */
enum skid_stack_end skid_step_by_frame_pointer(const struct skid_step *step);

/** Whether @return_address follows a call. */
bool skid_step_follows_call_x86_64(const struct skid_step *step, uint64_t return_address);

/* Steps for code that has no CFI. */
enum skid_stack_end skid_step_without_rules_x86_64(const struct skid_step *step);
enum skid_stack_end skid_step_without_rules_arm64(const struct skid_step *step);
