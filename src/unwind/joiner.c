#include "unwind/joiner.h"

#include <sched.h>

#include "base/clock.h"
#include "base/hash.h"
#include "process/memory.h"

enum {
	REMEMBERED_THREADS = 256,
	SHALLOW_BYTES = 4 << 10, /* A thread is remembered once its stack is deeper. */
	FIRST_READ = 32 << 10,
	OVERLAP_BYTES = 1 << 10, /* Of a walk with the last one, so that they have a frame in common. */
	LARGEST_READ = 8 << 20,
	/* A read this soon after a sample vouches by itself for frames this far from where the thread was. */
	PROMPT_NS = 250000,
	FAR_BYTES = 32 << 10,
	RECENT_NS = 1500000, /* Soon enough, if the frames were also known before. */
	TRUSTED_AFTER = 32, /* Reads of a thread that must agree, for a join that rests on reads alone. */
	FAMILIAR_AFTER = 12, /* Sightings of a frame that make up for other values in its registers. */
	IDLE_NS = 2000000000, /* Longer than a join waits to be judged. */
	SWITCH_SLOTS = 1 << 14,
	TOLERATED_SWITCHES = 1, /* A change of phase is one; going and coming back is two. */
};

struct known_frame {
	uint64_t pc, sp; /* The pc is 0 in an interrupted frame, where it varies. */
	uint64_t since; /* When it was first seen, in a sample or a read. */
	uint32_t fingerprint;
	uint32_t sightings; /* In samples that reached the root by themselves. */
};

struct thread {
	uint32_t tid, agreeing_reads;
	uint8_t *switches; /* By a frame's hash: how often its callers changed while it looked the same. May be NULL. */
	SKID_VEC(struct known_frame) stack; /* The latest that is known, outermost first. */
	struct skid_buf memory; /* From the process, starting at `memory_start`. */
	uint64_t memory_start, memory_time;
	uint64_t walked_from; /* If it is not 0, `stack` from this address out is what a walk of `memory` gives. */
	uint64_t walked_space;
	uint64_t last_seen;
	bool has_judged_read;
	bool memory_is_whole; /* It reaches the end of the mapping. */
};

struct skid_joiner {
	clockid_t clock;
	uint64_t tidied; /* When. */
	struct skid_buf spare; /* For the next read. */
	struct thread threads[REMEMBERED_THREADS];
};

struct skid_joiner *skid_joiner_new(clockid_t clock)
{
	struct skid_joiner *joiner = calloc(1, sizeof(*joiner));
	if (joiner)
		joiner->clock = clock;
	return joiner;
}

static void thread_cleanup(struct thread *thread)
{
	free(thread->switches);
	SKID_VEC_FREE(&thread->stack);
	skid_buf_cleanup(&thread->memory);
}

void skid_joiner_free(struct skid_joiner *joiner)
{
	for (size_t i = 0; joiner && i < REMEMBERED_THREADS; i++)
		thread_cleanup(&joiner->threads[i]);
	if (joiner)
		skid_buf_cleanup(&joiner->spare);
	free(joiner);
}

/* Forgets the threads that have ended, and the memory of those that are idle. */
static void tidy(struct skid_joiner *joiner, uint64_t now)
{
	joiner->tidied = now;
	for (struct thread *thread = joiner->threads; thread < joiner->threads + REMEMBERED_THREADS; thread++) {
		if (!thread->tid || now < SKID_MAX(thread->last_seen, thread->memory_time) + IDLE_NS)
			continue;
		skid_buf_cleanup(&thread->memory);
		thread->memory = (struct skid_buf){ 0 };
		thread->walked_from = 0;
		if (sched_getscheduler((pid_t)thread->tid) < 0) {
			thread_cleanup(thread);
			*thread = (struct thread){ 0 };
		}
	}
}

static struct thread *thread_of(struct skid_joiner *joiner, uint32_t tid, uint64_t time)
{
	if (time > joiner->tidied + IDLE_NS)
		tidy(joiner, time);
	struct thread *thread = &joiner->threads[tid % REMEMBERED_THREADS];
	if (thread->tid != tid) {
		thread_cleanup(thread);
		*thread = (struct thread){ .tid = tid };
	}
	return thread;
}

