/*
 * usage: blocked frames|spin|secret. Prints "ready" once its threads are in place, and runs until its input ends.
 *   frames  threads block below frames of several shapes, for a build with frame pointers
 *   spin    four threads compute on one CPU
 *   secret  it forbids tracing
 */
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

/* Nothing below the calling function saves its frame pointer. */
#define BLOCK() syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0)
#define USE(memory) __asm__ volatile("" : : "r"(memory) : "memory")

FRAME static void small_frame(long n)
{
	USE(n);
	BLOCK();
}

FRAME static void large_frame(long n)
{
	char locals[9000];
	USE(locals + n);
	BLOCK();
}

/* Leaves return addresses all over the stack that varying_frame is about to take. */
FRAME static void litter(long depth)
{
	if (depth)
		litter(depth - 1);
}

FRAME static void varying_frame(long n)
{
	USE(alloca(n));
	BLOCK();
}

FRAME static void *enter(void *function)
{
	litter(200);
	((void (*)(long))function)(1024);
	return NULL;
}

FRAME static void spin(long n)
{
	for (;;)
		work(n);
}

static void start(void (*function)(long))
{
	pthread_create(&(pthread_t){ 0 }, NULL, enter, function);
}

FRAME static void wait_for_input(void)
{
	while (getchar() != EOF)
		;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	if (!strcmp(argv[1], "frames")) {
		start(small_frame);
		start(large_frame);
		start(varying_frame);
	} else if (!strcmp(argv[1], "spin")) {
		cpu_set_t one = { 0 };
		CPU_SET(sched_getcpu(), &one);
		sched_setaffinity(0, sizeof(one), &one);
		for (int i = 0; i < 4; i++)
			start(spin);
	} else {
		prctl(PR_SET_DUMPABLE, 0);
	}
	puts("ready");
	fflush(stdout);
	wait_for_input();
	return 0;
}
