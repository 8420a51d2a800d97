#include "base/rows.h"

#include <sys/mman.h>

enum {
	FIRST_CAPACITY = 1 << 10,
	SLOTS_A_ROW = 2,
};

bool skid_rows_grow(struct skid_rows *rows, size_t row_size)
{
	size_t capacity = 4 * rows->capacity ?: FIRST_CAPACITY, slot_count = SLOTS_A_ROW * capacity;
	uint32_t *slots = capacity <= UINT32_MAX ? reallocarray(NULL, slot_count, sizeof(*slots)) : NULL;
	if (!slots)
		return false;
	/* Unlike realloc(), this keeps the alignment, and never copies. */
	size_t size = capacity * row_size;
	char *items = rows->items ? mremap(rows->items, rows->mapped_size, size, MREMAP_MAYMOVE)
				  : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (items == MAP_FAILED) {
		free(slots);
		return false;
	}
	explicit_bzero(slots, slot_count * sizeof(*slots));
	for (uint32_t i = 0; i < rows->count; i++) {
		const struct skid_row_key *row = (const void *)(items + i * row_size);
		size_t slot = skid_hash_pair(row->key, row->subkey);
		while (slots[slot & (slot_count - 1)])
			slot++;
		slots[slot & (slot_count - 1)] = i + 1;
	}
	free(rows->slots);
	*rows = (struct skid_rows){ items, rows->count, capacity, size, slots, slot_count };
	return true;
}

void skid_rows_cleanup(struct skid_rows *rows)
{
	if (rows->items)
		munmap(rows->items, rows->mapped_size);
	free(rows->slots);
	*rows = (struct skid_rows){ 0 };
}
