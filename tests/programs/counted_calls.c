/* Calls counted() and getppid() N times in each of the first thread, a second one and a child; then sleeps N times. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static long times;
int counted(void);

__attribute__((noinline)) int counted(void)
{
	return getppid() + 1;
}

static void *call(void *unused)
{
	for (long i = 0; i < times; i++)
		counted();
	return unused;
}

int main(int argc, char **argv)
{
	times = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	pid_t child = fork();
	call(NULL);
	if (!child)
		_exit(0);
	pthread_t thread;
	if (child < 0 || pthread_create(&thread, NULL, call, NULL))
		return 1;
	pthread_join(thread, NULL);
	waitpid(child, NULL, 0);
	for (long i = 0; i < times; i++)
		usleep(1000);
	return 0;
}
