/*
 * numbered_calls.c: for each line of input "FIRST COUNT [THREADS]", makes system calls whose arguments number them.
 * Thread T calls pwrite64(-1 - T, ~N, N, 3 * N) for N from FIRST, moving to another CPU now and then.
 * Any other line is run as a shell command. It answers each line with its time in nanoseconds.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long first, count, threads;

static void *call(void *thread)
{
	cpu_set_t allowed, one;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	int cpu = 0;
	for (long n = first; n < first + count; n++) {
		if (!threads && n % 257 == 0) {
			while (!CPU_ISSET(cpu = (cpu + 1) % CPU_SETSIZE, &allowed))
				continue;
			CPU_ZERO(&one);
			CPU_SET(cpu, &one);
			sched_setaffinity(0, sizeof(one), &one);
		}
		syscall(SYS_pwrite64, -1 - (long)thread, ~n, n, 3 * n);
	}
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return NULL;
}

static long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(void)
{
	for (char line[4096]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
		pthread_t started[64];
		long start = now();
		threads = 0;
		if (sscanf(line, "%ld %ld %ld", &first, &count, &threads) < 2) {
			if (system(line))
				return 1;
		} else if (!threads) {
			call(NULL);
		}
		for (long i = 0; i < threads; i++)
			pthread_create(&started[i], NULL, call, (void *)i);
		for (long i = 0; i < threads; i++)
			pthread_join(started[i], NULL);
		printf("%ld\n", now() - start);
	}
	return 0;
}
