#include "base/pages.h"

#include <malloc.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum {
	HUGE_PAGE = 2 << 20,
	LEAST_FOR_HUGE = HUGE_PAGE / 4 * 3,
	SPARE_HEAP = 8 << 20,
	HEAP_AHEAD = 32 << 20,
	MOST_TUNED_HEAPS = 3, /* Each wastes a few megabytes. */
};

/* Pages are given back as they are copied, so that the array is never in memory twice. */
static void move(char *to, char *from, size_t size)
{
	for (size_t done = 0; done < size; done += HUGE_PAGE) {
		memcpy(to + done, from + done, SKID_MIN(size - done, (size_t)HUGE_PAGE));
		if (size - done >= HUGE_PAGE && (uintptr_t)from % HUGE_PAGE == 0)
			madvise(from + done, HUGE_PAGE, MADV_DONTNEED);
	}
	free(from);
}

void *skid_big_realloc(void *items, size_t count, size_t item_size)
{
	size_t size;
	if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 2)
		return NULL;
	if (size < LEAST_FOR_HUGE)
		return realloc(items, size ?: 1);
	size_t old_size = items ? malloc_usable_size(items) : 0;
	if (old_size >= size)
		return items;
	/* A huge page must be untouched, so the allocator's header has to lie before it. realloc() would split them. */
	size = SKID_ALIGN_UP(size, HUGE_PAGE);
	void *memory = aligned_alloc(HUGE_PAGE, size);
	if (!memory)
		return NULL;
	madvise(memory, size, MADV_HUGEPAGE);
	move(memory, items, old_size);
	return memory;
}

/* A page from calloc() that is read first faults twice, the second time stopping every other thread. */
void *skid_big_calloc(size_t count, size_t item_size)
{
	void *memory = skid_big_realloc(NULL, count, item_size);
	if (memory)
		explicit_bzero(memory, count * item_size);
	return memory;
}

static atomic_int heaps_to_tune;

void skid_heap_tune(void)
{
	mallopt(M_MMAP_THRESHOLD, LEAST_FOR_HUGE);
	mallopt(M_TRIM_THRESHOLD, SPARE_HEAP);
	heaps_to_tune = MOST_TUNED_HEAPS;
}

/*
 * A block of this size makes the thread's heap, or grows it, with HEAP_AHEAD to spare behind the block.
 * The first few megabytes keep small pages, since a small job would not fill a huge one.
 */
void skid_heap_tune_thread(void)
{
	if (heaps_to_tune <= 0 || heaps_to_tune-- <= 0)
		return;
	mallopt(M_TOP_PAD, HEAP_AHEAD);
	SKID_AUTO(skid_heap) char *block = malloc(HUGE_PAGE / 2);
	if (block)
		madvise(block + HUGE_PAGE + -(uintptr_t)block % HUGE_PAGE, HEAP_AHEAD - 2 * HUGE_PAGE, MADV_HUGEPAGE);
}
