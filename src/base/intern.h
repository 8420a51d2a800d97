/* intern.h: gives equal byte strings one dense id and one stable copy. Zero-initialise; one thread at a time. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#define SKID_NO_ID UINT32_MAX

enum {
	SKID_INTERN_BATCH = 32
};

struct skid_interned {
	const char *text; /* Aligned to 8 and followed by a NUL; lives as long as the table. */
	uint32_t size, hash;
};

struct skid_intern {
	SKID_VEC(struct skid_interned) by_id;
	uint32_t *slots;
	size_t slot_count;
	struct skid_arena arena;
};

/** Ids count up from 0. SKID_NO_ID when out of memory. */
uint32_t skid_intern_add(struct skid_intern *table, const void *data, size_t size);
/** The same for up to SKID_INTERN_BATCH entries with their hashes, whose cache misses overlap. False on failure. */
bool skid_intern_add_batch(struct skid_intern *table, const struct skid_interned *entries, size_t count, uint32_t *ids);
/** Completes @entries, which have only their sizes, for strings that follow each other in @bytes. */
void skid_intern_delimit(const char *bytes, struct skid_interned *entries, size_t count);
/** SKID_NO_ID when absent. */
uint32_t skid_intern_find(const struct skid_intern *table, const void *data, size_t size);
/** The table's copy of @text, so that equal strings have equal addresses. NULL when out of memory. */
const char *skid_intern_string(struct skid_intern *table, const char *text);
/** Empties the table, which stays as large as it was. */
void skid_intern_clear(struct skid_intern *table);
/** Frees the index. Only `by_id` may be used afterwards. */
void skid_intern_seal(struct skid_intern *table);
void skid_intern_cleanup(struct skid_intern *table);
