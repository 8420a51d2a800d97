/* usage: writes COUNT. Makes that many writes from main > outer > inner, and touches a new page before each. */
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

FRAME static void inner(char *page)
{
	*page = 1;
	if (write(-1, page, 1) >= 0)
		abort();
}

FRAME static void outer(char *page)
{
	inner(page);
}

int main(int argc, char **argv)
{
	size_t count = (size_t)number_argument(argc, argv, 1, 100);
	char *pages = mmap(NULL, count << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, count << 12, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < count; i++)
		outer(pages + (i << 12));
	return 0;
}
