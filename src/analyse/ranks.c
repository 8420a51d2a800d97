#include "analyse/ranks.h"

#include "base/radix.h"

/* A value in the parts by which it is compared, the least important first. */
enum {
	MODE,
	NUMBER,
	STRINGS,
	PARTS
};

struct place {
	const char *text, *owner;
	uint64_t parts[PARTS];
	uint32_t location;
};

struct ranker {
	SKID_VEC(struct place) places;
	struct skid_map string_ranks; /* By address. */
	SKID_VEC(const char *) strings;
};

static void ranker_cleanup(struct ranker *ranker)
{
	SKID_VEC_FREE(&ranker->places);
	skid_map_cleanup(&ranker->string_ranks);
	SKID_VEC_FREE(&ranker->strings);
}

static bool note_string(struct ranker *ranker, const char *text)
{
	if (!text || skid_map_find(&ranker->string_ranks, (uintptr_t)text, 0))
		return true;
	return skid_map_insert(&ranker->string_ranks, (uintptr_t)text, 0) && SKID_VEC_PUSH(&ranker->strings, text);
}

/* What is unknown comes last. */
static uint64_t rank_of_string(const struct ranker *ranker, const char *text)
{
	return text ? skid_map_find(&ranker->string_ranks, (uintptr_t)text, 0)->number : ranker->strings.count;
}

static int compare_strings(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool list_places(struct ranker *ranker, const struct skid_ranking *table, const struct skid_key *key,
			uint32_t *seen)
{
	SKID_VEC_EACH(row, &table->rows)
		seen[key->at_source ? row->source : row->location] = true;
	for (uint32_t id = 0; id < table->profile->locations.count; id++) {
		if (!seen[id])
			continue;
		struct skid_value value = key->of_place(&table->profile->locations.items[id]);
		struct place place = { value.text, value.owner, { [MODE] = value.mode, [NUMBER] = value.number }, id };
		if (!note_string(ranker, value.text) || !note_string(ranker, value.owner) ||
		    !SKID_VEC_PUSH(&ranker->places, place))
			return false;
	}
	SKID_VEC_SORT(&ranker->strings, compare_strings);
	for (size_t i = 0; i < ranker->strings.count; i++)
		skid_map_find(&ranker->string_ranks, (uintptr_t)ranker->strings.items[i], 0)->number = i;
	SKID_VEC_EACH(place, &ranker->places)
		place->parts[STRINGS] = rank_of_string(ranker, place->text) * (ranker->strings.count + 1) +
					rank_of_string(ranker, place->owner);
	return true;
}

uint32_t *skid_ranks_of_places(const struct skid_ranking *table, const struct skid_key *key)
{
	SKID_AUTO(ranker) struct ranker ranker = { 0 };
	SKID_AUTO(skid_heap) uint32_t *ranks = calloc(table->profile->locations.count + 1, sizeof(*ranks));
	if (!ranks || !list_places(&ranker, table, key, ranks))
		return NULL;
	const struct place *places = ranker.places.items;
	size_t count = ranker.places.count;
	SKID_AUTO(skid_heap) struct skid_sorted *order = calloc(2 * count + 1, sizeof(*order));
	if (!order)
		return NULL;
	for (size_t part = 0; part < PARTS; part++) {
		for (uint32_t i = 0; i < count; i++) {
			uint32_t place = part ? order[i].item : i;
			order[i] = (struct skid_sorted){ places[place].parts[part], .item = place };
		}
		skid_radix_sort(order, order + count, count);
	}
	for (uint32_t i = 0, rank = 0; i < count; i++) {
		const struct place *place = &places[order[i].item];
		rank += i && memcmp(place->parts, places[order[i - 1].item].parts, sizeof(place->parts)) != 0;
		ranks[place->location] = rank;
	}
	return SKID_TAKE(ranks);
}
