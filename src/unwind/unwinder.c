#include "unwind/unwinder.h"

#include <elf.h>

#include "unwind/expression.h"
#include "unwind/go.h"
#include "unwind/prologue.h"
#include "unwind/rules.h"
#include "unwind/step.h"

struct skid_unwinder {
	const struct skid_arch *arch;
	bool is_live;
	struct skid_locator locator;
	struct skid_code_copies copies;
	struct skid_rules rules;
};

struct skid_unwinder *skid_unwinder_new(const struct skid_arch *arch, bool is_live)
{
	struct skid_unwinder *unwinder = calloc(1, sizeof(*unwinder));
	if (unwinder) {
		unwinder->arch = arch;
		unwinder->is_live = is_live;
		unwinder->rules.arch = arch;
	}
	return unwinder;
}

void skid_unwinder_free(struct skid_unwinder *unwinder)
{
	if (!unwinder)
		return;
	skid_rules_cleanup(&unwinder->rules);
	free(unwinder->copies.pages);
	free(unwinder);
}

/* Where the stack pointer is not exact, the frame pointer points at the place where the row says it was saved. */
static enum skid_stack_end cfa_from_frame_record(const struct skid_step *step, const struct skid_cfi_row *row,
						 uint64_t *cfa)
{
	const struct skid_frame_state *state = step->state;
	unsigned fp = step->arch->fp;
	for (size_t i = 0; i < row->rule_count; i++) {
		if (row->rules[i].reg == fp && row->rules[i].how == SKID_CFI_AT_CFA && skid_state_knows(state, fp)) {
			*cfa = state->regs[fp] - row->rules[i].offset;
			return SKID_STACK_COMPLETE;
		}
	}
	return SKID_STACK_NO_RULES;
}

SKID_INLINE enum skid_stack_end find_cfa(const struct skid_step *step, const struct skid_cfi_row *row, uint64_t *cfa)
{
	const struct skid_frame_state *state = step->state;
	if (SKID_UNLIKELY(state->sp_is_floor) && row->cfa.base != step->arch->fp)
		return cfa_from_frame_record(step, row, cfa);
	if (SKID_UNLIKELY(row->cfa.how == SKID_CFI_IS_EXPRESSION))
		return skid_expression_evaluate(&row->cfa, state, step->memory, NULL, cfa);
	if (SKID_UNLIKELY(!skid_state_knows(state, row->cfa.base)) && !skid_step_find_frame_pointer(step, row))
		return SKID_STACK_NO_RULES;
	*cfa = state->regs[row->cfa.base] + row->cfa.offset;
	return SKID_STACK_COMPLETE;
}

enum recovery {
	RECOVERED,
	UNKNOWN,
	OUT_OF_REACH
};

SKID_INLINE enum recovery recover(const struct skid_step *step, const struct skid_cfi_rule *rule, uint64_t cfa,
				  uint64_t *value)
{
	const struct skid_frame_state *state = step->state;
	uint64_t address = cfa + rule->offset;
	if (SKID_UNLIKELY(rule->how != SKID_CFI_AT_CFA)) {
		if (rule->how == SKID_CFI_IS_REGISTER && skid_state_knows(state, rule->base)) {
			address = state->regs[rule->base];
		} else if (rule->how == SKID_CFI_AT_EXPRESSION || rule->how == SKID_CFI_IS_EXPRESSION) {
			enum skid_stack_end end = skid_expression_evaluate(rule, state, step->memory, &cfa, &address);
			if (end != SKID_STACK_COMPLETE)
				return end == SKID_STACK_TOO_DEEP ? OUT_OF_REACH : UNKNOWN;
		} else if (rule->how != SKID_CFI_IS_CFA) {
			return UNKNOWN;
		}
		*value = address;
		if (rule->how != SKID_CFI_AT_EXPRESSION)
			return RECOVERED;
	}
	/* Compilers leave the rule standing after an epilogue has popped the register, which is right again by then. */
	if (SKID_UNLIKELY(address < state->regs[step->arch->sp])) {
		*value = state->regs[rule->reg];
		return state->interrupted && skid_state_knows(state, rule->reg) ? RECOVERED : UNKNOWN;
	}
	return skid_stack_read(step->memory, address, value) ? RECOVERED : OUT_OF_REACH;
}

