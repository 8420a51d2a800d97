/* spin.h: what the programs with known stacks share. */
#pragma once

#include <stdlib.h>
#include <time.h>

/* Keeps a function whole, under its own name, and in its own frame. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls, used))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* A few microseconds of work, with no call and no frame. */
static inline __attribute__((always_inline)) void work(long turns)
{
	for (long i = 0; i < turns; i++)
		__asm__ volatile("");
}

static inline __attribute__((always_inline)) double thread_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Repeats the next statement for this much of the thread's CPU time. */
#define FOR_SECONDS(seconds) for (double end_ = thread_seconds() + (seconds); thread_seconds() < end_;)

static inline double number_argument(int argc, char **argv, int index, double fallback)
{
	return argc > index ? strtod(argv[index], NULL) : fallback;
}
