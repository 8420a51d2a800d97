/* Steps through arm64 code that has no CFI: PLT stubs, the vDSO, the return from a signal, and generated code. */
#include "unwind/step.h"

enum {
	FP = 29,
	LR = 30,
	SP = 31,
	PC = 32
};

/* In the kernel's rt_sigframe, x0 to x30, sp and pc follow a siginfo, the head of a ucontext and a fault address. */
enum {
	SAVED_REGS_OFFSET = 128 + 176 + 8
};

static bool is_signal_return(const struct skid_step *step)
{
	static const char sigreturn[] = "\x68\x11\x80\xd2\x01\x00\x00\xd4"; /* mov x8, #139; svc #0 */
	/* The thread may be at the first instruction, at the second, or inside the call. */
	for (uint64_t back = 0; back <= (step->state->interrupted ? 8 : 0); back += 4) {
		struct skid_mapped_code code = skid_step_code_at(step, step->state->regs[PC] - back);
		if (skid_code_starts_with(&code, sigreturn, sizeof(sigreturn) - 1))
			return true;
	}
	return false;
}

static enum skid_stack_end step_from_signal(const struct skid_step *step)
{
	struct skid_frame_state caller = { .interrupted = true };
	for (unsigned reg = 0; reg <= PC; reg++) {
		uint64_t value;
		if (!skid_stack_read(step->memory, step->state->regs[SP] + SAVED_REGS_OFFSET + reg * 8, &value))
			return SKID_STACK_TOO_DEEP;
		skid_state_set(&caller, reg, value);
	}
	if (!skid_step_code_mapping(step, caller.regs[PC]))
		return SKID_STACK_BAD_FRAME;
	*step->state = caller;
	return SKID_STEP_TAKEN;
}

/* Whether @return_address follows a call that can have entered @code. */
static bool returns_from(const struct skid_step *step, const struct skid_mapped_code *code, uint64_t return_address)
{
	struct skid_mapped_code call = skid_step_code_at(step, return_address - 4);
	if (call.bytes.size < 4)
		return call.binary && !call.elf;
	uint32_t instruction = *(const skid_u32 *)call.bytes.data;
	if ((instruction & 0xfc000000) != 0x94000000) /* bl */
		return (instruction & 0xfefff000) == 0xd63f0000; /* blr and its authenticating forms */
	uint64_t target = return_address - 4 + ((int32_t)(instruction << 6) >> 4);
	struct skid_mapped_code callee = skid_step_code_at(step, target);
	return call.binary != code->binary ? skid_code_is_in_plt(&callee)
					   : skid_step_runs_into(step, target, step->state->regs[PC]);
}

/* An interrupted function may not have stored a frame record. Its link register says so, unless that is stale. */
static bool is_frameless(const struct skid_step *step, const struct skid_mapped_code *code, uint64_t link)
{
	uint64_t recorded;
	if (skid_stack_read(step->memory, step->state->regs[FP] + 8, &recorded) &&
	    (recorded & step->arch->address_mask) == link)
		return false;
	uint64_t pc = step->state->regs[PC];
	bool stale = skid_step_runs_into(step, SKID_MIN(link, pc), SKID_MAX(link, pc));
	return !stale && returns_from(step, code, link);
}

enum skid_stack_end skid_step_without_rules_arm64(const struct skid_step *step)
{
	struct skid_frame_state *state = step->state;
	if (!state->sp_is_floor && is_signal_return(step))
		return step_from_signal(step);

	struct skid_mapped_code code = skid_step_code_at(step, state->regs[PC]);
	uint64_t link = state->regs[LR] & step->arch->address_mask, recorded;
	if (code.elf && state->interrupted && (skid_code_is_in_plt(&code) || is_frameless(step, &code, link))) {
		/* Only a PLT stub is sure to have left the stack pointer alone, and the first one does not. */
		enum skid_stack_end end = skid_step_to(step, link, state->regs[SP], NULL);
		bool in_first_stub = code.vaddr - skid_elf_section(code.elf, ".plt").vaddr < 32;
		state->sp_is_floor = end == SKID_STEP_TAKEN && (!skid_code_is_in_plt(&code) || in_first_stub);
		return end;
	}
	if (code.elf && skid_stack_read(step->memory, state->regs[FP] + 8, &recorded) &&
	    !returns_from(step, &code, recorded & step->arch->address_mask))
		return SKID_STACK_NO_RULES;

	/* A frame record may lie anywhere in its frame, so it does not tell where the frame ends. */
	enum skid_stack_end end = skid_step_by_frame_pointer(step);
	state->sp_is_floor |= end == SKID_STEP_TAKEN;
	return end;
}
