/*
 * rows.h: rows of sums, found by a pair of integers, when they are too many for the CPU's cache.
 * Keys are looked up in batches, so that their cache misses overlap. Zero-initialise; one thread at a time.
 */
#pragma once

#include "base/hash.h"

enum {
	SKID_ROW_BATCH = 32,
	SKID_ROW_PREFETCH_STEP = 64,
};

/** The first member of every row. */
struct skid_row_key {
	uint64_t key, subkey;
};

struct skid_rows {
	void *items; /* In the order of their first use. They move when one is added. */
	size_t count, capacity;
	uint32_t *slots; /* A position plus one, or 0. */
	size_t slot_count;
};

/** Makes room for a batch of new rows. False when out of memory. */
SKID_MUST_USE bool skid_rows_grow(struct skid_rows *rows, size_t row_size);
void skid_rows_cleanup(struct skid_rows *rows);

/** Gives the row of each of up to SKID_ROW_BATCH @keys; a new one is zero but for its key. False when out of memory. */
SKID_MUST_USE SKID_INLINE bool skid_rows_find(struct skid_rows *rows, size_t row_size, const struct skid_row_key *keys,
					      size_t count, void **out)
{
	if (SKID_UNLIKELY(rows->capacity - rows->count < SKID_ROW_BATCH) && !skid_rows_grow(rows, row_size))
		return false;
	size_t mask = rows->slot_count - 1, homes[SKID_ROW_BATCH];
	uint32_t *slots = rows->slots;
	char *items = rows->items;
	for (size_t i = 0; i < count; i++) {
		homes[i] = skid_hash_pair(keys[i].key, keys[i].subkey) & mask;
		__builtin_prefetch(&slots[homes[i]]);
	}
	for (size_t i = 0; i < count; i++) {
		const char *likely = items + (slots[homes[i]] - !!slots[homes[i]]) * row_size;
		for (size_t at = 0; at < row_size; at += SKID_ROW_PREFETCH_STEP)
			__builtin_prefetch(likely + at, 1);
	}
	for (size_t i = 0; i < count; i++) {
		struct skid_row_key *row;
		for (size_t slot = homes[i];; slot = (slot + 1) & mask) {
			if (SKID_UNLIKELY(!slots[slot])) {
				row = memset(items + rows->count * row_size, 0, row_size);
				*row = keys[i];
				slots[slot] = (uint32_t)++rows->count;
				break;
			}
			row = (void *)(items + (slots[slot] - 1) * row_size);
			if (SKID_LIKELY(!((row->key ^ keys[i].key) | (row->subkey ^ keys[i].subkey))))
				break;
		}
		out[i] = row;
	}
	return true;
}
