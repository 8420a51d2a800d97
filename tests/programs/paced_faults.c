/* usage: paced_faults ROUNDS PAGES PAUSE_US. Each round faults on that many new pages from 0x200000000 up, in order. */
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

FRAME static void touch(volatile char *page)
{
	*page = 1;
}

FRAME static void do_round(char *first, long pages)
{
	for (long i = 0; i < pages; i++)
		touch(first + i * 4096);
	munmap(first, pages * 4096);
}

int main(int argc, char **argv)
{
	long rounds = (long)number_argument(argc, argv, 1, 1), pages = (long)number_argument(argc, argv, 2, 1);
	for (long round = 0; round < rounds; round++) {
		char *first = (char *)0x200000000 + round * pages * 4096;
		if (mmap(first, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
			 -1, 0) != first)
			return 1;
		do_round(first, pages);
		usleep((useconds_t)number_argument(argc, argv, 3, 0));
	}
	return 0;
}
