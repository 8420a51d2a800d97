/*
 * Spends 10% of its time in compute, 60% in wait_db and 30% in wait_cache, and prints how long each really took.
 * usage: waits THREADS ROUND_MICROSECONDS MILLISECONDS [IDLE_THREADS]
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

static long round_us, run_ms;
static atomic_long totals[3];

static long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

FRAME static void compute(long ns)
{
	for (long end = now_ns() + ns; now_ns() < end;)
		work(200);
}

FRAME static void wait_db(long ns)
{
	usleep((useconds_t)(ns / 1000));
}

FRAME static void wait_cache(long ns)
{
	usleep((useconds_t)(ns / 1000));
}

FRAME static void *serve(void *unused)
{
	static void (*const steps[])(long) = { compute, wait_db, wait_cache };
	static const long tenths[] = { 1, 6, 3 };
	for (long time = now_ns(), end = time + run_ms * 1000000; time < end;) {
		for (int step = 0; step < 3; step++) {
			long before = time;
			steps[step](round_us * 100 * tenths[step]);
			time = now_ns();
			totals[step] += time - before;
		}
	}
	return unused;
}

FRAME static void *wait_forever(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	int others = atoi(argv[1]) - 1;
	round_us = atol(argv[2]);
	run_ms = atol(argv[3]);
	prctl(PR_SET_TIMERSLACK, 1);
	for (int i = (int)number_argument(argc, argv, 4, 0); i > 0; i--)
		pthread_create(&(pthread_t){ 0 }, NULL, wait_forever, NULL);
	pthread_t *threads = calloc(others + 1, sizeof(*threads));
	for (int i = 0; i < others; i++)
		pthread_create(&threads[i], NULL, serve, NULL);
	serve(NULL);
	for (int i = 0; i < others; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	printf("compute %ld\nwait_db %ld\nwait_cache %ld\n", totals[0], totals[1], totals[2]);
	return 0;
}
