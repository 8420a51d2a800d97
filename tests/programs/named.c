/* named [SECONDS]: spends its time in one function, whose name the build chooses, through a call that is inlined. */
#include <string.h>

#include "spin.h"

#ifndef HOT
#define HOT hot_function
#endif

static inline __attribute__((always_inline)) void inlined_step(void)
{
	work(100000);
}

static FRAME void HOT(double seconds)
{
#ifdef THROUGH_PLT
	const char *volatile text = "";
	volatile size_t length;
	FOR_SECONDS(seconds)
	for (int i = 0; i < 100000; i++)
		length = strlen(text);
	(void)length;
#else
	FOR_SECONDS(seconds)
	inlined_step();
#endif
}

int main(int argc, char **argv)
{
	HOT(number_argument(argc, argv, 1, 0.1));
	return 0;
}
