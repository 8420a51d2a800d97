#include "follow/follower.h"

#include <elf.h>
#include <errno.h>
#include <sys/resource.h>

#include "base/map.h"
#include "follow/x86.h"

enum {
	LONGEST_PATH = 6144, /* In instructions. The thread waits meanwhile. */
	MOST_DECODES = 192, /* In one burst, once it has its least length. Decoding is the slowest part. */
	CACHED_INSTRUCTIONS = 1 << 17,
	WITNESS_BYTES = 256,
	BRANCHES_A_CHECK = 32,
	PAGE = 4096,
};

/* Processes load one binary at different addresses, so an instruction moves to where it is needed, by whole pages. */
struct cached {
	struct cached *next[2]; /* Where it last led, when not taken and when taken. Only a guess. */
	uint32_t burst; /* The latest that ran it. */
	struct skid_x86_instruction instruction;
};

struct skid_follower {
	struct skid_disassembler *disassembler;
	struct cached *cache;
	size_t cached;
	struct skid_map by_address;
	struct skid_map by_bytes;

	uint32_t burst;
	unsigned decodes;
	enum skid_burst_stop stop;
	long switches; /* Of this thread, when the burst began. */
	size_t path_length;
	struct cached *path[LONGEST_PATH]; /* The distinct instructions of this burst. */
	struct skid_branch branches[SKID_LONGEST_BURST];
	struct skid_memory_view memory;
};

struct skid_error *skid_follower_new(struct skid_follower **out)
{
	struct skid_follower *follower = *out = calloc(1, sizeof(*follower));
	if (!follower || !(follower->cache = calloc(CACHED_INSTRUCTIONS, sizeof(*follower->cache))))
		return skid_error_nomem();
	return skid_disassembler_new_detailed(EM_X86_64, &follower->disassembler);
}

void skid_follower_free(struct skid_follower *follower)
{
	if (!follower)
		return;
	skid_disassembler_free(follower->disassembler);
	skid_map_cleanup(&follower->by_address);
	skid_map_cleanup(&follower->by_bytes);
	free(follower->cache);
	free(follower);
}

static bool is_current(struct skid_memory_view *memory, const struct skid_x86_instruction *instruction)
{
	uint8_t bytes[SKID_X86_LONGEST];
	if (skid_view_read(memory, instruction->address, bytes, instruction->size) != SKID_VIEW_KNOWN)
		return false;
	for (unsigned i = 0; i < instruction->size; i++) {
		if (bytes[i] != instruction->bytes[i])
			return false;
	}
	return true;
}

static void move_to(struct skid_x86_instruction *instruction, uint64_t address)
{
	for (size_t i = 0; i < SKID_COUNT(instruction->operands); i++)
		instruction->operands[i].value +=
			instruction->operands[i].relative ? address - instruction->address : 0;
	instruction->address = address;
}

/* Whether @cached, which may be NULL, can stand for the instruction at @address. If so, it is moved there. */
SKID_INLINE bool claim(const struct skid_follower *follower, struct cached *cached, uint64_t address)
{
	if (!cached || cached->instruction.address == address)
		return cached;
	if ((cached->instruction.address - address) % PAGE || cached->burst == follower->burst)
		return false;
	move_to(&cached->instruction, address);
	return true;
}

/* The instruction that memory holds at @address, or NULL. */
static struct cached *read_instruction(struct skid_follower *follower, uint64_t address)
{
	uint8_t bytes[SKID_X86_LONGEST] = { 0 };
	struct skid_bytes code = { bytes, sizeof(bytes) };
	if (skid_view_read(&follower->memory, address, bytes, code.size) != SKID_VIEW_KNOWN) {
		code.size = SKID_MIN(code.size, SKID_VIEW_BLOCK - address % SKID_VIEW_BLOCK);
		if (skid_view_read(&follower->memory, address, bytes, code.size) != SKID_VIEW_KNOWN)
			return NULL;
	}
	struct skid_map_entry *entry =
		skid_map_insert(&follower->by_bytes, *(skid_u64 *)bytes, *(skid_u64 *)(bytes + sizeof(bytes) - 8));
	if (!entry)
		return NULL;
	struct cached *twin = entry->pointer && ((struct cached *)entry->pointer)->instruction.size <= code.size
				      ? entry->pointer
				      : NULL;
	if (claim(follower, twin, address))
		return twin;
	struct cached *cached = entry->pointer = &follower->cache[follower->cached++];
	*cached = (struct cached){ 0 };
	if (twin) {
		cached->instruction = twin->instruction;
		move_to(&cached->instruction, address);
	} else {
		follower->decodes++;
		skid_x86_decode(follower->disassembler, code, address, &cached->instruction);
	}
	return cached;
}