SKID_INLINE enum skid_stack_end step_by_row(const struct skid_step *step, const struct skid_cfi_row *row)
{
	const struct skid_arch *arch = step->arch;
	struct skid_frame_state *state = step->state;
	uint64_t cfa = 0;
	enum skid_stack_end end = find_cfa(step, row, &cfa);
	if (SKID_UNLIKELY(end != SKID_STACK_COMPLETE))
		return end;

	/* Where calls leave the return address in a register, it is still there until a row says otherwise. */
	uint64_t link = 1ULL << row->return_address_reg, return_address = state->regs[row->return_address_reg];
	uint64_t known = state->known & (arch->callee_saved | (row->return_address_reg == arch->pc ? 0 : link));
	uint64_t values[SKID_MAX_DWARF_REGS], sp = cfa;
	for (size_t i = 0; i < row->rule_count; i++) {
		const struct skid_cfi_rule *rule = &row->rules[i];
		values[i] = 0;
		enum recovery recovery = recover(step, rule, cfa, &values[i]);
		if (SKID_UNLIKELY(recovery == OUT_OF_REACH))
			return SKID_STACK_TOO_DEEP;
		known = recovery == RECOVERED ? known | 1ULL << rule->reg : known & ~(1ULL << rule->reg);
		if (rule->reg == row->return_address_reg)
			return_address = values[i];
		else if (rule->reg == arch->sp)
			sp = values[i];
	}
	if (SKID_UNLIKELY(!(known & link)))
		return SKID_STACK_BAD_FRAME;
	return_address &= arch->address_mask;
	if (SKID_UNLIKELY(!return_address))
		return SKID_STACK_COMPLETE;

	/* A signal handler may run on another stack; otherwise only an innermost function can have an empty frame. */
	bool progress = row->is_signal_frame || sp > state->regs[arch->sp] ||
			(sp == state->regs[arch->sp] && state->interrupted);
	if (SKID_UNLIKELY(!progress || !skid_step_code_mapping(step, return_address - !row->is_signal_frame)))
		return SKID_STACK_BAD_FRAME;

	for (size_t i = 0; i < row->rule_count; i++)
		state->regs[row->rules[i].reg] = values[i];
	state->known = known & ~link;
	skid_state_set(state, arch->sp, sp);
	skid_state_set(state, arch->pc, return_address);
	state->interrupted = row->is_signal_frame;
	state->sp_is_floor = false;
	return SKID_STEP_TAKEN;
}

static enum skid_stack_end step_without_rules(const struct skid_step *step)
{
	return step->arch->elf_machine == EM_X86_64 ? skid_step_without_rules_x86_64(step)
						    : skid_step_without_rules_arm64(step);
}

static SKID_COLD enum skid_stack_end step_in_jit_code(const struct skid_step *step, struct skid_binary *binary,
						      uint64_t address)
{
	struct skid_published_code code = skid_binary_published_code(binary, address, step->state->time);
	struct skid_cfi_row row;
	enum skid_stack_end end = code.frames.size && skid_cfi_published_row(&code, address, &row)
					  ? step_by_row(step, &row)
					  : SKID_STACK_NO_RULES;
	return end == SKID_STEP_TAKEN || end == SKID_STACK_TOO_DEEP ? end : step_without_rules(step);
}

SKID_INLINE enum skid_stack_end take_step(struct skid_unwinder *unwinder, const struct skid_step *step)
{
	uint64_t address = step->state->regs[step->arch->pc] - !step->state->interrupted;
	const struct skid_mapping *mapping = skid_step_code_mapping(step, address);
	if (SKID_UNLIKELY(!mapping))
		return SKID_STACK_NO_BINARY;
	if (SKID_UNLIKELY(mapping->binary->identity.kind == SKID_BINARY_ANONYMOUS))
		return step_in_jit_code(step, mapping->binary, address);

	const struct skid_exit *place = skid_rules_at(&unwinder->rules, mapping->binary, address - mapping->bias);
	if (SKID_LIKELY(place->kind == SKID_EXIT_HAS_ROW))
		return step_by_row(step, &place->row);
	if (place->kind == SKID_EXIT_NO_ROW)
		return step_without_rules(step);
	return place->kind == SKID_EXIT_ROOT ? SKID_STEP_AT_ROOT : SKID_STACK_NO_BINARY;
}

SKID_INLINE struct skid_walk_frame frame_now(const struct skid_unwinder *unwinder, const struct skid_frame_state *state)
{
	const struct skid_arch *arch = unwinder->arch;
	uint64_t mixed = 0;
	for (uint64_t left = unwinder->is_live ? state->known & arch->callee_saved : 0; left; left &= left - 1)
		mixed = (mixed << 7 | mixed >> 57) ^ state->regs[__builtin_ctzll(left)];
	return (struct skid_walk_frame){ state->regs[arch->pc], state->regs[arch->sp], (uint32_t)(mixed ^ mixed >> 32),
					 state->interrupted };
}

