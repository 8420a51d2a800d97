#include "profile/payloads.h"

#include "base/hash.h"
#include "base/pages.h"

enum {
	SLOTS = 1 << 17,
	LOG_WORDS = 1 << 19, /* Far more than the largest record has. */
};

struct entry {
	struct skid_payload_owner owner;
	uint32_t size, result;
	uint8_t bytes[];
};

static SKID_COLD bool start_log(struct skid_payloads *cache)
{
	if (cache->slots)
		memset(cache->slots, 0, SLOTS * sizeof(*cache->slots));
	else
		cache->slots = calloc(SLOTS, sizeof(*cache->slots));
	cache->log = cache->log ?: skid_big_realloc(NULL, LOG_WORDS, sizeof(*cache->log));
	cache->used = cache->slots && cache->log;
	return cache->used;
}

uint32_t *skid_payloads_find(struct skid_payloads *cache, struct skid_payload_owner owner, struct skid_bytes payload)
{
	size_t words = (sizeof(struct entry) + payload.size + sizeof(*cache->log) - 1) / sizeof(*cache->log);
	if (SKID_UNLIKELY(!cache->used || cache->used + words > LOG_WORDS) && !start_log(cache))
		return NULL;
	uint64_t hash = skid_hash_bytes(payload.data, payload.size) +
			skid_hash_pair(owner.task_serial, (uint64_t)owner.event << 32 | owner.cpu);
	uint32_t *slot = &cache->slots[hash % SLOTS], tag = (uint32_t)(hash >> 32) & -(uint32_t)LOG_WORDS;
	struct entry *entry = (struct entry *)&cache->log[*slot % LOG_WORDS];
	if (*slot && (*slot ^ tag) < LOG_WORDS && entry->size == payload.size &&
	    !memcmp(&entry->owner, &owner, sizeof(owner)) && !memcmp(entry->bytes, payload.data, payload.size))
		return &entry->result;

	entry = (struct entry *)&cache->log[cache->used];
	*entry = (struct entry){ owner, (uint32_t)payload.size, SKID_NO_ID };
	memcpy(entry->bytes, payload.data, payload.size);
	*slot = tag | (uint32_t)cache->used;
	cache->used += words;
	return &entry->result;
}

void skid_payloads_forget(struct skid_payloads *cache)
{
	cache->used = 0;
}

void skid_payloads_cleanup(struct skid_payloads *cache)
{
	free(SKID_TAKE(cache->slots));
	free(SKID_TAKE(cache->log));
}
