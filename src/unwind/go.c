#include "unwind/go.h"

#include "cfi/go.h"

enum {
	CALL_SIZE = 5,
	LEA_SIZE = 7,
	LONGEST_PARENT = 8 << 10, /* A closure's code follows that of the function that it is in. */
	LONGEST_SET_UP = 256, /* From taking its address to the call. */
};

static bool function_at(const struct skid_step *step, uint64_t address, struct skid_go_function *out, uint64_t *vaddr)
{
	struct skid_code code = skid_step_code_at(step, address);
	*vaddr = code.vaddr;
	return code.elf && skid_go_function_of(code.binary, code.vaddr, out);
}

bool skid_go_switches_stack(const struct skid_step *step, uint64_t address)
{
	struct skid_go_function function;
	uint64_t vaddr;
	return function_at(step, address, &function, &vaddr) && function.switches_stack;
}

/* Whether the call before @return_address is one of the function that holds @address. */
static bool returns_from(const struct skid_step *step, uint64_t return_address, uint64_t address)
{
	struct skid_go_function function;
	uint64_t vaddr;
	struct skid_code call = skid_step_code_at(step, return_address - CALL_SIZE);
	return call.bytes.size >= CALL_SIZE && *call.bytes.data == 0xe8 &&
	       function_at(step, address, &function, &vaddr) &&
	       return_address + (int32_t) * (const skid_u32 *)(call.bytes.data + 1) == address - vaddr + function.start;
}

/* Whether `lea OFFSET(%rip),REGISTER` at @address takes the address of @closure, or of a record that holds it. */
static bool takes_address(const uint8_t *at, uint64_t address, uint64_t closure, const struct skid_code *code)
{
	if ((at[0] & 0xfb) != 0x48 || at[1] != 0x8d || (at[2] & 0xc7) != 5)
		return false;
	uint64_t distance = address + LEA_SIZE + (int32_t) * (const skid_u32 *)(at + 3) - closure;
	struct skid_bytes record = skid_elf_loaded_at(code->elf, code->vaddr + distance).bytes;
	return !distance || (record.size >= 8 && *(const skid_u64 *)record.data == code->vaddr);
}

/*
 * Before Go 1.21 systemstack has no frame, so frame pointers skip its caller. That is the function which passes it the
 * closure that runs at @inner. Gives the return address there, or 0.
 */
static uint64_t find_passer(const struct skid_step *step, uint64_t inner, uint64_t systemstack)
{
	struct skid_go_function function;
	uint64_t vaddr;
	if (!function_at(step, inner, &function, &vaddr) || !strstr(function.name, ".func"))
		return 0;
	uint64_t closure = inner - vaddr + function.start, first = closure - LONGEST_PARENT;
	struct skid_code code = skid_step_code_at(step, closure), before = skid_step_code_at(step, first);
	for (size_t i = LONGEST_PARENT - LEA_SIZE; before.bytes.size > LONGEST_PARENT && i--;) {
		if (!takes_address(before.bytes.data + i, first + i, closure, &code))
			continue;
		for (size_t call = i; call < SKID_MIN(i + LONGEST_SET_UP, LONGEST_PARENT); call++) {
			if (before.bytes.data[call] == 0xe8 &&
			    returns_from(step, first + call + CALL_SIZE, systemstack))
				return first + call + CALL_SIZE;
		}
	}
	return 0;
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
		if (skips &&
		    (walk->frames.count < 2 || !add_frame(walk, find_passer(step, place_of(last - 1), place_of(last)))))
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
