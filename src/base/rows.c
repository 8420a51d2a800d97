#include "base/rows.h"

#include "base/pages.h"

enum {
	FIRST_CAPACITY = 1 << 10,
	SLOTS_A_ROW = 2,
};

bool skid_rows_grow(struct skid_rows *rows, size_t row_size)
{
	size_t capacity = 4 * rows->capacity ?: FIRST_CAPACITY, slot_count = SLOTS_A_ROW * capacity;
	uint32_t *slots = capacity <= UINT32_MAX ? skid_big_calloc(slot_count, sizeof(*slots)) : NULL;
	char *items = slots ? skid_big_realloc(rows->items, capacity, row_size) : NULL;
	if (!items) {
		free(slots);
		return false;
	}
	for (uint32_t i = 0; i < rows->count; i++) {
		const struct skid_row_key *row = (const void *)(items + i * row_size);
		size_t slot = skid_hash_pair(row->key, row->subkey);
		while (slots[slot & (slot_count - 1)])
			slot++;
		slots[slot & (slot_count - 1)] = i + 1;
	}
	free(rows->slots);
	*rows = (struct skid_rows){ items, rows->count, capacity, slots, slot_count };
	return true;
}

void skid_rows_cleanup(struct skid_rows *rows)
{
	free(rows->items);
	free(rows->slots);
	*rows = (struct skid_rows){ 0 };
}
