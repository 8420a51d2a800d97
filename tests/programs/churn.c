/*
 * usage: churn threads|processes|libraries|turnover|calls COUNT [LIBRARY_A LIBRARY_B]
 * Loads for a profiler. Each thread or process makes one getppid() call from `beat`; the program prints how many were
 * made in all.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static atomic_long beats;
static pthread_barrier_t all_started;
static char **arguments;

FRAME static void beat(double seconds)
{
	FOR_SECONDS(seconds)
	work(20000);
	getppid();
	beats++;
}

FRAME static void *beat_with_the_others(void *unused)
{
	pthread_barrier_wait(&all_started);
	beat(0.003);
	return unused;
}

static void threads(long count)
{
	pthread_t *all = calloc((size_t)count, sizeof(*all));
	pthread_barrier_init(&all_started, NULL, (unsigned)count);
	for (long i = 0; i < count; i++) {
		if (pthread_create(&all[i], NULL, beat_with_the_others, NULL))
			abort();
	}
	for (long i = 0; i < count; i++)
		pthread_join(all[i], NULL);
	free(all);
}

static void one(long microseconds)
{
	beat((double)microseconds / 1e6);
	_exit(0);
}

static void processes(long count)
{
	for (long started = 0; beats < count;) {
		int status;
		if (started < count && started - beats < 4) {
			started++;
			if (!fork())
				_exit(execl(arguments[0], arguments[0], "one", "1000", NULL));
		} else if (wait(&status) < 0 || status) {
			abort();
		} else {
			beats++;
		}
	}
}

static inline __attribute__((always_inline)) void run_library(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*run)(double);
	*(void **)&run = dlsym(library, "plugin_run");
	run(0.0001);
	dlclose(library);
}

FRAME static void with_a(void)
{
	run_library(arguments[3]);
}

FRAME static void with_b(void)
{
	run_library(arguments[4]);
}

/* The two take turns at one address. */
static void libraries(long count)
{
	while (beats < count) {
		with_a();
		with_b();
		beat(0);
	}
}

FRAME static void *beat_briefly(void *unused)
{
	beat(0.002);
	return unused;
}

static void *keep_starting_threads(void *end)
{
	for (pthread_t thread; time(NULL) < *(time_t *)end; pthread_join(thread, NULL)) {
		if (pthread_create(&thread, NULL, beat_briefly, NULL))
			abort();
	}
	return NULL;
}

static void turnover(long seconds)
{
	time_t end = time(NULL) + seconds;
	pthread_t starters[4];
	for (size_t i = 0; i < 4; i++)
		pthread_create(&starters[i], NULL, keep_starting_threads, &end);
	for (size_t i = 0; i < 4; i++)
		pthread_join(starters[i], NULL);
}

static void *call_half(void *count)
{
	for (long i = 0; i < *(long *)count / 2; i++)
		getppid();
	return NULL;
}

static void calls(long count)
{
	pthread_t other;
	if (pthread_create(&other, NULL, call_half, &count))
		abort();
	call_half(&count);
	pthread_join(other, NULL);
	beats = count;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long count);
	} modes[] = { { "threads", threads },	  { "processes", processes }, { "one", one },
		      { "libraries", libraries }, { "turnover", turnover },   { "calls", calls } };
	arguments = argv;
	for (size_t i = 0; argc > 2 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (!strcmp(argv[1], modes[i].name))
			modes[i].run(strtol(argv[2], NULL, 10));
	}
	printf("%ld\n", (long)beats);
	return 0;
}
