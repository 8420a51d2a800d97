#include "profile/places.h"

#include <stdatomic.h>

#include "base/radix.h"
#include "base/workers.h"

enum {
	FIRST_SLOT_COUNT = 4096,
	PLACES_A_JOB = 128
};

static size_t slot_of(const struct skid_places *places, uint32_t tag, uint64_t offset)
{
	size_t mask = places->slot_count - 1;
	size_t slot = skid_hash_pair(offset, tag) & mask;
	for (; places->slots[slot]; slot = (slot + 1) & mask) {
		const struct skid_place *place = &places->all.items[places->slots[slot] - 1];
		if (place->offset == offset && place->tag == tag)
			break;
	}
	return slot;
}

static bool grow(struct skid_places *places)
{
	size_t slot_count = SKID_MAX(2 * places->slot_count, (size_t)FIRST_SLOT_COUNT);
	uint32_t *slots = calloc(slot_count, sizeof(*slots));
	if (!slots)
		return false;
	free(places->slots);
	places->slots = slots;
	places->slot_count = slot_count;
	for (uint32_t id = 0; id < places->all.count; id++)
		slots[slot_of(places, places->all.items[id].tag, places->all.items[id].offset)] = id + 1;
	return true;
}

uint32_t skid_places_add(struct skid_places *places, uint32_t tag, uint64_t offset)
{
	if (SKID_UNLIKELY(2 * places->all.count >= places->slot_count) && !grow(places))
		return SKID_NO_ID;
	uint32_t *slot = &places->slots[slot_of(places, tag, offset)];
	if (!*slot && SKID_VEC_PUSH(&places->all, (struct skid_place){ .offset = offset, .tag = tag }))
		*slot = (uint32_t)places->all.count;
	return *slot - 1;
}

/* What the symbolizer said of one place. */
struct lookup {
	uint32_t place, source_count;
	const struct skid_symbol *symbol;
	const struct skid_source_frame *sources;
};

/* Some lookups in one binary. */
struct job {
	struct skid_binary *binary;
	struct lookup *lookups;
	size_t count;
	size_t round; /* Its position among that binary's jobs. */
};

struct naming {
	struct skid_places *places;
	struct lookup *lookups;
	SKID_VEC(struct job) jobs;
	struct skid_arena arenas[SKID_MAX_THREADS];
	atomic_bool failed;
};

static void naming_cleanup(struct naming *naming)
{
	free(naming->lookups);
	SKID_VEC_FREE(&naming->jobs);
	for (size_t i = 0; i < SKID_COUNT(naming->arenas); i++)
		skid_arena_cleanup(&naming->arenas[i]);
}

/* The first job in a binary loads it while others wait, so threads start in different binaries. */
static int compare_jobs(const void *left, const void *right)
{
	const struct job *a = left, *b = right;
	return a->round != b->round ? SKID_COMPARE(a->round, b->round) : SKID_COMPARE(a->lookups, b->lookups);
}

/* Neighbours in a binary share their function, and the pages of its tables. */
static bool plan_jobs(struct naming *naming)
{
	struct skid_places *places = naming->places;
	uint32_t last_binary = skid_binaries_count(places->binaries);
	SKID_AUTO(skid_heap) size_t *next = calloc((size_t)last_binary + 2, sizeof(*next));
	size_t total = places->all.count - places->named;
	SKID_AUTO(skid_heap) struct skid_sorted *order = reallocarray(NULL, 2 * total, sizeof(*order));
	naming->lookups = calloc(total, sizeof(*naming->lookups));
	if (!next || !order || !naming->lookups)
		return false;

	for (size_t i = 0; i < total; i++) {
		const struct skid_place *place = &places->all.items[places->named + i];
		order[i] = (struct skid_sorted){ place->offset, (uint32_t)(places->named + i),
						 place->tag >> SKID_TAG_BINARY_SHIFT };
		next[order[i].extra + 1]++;
	}
	skid_radix_sort(order, order + total, total);
	for (uint32_t binary = 0; binary <= last_binary; binary++) {
		size_t count = next[binary + 1];
		next[binary + 1] += next[binary];
		for (size_t done = 0; done < count; done += PLACES_A_JOB) {
			struct job job = { binary ? skid_binaries_get(places->binaries, binary) : NULL,
					   naming->lookups + next[binary] + done,
					   SKID_MIN(count - done, (size_t)PLACES_A_JOB), done };
			if (!SKID_VEC_PUSH(&naming->jobs, job))
				return false;
		}
	}
	for (size_t i = 0; i < total; i++)
		naming->lookups[next[order[i].extra]++].place = order[i].item;
	SKID_VEC_SORT(&naming->jobs, compare_jobs);
	return true;
}