static const struct skid_walk_frame *from_root(const struct skid_walk *walk, size_t depth)
{
	return &walk->frames.items[walk->frames.count - 1 - depth];
}

static uint64_t steady_pc(const struct skid_walk_frame *frame)
{
	return frame->interrupted ? 0 : frame->pc;
}

static bool is_same(const struct known_frame *known, const struct skid_walk_frame *frame)
{
	return known->sp == frame->sp && known->pc == steady_pc(frame);
}

static size_t slot_of(const struct skid_walk_frame *frame)
{
	return skid_hash_pair(frame->sp, steady_pc(frame)) % SWITCH_SLOTS;
}

static size_t common_depth(const struct thread *thread, const struct skid_walk *walk)
{
	size_t depth = 0, limit = SKID_MIN(thread->stack.count, walk->frames.count);
	while (depth < limit && is_same(&thread->stack.items[depth], from_root(walk, depth)))
		depth++;
	return depth;
}

/* The two stacks part at @depth, so a frame that both have further in is reached by two look-alike routes. */
static void count_switches(struct thread *thread, const struct skid_walk *walk, size_t depth)
{
	for (size_t old = depth; old < thread->stack.count && depth < walk->frames.count;) {
		const struct known_frame *known = &thread->stack.items[old];
		const struct skid_walk_frame *frame = from_root(walk, depth);
		if (is_same(known, frame) && thread->switches[slot_of(frame)] <= TOLERATED_SWITCHES)
			thread->switches[slot_of(frame)]++;
		old += known->sp >= frame->sp;
		depth += known->sp <= frame->sp;
	}
}

/* @common is the common_depth() of @walk. */
static void remember(struct thread *thread, const struct skid_walk *walk, size_t common, uint64_t time,
		     bool is_sighting)
{
	thread->walked_from = 0;
	if (!thread->switches && !(thread->switches = calloc(SWITCH_SLOTS, 1)))
		return;
	thread->last_seen = time;
	count_switches(thread, walk, common);
	thread->stack.count = common;
	for (size_t depth = thread->stack.count; depth < walk->frames.count; depth++) {
		const struct skid_walk_frame *frame = from_root(walk, depth);
		if (!SKID_VEC_PUSH(&thread->stack,
				   (struct known_frame){ .pc = steady_pc(frame), .sp = frame->sp, .since = time }))
			break;
	}
	for (size_t depth = 0; depth < thread->stack.count; depth++) {
		thread->stack.items[depth].sightings += is_sighting;
		thread->stack.items[depth].fingerprint = from_root(walk, depth)->fingerprint;
	}
}

void skid_joiner_observe(struct skid_joiner *joiner, const struct skid_task *task, uint64_t time,
			 const struct skid_walk *walk)
{
	if (!walk->frames.count || walk->spans_stacks)
		return;
	bool is_deep = from_root(walk, 0)->sp - walk->frames.items[0].sp > SHALLOW_BYTES;
	if (!is_deep && joiner->threads[task->tid % REMEMBERED_THREADS].tid != task->tid)
		return;
	struct thread *thread = thread_of(joiner, task->tid, time);
	remember(thread, walk, common_depth(thread, walk), time, true);
}

/* Whether @later, which begins at @start, holds what the known stack was walked through. */
static bool is_unchanged(const struct thread *thread, const struct skid_buf *later, uint64_t start)
{
	uint64_t from = thread->walked_from, end = start + later->size;
	return later->size && from < end && thread->stack.items[0].sp <= end &&
	       end <= thread->memory_start + thread->memory.size &&
	       !memcmp(thread->memory.data + (from - thread->memory_start), later->data + (from - start), end - from);
}

static void read_stack(struct skid_joiner *joiner, struct thread *thread, uint64_t start, size_t size)
{
	struct skid_buf later = joiner->spare;
	later.size = 0;
	char *room = skid_buf_reserve(&later, size);
	later.size = room ? skid_process_read((pid_t)thread->tid, start, room, size) : 0;
	thread->memory_time = skid_clock_ns(joiner->clock);
	if (thread->walked_from) {
		thread->walked_from = SKID_MAX(thread->walked_from, start);
		thread->walked_from *= is_unchanged(thread, &later, start);
	}
	joiner->spare = thread->memory;
	thread->memory = later;
	thread->memory_is_whole = later.size < size;
	thread->memory_start = start;
}

