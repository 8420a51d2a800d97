/* usage: touch_pages [PAGES [ROUNDS]]. Writes once to each 4 KB page from 0x200000000 up, so each faults once a round.
 */
#include <sys/mman.h>

#include "spin.h"

enum {
	PAGE = 4096
};

FRAME static void touch(volatile char *pages, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pages[i * PAGE] = 1;
}

int main(int argc, char **argv)
{
	size_t count = (size_t)number_argument(argc, argv, 1, 256);
	char *pages = mmap((void *)0x200000000, count * PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (pages == MAP_FAILED)
		return 1;
	madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
	for (int round = (int)number_argument(argc, argv, 2, 1); round > 0; round--) {
		touch(pages, count);
		madvise(pages, count * PAGE, MADV_DONTNEED);
	}
	return 0;
}