/* NULL unless @address is code of a binary. It is valid until the locator's next use. */
SKID_INLINE const struct skid_locator_slot *lasting_code_at(const struct skid_step *step, uint64_t address)
{
	const struct skid_locator_slot *slot = skid_locate_slot(step->locator, step->task, false, address);
	return slot->lasting_binary && slot->stretch.mapping->executable ? slot : NULL;
}

/*
 * The hot loop: takes the steps whose rows are plain and whose frames lie whole in memory, as step_by_row() would.
 * Whatever else it meets, it leaves to that.
 */
static void take_plain_steps(struct skid_unwinder *unwinder, const struct skid_step *step, struct skid_walk *walk)
{
	const struct skid_arch arch = *unwinder->arch;
	const struct skid_stack_memory memory = *step->memory;
	struct skid_frame_state *state = &walk->state;
	uint64_t sp = state->regs[arch.sp], address = state->regs[arch.pc] - !state->interrupted;
	const struct skid_locator_slot *code = lasting_code_at(step, address);
	if (!code || state->sp_is_floor || sp < memory.start)
		return;
	for (size_t most = SKID_MIN(walk->frames.capacity, SKID_MAX_USER_FRAMES); walk->frames.count < most;) {
		const struct skid_exit *way =
			skid_rules_at(&unwinder->rules, code->lasting_binary, address - code->bias);
		if (!way->saved || !skid_state_knows(state, way->row.cfa.base))
			return;
		uint64_t cfa = state->regs[way->row.cfa.base] + way->row.cfa.offset;
		if (cfa - memory.start > memory.bytes.size || cfa < sp ||
		    cfa - sp < (uint64_t) - (int64_t)way->lowest_offset)
			return;
		const uint8_t *frame = memory.bytes.data + (cfa - memory.start);
		uint64_t return_address = *(const skid_u64 *)(frame + way->return_offset) & arch.address_mask;
		address = return_address - 1;
		if (address - code->stretch.start >= code->stretch.size && !(code = lasting_code_at(step, address)))
			return;

		for (const struct skid_cfi_rule *rule = way->row.rules, *end = rule + way->row.rule_count; rule < end;
		     rule++)
			state->regs[rule->reg] = *(const skid_u64 *)(frame + rule->offset);
		state->known =
			((state->known & arch.callee_saved) | way->saved) & ~(1ULL << way->row.return_address_reg);
		skid_state_set(state, arch.sp, sp = cfa);
		skid_state_set(state, arch.pc, return_address);
		state->interrupted = false;
		walk->frames.items[walk->frames.count++] = frame_now(unwinder, state);
	}
}

enum skid_stack_end skid_unwind_further(struct skid_unwinder *unwinder, const struct skid_task *task,
					const struct skid_stack_memory *memory, struct skid_walk *walk)
{
	const struct skid_step step = { unwinder->arch, task,	      &unwinder->locator,
					memory,		&walk->state, unwinder->is_live ? &unwinder->copies : NULL };
	for (;;) {
		take_plain_steps(unwinder, &step, walk);
		enum skid_stack_end end = take_step(unwinder, &step);
		if (end != SKID_STEP_TAKEN) {
			walk->reached_root = end == SKID_STEP_AT_ROOT;
			return walk->reached_root ? SKID_STACK_COMPLETE : end;
		}
		/* A handler returns to the first byte of the signal trampoline, which no call precedes. */
		walk->frames.items[walk->frames.count - 1].interrupted |= walk->state.interrupted;
		if (walk->frames.count == SKID_MAX_USER_FRAMES ||
		    !SKID_VEC_PUSH(&walk->frames, frame_now(unwinder, &walk->state)))
			return SKID_STACK_TOO_LONG;
	}
}

static void load_registers(const struct skid_arch *arch, const struct skid_regs *regs, struct skid_frame_state *state)
{
	uint64_t by_perf_number[64];
	const skid_u64 *value = regs->values;
	for (uint64_t left = regs->mask; left; left &= left - 1)
		by_perf_number[__builtin_ctzll(left)] = *value++;

	*state = (struct skid_frame_state){ .interrupted = true };
	for (unsigned reg = 0; reg < arch->dwarf_reg_count; reg++) {
		if (regs->mask >> arch->perf_reg_of[reg] & 1)
			skid_state_set(state, reg, by_perf_number[arch->perf_reg_of[reg]]);
	}
}

