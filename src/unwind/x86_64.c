/*
 * Steps through x86-64 code that has no CFI.
 *
 * The frame pointer may belong to an outer function, and following it would then skip callers. So it is trusted only
 * when no other return address lies on the stack before its frame record, or when the call that made that record
 * shows that it is ours.
 */
#include "unwind/go.h"
#include "unwind/step.h"
#include "unwind/v8.h"

enum {
	AX = 0,
	SP = 7,
	FP = 6,
	PC = 16,
	LONGEST_CALL = 8,
	LONGEST_SCAN = 64 << 10
};

#define STARTS_WITH(code, literal) skid_code_starts_with(code, literal, sizeof(literal) - 1)
#define ENDBR64 "\xf3\x0f\x1e\xfa"

struct call {
	bool found;
	uint64_t target; /* 0 for an indirect call. */
};

/* The length of the instruction `call *operand` that starts at @at. */
static size_t indirect_call_length(const uint8_t *at, size_t available)
{
	if (at[0] != 0xff || (at[1] & 0x38) != 0x10)
		return 0;
	unsigned mode = at[1] >> 6, base = at[1] & 7;
	bool has_index = mode != 3 && base == 4;
	if (has_index && available > 2)
		base = at[2] & 7;
	return 2 + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/* The call that ends at @return_address, in code that can be read. */
static struct call call_before(const struct skid_step *step, uint64_t return_address)
{
	struct skid_mapped_code code = skid_step_code_at(step, return_address - LONGEST_CALL);
	if (code.bytes.size < LONGEST_CALL)
		return (struct call){ 0 };
	const uint8_t *end = code.bytes.data + LONGEST_CALL;
	if (end[-5] == 0xe8) {
		uint64_t target = return_address + (int32_t) * (const skid_u32 *)(end - 4);
		if (skid_step_code_mapping(step, target))
			return (struct call){ true, target };
	}
	for (size_t length = 2; length < LONGEST_CALL; length++) {
		if (indirect_call_length(end - length, length) == length)
			return (struct call){ true, 0 };
	}
	return (struct call){ 0 };
}

bool skid_step_follows_call_x86_64(const struct skid_step *step, uint64_t return_address)
{
	return call_before(step, return_address).found;
}

static enum skid_stack_end step_frameless(const struct skid_step *step, unsigned words_pushed)
{
	uint64_t slot = step->state->regs[SP] + words_pushed * 8, return_address;
	if (!skid_stack_read(step->memory, slot, &return_address))
		return SKID_STACK_TOO_DEEP;
	return skid_step_to(step, return_address, slot + 8, NULL);
}

/* A lazy PLT stub pushes up to two words, neither of which is the address of code. */
static enum skid_stack_end step_from_plt(const struct skid_step *step)
{
	enum skid_stack_end end = SKID_STACK_NO_RULES;
	for (unsigned words = 0; words <= 2 && end == SKID_STACK_NO_RULES; words++)
		end = step_frameless(step, words);
	return end;
}

/* How many words an interrupted function has pushed, where its next instruction shows that; else -1. */
static int words_pushed_at(const struct skid_mapped_code *code)
{
	if (STARTS_WITH(code, "\xc3") || STARTS_WITH(code, "\x55\x48\x89\xe5") || STARTS_WITH(code, ENDBR64 "\x55"))
		return 0; /* ret, or the start of `push %rbp; mov %rsp,%rbp` */
	/* _init and _fini are wrapped in `sub $8,%rsp` and `add $8,%rsp`. */
	if (skid_code_is_in(code, ".init") || skid_code_is_in(code, ".fini"))
		return !STARTS_WITH(code, "\x48\x83\xec\x08") && !STARTS_WITH(code, ENDBR64);
	return STARTS_WITH(code, "\x48\x89\xe5") ? 1 : -1;
}

/* glibc's CFI for clone stops at the system call, as two threads return from it: `test %rax,%rax; jl; jz; ret`. */
static bool returns_from_clone(const struct skid_mapped_code *code)
{
	return STARTS_WITH(code, "\x48\x85\xc0\x7c") && code->bytes.size >= 8 && code->bytes.data[5] == 0x74 &&
	       code->bytes.data[7] == 0xc3;
}

static bool leads_here(const struct skid_step *step, struct call call)
{
	return call.target && skid_step_runs_into(step, call.target, step->state->regs[PC] - !step->state->interrupted);
}

/* A goroutine's first function returns, as if called, to the second byte of runtime.goexit: `nop; call; nop`. */
static bool starts_goroutine(const struct skid_step *step, uint64_t return_address)
{
	struct skid_mapped_code code = skid_step_code_at(step, return_address - 1);
	return STARTS_WITH(&code, "\x90\xe8") && code.bytes.size > 6 && code.bytes.data[6] == 0x90 &&
	       skid_elf_find_section(code.elf, ".go.buildinfo");
}

static bool frame_record_is_ours(const struct skid_step *step, uint64_t return_address)
{
	const struct skid_frame_state *state = step->state;
	struct call own = call_before(step, return_address);
	if (!own.found && skid_step_code_at(step, return_address - 1).elf)
		return !state->interrupted && starts_goroutine(step, return_address);
	uint64_t own_start = leads_here(step, own) ? own.target : 0;

	for (uint64_t slot = state->regs[SP], word; slot < state->regs[FP]; slot += 8) {
		if (!skid_stack_read(step->memory, slot, &word))
			return false;
		struct call rival = call_before(step, word);
		if (!rival.found)
			continue;
		/* Locals hold return addresses left by earlier calls, so a rival counts only if it may be nearer. */
		bool may_be_live = state->interrupted && !rival.target; /* The frame may be half made. */
		if (!own_start || may_be_live || (rival.target > own_start && leads_here(step, rival)))
			return false;
	}
	return true;
}

/*
 * An interrupted builtin may have no frame, and then a return address is on top of the stack. One that is left there by
 * an earlier call is told apart by the code that comes before this place.
 */
static enum skid_stack_end step_from_v8_builtin(const struct skid_step *step, const struct skid_mapped_code *code)
{
	static const char prologue[] = "\x55\x48\x89\xe5", epilogue[] = "\x48\x89\xec\x5d";
	uint64_t top;
	if (!step->state->interrupted || !skid_stack_read(step->memory, step->state->regs[SP], &top))
		return skid_step_by_frame_pointer(step);
	struct skid_mapped_code caller = skid_step_code_at(step, top);
	if (!caller.binary || (caller.elf && !call_before(step, top).found))
		return skid_step_by_frame_pointer(step);

	struct skid_bytes before = skid_v8_builtin_before(code);
	if (!before.data)
		return SKID_STACK_NO_RULES;
	if (!memmem(before.data, before.size, prologue, sizeof(prologue) - 1))
		return step_frameless(step, 0);
	/* A builtin is called by JIT code or by a builtin, so any other return address is an old one. */
	if (!memmem(before.data, before.size, epilogue, sizeof(epilogue) - 1) ||
	    (caller.elf && !skid_code_is_v8_builtin(&caller)))
		return skid_step_by_frame_pointer(step);
	return SKID_STACK_NO_RULES;
}

static enum skid_stack_end step_in_file(const struct skid_step *step, const struct skid_mapped_code *code)
{
	const struct skid_frame_state *state = step->state;
	if (skid_go_switches_stack(step, state->regs[PC] - !state->interrupted))
		return SKID_STACK_NO_RULES;
	if (!state->interrupted && starts_goroutine(step, state->regs[PC]))
		return SKID_STEP_AT_ROOT;
	if (state->interrupted && skid_code_is_in_plt(code))
		return step_from_plt(step);
	if (state->interrupted && returns_from_clone(code) && skid_state_knows(state, AX))
		return state->regs[AX] ? step_frameless(step, 0) : SKID_STEP_AT_ROOT;
	if (state->interrupted && words_pushed_at(code) >= 0)
		return step_frameless(step, words_pushed_at(code));
	if (skid_code_is_v8_builtin(code))
		return step_from_v8_builtin(step, code);

	uint64_t word;
	if (skid_state_knows(state, FP) && state->regs[FP] - state->regs[SP] < LONGEST_SCAN) {
		if (!skid_stack_read(step->memory, state->regs[FP] + 8, &word))
			return SKID_STACK_TOO_DEEP;
		if (frame_record_is_ours(step, word))
			return skid_step_by_frame_pointer(step);
	}
	if (state->interrupted && skid_stack_read(step->memory, state->regs[SP], &word) &&
	    leads_here(step, call_before(step, word)))
		return step_frameless(step, 0);
	return SKID_STACK_NO_RULES;
}

/* The stubs behind `python -X perf` keep no frame pointer: they push one word of padding, around their one call. */
static int words_pushed_by_python_stub(const struct skid_step *step)
{
	for (int words = !step->state->interrupted; words <= 1; words++) {
		uint64_t word;
		if (!skid_stack_read(step->memory, step->state->regs[SP] + words * 8, &word))
			break;
		const struct skid_mapping *caller = skid_step_code_mapping(step, word);
		struct call call = call_before(step, word);
		/* A direct call may have ended in a tail call to the stub. */
		if (caller && call.found && (!call.target || !step->state->interrupted) &&
		    strstr(caller->binary->name, "python"))
			return words;
	}
	return -1;
}

/* JIT code is in no file. It is taken from a jitdump, or else from the process. */
static struct skid_bytes jit_code_at(const struct skid_step *step, struct skid_binary *binary, uint64_t pc)
{
	struct skid_published_code code =
		binary ? skid_binary_published_code(binary, pc, step->state->time) : (struct skid_published_code){ 0 };
	if (pc - code.start < code.bytes.size)
		return (struct skid_bytes){ code.bytes.data + (pc - code.start), code.bytes.size - (pc - code.start) };
	return step->copies ? skid_code_copy(step->copies, step->task, pc, step->state->time)
			    : (struct skid_bytes){ 0 };
}

/*
 * In a prologue and at `ret`, the frame pointer is the caller's. The code may have changed since the sample, so it and
 * the stack must agree. With no code to go by, only a frame pointer that has just been pushed can be told.
 */
static int words_pushed_by_jit_code(const struct skid_step *step, struct skid_binary *binary)
{
	const struct skid_frame_state *state = step->state;
	uint64_t word;
	if (!state->interrupted || !skid_stack_read(step->memory, state->regs[SP], &word))
		return -1;
	struct skid_mapped_code code = { .bytes = jit_code_at(step, binary, state->regs[PC]) };
	int words = code.bytes.size					     ? words_pushed_at(&code)
		    : skid_state_knows(state, FP) && word == state->regs[FP] ? 1
									     : -1;
	bool agrees = words >= 0 && skid_stack_read(step->memory, state->regs[SP] + words * 8, &word) &&
		      skid_step_code_mapping(step, word);
	return agrees ? words : -1;
}

enum skid_stack_end skid_step_without_rules_x86_64(const struct skid_step *step)
{
	const struct skid_frame_state *state = step->state;
	struct skid_mapped_code code = skid_step_code_at(step, state->regs[PC]);
	if (code.elf)
		return step_in_file(step, &code);
	bool record_on_top = skid_state_knows(state, FP) && state->regs[FP] == state->regs[SP];
	if (record_on_top)
		return skid_step_by_frame_pointer(step);
	int words = words_pushed_by_python_stub(step);
	if (words < 0)
		words = words_pushed_by_jit_code(step, code.binary);
	return words >= 0 ? step_frameless(step, words) : skid_step_by_frame_pointer(step);
}
