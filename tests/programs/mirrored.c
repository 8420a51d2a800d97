/* Writes through one mapping of a page and reads through another, so differs() is never called. */
#define _GNU_SOURCE 1
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

FRAME static void agrees(void)
{
	work(3);
}

FRAME static void differs(void)
{
	abort();
}

int main(void)
{
	int fd = memfd_create("mirror", 0);
	if (fd < 0 || ftruncate(fd, 4096))
		return 1;
	volatile long *written = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	volatile long *seen = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);
	FOR_SECONDS(0.2)
	for (long i = 0; i < 1000000; i++) {
		*written = i;
		if (*seen == i)
			agrees();
		else
			differs();
	}
	return 0;
}
