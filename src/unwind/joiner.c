#include "unwind/joiner.h"

#include <sys/uio.h>

#include "base/clock.h"

enum {
	REMEMBERED_THREADS = 256,
	SHALLOW_BYTES = 4 << 10, /* A thread is remembered once its stack is deeper. */
	FIRST_READ = 32 << 10,
	LARGEST_READ = 8 << 20,
	/* A read this soon after a sample vouches by itself for frames this far from where the thread was. */
	PROMPT_NS = 250000,
	FAR_BYTES = 32 << 10,
	/* Doubt falls by one with each read that agrees with what was known. One contradiction is an ordinary change.
	 */
	TOLERATED_DOUBT = 8,
	CONTRADICTION = 8,
	FIRST_DOUBT = TOLERATED_DOUBT + 12,
	HIGHEST_DOUBT = 512,
};

struct known_frame {
	uint64_t pc, sp;
	uint64_t since; /* When it was first seen, in a sample or a read. */
	uint32_t sightings; /* In samples that reached the root by themselves. */
};

struct thread {
	uint32_t tid, doubt;
	SKID_VEC(struct known_frame) stack; /* The latest that is known, outermost first. */
	struct skid_buf memory; /* From the process, starting at `memory_start`. */
	uint64_t memory_start, memory_time;
	bool has_judged_read;
	bool memory_is_whole; /* It reaches the end of the mapping. */
};

struct skid_joiner {
	clockid_t clock;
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
	SKID_VEC_FREE(&thread->stack);
	skid_buf_cleanup(&thread->memory);
}

void skid_joiner_free(struct skid_joiner *joiner)
{
	for (size_t i = 0; joiner && i < REMEMBERED_THREADS; i++)
		thread_cleanup(&joiner->threads[i]);
	free(joiner);
}

static struct thread *thread_of(struct skid_joiner *joiner, uint32_t tid)
{
	struct thread *thread = &joiner->threads[tid % REMEMBERED_THREADS];
	if (thread->tid != tid) {
		thread_cleanup(thread);
		*thread = (struct thread){ .tid = tid, .doubt = FIRST_DOUBT };
	}
	return thread;
}

static const struct skid_walk_frame *from_root(const struct skid_walk *walk, size_t depth)
{
	return &walk->frames.items[walk->frames.count - 1 - depth];
}

static bool is_same(const struct known_frame *known, const struct skid_walk_frame *frame)
{
	return known->sp == frame->sp && known->pc == frame->pc;
}

static size_t common_depth(const struct thread *thread, const struct skid_walk *walk)
{
	size_t depth = 0, limit = SKID_MIN(thread->stack.count, walk->frames.count);
	while (depth < limit && is_same(&thread->stack.items[depth], from_root(walk, depth)))
		depth++;
	return depth;
}

static void remember(struct thread *thread, const struct skid_walk *walk, uint64_t time, bool is_sighting)
{
	thread->stack.count = common_depth(thread, walk);
	for (size_t depth = thread->stack.count; depth < walk->frames.count; depth++) {
		const struct skid_walk_frame *frame = from_root(walk, depth);
		if (!SKID_VEC_PUSH(&thread->stack,
				   (struct known_frame){ .pc = frame->pc, .sp = frame->sp, .since = time }))
			break;
	}
	SKID_VEC_EACH(known, &thread->stack)
		known->sightings += is_sighting;
}

void skid_joiner_observe(struct skid_joiner *joiner, const struct skid_task *task, uint64_t time,
			 const struct skid_walk *walk)
{
	if (!walk->frames.count)
		return;
	bool is_deep = from_root(walk, 0)->sp - walk->frames.items[0].sp > SHALLOW_BYTES;
	if (is_deep || joiner->threads[task->tid % REMEMBERED_THREADS].tid == task->tid)
		remember(thread_of(joiner, task->tid), walk, time, true);
}

