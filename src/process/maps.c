/* A treap ordered by address. Nodes never change; an update copies the paths that it touches. */
#include "process/maps.h"

#include "base/hash.h"

struct skid_maps {
	struct skid_mapping mapping;
	struct skid_maps *lower, *higher;
	size_t references;
	uint64_t serial; /* 0 until it is asked for. */
};

struct skid_maps *skid_maps_ref(struct skid_maps *maps)
{
	if (maps)
		maps->references++;
	return maps;
}

uint64_t skid_maps_serial(struct skid_maps *maps, uint64_t *last_serial)
{
	if (maps && !maps->serial)
		maps->serial = ++*last_serial;
	return maps ? maps->serial : 0;
}

void skid_maps_unref(struct skid_maps *maps)
{
	if (!maps || --maps->references)
		return;
	skid_maps_unref(maps->lower);
	skid_maps_unref(maps->higher);
	free(maps);
}

/* Salted with an address that ASLR picks, so that no file can make the tree deep. */
static uint64_t priority(const struct skid_mapping *mapping)
{
	return skid_hash_pair(skid_hash_u64(mapping->start), (uintptr_t)skid_maps_ref);
}

/* Takes both references. */
static struct skid_maps *make(struct skid_maps *lower, const struct skid_mapping *mapping, struct skid_maps *higher,
			      bool *failed)
{
	struct skid_maps *node = malloc(sizeof(*node));
	if (!node) {
		skid_maps_unref(lower);
		skid_maps_unref(higher);
		*failed = true;
		return NULL;
	}
	*node = (struct skid_maps){ *mapping, lower, higher, .references = 1 };
	return node;
}

/* The mappings that lie wholly below @limit. */
static struct skid_maps *below(const struct skid_maps *node, uint64_t limit, bool *failed)
{
	while (node && node->mapping.end > limit)
		node = node->lower;
	if (!node)
		return NULL;
	return make(skid_maps_ref(node->lower), &node->mapping, below(node->higher, limit, failed), failed);
}

static struct skid_maps *above(const struct skid_maps *node, uint64_t limit, bool *failed)
{
	while (node && node->mapping.start < limit)
		node = node->higher;
	if (!node)
		return NULL;
	return make(above(node->lower, limit, failed), &node->mapping, skid_maps_ref(node->higher), failed);
}

/* Takes both references. */
static struct skid_maps *join(struct skid_maps *low, struct skid_maps *high, bool *failed)
{
	if (!low || !high)
		return low ? low : high;
	bool low_on_top = priority(&low->mapping) > priority(&high->mapping);
	struct skid_maps *top = low_on_top ? low : high;
	struct skid_maps *lower = skid_maps_ref(top->lower), *higher = skid_maps_ref(top->higher);
	struct skid_mapping mapping = top->mapping;
	skid_maps_unref(top);
	if (low_on_top)
		return make(lower, &mapping, join(higher, high, failed), failed);
	return make(join(low, lower, failed), &mapping, higher, failed);
}

static struct skid_maps *append(struct skid_maps *maps, const struct skid_mapping *whole, uint64_t start, uint64_t end,
				bool *failed)
{
	if (!whole->binary || start >= end)
		return maps;
	struct skid_mapping part = *whole;
	part.start = start;
	part.end = end;
	return join(maps, make(NULL, &part, NULL, failed), failed);
}

static bool overlaps(const struct skid_maps *node, const struct skid_mapping *mapping)
{
	while (node && (mapping->end <= node->mapping.start || mapping->start >= node->mapping.end))
		node = mapping->start < node->mapping.start ? node->lower : node->higher;
	return node;
}

/* The usual case, a mapping that overlaps none, copies only one path. */
static struct skid_maps *inserted(const struct skid_maps *node, const struct skid_mapping *mapping, bool *failed)
{
	if (!node || priority(mapping) > priority(&node->mapping))
		return make(below(node, mapping->start, failed), mapping, above(node, mapping->end, failed), failed);
	if (mapping->start < node->mapping.start)
		return make(inserted(node->lower, mapping, failed), &node->mapping, skid_maps_ref(node->higher),
			    failed);
	return make(skid_maps_ref(node->lower), &node->mapping, inserted(node->higher, mapping, failed), failed);
}

static struct skid_maps *overlaid(const struct skid_maps *maps, const struct skid_mapping *mapping, bool *failed)
{
	const struct skid_mapping *first = skid_maps_find(maps, mapping->start);
	const struct skid_mapping *last = skid_maps_find(maps, mapping->end - 1);
	struct skid_maps *result = below(maps, mapping->start, failed);
	if (first)
		result = append(result, first, first->start, mapping->start, failed);
	result = append(result, mapping, mapping->start, mapping->end, failed);
	if (last)
		result = append(result, last, mapping->end, last->end, failed);
	return join(result, above(maps, mapping->end, failed), failed);
}

bool skid_maps_set(struct skid_maps **maps, const struct skid_mapping *mapping)
{
	if (mapping->start >= mapping->end)
		return true;
	bool failed = false;
	struct skid_maps *result =
		(mapping->binary && !overlaps(*maps, mapping) ? inserted : overlaid)(*maps, mapping, &failed);
	skid_maps_unref(failed ? result : *maps);
	if (!failed)
		*maps = result;
	return !failed;
}

struct skid_maps_stretch skid_maps_stretch_at(const struct skid_maps *maps, uint64_t address)
{
	uint64_t start = 0, end = UINT64_MAX;
	while (maps && (address < maps->mapping.start || address >= maps->mapping.end)) {
		bool is_below = address < maps->mapping.start;
		start = is_below ? start : maps->mapping.end;
		end = is_below ? maps->mapping.start : end;
		maps = is_below ? maps->lower : maps->higher;
	}
	if (!maps)
		return (struct skid_maps_stretch){ start, end - start, NULL };
	return (struct skid_maps_stretch){ maps->mapping.start, maps->mapping.end - maps->mapping.start,
					   &maps->mapping };
}

const struct skid_mapping *skid_maps_find(const struct skid_maps *maps, uint64_t address)
{
	return skid_maps_stretch_at(maps, address).mapping;
}

const struct skid_mapping *skid_maps_below(const struct skid_maps *maps, uint64_t address)
{
	const struct skid_mapping *best = NULL;
	while (maps) {
		bool below = maps->mapping.end <= address;
		best = below ? &maps->mapping : best;
		maps = below ? maps->higher : maps->lower;
	}
	return best;
}
