#include "base/intern.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash.h"

uint64_t skid_hash_bytes(const void *data, size_t size)
{
	return XXH3_64bits(data, size);
}

static uint32_t *slot_of(const struct skid_intern *table, const void *data, size_t size, uint32_t hash)
{
	for (size_t index = hash;; index++) {
		uint32_t *slot = &table->slots[index & (table->slot_count - 1)];
		if (!*slot)
			return slot;
		const struct skid_interned *entry = &table->by_id.items[*slot - 1];
		if (entry->hash == hash && entry->size == size && (!size || !memcmp(entry->text, data, size)))
			return slot;
	}
}

static bool grow(struct skid_intern *table)
{
	size_t slot_count = table->slot_count ? table->slot_count * 2 : 64;
	uint32_t *slots = calloc(slot_count, sizeof(*slots));
	if (!slots)
		return false;
	for (uint32_t id = 0; id < table->by_id.count; id++) {
		size_t index = table->by_id.items[id].hash;
		while (slots[index & (slot_count - 1)])
			index++;
		slots[index & (slot_count - 1)] = id + 1;
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	return true;
}

uint32_t skid_intern_add(struct skid_intern *table, const void *data, size_t size)
{
	if (size >= UINT32_MAX || (table->by_id.count * 2 >= table->slot_count && !grow(table)))
		return SKID_NO_ID;
	uint32_t hash = (uint32_t)skid_hash_bytes(data, size);
	uint32_t *slot = slot_of(table, data, size, hash);
	if (!*slot) {
		struct skid_interned entry = { skid_arena_copy(&table->arena, data, size), (uint32_t)size, hash };
		if (!entry.text || !SKID_VEC_PUSH(&table->by_id, entry))
			return SKID_NO_ID;
		*slot = (uint32_t)table->by_id.count;
	}
	return *slot - 1;
}

uint32_t skid_intern_find(const struct skid_intern *table, const void *data, size_t size)
{
	if (!table->slot_count)
		return SKID_NO_ID;
	return *slot_of(table, data, size, (uint32_t)skid_hash_bytes(data, size)) - 1;
}

const char *skid_intern_string(struct skid_intern *table, const char *text)
{
	uint32_t id = skid_intern_add(table, text, strlen(text));
	return id == SKID_NO_ID ? NULL : table->by_id.items[id].text;
}

void skid_intern_cleanup(struct skid_intern *table)
{
	SKID_VEC_FREE(&table->by_id);
	free(table->slots);
	skid_arena_cleanup(&table->arena);
	*table = (struct skid_intern){ 0 };
}
