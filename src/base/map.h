/* map.h: a hash table from a pair of integers to a number or pointer. Zero-initialise; one writer at a time. */
#pragma once

#include "base/hash.h"

struct skid_map_entry {
	uint64_t key, subkey;
	union {
		uint64_t number;
		void *pointer;
	};
	bool used;
};

struct skid_map {
	struct skid_map_entry *entries;
	size_t count, capacity;
};

/** The entry, or NULL. Entries move at the next insertion or removal. */
static inline struct skid_map_entry *skid_map_find(const struct skid_map *map, uint64_t key, uint64_t subkey)
{
	if (!map->count)
		return NULL;
	for (size_t slot = skid_hash_pair(key, subkey);; slot++) {
		struct skid_map_entry *entry = &map->entries[slot & (map->capacity - 1)];
		if (!entry->used)
			return NULL;
		if (entry->key == key && entry->subkey == subkey)
			return entry;
	}
}

/** Starts to load what a search for this key will read first. */
static inline void skid_map_prefetch(const struct skid_map *map, uint64_t key, uint64_t subkey)
{
	if (map->count)
		__builtin_prefetch(&map->entries[skid_hash_pair(key, subkey) & (map->capacity - 1)]);
}

/** The pointer stored under a key, or NULL. */
static inline void *skid_map_get(const struct skid_map *map, uint64_t key, uint64_t subkey)
{
	const struct skid_map_entry *entry = skid_map_find(map, key, subkey);
	return entry ? entry->pointer : NULL;
}

/** Finds the entry, or adds one whose value is zero. NULL when out of memory. */
struct skid_map_entry *skid_map_insert(struct skid_map *map, uint64_t key, uint64_t subkey);
void skid_map_remove(struct skid_map *map, uint64_t key, uint64_t subkey);
void skid_map_cleanup(struct skid_map *map);

/** The first entry after @previous (NULL to start), in no useful order. */
struct skid_map_entry *skid_map_next(const struct skid_map *map, struct skid_map_entry *previous);

#define SKID_MAP_EACH(entry, map) \
	for (struct skid_map_entry * (entry) = skid_map_next(map, NULL); (entry); (entry) = skid_map_next(map, entry))
