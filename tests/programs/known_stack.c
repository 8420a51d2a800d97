/*
 * usage: known_stack [SECONDS [THREADS]]
 * Each thread spends its time in outer > middle > leaf. The leaf has no frame, and its caller has a variable one.
 */
#include <alloca.h>
#include <pthread.h>

#include <stdio.h>

#include "spin.h"

FRAME static void leaf(void)
{
	work(300000);
}

FRAME static void middle(size_t size)
{
	volatile char *scratch = alloca(size);
	scratch[0] = 1;
	leaf();
}

FRAME static void *outer(void *seconds)
{
	FOR_SECONDS(*(double *)seconds)
	middle(100);
	return NULL;
}

int main(int argc, char **argv)
{
	char secret[64];
	snprintf(secret, sizeof(secret), "%s", getenv("PASSWORD") ?: "");
	__asm__ volatile("" : : "r"(secret) : "memory");
	static pthread_t threads[4096];
	double seconds = number_argument(argc, argv, 1, 0.3);
	int count = (int)number_argument(argc, argv, 2, 0);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, outer, &seconds);
	outer(&seconds);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
