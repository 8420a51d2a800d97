#include "unwind/joiner.h"

#include <sys/uio.h>

enum {
	REMEMBERED_THREADS = 256,
	SHALLOW_BYTES = 4 << 10, /* A thread is remembered once its stack is deeper. */
	FIRST_READ = 32 << 10,
	LARGEST_READ = 8 << 20,
	/* Observations in a row that a frame must have survived. Each contradiction on the thread raises that. */
	USUAL_AGE = 4,
	HIGHEST_AGE = 256,
};

struct known_frame {
	uint64_t pc, sp;
	uint64_t last_read; /* The read that last added to its age. */
	uint32_t age;
};

struct thread {
	uint32_t tid, required_age;
	SKID_VEC(struct known_frame) stack; /* The latest that is known, outermost first. */
	struct skid_buf memory; /* From the process, starting at `memory_start`. */
	uint64_t memory_start, memory_epoch, read_number;
	bool memory_is_whole; /* It reaches the end of the mapping. */
};

struct skid_joiner {
	struct thread threads[REMEMBERED_THREADS];
};

struct skid_joiner *skid_joiner_new(void)
{
	return calloc(1, sizeof(struct skid_joiner));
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
		*thread = (struct thread){ .tid = tid, .required_age = USUAL_AGE };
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

/* The outer @read_depth frames come from a read of the process, which counts once however many samples use it. */
static void remember(struct thread *thread, const struct skid_walk *walk, size_t read_depth)
{
	thread->stack.count = common_depth(thread, walk);
	for (size_t depth = thread->stack.count; depth < walk->frames.count; depth++) {
		const struct skid_walk_frame *frame = from_root(walk, depth);
		if (!SKID_VEC_PUSH(&thread->stack, (struct known_frame){ .pc = frame->pc, .sp = frame->sp }))
			break;
	}
	for (size_t depth = 0; depth < thread->stack.count; depth++) {
		struct known_frame *known = &thread->stack.items[depth];
		known->age += depth >= read_depth || known->last_read != thread->read_number;
		if (depth < read_depth)
			known->last_read = thread->read_number;
	}
}

void skid_joiner_observe(struct skid_joiner *joiner, const struct skid_task *task, const struct skid_walk *walk)
{
	if (!walk->frames.count)
		return;
	bool is_deep = from_root(walk, 0)->sp - walk->frames.items[0].sp > SHALLOW_BYTES;
	if (is_deep || joiner->threads[task->tid % REMEMBERED_THREADS].tid == task->tid)
		remember(thread_of(joiner, task->tid), walk, 0);
}

static void read_stack(struct thread *thread, uint64_t start, size_t size, uint64_t epoch)
{
	thread->memory.size = 0;
	struct iovec local = { skid_buf_reserve(&thread->memory, size), size }, remote = { (void *)start, size };
	ssize_t got = local.iov_base ? process_vm_readv((pid_t)thread->tid, &local, 1, &remote, 1, 0) : -1;
	thread->memory.size = SKID_MAX(got, 0);
	thread->memory_is_whole = thread->memory.size < size;
	thread->memory_start = start;
	thread->memory_epoch = epoch;
}

/* Walks on through the process's memory as it is now. */
static bool walk_live(struct thread *thread, struct skid_unwinder *unwinder, const struct skid_task *task,
		      uint64_t epoch, struct skid_walk *walk)
{
	uint64_t sp = from_root(walk, 0)->sp;
	uint64_t known_size = thread->stack.count ? thread->stack.items[0].sp - sp + 64 : 0;
	size_t size = known_size - 1 < LARGEST_READ ? known_size : FIRST_READ;
	bool is_fresh = thread->read_number && thread->memory_epoch == epoch;
	thread->read_number += !is_fresh;
	if (!is_fresh || sp - thread->memory_start > thread->memory.size)
		read_stack(thread, sp, size, epoch);

	for (;;) {
		struct skid_stack_memory memory = { thread->memory_start,
						    { (const uint8_t *)thread->memory.data, thread->memory.size } };
		enum skid_stack_end end = skid_unwind_further(unwinder, task, &memory, walk);
		if (end != SKID_STACK_TOO_DEEP || thread->memory_is_whole || thread->memory.size >= LARGEST_READ)
			return end == SKID_STACK_COMPLETE;
		read_stack(thread, thread->memory_start, thread->memory.size * 2 + FIRST_READ, epoch);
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

bool skid_joiner_complete(struct skid_joiner *joiner, struct skid_unwinder *unwinder, const struct skid_task *task,
			  uint64_t epoch, struct skid_walk *walk)
{
	size_t sampled = walk->frames.count;
	if (!sampled)
		return false;
	struct thread *thread = thread_of(joiner, task->tid);
	bool joined = false;
	if (walk_live(thread, unwinder, task, epoch, walk)) {
		size_t seam = walk->frames.count - sampled; /* The depth of the sample's outermost frame. */
		if (common_depth(thread, walk) > seam)
			joined = !seam || SKID_MIN(thread->stack.items[seam - 1].age, thread->stack.items[seam].age) >=
						  thread->required_age;
		else if (knows_frame(thread, from_root(walk, seam)))
			thread->required_age = SKID_MIN(thread->required_age * 4, HIGHEST_AGE);
		remember(thread, walk, seam);
	}
	if (!joined)
		walk->frames.count = sampled;
	return joined;
}