/* The instruction at @address, which *@guess may be and then is. Unless @wary, what is cached is taken on trust. */
SKID_INLINE struct cached *fetch(struct skid_follower *follower, struct cached **guess, uint64_t address, bool wary)
{
	struct cached *found = *guess;
	if (!claim(follower, found, address) || (wary && !is_current(&follower->memory, &found->instruction))) {
		struct skid_map_entry *entry = skid_map_insert(&follower->by_address, address, 0);
		if (!entry)
			return NULL;
		found = entry->pointer;
		if (!claim(follower, found, address) || (wary && !is_current(&follower->memory, &found->instruction)))
			found = entry->pointer = read_instruction(follower, address);
		if (!(*guess = found))
			return NULL;
	}
	if (found->burst != follower->burst)
		follower->path[follower->path_length++] = found;
	found->burst = follower->burst;
	return found;
}

/* Code changes, and processes share addresses. One read of all that a burst ran is cheaper than many on the way. */
static bool is_path_current(struct skid_follower *follower)
{
	size_t loaded = follower->memory.count;
	for (size_t i = 0; i < follower->path_length; i++)
		skid_view_want(&follower->memory, follower->path[i]->instruction.address);
	skid_view_load_wanted(&follower->memory, loaded);
	for (size_t i = 0; i < follower->path_length; i++) {
		if (!is_current(&follower->memory, &follower->path[i]->instruction))
			return false;
	}
	return true;
}

static uint64_t type_of(const struct skid_x86_instruction *instruction)
{
	bool is_direct = instruction->operands->place == SKID_IN_CONSTANT;
	switch (instruction->action) {
	case SKID_DO_JUMP:
		return is_direct ? PERF_BR_UNCOND : PERF_BR_IND;
	case SKID_DO_CALL:
		return is_direct ? PERF_BR_CALL : PERF_BR_IND_CALL;
	case SKID_DO_RETURN:
		return PERF_BR_RET;
	default:
		return PERF_BR_COND;
	}
}

static void begin(struct skid_follower *follower, pid_t tid)
{
	if (SKID_MAX(follower->cached, follower->by_address.count) > CACHED_INSTRUCTIONS - LONGEST_PATH ||
	    !++follower->burst) {
		skid_map_cleanup(&follower->by_address);
		skid_map_cleanup(&follower->by_bytes);
		follower->by_address = follower->by_bytes = (struct skid_map){ 0 };
		follower->cached = 0;
		follower->burst = 1;
	}
	follower->path_length = follower->decodes = 0;
	follower->stop = SKID_STOP_LIMIT;
	skid_view_reset(&follower->memory, tid);
}

static enum skid_burst_stop why_stuck(const struct skid_x86 *cpu, const struct skid_x86_instruction *instruction)
{
	if (instruction->action == SKID_DO_STOP)
		return memcmp(instruction->bytes, "\x0f\x05", 2) ? SKID_STOP_UNKNOWN_INSTRUCTION
								 : SKID_STOP_SYSTEM_CALL;
	bool is_string = instruction->action == SKID_DO_STORE_STRING || instruction->action == SKID_DO_MOVE_STRING;
	return cpu->memory->has_failed || (is_string && !cpu->unsure) ? SKID_STOP_LIMIT : SKID_STOP_UNKNOWN_VALUE;
}

