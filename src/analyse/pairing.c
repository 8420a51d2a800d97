/*
 * Binaries of one name are one binary. A name that only the old recording has goes with the name, among those that
 * only the new one has, that shares the most functions with it.
 */
#include "analyse/pairing.h"

#include <ctype.h>

#include "base/text.h"

enum {
	/* A name in more new binaries than this, such as "main" among a thousand programs, tells nothing. */
	MAX_OWNERS = 16,
	OWN_NAME_WEIGHT = 16, /* Beside 1 for the names that every program has. */
};

/* The length of @name without ".isra.0", ".cold" and the like, which differ from build to build. */
static size_t length_without_clones(const char *name)
{
	static const char *const marks[] = { ".isra",	    ".constprop",   ".part", ".cold",	".lto_priv",
					     ".localalias", ".specialized", ".llvm", ".__uniq", ".__part" };
	size_t length = strcspn(name, ".");
	for (size_t i = 0; i < SKID_COUNT(marks); i++) {
		if (!length || !skid_starts_with(name + length, marks[i]))
			continue;
		const char *rest = name + length + strlen(marks[i]);
		if (!*rest || (*rest == '.' && (isdigit((unsigned char)rest[1]) || !strcmp(marks[i], ".cold"))))
			return length;
	}
	return length + strlen(name + length);
}

static bool name_side(struct skid_pairing *pairing, size_t side, const struct skid_analysis *analysis)
{
	const struct skid_profile *profile = analysis->profile;
	size_t binary_count = skid_binaries_count(analysis->describer->input->binaries);
	const char **functions = pairing->functions[side] = calloc(profile->strings.by_id.count + 1, sizeof(char *));
	const char **binaries = pairing->binaries[side] = calloc(binary_count + 1, sizeof(char *));
	SKID_AUTO(skid_buf) struct skid_buf plain = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	if (!functions || !binaries)
		return false;
	SKID_VEC_EACH(location, &profile->locations) {
		if (location->binary && !binaries[location->binary->id] &&
		    !(binaries[location->binary->id] = skid_intern_string(&pairing->strings, location->binary_name)))
			return false;
		if (!location->function || functions[location->function_id])
			continue;
		plain.size = name.size = 0;
		skid_buf_add(&plain, location->function, length_without_clones(location->function));
		skid_print_name(&name, skid_buf_string(&plain), analysis->names.style);
		functions[location->function_id] = skid_intern_string(&pairing->strings, skid_buf_string(&name));
		if (!functions[location->function_id])
			return false;
	}
	return !plain.failed && !name.failed;
}

/* Each is keyed by addresses of interned names. */
struct census {
	struct skid_map present; /* By binary and side. */
	struct skid_map seen; /* By binary and function, for the binaries of one side only. */
	struct skid_map sizes; /* By binary: the weight of such functions. */
	struct skid_map owners; /* By function and a count from 0: a new binary that has it. */
	struct skid_map shared; /* By old and new binary: the weight of their functions. */
	struct skid_map best; /* By old binary: its new name at subkey 0, and their weight at 1. */
	bool failed;
};

static void census_cleanup(struct census *census)
{
	struct skid_map *maps[] = { &census->present, &census->seen,   &census->sizes,
				    &census->owners,  &census->shared, &census->best };
	for (size_t i = 0; i < SKID_COUNT(maps); i++)
		skid_map_cleanup(maps[i]);
}

/* Gives the sum before the addition. */
static uint64_t add(struct census *census, struct skid_map *map, const void *key, uint64_t subkey, unsigned amount)
{
	struct skid_map_entry *entry = skid_map_insert(map, (uintptr_t)key, subkey);
	census->failed |= !entry;
	return entry ? (entry->number += amount) - amount : 0;
}

static void store(struct census *census, struct skid_map *map, uint64_t key, uint64_t subkey, uint64_t value)
{
	struct skid_map_entry *entry = skid_map_insert(map, key, subkey);
	census->failed |= !entry;
	if (entry)
		entry->number = value;
}

static uint64_t number_at(const struct skid_map *map, uint64_t key, uint64_t subkey)
{
	const struct skid_map_entry *entry = skid_map_find(map, key, subkey);
	return entry ? entry->number : 0;
}

/* The new side must come first. */
static void count_functions(struct census *census, const struct skid_pairing *pairing, size_t side,
			    const struct skid_profile *profile)
{
	SKID_VEC_EACH(location, &profile->locations) {
		const char *binary = skid_pairing_binary(pairing, side, location);
		if (!location->binary || !location->function || number_at(&census->present, (uintptr_t)binary, !side))
			continue;
		const char *name = skid_pairing_function(pairing, side, location);
		uintptr_t function = (uintptr_t)name;
		unsigned weight = !strcmp(name, "main") || !strcmp(name, "_start") ? 1 : OWN_NAME_WEIGHT;
		if (add(census, &census->seen, binary, function, 1))
			continue;
		add(census, &census->sizes, binary, 0, weight);
		if (number_at(&census->owners, function, MAX_OWNERS))
			continue;
		uint64_t rank = 0;
		for (uint64_t owner; (owner = number_at(&census->owners, function, rank)); rank++) {
			if (!side)
				add(census, &census->shared, binary, owner, weight);
		}
		if (side)
			store(census, &census->owners, function, rank, (uintptr_t)binary);
	}
}

/* Two programs that share only main() and _start() are not one, so most of the smaller's functions must be shared. */
static void choose_partners(struct census *census)
{
	SKID_MAP_EACH(pair, &census->shared) {
		uint64_t old_size = number_at(&census->sizes, pair->key, 0);
		uint64_t new_size = number_at(&census->sizes, pair->subkey, 0);
		uint64_t most = number_at(&census->best, pair->key, 1);
		if (2 * pair->number < SKID_MIN(old_size, new_size) || pair->number < most)
			continue;
		const char *rival = skid_map_get(&census->best, pair->key, 0);
		if (pair->number == most && strcmp(rival, (const char *)(uintptr_t)pair->subkey) < 0)
			continue;
		store(census, &census->best, pair->key, 0, pair->subkey);
		store(census, &census->best, pair->key, 1, pair->number);
	}
}

struct skid_error *skid_pairing_build(struct skid_pairing *pairing, const struct skid_analysis *old,
				      const struct skid_analysis *new)
{
	if (!name_side(pairing, 0, old) || !name_side(pairing, 1, new))
		return skid_error_nomem();
	SKID_AUTO(census) struct census census = { 0 };
	for (size_t side = 0; side < 2; side++) {
		SKID_VEC_EACH(location, &(side ? new : old)->profile->locations)
			add(&census, &census.present, skid_pairing_binary(pairing, side, location), side, 1);
	}
	count_functions(&census, pairing, 1, new->profile);
	count_functions(&census, pairing, 0, old->profile);
	choose_partners(&census);
	for (uint32_t id = skid_binaries_count(old->describer->input->binaries); id; id--) {
		const char **name = &pairing->binaries[0][id];
		*name = skid_map_get(&census.best, (uintptr_t)*name, 0) ?: *name;
	}
	return census.failed ? skid_error_nomem() : NULL;
}

void skid_pairing_cleanup(struct skid_pairing *pairing)
{
	for (size_t side = 0; side < 2; side++) {
		free(pairing->functions[side]);
		free(pairing->binaries[side]);
	}
	skid_intern_cleanup(&pairing->strings);
}