static void read_stack(struct thread *thread, uint64_t start, size_t size, clockid_t clock)
{
	thread->memory.size = 0;
	struct iovec local = { skid_buf_reserve(&thread->memory, size), size }, remote = { (void *)start, size };
	ssize_t got = local.iov_base ? process_vm_readv((pid_t)thread->tid, &local, 1, &remote, 1, 0) : -1;
	thread->memory.size = SKID_MAX(got, 0);
	thread->memory_is_whole = thread->memory.size < size;
	thread->memory_start = start;
	thread->memory_time = skid_clock_ns(clock);
}

/* Walks on through the process's memory as it was at some moment after @time. One read serves many samples. */
static bool walk_live(struct thread *thread, clockid_t clock, struct skid_unwinder *unwinder,
		      const struct skid_task *task, uint64_t time, struct skid_walk *walk)
{
	uint64_t sp = from_root(walk, 0)->sp;
	uint64_t known_size = thread->stack.count ? thread->stack.items[0].sp - sp + 64 : 0;
	thread->has_judged_read &= thread->memory_time > time;
	if (thread->memory_time <= time || sp - thread->memory_start > thread->memory.size)
		read_stack(thread, sp, known_size - 1 < LARGEST_READ ? known_size : FIRST_READ, clock);

	for (;;) {
		struct skid_stack_memory memory = { thread->memory_start,
						    { (const uint8_t *)thread->memory.data, thread->memory.size } };
		enum skid_stack_end end = skid_unwind_further(unwinder, task, &memory, walk);
		if (end != SKID_STACK_TOO_DEEP || thread->memory_is_whole || thread->memory.size >= LARGEST_READ)
			return end == SKID_STACK_COMPLETE && walk->reached_root;
		read_stack(thread, thread->memory_start, thread->memory.size * 2 + FIRST_READ, clock);
	}
}

static bool knows_frame(const struct thread *thread, const struct skid_walk_frame *frame)
{
	SKID_VEC_EACH(known, &thread->stack) {
		if (is_same(known, frame))
			return true;
	}
	return false;
}

/* @seam is the depth of the outermost frame that the sample itself has. */
static bool judge(struct thread *thread, const struct skid_walk *walk, size_t seam, uint64_t time)
{
	size_t common = common_depth(thread, walk);
	bool is_prompt = thread->memory_time - time < PROMPT_NS;
	bool is_far = from_root(walk, seam)->sp - walk->frames.items[0].sp >= FAR_BYTES;
	if (common > seam) {
		/* What a read first showed after the sample says nothing of how things stood before it. */
		if (thread->stack.items[seam].since > time)
			return false;
		bool long_seen = thread->doubt <= FIRST_DOUBT &&
				 thread->stack.items[seam].sightings >= FIRST_DOUBT - TOLERATED_DOUBT;
		thread->doubt -= thread->doubt && !thread->has_judged_read;
		thread->has_judged_read = true;
		return long_seen || (thread->doubt <= TOLERATED_DOUBT && (is_prompt || is_far));
	}
	if (knows_frame(thread, from_root(walk, seam))) {
		thread->doubt = SKID_MIN(thread->doubt + CONTRADICTION, HIGHEST_DOUBT);
		return false;
	}
	return common && thread->doubt <= TOLERATED_DOUBT && is_prompt && is_far;
}

bool skid_joiner_complete(struct skid_joiner *joiner, struct skid_unwinder *unwinder, const struct skid_task *task,
			  uint64_t time, struct skid_walk *walk)
{
	size_t sampled = walk->frames.count;
	if (!sampled)
		return false;
	struct thread *thread = thread_of(joiner, task->tid);
	bool joined = false;
	if (walk_live(thread, joiner->clock, unwinder, task, time, walk)) {
		joined = judge(thread, walk, walk->frames.count - sampled, time);
		remember(thread, walk, thread->memory_time, false);
	}
	if (!joined)
		walk->frames.count = sampled;
	return joined;
}