static void run_job(void *context, size_t index, unsigned worker)
{
	struct naming *naming = context;
	const struct skid_places *places = naming->places;
	const struct job *job = &naming->jobs.items[index];
	for (size_t i = 0; job->binary && i < job->count; i++) {
		struct lookup *lookup = &job->lookups[i];
		uint64_t offset = places->all.items[lookup->place].offset;
		lookup->symbol = skid_symbolizer_next_function(places->symbolizer, job->binary, offset,
							       i ? lookup[-1].symbol : NULL);
		if (!(places->detail & (SKID_DETAIL_INLINE | SKID_DETAIL_LINE)))
			continue;

		struct skid_source_frame sources[SKID_MAX_INLINE_DEPTH];
		size_t count = skid_symbolizer_source(places->symbolizer, job->binary, offset, sources);
		if (!count)
			continue;
		lookup->sources = skid_arena_copy(&naming->arenas[worker], sources, count * sizeof(*sources));
		lookup->source_count = (uint32_t)count;
		if (!lookup->sources)
			naming->failed = true;
	}
}

/* A location before its strings are interned. It has no padding, since its bytes are a key. */
struct identity {
	const char *function, *file;
	uint64_t start, offset;
	uint32_t tag, line;
	uint32_t sampled; /* SKID_NO_ID unless it is inlined. */
	uint32_t size;
};

static bool intern_strings(struct skid_intern *strings, struct skid_location *location)
{
	if (location->function) {
		location->function_id = skid_intern_add(strings, location->function, strlen(location->function));
		if (location->function_id == SKID_NO_ID)
			return false;
		location->function = strings->by_id.items[location->function_id].text;
	}
	if (location->file) {
		location->file = skid_intern_string(strings, location->file);
		if (!location->file)
			return false;
	}
	location->binary_name = skid_intern_string(strings, location->binary_name);
	return location->binary_name;
}

static uint32_t location_of(struct skid_places *places, struct skid_binary *binary, const struct identity *identity)
{
	struct skid_profile *profile = places->profile;
	uint32_t id = skid_intern_add(&places->identities, identity, sizeof(*identity));
	if (id != profile->locations.count)
		return id;

	struct skid_location location = {
		.binary = binary,
		.binary_name = binary ? binary->name : "[unknown]",
		.function = identity->function,
		.file = identity->file,
		.start = identity->start,
		.size = identity->size,
		.offset = identity->offset,
		.function_id = SKID_NO_ID,
		.line = identity->line,
		.sampled = identity->sampled == SKID_NO_ID ? id : identity->sampled,
		.cpumode = identity->tag & SKID_TAG_CPUMODE,
		.inlined = identity->sampled != SKID_NO_ID,
		.truncated = identity->tag & SKID_TAG_TRUNCATED,
	};
	bool stored = intern_strings(&profile->strings, &location) && SKID_VEC_PUSH(&profile->locations, location);
	return stored ? id : SKID_NO_ID;
}

