#include "symbol/names.h"

#include "base/clock.h"
#include "symbol/state.h"

enum {
	PLACES_A_JOB = 256,
};

struct place {
	struct skid_binary *binary;
	uint64_t offset;
	const struct skid_symbol *symbol;
	const struct skid_source_frame *frames; /* NULL if none were sought, or the binary has no lines. */
	size_t frame_count;
};

struct naming {
	struct skid_symbolizer *symbolizer;
	SKID_VEC(struct place) places;
	uint64_t deadline;
	struct skid_arena arenas[SKID_MAX_THREADS];
	struct skid_intern strings;
	struct skid_stored stored;
	bool failed;
};

static void naming_cleanup(struct naming *naming)
{
	SKID_VEC_FREE(&naming->places);
	for (size_t i = 0; i < SKID_COUNT(naming->arenas); i++)
		skid_arena_cleanup(&naming->arenas[i]);
	skid_intern_cleanup(&naming->strings);
	skid_stored_cleanup(&naming->stored);
}

bool skid_hit_places_merge(struct skid_hit_places *to, struct skid_hit_places *from)
{
	if (to->places.count < from->places.count) {
		struct skid_hit_places smaller = *to;
		*to = *from;
		*from = smaller;
	}
	SKID_MAP_EACH(entry, &from->places) {
		if (!skid_map_insert(&to->places, entry->key, entry->subkey))
			return false;
	}
	skid_hit_places_cleanup(from);
	return true;
}

void skid_names_hold(struct skid_symbolizer *symbolizer, const struct skid_mmap_record *mmap, uint64_t wall_ns)
{
	struct skid_binary *binary = skid_binaries_of_mmap(symbolizer->binaries, mmap);
	if (!binary)
		return;
	skid_binary_check_age(binary, wall_ns);
	skid_jit_watch_mmap(&symbolizer->jit, binary, mmap);
}

void skid_names_poll(struct skid_symbolizer *symbolizer)
{
	skid_jit_watch_poll(&symbolizer->jit, (clockid_t)symbolizer->header->clock.clockid);
}

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;
	return a->binary != b->binary ? SKID_COMPARE(a->binary->id, b->binary->id) : SKID_COMPARE(a->offset, b->offset);
}

static void name_places(void *context, size_t job, unsigned worker)
{
	struct naming *naming = context;
	const struct place *previous = NULL;
	bool has_quick_source = false;
	for (size_t i = job * PLACES_A_JOB; i < SKID_MIN((job + 1) * PLACES_A_JOB, naming->places.count); i++) {
		struct place *place = &naming->places.items[i];
		bool is_first = !previous || previous->binary != place->binary;
		place->symbol = skid_symbolizer_next_function(naming->symbolizer, place->binary, place->offset,
							      is_first ? NULL : previous->symbol);
		previous = place;
		bool is_late = skid_clock_ns(CLOCK_MONOTONIC) > naming->deadline;
		if (is_first && !is_late)
			has_quick_source = skid_symbolizer_has_quick_source(naming->symbolizer, place->binary);
		if (is_late || !has_quick_source)
			continue;
		struct skid_source_frame frames[SKID_MAX_INLINE_DEPTH];
		place->frame_count = skid_symbolizer_source(naming->symbolizer, place->binary, place->offset, frames);
		if (place->frame_count || skid_binary_derived_so_far(place->binary, SKID_SLOT_DWARF))
			place->frames =
				skid_arena_copy(&naming->arenas[worker], frames, place->frame_count * sizeof(*frames));
	}
}

static const char *interned(struct naming *naming, const char *text)
{
	const char *copy = text ? skid_intern_string(&naming->strings, text) : NULL;
	naming->failed |= text && !copy;
	return copy;
}

/* Symbols and JIT code both begin with their start. */
typedef SKID_VEC(const void *) pointers;

static int compare_starts(const void *a, const void *b)
{
	const void *left = *(const void *const *)a, *right = *(const void *const *)b;
	int order = skid_compare_leading_u64(left, right);
	return order ? order : SKID_COMPARE((uintptr_t)left, (uintptr_t)right);
}

static void sort_distinct(pointers *list)
{
	SKID_VEC_SORT(list, compare_starts);
	size_t kept = 0;
	SKID_VEC_EACH(item, list) {
		if (!kept || *item != list->items[kept - 1])
			list->items[kept++] = *item;
	}
	list->count = kept;
}

static void put_functions(struct naming *naming, const struct place *places, size_t count,
			  struct skid_stored_binary *out)
{
	SKID_AUTO(skid_vec) pointers symbols = { 0 };
	for (size_t i = 0; i < count; i++)
		naming->failed |= places[i].symbol && (!i || places[i].symbol != places[i - 1].symbol) &&
				  !SKID_VEC_PUSH(&symbols, places[i].symbol);
	sort_distinct(&symbols);
	SKID_VEC_EACH(item, &symbols) {
		struct skid_symbol symbol = *(const struct skid_symbol *)*item;
		symbol.linkage_name = interned(naming, symbol.linkage_name);
		naming->failed |= !SKID_VEC_PUSH(&out->functions, symbol);
	}
}

