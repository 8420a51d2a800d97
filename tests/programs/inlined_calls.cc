// Spends its time in inner(), inlined through outer() into leaf(), which middle() calls through the inlined via().
#include <pthread.h>

#define INLINED static inline __attribute__((always_inline))

INLINED unsigned long inner(unsigned long x)
{
	for (int i = 0; i < 3000; i++) {
		x = x * 31 + i;
		asm volatile("" : "+r"(x));
	}
	return x;
}

INLINED unsigned long outer(unsigned long x)
{
	return inner(x) + 1;
}

__attribute__((noinline)) unsigned long leaf(unsigned long x)
{
	return outer(x) ^ 3;
}

INLINED unsigned long via(unsigned long x)
{
	return leaf(x) + 2;
}

__attribute__((noinline)) unsigned long middle(unsigned long x)
{
	return via(x) * 5;
}

// usage: inlined_calls [THREAD_NAME]
int main(int argc, char **argv)
{
	if (argc > 1)
		pthread_setname_np(pthread_self(), argv[1]);
	unsigned long x = argc;
	for (int i = 0; i < 30000; i++)
		x = middle(x);
	return x == 1;
}
