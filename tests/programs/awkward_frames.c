/*
 * usage: awkward_frames LIBRARY [SECONDS]
 * Spends time where unwinders stumble: the vDSO, a PLT stub, a signal handler, a realigned frame, a function that
 * never returns, and LIBRARY (built from plugin.c), which it loads.
 */
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "spin.h"

static double seconds;
static volatile sig_atomic_t handled;
static const char *volatile text = "";
static volatile size_t sink;

FRAME static void in_vdso(void)
{
	struct timespec now;
	FOR_SECONDS(seconds)
	{
		for (int i = 0; i < 1000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	}
}

FRAME static void through_plt(void)
{
	FOR_SECONDS(seconds)
	{
		for (int i = 0; i < 100000; i++)
			sink = strlen(text);
	}
}

FRAME static void handler(int signal)
{
	FOR_SECONDS(seconds)
	work(100000);
	handled = signal;
}

FRAME static void interrupted(void)
{
	struct sigaction action = { .sa_handler = handler };
	sigaction(SIGVTALRM, &action, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 20000 }, NULL);
	while (!handled)
		;
}

FRAME static void realigned(size_t size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char *variable = __builtin_alloca(size);
	aligned[0] = variable[0] = 0;
	FOR_SECONDS(seconds)
	work(100000 + aligned[0]);
}

FRAME static void in_library(const char *path)
{
	void *library = dlopen(path, RTLD_LAZY);
	void (*run)(double) = library ? (void (*)(double))dlsym(library, "plugin_run") : NULL;
	if (!run)
		abort();
	run(seconds);
	dlclose(library);
}

FRAME __attribute__((noreturn)) static void never_returns(void)
{
	FOR_SECONDS(seconds)
	work(100000);
	exit(0);
}

FRAME __attribute__((noreturn)) static void ends_in_a_call(void)
{
	never_returns();
}

int main(int argc, char **argv)
{
	seconds = number_argument(argc, argv, 2, 0.1);
	in_vdso();
	through_plt();
	interrupted();
	realigned(argc);
	in_library(argv[1]);
	ends_in_a_call();
}