uint32_t skid_places_adopt(struct skid_places *places, struct skid_location location)
{
	struct skid_profile *profile = places->profile;
	if (!intern_strings(&profile->strings, &location))
		return SKID_NO_ID;
	const uint64_t identity[] = {
		(uintptr_t)location.binary,
		(uintptr_t)location.binary_name,
		(uintptr_t)location.function,
		(uintptr_t)location.file,
		location.start,
		location.offset,
		location.line,
		(uint64_t)location.cpumode << 32 | location.sampled,
	};
	uint32_t id = skid_intern_add(&places->identities, identity, sizeof(identity));
	location.sampled = location.sampled == SKID_NO_ID ? id : location.sampled;
	location.site = NULL;
	return id != profile->locations.count || SKID_VEC_PUSH(&profile->locations, location) ? id : SKID_NO_ID;
}

static struct identity real_function(const struct skid_places *places, const struct lookup *lookup)
{
	const struct skid_place *place = &places->all.items[lookup->place];
	const struct skid_symbol *symbol = lookup->symbol;
	bool is_return = place->tag & SKID_TAG_RETURN;
	bool exact = places->detail & SKID_DETAIL_OFFSET || (places->detail & SKID_DETAIL_SAMPLED_OFFSET && !is_return);
	uint64_t offset = place->offset + is_return;
	struct identity identity = {
		.function = place->tag & SKID_TAG_TRUNCATED ? "[truncated]" : NULL,
		.start = offset,
		.offset = offset,
		.tag = place->tag & ~SKID_TAG_RETURN,
		.sampled = SKID_NO_ID,
	};
	if (is_return && !(place->tag >> SKID_TAG_BINARY_SHIFT))
		identity.function = "[unknown]";
	if (symbol) {
		identity.function = symbol->linkage_name;
		identity.start = symbol->start;
		identity.offset = exact ? offset : symbol->start;
		identity.size = (uint32_t)SKID_MIN(symbol->end - symbol->start, UINT32_MAX);
	}
	return identity;
}

static void set_line(const struct skid_places *places, const struct lookup *lookup, size_t level,
		     struct identity *identity)
{
	if (places->detail & SKID_DETAIL_LINE && level < lookup->source_count) {
		identity->file = lookup->sources[level].file;
		identity->line = lookup->sources[level].line;
	}
}

static bool add_to_chain(struct skid_places *places, struct skid_place *place, uint32_t location)
{
	place->count++;
	return location != SKID_NO_ID && SKID_VEC_PUSH(&places->chains, location);
}

static bool make_chain(struct skid_places *places, struct skid_binary *binary, const struct lookup *lookup)
{
	struct skid_place *place = &places->all.items[lookup->place];
	place->first = (uint32_t)places->chains.count;
	struct identity identity = real_function(places, lookup);
	set_line(places, lookup, 0, &identity);
	uint32_t sampled = location_of(places, binary, &identity);
	if (!(places->detail & SKID_DETAIL_INLINE) || lookup->source_count < 2 || sampled == SKID_NO_ID)
		return add_to_chain(places, place, sampled);

	for (size_t level = lookup->source_count; level--;) {
		if (level + 1 < lookup->source_count) {
			identity.function = lookup->sources[level].linkage_name;
			identity.sampled = sampled;
			if (!identity.function)
				continue;
		}
		set_line(places, lookup, level, &identity);
		if (!add_to_chain(places, place, location_of(places, binary, &identity)))
			return false;
	}
	return true;
}

bool skid_places_name(struct skid_places *places)
{
	if (places->named == places->all.count)
		return true;
	SKID_AUTO(naming) struct naming naming = { .places = places };
	if (!plan_jobs(&naming))
		return false;
	skid_parallel_for(places->threads, naming.jobs.count, run_job, &naming);
	if (naming.failed)
		return false;

	SKID_VEC_EACH(job, &naming.jobs) {
		for (size_t i = 0; i < job->count; i++) {
			if (!make_chain(places, job->binary, &job->lookups[i]))
				return false;
		}
	}
	places->named = places->all.count;
	return true;
}

void skid_places_cleanup(struct skid_places *places)
{
	SKID_VEC_FREE(&places->all);
	SKID_VEC_FREE(&places->chains);
	free(SKID_TAKE(places->slots));
	skid_intern_cleanup(&places->identities);
}
