#include "base/intern.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash.h"
#include "base/pages.h"

uint64_t skid_hash_bytes(const void *data, size_t size)
{
	return XXH3_64bits(data, size);
}

/* A slot holds an id plus one and, in the bits that ids leave free, those of its hash: few probes read an entry. */
static uint32_t id_mask(const struct skid_intern *table)
{
	return (uint32_t)(table->slot_count - 1);
}

SKID_INLINE uint32_t *slot_of(const struct skid_intern *table, const void *data, size_t size, uint32_t hash)
{
	uint32_t mask = id_mask(table);
	for (uint32_t index = hash;; index++) {
		uint32_t *slot = &table->slots[index & mask];
		if (!*slot)
			return slot;
		if ((*slot ^ hash) & ~mask)
			continue;
		const struct skid_interned *entry = &table->by_id.items[(*slot & mask) - 1];
		if (entry->size == size && (!size || !memcmp(entry->text, data, size)))
			return slot;
	}
}

static SKID_COLD bool grow(struct skid_intern *table)
{
	size_t slot_count = table->slot_count ? table->slot_count * 2 : 64;
	uint32_t *slots = table->by_id.count < INT32_MAX ? skid_big_calloc(slot_count, sizeof(*slots)) : NULL;
	if (!slots)
		return false;
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	uint32_t mask = id_mask(table);
	for (uint32_t id = 0; id < table->by_id.count; id++) {
		uint32_t hash = table->by_id.items[id].hash, index = hash;
		while (slots[index & mask])
			index++;
		slots[index & mask] = (hash & ~mask) | (id + 1);
	}
	return true;
}

SKID_INLINE uint32_t add(struct skid_intern *table, const void *data, size_t size, uint32_t hash)
{
	if (size >= UINT32_MAX || (table->by_id.count * 2 >= table->slot_count && !grow(table)))
		return SKID_NO_ID;
	uint32_t *slot = slot_of(table, data, size, hash);
	if (!*slot) {
		struct skid_interned entry = { skid_arena_copy(&table->arena, data, size), (uint32_t)size, hash };
		if (!entry.text || !SKID_VEC_PUSH(&table->by_id, entry))
			return SKID_NO_ID;
		*slot = (hash & ~id_mask(table)) | (uint32_t)table->by_id.count;
	}
	return (*slot & id_mask(table)) - 1;
}

uint32_t skid_intern_add(struct skid_intern *table, const void *data, size_t size)
{
	return add(table, data, size, (uint32_t)skid_hash_bytes(data, size));
}

bool skid_intern_add_batch(struct skid_intern *table, const struct skid_interned *entries, size_t count, uint32_t *ids)
{
	if (!table->slot_count && !grow(table))
		return false;
	uint32_t mask = id_mask(table);
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&table->slots[entries[i].hash & mask]);
	const struct skid_interned *likely[SKID_INTERN_BATCH];
	for (size_t i = 0; i < count; i++) {
		uint32_t hash = entries[i].hash, slot = table->slots[hash & mask];
		slot = (slot ^ hash) & ~mask ? table->slots[(hash + 1) & mask] : slot;
		likely[i] = slot && !((slot ^ hash) & ~mask) ? &table->by_id.items[(slot & mask) - 1] : &entries[i];
		__builtin_prefetch(likely[i]);
	}
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(likely[i]->text);
		__builtin_prefetch(likely[i]->text + entries[i].size);
	}
	for (size_t i = 0; i < count; i++) {
		ids[i] = add(table, entries[i].text, entries[i].size, entries[i].hash);
		if (ids[i] == SKID_NO_ID)
			return false;
	}
	return true;
}

void skid_intern_delimit(const char *bytes, struct skid_interned *entries, size_t count)
{
	for (size_t i = 0; i < count; bytes += entries[i++].size) {
		entries[i].text = bytes;
		entries[i].hash = (uint32_t)skid_hash_bytes(bytes, entries[i].size);
	}
}

uint32_t skid_intern_find(const struct skid_intern *table, const void *data, size_t size)
{
	if (!table->slot_count)
		return SKID_NO_ID;
	return (*slot_of(table, data, size, (uint32_t)skid_hash_bytes(data, size)) & id_mask(table)) - 1;
}

const char *skid_intern_string(struct skid_intern *table, const char *text)
{
	uint32_t id = skid_intern_add(table, text, strlen(text));
	return id == SKID_NO_ID ? NULL : table->by_id.items[id].text;
}

void skid_intern_clear(struct skid_intern *table)
{
	table->by_id.count = 0;
	if (table->slots)
		memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
	skid_arena_cleanup(&table->arena);
}

void skid_intern_seal(struct skid_intern *table)
{
	free(SKID_TAKE(table->slots));
	table->slot_count = 0;
}

void skid_intern_cleanup(struct skid_intern *table)
{
	SKID_VEC_FREE(&table->by_id);
	free(table->slots);
	skid_arena_cleanup(&table->arena);
	*table = (struct skid_intern){ 0 };
}
