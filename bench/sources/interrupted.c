/*
 * interrupted.c: a target for persistent entries. Each line of input is a job, and each answer ends with an empty line.
 *   calls N    makes N system calls, and prints the nanoseconds of CPU time that one took
 *   spin N     reads the clock for N ms, 30 frames deep, and prints the start and end of each interruption
 */
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long gaps[1 << 20][2], gap_count;

static long now(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void spin(int depth, long end)
{
	if (depth)
		spin(depth - 1, end);
	for (long last = now(CLOCK_MONOTONIC), next; !depth && last < end && gap_count < 1 << 20; last = next) {
		if ((next = now(CLOCK_MONOTONIC)) - last > 500) {
			gaps[gap_count][0] = last;
			gaps[gap_count++][1] = next;
		}
	}
}

int main(void)
{
	char job[16];
	for (long count; scanf("%15s %ld", job, &count) == 2; puts(""), fflush(stdout)) {
		if (!strcmp(job, "spin")) {
			gap_count = 0;
			spin(30, now(CLOCK_MONOTONIC) + count * 1000000);
			for (long i = 0; i < gap_count; i++)
				printf("%ld %ld\n", gaps[i][0], gaps[i][1]);
			continue;
		}
		long start = now(CLOCK_THREAD_CPUTIME_ID);
		for (long i = 0; i < count; i++)
			syscall(SYS_getppid);
		printf("%f\n", (double)(now(CLOCK_THREAD_CPUTIME_ID) - start) / (double)count);
	}
	return 0;
}