static void put_places(struct naming *naming, const struct place *places, size_t count, struct skid_stored_binary *out)
{
	for (const struct place *place = places; place < places + count; place++) {
		struct skid_stored_place stored = { place->offset, (uint32_t)out->frames.count,
						    (uint32_t)place->frame_count };
		naming->failed |= place->frames && !SKID_VEC_PUSH(&out->places, stored);
		for (size_t i = 0; place->frames && i < place->frame_count; i++) {
			struct skid_source_frame frame = place->frames[i];
			frame.linkage_name = interned(naming, frame.linkage_name);
			frame.file = interned(naming, frame.file);
			naming->failed |= !SKID_VEC_PUSH(&out->frames, frame);
		}
	}
}

/* A runtime may write its file only as it exits, so all tenants of an address are kept, and the reader chooses. */
static void put_jit_code(struct naming *naming, const struct place *places, size_t count,
			 struct skid_stored_binary *out)
{
	SKID_AUTO(skid_vec) pointers codes = { 0 };
	const struct skid_jit_table *table = skid_symbolizer_jit(naming->symbolizer, places->binary);
	for (size_t i = 0; table && i < count; i++) {
		for (const struct skid_jit_code *code = NULL;
		     (code = skid_jit_next(table, skid_jit_address(places[i].offset), code));)
			naming->failed |= !SKID_VEC_PUSH(&codes, code);
	}
	sort_distinct(&codes);
	SKID_VEC_EACH(item, &codes) {
		struct skid_jit_code code = *(const struct skid_jit_code *)*item;
		code.name = interned(naming, code.name);
		naming->failed |= !SKID_VEC_PUSH(&out->jit.codes, code);
	}
}

static void put_binary(struct naming *naming, const struct place *places, size_t count)
{
	struct skid_binary *binary = places->binary;
	SKID_AUTO(skid_buf) struct skid_buf key = { 0 };
	skid_stored_key(binary, &key);
	struct skid_stored_binary empty = { .key = interned(naming, skid_buf_string(&key)),
					    .reason = skid_unnamed_reason(naming->symbolizer, binary) };
	if ((naming->failed |= key.failed || !SKID_VEC_PUSH(&naming->stored.binaries, empty)))
		return;
	struct skid_stored_binary *out = &naming->stored.binaries.items[naming->stored.binaries.count - 1];
	/* What was read from a file while it was being overwritten is worthless. */
	if (skid_binary_derived_so_far(binary, SKID_SLOT_IMAGE) && skid_binary_fault(binary) == SKID_BINARY_CHANGED) {
		out->reason = SKID_UNNAMED_CHANGED;
	} else if (binary->identity.kind == SKID_BINARY_ANONYMOUS) {
		put_jit_code(naming, places, count, out);
	} else {
		put_functions(naming, places, count, out);
		put_places(naming, places, count, out);
	}
}

static bool pack(struct naming *naming, struct skid_header *header)
{
	SKID_AUTO(skid_buf) struct skid_buf part = { .failed = naming->failed };
	/* Milliseconds of compression are nothing to a recording, but much of a conversion. */
	if (!part.failed)
		skid_stored_encode(&naming->stored, skid_binaries_options(naming->symbolizer->binaries)->live, &part);
	const uint8_t *copy = part.failed ? NULL : skid_arena_copy(&header->arena, part.data, part.size);
	if (copy)
		header->parts[SKID_PART_NAMES] = (struct skid_bytes){ copy, part.size };
	return copy;
}

struct skid_error *skid_names_store(struct skid_symbolizer *symbolizer, const struct skid_hit_places *hits,
				    uint32_t line_budget_ms, struct skid_header *header)
{
	SKID_AUTO(naming)
	struct naming naming = {
		.symbolizer = symbolizer,
		.deadline = skid_clock_ns(CLOCK_MONOTONIC) + line_budget_ms * (uint64_t)1000000,
	};
	skid_symbolizer_reload_jit(symbolizer);
	SKID_MAP_EACH(entry, &hits->places) {
		struct place place = { .binary = skid_binaries_get(symbolizer->binaries, (uint32_t)entry->key),
				       .offset = entry->subkey };
		if (!SKID_VEC_PUSH(&naming.places, place))
			return skid_error_nomem();
	}
	SKID_VEC_SORT(&naming.places, compare_places);
	size_t count = naming.places.count;
	skid_parallel_for(skid_cpus_available(), (count + PLACES_A_JOB - 1) / PLACES_A_JOB, name_places, &naming);
	const struct place *places = naming.places.items;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && places[end].binary == places[first].binary)
			end++;
		put_binary(&naming, places + first, end - first);
	}
	return !count || pack(&naming, header) ? NULL : skid_error_nomem();
}
