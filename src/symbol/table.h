/* table.h: symbols sorted by address. One thread fills and seals a table; then any may search it. */
#pragma once

#include "base/vec.h"
#include "elf/elf.h"

enum {
	SKID_MAX_NESTED_SYMBOLS = 16 /* That may lie inside another without hiding the rest of it. */
};

/* In order of preference among aliases. */
enum skid_binding {
	SKID_BINDING_WEAK,
	SKID_BINDING_LOCAL,
	SKID_BINDING_GLOBAL,
};

struct skid_table_entry {
	uint64_t start;
	const char *name; /* Borrowed. */
	uint32_t size; /* For a label, the most that it could cover. */
	uint8_t binding;
	bool is_label; /* It has no size of its own, and runs to the next symbol. */
};

/** Zero-initialise. */
struct skid_table {
	SKID_VEC(struct skid_table_entry) entries;
};

struct skid_table_match {
	uint64_t start, end;
	const char *name;
	bool is_label;
	bool is_whole; /* No other symbol starts inside it. */
};

/** Adds the functions, labels and objects of a symbol section of @elf, which may be NULL. False if there were none. */
bool skid_table_add_elf(struct skid_table *table, const struct skid_elf *elf, const char *section_name);

/** Adds the functions that a Go binary lists for its own runtime, which stripping leaves. */
bool skid_table_add_go(struct skid_table *table, const struct skid_elf *elf);

/** Sorts the entries; aliases keep their order. Running out of memory empties the table. */
void skid_table_seal(struct skid_table *table);

/** The symbol that covers @address. Among aliases, it is the one that perf shows. */
bool skid_table_find(const struct skid_table *table, uint64_t address, struct skid_table_match *out);

/** Whether any symbol starts after @start and before @end. */
bool skid_table_divides(const struct skid_table *table, uint64_t start, uint64_t end);

/** Searches the whole table. */
const struct skid_table_entry *skid_table_named(const struct skid_table *table, const char *name);

void skid_table_cleanup(struct skid_table *table);

/** How many of the sorted @items, each of which begins with a uint64_t, begin with at most @key. */
SKID_INLINE size_t skid_count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
	size_t low = 0;
	while (count) {
		size_t half = count / 2;
		__builtin_prefetch((const char *)items + (low + half / 2) * item_size);
		__builtin_prefetch((const char *)items + (low + half + half / 2) * item_size);
		bool after = *(const skid_u64 *)((const char *)items + (low + half) * item_size) <= key;
		low = after ? low + half + 1 : low;
		count = after ? count - half - 1 : half;
	}
	return low;
}

#define SKID_VEC_COUNT_UP_TO(vec, key) skid_count_up_to((vec)->items, (vec)->count, sizeof(*(vec)->items), key)