/*
 * The kernel's workers (io_uring, vhost) never had one. Others lose it inside exec and exit: a system call's own stack
 * page has just been used, so if that cannot be read, the address space is gone.
 */
static bool has_no_user_stack(struct skid_unwinder *unwinder, const struct skid_task *task,
			      const struct skid_sample *sample, const struct skid_frame_state *state)
{
	if (sample->user_stack.size || (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL)
		return false;
	const struct skid_arch *arch = unwinder->arch;
	const struct skid_step step = { .arch = arch, .task = task, .locator = &unwinder->locator };
	struct skid_mapped_code code = skid_step_code_at(&step, state->regs[arch->pc] - arch->syscall_size);
	return !skid_step_code_mapping(&step, state->regs[arch->pc]) ||
	       skid_code_starts_with(&code, arch->syscall, arch->syscall_size);
}

/* Each step needs the one before it, so a cold copy would be fetched line by line. The last walk says where to look. */
static void prefetch_frames(const struct skid_walk *last, const struct skid_stack_memory *copy)
{
	SKID_VEC_EACH(frame, &last->frames) {
		uint64_t offset = frame->sp - copy->start;
		if (offset - 64 < copy->bytes.size - 64 && copy->bytes.size > 64) {
			__builtin_prefetch(copy->bytes.data + offset - 8);
			__builtin_prefetch(copy->bytes.data + offset - 56);
		}
	}
	for (size_t offset = 0; offset < SKID_MIN(copy->bytes.size, 1024); offset += 64)
		__builtin_prefetch(copy->bytes.data + offset);
}

enum skid_stack_end skid_unwind_sample(struct skid_unwinder *unwinder, const struct skid_task *task,
				       const struct skid_sample *sample, struct skid_walk *walk)
{
	const struct skid_arch *arch = unwinder->arch;
	if (sample->user_regs.abi == PERF_SAMPLE_REGS_ABI_NONE) {
		walk->frames.count = 0;
		return SKID_STACK_COMPLETE;
	}
	load_registers(arch, &sample->user_regs, &walk->state);
	const struct skid_stack_memory copy = { walk->state.regs[arch->sp], sample->user_stack };
	prefetch_frames(walk, &copy);
	walk->frames.count = 0;
	if (!skid_state_knows(&walk->state, arch->pc) || !skid_state_knows(&walk->state, arch->sp))
		return SKID_STACK_NO_RULES;
	if (!SKID_VEC_PUSH(&walk->frames, frame_now(unwinder, &walk->state)))
		return SKID_STACK_TOO_LONG;
	if (sample->user_regs.abi != PERF_SAMPLE_REGS_ABI_64)
		return SKID_STACK_NO_RULES;

	walk->state.time = sample->time;
	walk->spans_stacks = false;
	if (has_no_user_stack(unwinder, task, sample, &walk->state)) {
		walk->frames.count = 0;
		return SKID_STACK_COMPLETE;
	}
	enum skid_stack_end end = skid_unwind_further(unwinder, task, &copy, walk);
	if (SKID_UNLIKELY(end == SKID_STACK_NO_RULES) &&
	    skid_go_add_goroutine(&(struct skid_step){ .arch = arch, .task = task, .locator = &unwinder->locator },
				  sample, walk))
		return SKID_STACK_COMPLETE;
	/* A copy that ends at a page boundary was stopped by a page that could not be read. */
	bool stopped_early = !copy.bytes.size || (copy.start + copy.bytes.size) % 4096 == 0;
	return end == SKID_STACK_TOO_DEEP && stopped_early ? SKID_STACK_UNREADABLE : end;
}

void skid_walk_to_callchain(const struct skid_walk *walk, enum skid_stack_end end, const struct skid_sample *sample,
			    struct skid_buf *chain)
{
	size_t kernel_count = skid_sample_kernel_chain(sample);
	skid_buf_add(chain, sample->callchain, kernel_count * sizeof(uint64_t));

	skid_u64 *start = (void *)skid_buf_reserve(chain, (walk->frames.count * 2 + 3) * sizeof(*start)), *at = start;
	if (!start)
		return;
	SKID_VEC_EACH(frame, &walk->frames) {
		if (frame->interrupted)
			*at++ = PERF_CONTEXT_USER;
		*at++ = frame->pc;
	}
	if (!walk->frames.count && (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER) {
		*at++ = PERF_CONTEXT_USER;
		*at++ = sample->ip;
	}
	if (end != SKID_STACK_COMPLETE)
		*at++ = SKID_CUT_MARKER + end;
	chain->size += (at - start) * sizeof(*at);
}
