#include "base/pages.h"

#include <sys/mman.h>

enum {
	HUGE_PAGE = 2 << 20,
	MALLOC_OVERHEAD = 64
};

/* The kernel aligns a mapping to huge pages only if it is a whole number of them. SIZE_MAX if too large. */
static size_t bytes_for(size_t count, size_t item_size)
{
	size_t size;
	if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 2)
		return SIZE_MAX;
	return size < HUGE_PAGE ? size : SKID_ALIGN_UP(size + MALLOC_OVERHEAD, HUGE_PAGE) - MALLOC_OVERHEAD;
}

static void *prefer_huge_pages(char *memory, size_t size)
{
	if (memory && size >= HUGE_PAGE) {
		size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
		madvise(memory - into_page, size + into_page, MADV_HUGEPAGE);
	}
	return memory;
}

void *skid_big_calloc(size_t count, size_t item_size)
{
	size_t size = bytes_for(count, item_size);
	return size == SIZE_MAX ? NULL : prefer_huge_pages(calloc(1, size ?: 1), size);
}

void *skid_big_realloc(void *items, size_t count, size_t item_size)
{
	size_t size = bytes_for(count, item_size);
	return size == SIZE_MAX ? NULL : prefer_huge_pages(realloc(items, size ?: 1), size);
}