/* The depth of @frame in the known stack, or 0. */
static size_t known_depth(const struct thread *thread, const struct skid_walk_frame *frame)
{
	size_t depth = SKID_PARTITION_POINT(i, 0, thread->stack.count, thread->stack.items[i].sp > frame->sp);
	return depth < thread->stack.count && is_same(&thread->stack.items[depth], frame) ? depth : 0;
}

/* Ends @walk with the @depth outermost known frames, or leaves it as it is. */
static bool add_known_frames(const struct thread *thread, size_t depth, struct skid_walk *walk)
{
	if (walk->frames.count + depth > SKID_MAX_USER_FRAMES || !SKID_VEC_RESERVE(&walk->frames, depth))
		return false;
	struct skid_walk_frame *frame = walk->frames.items + walk->frames.count;
	for (const struct known_frame *known = thread->stack.items + depth; known-- > thread->stack.items;) {
		if (!known->pc)
			return false;
		*frame++ =
			(struct skid_walk_frame){ .pc = known->pc, .sp = known->sp, .fingerprint = known->fingerprint };
	}
	walk->frames.count += depth;
	return true;
}

/* Walks through the thread's memory as far as the address @end. */
static enum skid_stack_end walk_until(const struct thread *thread, uint64_t end, struct skid_unwinder *unwinder,
				      const struct skid_task *task, struct skid_walk *walk)
{
	size_t size = SKID_MIN(thread->memory.size, end - thread->memory_start);
	struct skid_stack_memory memory = { thread->memory_start, { (const uint8_t *)thread->memory.data, size } };
	return skid_unwind_further(unwinder, task, &memory, walk);
}

/*
 * The same registers and the same memory give the same callers, so those need not be walked again. That keeps a very
 * deep stack from costing more than the time between samples, after which no read would be prompt.
 */
static bool repeat_last_walk(const struct thread *thread, struct skid_unwinder *unwinder, const struct skid_task *task,
			     struct skid_walk *walk)
{
	if (!thread->walked_from || thread->walked_space != task->maps_serials[0])
		return false;
	const struct skid_frame_state state = walk->state;
	size_t sampled = walk->frames.count;
	uint64_t end = SKID_MAX(thread->walked_from, from_root(walk, 0)->sp) + OVERLAP_BYTES;
	bool is_sound = walk_until(thread, end, unwinder, task, walk) == SKID_STACK_TOO_DEEP;
	/* The step out of an interrupted frame may depend on how much memory there is. */
	for (size_t i = sampled - 1; i < walk->frames.count; i++)
		is_sound &= !walk->frames.items[i].interrupted;
	const struct skid_walk_frame *frame = from_root(walk, 0);
	size_t depth = is_sound && frame->sp >= thread->walked_from ? known_depth(thread, frame) : 0;
	if (depth && thread->stack.items[depth].fingerprint == frame->fingerprint &&
	    add_known_frames(thread, depth, walk))
		return true;
	walk->state = state;
	walk->frames.count = sampled;
	return false;
}

/*
 * Walks on through the process's memory as it was at some moment after @time. One read serves many samples.
 * *@first_sp is where the part of the walk begins that went through the last read.
 */
static bool walk_live(struct skid_joiner *joiner, struct thread *thread, struct skid_unwinder *unwinder,
		      const struct skid_task *task, uint64_t time, struct skid_walk *walk, uint64_t *first_sp)
{
	uint64_t sp = *first_sp = from_root(walk, 0)->sp;
	uint64_t known_size = thread->stack.count ? thread->stack.items[0].sp - sp + 64 : 0;
	thread->has_judged_read &= thread->memory_time > time;
	if (thread->memory_time <= time || sp - thread->memory_start > thread->memory.size)
		read_stack(joiner, thread, sp, known_size - 1 < LARGEST_READ ? known_size : FIRST_READ);
	if (repeat_last_walk(thread, unwinder, task, walk))
		return true;

	for (;;) {
		enum skid_stack_end end = walk_until(thread, UINT64_MAX, unwinder, task, walk);
		if (end != SKID_STACK_TOO_DEEP || thread->memory_is_whole || thread->memory.size >= LARGEST_READ)
			return end == SKID_STACK_COMPLETE && walk->reached_root;
		read_stack(joiner, thread, thread->memory_start, thread->memory.size * 2 + FIRST_READ);
		*first_sp = from_root(walk, 0)->sp;
	}
}

