#include "base/map.h"

#include "base/pages.h"

static struct skid_map_entry *free_slot(const struct skid_map *map, uint64_t key, uint64_t subkey)
{
	size_t slot = skid_hash_pair(key, subkey);
	while (map->entries[slot & (map->capacity - 1)].used)
		slot++;
	return &map->entries[slot & (map->capacity - 1)];
}

static bool grow(struct skid_map *map)
{
	struct skid_map larger = { .count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16 };
	larger.entries = skid_big_calloc(larger.capacity, sizeof(*larger.entries));
	if (!larger.entries)
		return false;
	SKID_MAP_EACH(entry, map)
		*free_slot(&larger, entry->key, entry->subkey) = *entry;
	free(map->entries);
	*map = larger;
	return true;
}

struct skid_map_entry *skid_map_insert(struct skid_map *map, uint64_t key, uint64_t subkey)
{
	struct skid_map_entry *entry = skid_map_find(map, key, subkey);
	if (entry)
		return entry;
	if (map->count * 3 >= map->capacity * 2 && !grow(map))
		return NULL;
	entry = free_slot(map, key, subkey);
	*entry = (struct skid_map_entry){ .key = key, .subkey = subkey, .used = true };
	map->count++;
	return entry;
}

void skid_map_remove(struct skid_map *map, uint64_t key, uint64_t subkey)
{
	struct skid_map_entry *entry = skid_map_find(map, key, subkey);
	if (!entry)
		return;

	/* Pull later entries back over the hole, so that no probe sequence is broken. */
	size_t mask = map->capacity - 1, hole = entry - map->entries;
	for (size_t slot = (hole + 1) & mask; map->entries[slot].used; slot = (slot + 1) & mask) {
		size_t home = skid_hash_pair(map->entries[slot].key, map->entries[slot].subkey);
		if (((slot - home) & mask) >= ((slot - hole) & mask)) {
			map->entries[hole] = map->entries[slot];
			hole = slot;
		}
	}
	map->entries[hole].used = false;
	map->count--;
}

void skid_map_cleanup(struct skid_map *map)
{
	free(map->entries);
	*map = (struct skid_map){ 0 };
}

struct skid_map_entry *skid_map_next(const struct skid_map *map, struct skid_map_entry *previous)
{
	for (size_t slot = previous ? previous - map->entries + 1 : 0; slot < map->capacity; slot++) {
		if (map->entries[slot].used)
			return &map->entries[slot];
	}
	return NULL;
}
