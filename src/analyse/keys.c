#include "analyse/keys.h"

#include <strings.h>

#include "base/hash.h"

/* What is unknown comes last. */
static int compare_text(const char *a, const char *b)
{
	if (a == b)
		return 0;
	return a && b ? strcmp(a, b) : SKID_COMPARE(!a, !b);
}

int skid_value_compare(const struct skid_value *a, const struct skid_value *b)
{
	int order = compare_text(a->text, b->text);
	if (!order)
		order = compare_text(a->owner, b->owner);
	if (!order)
		order = SKID_COMPARE(a->number, b->number);
	return order ? order : SKID_COMPARE(a->mode, b->mode);
}

int skid_location_compare(const struct skid_location *a, const struct skid_location *b)
{
	struct skid_value left = { a->function, a->binary_name, a->start, 2U * a->cpumode + a->inlined };
	struct skid_value right = { b->function, b->binary_name, b->start, 2U * b->cpumode + b->inlined };
	int order = skid_value_compare(&left, &right);
	if (!order)
		order = compare_text(a->file, b->file);
	return order ? order : SKID_COMPARE(a->line, b->line);
}

const struct skid_key *skid_key_named(const char *name)
{
	const struct skid_key *tables[] = { skid_place_keys, skid_sample_keys, skid_memory_keys, skid_branch_keys,
					    skid_type_keys };
	for (size_t i = 0; i < SKID_COUNT(tables); i++) {
		for (const struct skid_key *key = tables[i]; key->name; key++) {
			if (!strcasecmp(name, key->name) || (key->alias && !strcasecmp(name, key->alias)))
				return key;
		}
	}
	return NULL;
}

static bool same_values(const struct skid_key *const *keys, size_t key_count, const struct skid_location *a,
			const struct skid_location *b)
{
	for (size_t i = 0; i < key_count; i++) {
		if (!keys[i]->of_place)
			continue;
		struct skid_value left = keys[i]->of_place(a), right = keys[i]->of_place(b);
		if (memcmp(&left, &right, sizeof(left)) != 0)
			return false;
	}
	return true;
}

static uint64_t hash_values(const struct skid_key *const *keys, size_t key_count, const struct skid_location *location)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < key_count; i++) {
		if (!keys[i]->of_place)
			continue;
		struct skid_value value = keys[i]->of_place(location);
		hash = skid_hash_pair(hash + skid_hash_pair((uintptr_t)value.text, (uintptr_t)value.owner),
				      skid_hash_pair(value.number, value.mode));
	}
	return hash;
}

struct skid_error *skid_classes_build(struct skid_classes *classes, const struct skid_profile *profile,
				      const struct skid_key *const *keys, size_t key_count)
{
	const struct skid_location *locations = profile->locations.items;
	size_t mask = 1;
	while (mask < 2 * profile->locations.count)
		mask = 2 * mask + 1;
	SKID_AUTO(skid_heap) uint32_t *slots = calloc(mask + 1, sizeof(*slots)); /* A class plus one, or 0. */
	classes->of_location = calloc(profile->locations.count + 1, sizeof(*classes->of_location));
	if (!slots || !classes->of_location)
		return skid_error_nomem();

	for (uint32_t id = 0; id < profile->locations.count; id++) {
		size_t slot = hash_values(keys, key_count, &locations[id]) & mask;
		while (slots[slot] && !same_values(keys, key_count, &locations[id],
						   &locations[classes->example.items[slots[slot] - 1]]))
			slot = (slot + 1) & mask;
		if (!slots[slot]) {
			if (!SKID_VEC_PUSH(&classes->example, id))
				return skid_error_nomem();
			slots[slot] = (uint32_t)classes->example.count;
		}
		classes->of_location[id] = slots[slot] - 1;
	}
	return NULL;
}

void skid_classes_cleanup(struct skid_classes *classes)
{
	free(SKID_TAKE(classes->of_location));
	SKID_VEC_FREE(&classes->example);
}