static long count_switches(void)
{
	struct rusage usage = { 0 };
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* Once the follower has been off its processor, the thread may have run on. */
static bool was_interrupted(const struct skid_follower *follower)
{
	return count_switches() != follower->switches;
}

/* Fills the branches from the end, and gives the number that were found before any interruption. */
static size_t run(struct skid_follower *follower, struct skid_x86 *cpu, bool wary)
{
	size_t count = 0, sure = 0;
	struct cached *first = NULL, **guess = &first;
	for (unsigned steps = 0; steps < LONGEST_PATH && count < SKID_LONGEST_BURST; steps++) {
		if (count >= SKID_LEAST_BURST && follower->decodes > MOST_DECODES)
			break;
		struct cached *cached = fetch(follower, guess, cpu->ip, wary);
		enum skid_x86_outcome outcome = cached ? skid_x86_execute(cpu, &cached->instruction) : SKID_X86_STUCK;
		if (outcome == SKID_X86_STUCK) {
			follower->stop = cached ? why_stuck(cpu, &cached->instruction) : SKID_STOP_LIMIT;
			break;
		}
		if (outcome == SKID_X86_BRANCHED)
			follower->branches[SKID_LONGEST_BURST - ++count] =
				(struct skid_branch){ cached->instruction.address, cpu->ip,
						      type_of(&cached->instruction) << SKID_FOLLOWED_TYPE_SHIFT };
		guess = &cached->next[outcome == SKID_X86_BRANCHED];
		if (count == sure + BRANCHES_A_CHECK) {
			if (was_interrupted(follower))
				return sure;
			sure = count;
		}
	}
	return was_interrupted(follower) ? sure : count;
}

static void load_registers(struct skid_x86 *cpu, struct skid_memory_view *memory, const struct skid_regs *regs)
{
	enum {
		PERF_IP = 8,
		PERF_FLAGS = 9
	};
	static const uint8_t perf_numbers[] = { 0, 2, 3, 1, 7, 6, 4, 5, 16, 17, 18, 19, 20, 21, 22, 23 };
	uint64_t general[SKID_COUNT(perf_numbers)];
	for (size_t i = 0; i < SKID_COUNT(perf_numbers); i++)
		general[i] = regs->values[__builtin_popcountll(regs->mask & ((1ULL << perf_numbers[i]) - 1))];
	skid_x86_start(cpu, memory, general, regs->values[PERF_IP], regs->values[PERF_FLAGS]);
}

struct skid_burst skid_follow(struct skid_follower *follower, uint32_t tid, const struct skid_regs *regs)
{
	if (regs->abi != PERF_SAMPLE_REGS_ABI_64 || ~regs->mask & SKID_FOLLOWER_REGS)
		return (struct skid_burst){ .end = SKID_BURST_UNREADABLE };
	struct skid_x86 cpu;
	load_registers(&cpu, &follower->memory, regs);
	begin(follower, (pid_t)tid);
	follower->switches = count_switches();

	/* Another processor may take the thread meanwhile. The top of its stack is the likeliest witness of that. */
	uint64_t top = cpu.regs[SKID_X86_SP];
	uint8_t before[WITNESS_BYTES], after[WITNESS_BYTES];
	size_t size = SKID_MIN(WITNESS_BYTES, PAGE - top % PAGE);
	if (skid_view_read(cpu.memory, top, before, size) != SKID_VIEW_KNOWN)
		return (struct skid_burst){ .end = errno == ESRCH ? SKID_BURST_MISSED : SKID_BURST_UNREADABLE };
	size_t count = run(follower, &cpu, false);
	if (!is_path_current(follower)) {
		load_registers(&cpu, &follower->memory, regs);
		begin(follower, (pid_t)tid);
		count = run(follower, &cpu, true);
	}
	bool has_moved = !skid_view_peek(cpu.memory, top, after, size) || memcmp(before, after, size) != 0;
	if (was_interrupted(follower) ? count < SKID_LEAST_BURST : has_moved)
		return (struct skid_burst){ .end = SKID_BURST_MISSED };
	return (struct skid_burst){ follower->branches + SKID_LONGEST_BURST - count, count,
				    count < SKID_LEAST_BURST ? SKID_BURST_SHORT : SKID_BURST_WHOLE, follower->stop };
}
