/* Runs a loop N times, below main() and outer(). On arm64 a round is exactly two instructions. */
#include <stdlib.h>

__attribute__((noinline)) static long inner(long rounds)
{
#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(rounds) : : "cc");
#else
	while (--rounds)
		__asm__ volatile("");
#endif
	return rounds;
}

__attribute__((noinline)) static long outer(long rounds)
{
	return inner(rounds) + 1;
}

int main(int argc, char **argv)
{
	return argc < 2 || outer(strtol(argv[1], NULL, 10)) != 1;
}
