/*
 * usage: namesakes STEP...
 * Built twice with -DNAME=alpha or beta and -no-pie, or as two libraries, it puts other code at the same addresses.
 * NAME() calls pwrite64 with the first letter of its name as the count. The steps:
 *   call, thread   call it, here or in a new thread     load=PATH  call a library's, and unload that
 *   next=N         gives the next task the id N         exec=PATH  runs PATH with the remaining steps
 *   child=PATH     runs `PATH thread`, and waits        wait       says so, and waits for a line of input
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef NAME
#define NAME alpha
#endif

/* A walk by frame pointers skips the caller of syscall(). */
static void skipped(long letter)
{
	syscall(SYS_pwrite64, -1, 0, letter, 0);
}

static void *NAME(void *unused)
{
	skipped(*__func__);
	return unused;
}

void *(*entry)(void *) = NAME;

static int is(const char *step, const char *name)
{
	return !strncmp(step, name, strlen(name));
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		char *value = strchr(argv[i], '=') ? strchr(argv[i], '=') + 1 : argv[i];
		if (is(argv[i], "call")) {
			entry(NULL);
		} else if (is(argv[i], "thread")) {
			pthread_t thread;
			pthread_create(&thread, NULL, entry, NULL);
			pthread_join(thread, NULL);
		} else if (is(argv[i], "load")) {
			void *library = dlopen(value, RTLD_NOW);
			(*(__typeof__(&entry))dlsym(library, "entry"))(NULL);
			dlclose(library);
		} else if (is(argv[i], "next")) {
			int id = (int)strtol(value, NULL, 10);
			/* A thread's id is freed a moment after it is joined. */
			while (!syscall(SYS_tkill, id, 0))
				usleep(1000);
			FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
			if (!last || fprintf(last, "%d", id - 1) < 0 || fclose(last))
				return 1;
		} else if (is(argv[i], "exec")) {
			return execv(value, argv + i);
		} else if (is(argv[i], "child")) {
			if (!fork())
				return execl(value, value, "thread", NULL);
			wait(NULL);
		} else if (puts("waiting") < 0 || fflush(stdout) || getchar() == EOF) {
			return 0;
		}
	}
	return 0;
}
