/* Writes once to each page of two arrays, one in .data and one in .bss, and of some anonymous memory. */
#include <sys/mman.h>

#define PAGE 65536 /* A whole number of pages on any machine. */

_Alignas(PAGE) volatile char initialised[8 * PAGE] = { 1 };
_Alignas(PAGE) volatile char zeroed[16 * PAGE];

static __attribute__((noinline)) void touch(volatile char *memory, int pages)
{
	for (int page = 0; page < pages; page++)
		memory[page * PAGE + 8] = 1;
}

int main(void)
{
	touch(initialised, 8);
	touch(zeroed, 16);
	touch(mmap(0, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4);
	return 0;
}