/* Whether the known frame at @depth is the very call that @frame is, and whole samples have shown its callers. */
static bool is_same_call(const struct thread *thread, size_t depth, const struct skid_walk_frame *frame)
{
	return !frame->interrupted && thread->stack.items[depth].fingerprint == frame->fingerprint &&
	       thread->stack.items[depth - 1].sightings;
}

/* @walk was completed by a read, and @seam is the depth of the outermost frame that the sample itself has. */
static bool judge_read(struct thread *thread, const struct skid_walk *walk, size_t common, size_t seam, uint64_t time,
		       struct skid_join *join)
{
	if (!common || !seam)
		return false;
	uint64_t age = thread->memory_time - time;
	const struct skid_walk_frame *frame = from_root(walk, seam);
	join->needs_trust = true;
	if (common < seam)
		return age < PROMPT_NS && frame->sp - walk->frames.items[0].sp >= FAR_BYTES &&
		       !known_depth(thread, frame);
	/* What a read first showed after the sample says nothing of how things stood before it. */
	const struct known_frame *caller = &thread->stack.items[seam - 1];
	if (caller->since > time)
		return false;
	thread->agreeing_reads += !thread->has_judged_read && thread->agreeing_reads < TRUSTED_AFTER;
	thread->has_judged_read = true;
	join->needs_trust = caller->sightings < FAMILIAR_AFTER && !(common > seam && is_same_call(thread, seam, frame));
	return !join->needs_trust || age < RECENT_NS;
}

static bool add_known_callers(const struct thread *thread, uint64_t time, struct skid_walk *walk)
{
	size_t depth = known_depth(thread, from_root(walk, 0));
	return depth && is_same_call(thread, depth, from_root(walk, 0)) && thread->stack.items[depth].since <= time &&
	       add_known_frames(thread, depth, walk);
}

bool skid_joiner_complete(struct skid_joiner *joiner, struct skid_unwinder *unwinder, const struct skid_task *task,
			  uint64_t time, enum skid_stack_end end, struct skid_walk *walk, struct skid_join *out)
{
	size_t sampled = walk->frames.count;
	if (!sampled)
		return false;
	struct thread *thread = thread_of(joiner, task->tid, time);
	*out = (struct skid_join){ joiner, slot_of(from_root(walk, 0)), task->tid, .end_without = end };
	bool joined = false;
	uint64_t first_sp;
	if (walk_live(joiner, thread, unwinder, task, time, walk, &first_sp)) {
		size_t common = common_depth(thread, walk);
		joined = judge_read(thread, walk, common, walk->frames.count - sampled, time, out);
		remember(thread, walk, common, thread->memory_time, false);
		if (thread->stack.count == walk->frames.count)
			thread->walked_from = first_sp;
		thread->walked_space = task->maps_serials[0];
	} else {
		walk->frames.count = sampled;
		/* Where the process cannot be read, nothing would ever show a second route. */
		if ((joined = thread->memory.size && add_known_callers(thread, time, walk)))
			remember(thread, walk, common_depth(thread, walk), time, false);
	}
	joined = joined && thread->switches[out->seam] <= TOLERATED_SWITCHES;
	if (!joined)
		walk->frames.count = sampled;
	out->added_frames = (uint32_t)(walk->frames.count - sampled);
	return joined;
}

bool skid_join_stands(const struct skid_join *join)
{
	const struct thread *thread = &join->joiner->threads[join->tid % REMEMBERED_THREADS];
	return thread->tid == join->tid && thread->switches && thread->switches[join->seam] <= TOLERATED_SWITCHES &&
	       (!join->needs_trust || thread->agreeing_reads >= TRUSTED_AFTER);
}
