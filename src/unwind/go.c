#include "unwind/go.h"

#include "cfi/go.h"

enum {
	CALL = 0xe8,
	CALL_SIZE = 5,
	LEA_SIZE = 7,
	LONGEST_PARENT = 8 << 10, /* A closure's code lies next to that of the function that it is in. */
	LONGEST_SET_UP = 256, /* From taking its address to the call. */
};

static bool function_at(const struct skid_step *step, uint64_t address, struct skid_go_function *out, uint64_t *vaddr)
{
	struct skid_mapped_code code = skid_step_code_at(step, address);
	*vaddr = code.vaddr;
	return code.elf && skid_go_function_of(code.binary, code.vaddr, out);
}

bool skid_go_switches_stack(const struct skid_step *step, uint64_t address)
{
	struct skid_go_function function;
	uint64_t vaddr;
	return function_at(step, address, &function, &vaddr) && function.switches_stack;
}

/* Where the direct call before @return_address leads; 0 if there is none. */
static uint64_t callee_before(const struct skid_step *step, uint64_t return_address)
{
	struct skid_bytes call = skid_step_code_at(step, return_address - CALL_SIZE).bytes;
	if (call.size < CALL_SIZE || *call.data != CALL)
		return 0;
	return return_address + (int32_t) * (const skid_u32 *)(call.data + 1);
}

/* Whether the call before @return_address is one of the function that holds @address. */
static bool returns_from(const struct skid_step *step, uint64_t return_address, uint64_t address)
{
	struct skid_go_function function;
	uint64_t vaddr;
	return function_at(step, address, &function, &vaddr) &&
	       callee_before(step, return_address) == address - vaddr + function.start;
}

/* The return address of the first call of @callee that starts in the @size bytes at @start; 0 if there is none. */
static uint64_t first_call(const struct skid_step *step, uint64_t start, uint64_t size, uint64_t callee)
{
	struct skid_bytes code = skid_step_code_at(step, start).bytes;
	for (size_t i = 0; i < SKID_MIN(size, code.size); i++) {
		if (code.data[i] == CALL && callee_before(step, start + i + CALL_SIZE) == callee)
			return start + i + CALL_SIZE;
	}
	return 0;
}

/* Whether `lea OFFSET(%rip),REGISTER` at @address takes the address of @closure, or of a record that holds it. */
static bool takes_address(const uint8_t *at, uint64_t address, uint64_t closure, const struct skid_mapped_code *code)
{
	if ((at[0] & 0xfb) != 0x48 || at[1] != 0x8d || (at[2] & 0xc7) != 5)
		return false;
	uint64_t distance = address + LEA_SIZE + (int32_t) * (const skid_u32 *)(at + 3) - closure;
	struct skid_bytes record = skid_elf_loaded_at(code->elf, code->vaddr + distance).bytes;
	return !distance || (record.size >= 8 && *(const skid_u64 *)record.data == code->vaddr);
}

/* The call of @systemstack that passes it the closure which runs at @inner. */
static uint64_t call_with_closure(const struct skid_step *step, uint64_t inner, uint64_t systemstack)
{
	struct skid_go_function function;
	uint64_t vaddr, found = 0;
	if (!function_at(step, inner, &function, &vaddr) || !strstr(function.name, ".func"))
		return 0;
	uint64_t closure = inner - vaddr + function.start, first = closure - LONGEST_PARENT;
	struct skid_mapped_code code = skid_step_code_at(step, closure), near = skid_step_code_at(step, first);
	for (size_t i = 0; i + LEA_SIZE <= SKID_MIN(near.bytes.size, 2 * (size_t)LONGEST_PARENT); i++) {
		uint64_t call = takes_address(near.bytes.data + i, first + i, closure, &code)
					? first_call(step, first + i, LONGEST_SET_UP, systemstack)
					: 0;
		if (call && found && call != found)
			return 0;
		found = call ?: found;
	}
	return found;
}

/* The call of @systemstack in the function that returns to @outer, if that has only one. */
static uint64_t only_call(const struct skid_step *step, uint64_t outer, uint64_t systemstack)
{
	struct skid_go_function function;
	uint64_t vaddr, start = callee_before(step, outer);
	if (!start || !function_at(step, start, &function, &vaddr) || vaddr != function.start)
		return 0;
	uint64_t end = start + (function.end - function.start),
		 call = first_call(step, start, end - start, systemstack);
	return call && call < end && !first_call(step, call, end - call, systemstack) ? call : 0;
}

/*
 * Before Go 1.21 systemstack has no frame, so frame pointers skip its caller, and go from @inner by way of @address
 * straight to @outer. Gives the return address in that caller, or 0.
 */
static uint64_t find_skipped(const struct skid_step *step, uint64_t inner, uint64_t address, uint64_t outer)
{
	struct skid_go_function function;
	uint64_t vaddr;
	if (!function_at(step, address, &function, &vaddr) || strcmp(function.name, "runtime.systemstack") != 0)
		return 0;
	uint64_t systemstack = address - vaddr + function.start;
	return only_call(step, outer, systemstack) ?: call_with_closure(step, inner, systemstack);
}

static bool add_frame(struct skid_walk *walk, uint64_t pc)
{
	struct skid_walk_frame frame = { .pc = pc, .sp = walk->frames.items[walk->frames.count - 1].sp };
	return pc && walk->frames.count < SKID_MAX_USER_FRAMES && SKID_VEC_PUSH(&walk->frames, frame);
}

static uint64_t place_of(const struct skid_walk_frame *frame)
{
	return frame->pc - !frame->interrupted;
}

/* Frame pointers skip the caller of a function that has no frame, so each switch must be seen to have its own. */
static bool follow_chain(const struct skid_step *step, const skid_u64 *chain, const skid_u64 *end,
			 struct skid_walk *walk)
{
	for (uint64_t vaddr;; chain++) {
		const struct skid_walk_frame *last = &walk->frames.items[walk->frames.count - 1];
		struct skid_go_function function;
		if (!function_at(step, place_of(last), &function, &vaddr))
			return false;
		if (skid_go_is_root(&function))
			return true;
		if (chain == end)
			return false;
		bool skips = function.switches_stack && !returns_from(step, *chain, place_of(last));
		if (skips && (walk->frames.count < 2 ||
			      !add_frame(walk, find_skipped(step, place_of(last - 1), place_of(last), *chain))))
			return false;
		if (!add_frame(walk, *chain))
			return false;
	}
}

bool skid_go_add_goroutine(const struct skid_step *step, const struct skid_sample *sample, struct skid_walk *walk)
{
	size_t count = walk->frames.count;
	const struct skid_walk_frame *last = &walk->frames.items[count - 1];
	if (!sample->callchain_count || !skid_go_switches_stack(step, place_of(last)))
		return false;
	const skid_u64 *chain = sample->callchain, *end = chain + sample->callchain_count;
	while (chain < end && *chain != (uint64_t)PERF_CONTEXT_USER)
		chain++;
	if (end - chain < 2)
		return false;
	/* The chain lacks the switch itself if the code that it called has no frame. Then its caller comes first. */
	const skid_u64 *own = chain + 1;
	while (own < end && *own != last->pc)
		own++;
	if (own == end && !returns_from(step, end - chain > 2 ? chain[2] : 0, place_of(last)))
		return false;
	if (!(walk->spans_stacks = follow_chain(step, own < end ? own + 1 : chain + 2, end, walk)))
		walk->frames.count = count;
	return walk->spans_stacks;
}
