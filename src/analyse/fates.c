#include "analyse/fates.h"

#include <inttypes.h>

#include "base/workers.h"
#include "profile/places.h"

/* Two cpumodes that the kernel does not use, for instructions that the sample's ip does not give. */
enum {
	MODE_PALCODE = 6,
	MODE_NO_ADDRESS = 7,
};

enum {
	BATCH = 32,
	CACHE_LINE = 64
};

struct pending {
	struct skid_fate fate;
	uint64_t offset, subkey, address, period;
};

struct event_state {
	struct skid_fate_decoder decoder;
	uint64_t decoded, undecoded;
};

struct worker {
	struct skid_resolver *resolver;
	SKID_VEC(struct event_state) events; /* By index. */
	struct skid_map rows; /* By offset, and by event and tag. */
	struct skid_arena arena;
	struct pending *pending; /* Room for a batch. */
	size_t pending_count;
} __attribute__((aligned(CACHE_LINE)));

struct counter {
	const struct skid_header *header;
	struct worker workers[SKID_MAX_THREADS];
};

static void counter_cleanup(struct counter *counter)
{
	for (struct worker *worker = counter->workers; worker < counter->workers + SKID_MAX_THREADS; worker++) {
		skid_resolver_free(worker->resolver);
		SKID_VEC_FREE(&worker->events);
		skid_map_cleanup(&worker->rows);
		skid_arena_cleanup(&worker->arena);
		free(worker->pending);
	}
}

static SKID_COLD bool meet_event(const struct counter *counter, struct worker *worker, uint32_t index)
{
	worker->resolver = worker->resolver ?: skid_resolver_new(counter->header);
	worker->pending = worker->pending ?: calloc(BATCH, sizeof(*worker->pending));
	if (!worker->resolver || !worker->pending)
		return false;
	while (worker->events.count <= index) {
		const struct skid_recorded_event *event = counter->header->events.items[worker->events.count];
		if (!SKID_VEC_PUSH(&worker->events,
				   (struct event_state){ .decoder = skid_fate_decoder_of(counter->header, event) }))
			return false;
	}
	return true;
}

static SKID_COLD struct skid_fate_row *add_row(struct worker *worker, uint64_t offset, uint64_t subkey)
{
	struct skid_fate_row blank = { .event = (uint32_t)(subkey >> 32), .address = UINT64_MAX };
	struct skid_fate_row *row = skid_arena_copy(&worker->arena, &blank, sizeof(blank));
	struct skid_map_entry *entry = row ? skid_map_insert(&worker->rows, offset, subkey) : NULL;
	return entry ? entry->pointer = row : NULL;
}

/* Rows are too many for the CPU's cache, so those of a batch are all asked for before any is touched. */
static bool count_pending(struct worker *worker)
{
	struct skid_fate_row *rows[BATCH];
	for (size_t i = 0; i < worker->pending_count; i++) {
		const struct pending *sample = &worker->pending[i];
		rows[i] = skid_map_get(&worker->rows, sample->offset, sample->subkey);
		if (SKID_UNLIKELY(!rows[i]) && !(rows[i] = add_row(worker, sample->offset, sample->subkey)))
			return false;
		for (size_t at = 0; at < sizeof(*rows[i]); at += CACHE_LINE)
			__builtin_prefetch((char *)rows[i] + at, 1, 2);
	}
	for (size_t i = 0; i < worker->pending_count; i++) {
		const struct pending *sample = &worker->pending[i];
		rows[i]->address = SKID_MIN(rows[i]->address, sample->address);
		rows[i]->period += sample->period;
		skid_fate_totals_add(&rows[i]->totals, &sample->fate);
	}
	worker->pending_count = 0;
	return true;
}

SKID_INLINE struct skid_frame place_of(struct worker *worker, const struct skid_hit *hit, const struct skid_fate *fate)
{
	if (SKID_UNLIKELY(fate->misplaced))
		return (struct skid_frame){ .offset = fate->pal_pc,
					    .address = fate->pal_pc,
					    .cpumode = fate->has_pal_pc ? MODE_PALCODE : MODE_NO_ADDRESS };
	return skid_resolve_ip(worker->resolver, hit);
}

static struct skid_error *on_sample(void *context, unsigned index, const struct skid_hit *hit,
				    SKID_UNUSED struct skid_buf *out)
{
	struct counter *counter = context;
	struct worker *worker = &counter->workers[index];
	if (SKID_UNLIKELY(hit->event->index >= worker->events.count) && !meet_event(counter, worker, hit->event->index))
		return skid_error_nomem();
	if (SKID_UNLIKELY(worker->pending_count == BATCH) && !count_pending(worker))
		return skid_error_nomem();
	struct event_state *event = &worker->events.items[hit->event->index];
	struct pending *sample = &worker->pending[worker->pending_count];
	if (!skid_fate_decode(&event->decoder, &hit->sample, &sample->fate)) {
		event->undecoded++;
		return NULL;
	}
	event->decoded++;
	worker->pending_count++;

	struct skid_frame frame = place_of(worker, hit, &sample->fate);
	unsigned mode = sample->fate.misplaced || frame.cpumode < MODE_PALCODE ? frame.cpumode : 0;
	sample->subkey = (uint64_t)hit->event->index << 32 |
			 (frame.binary ? frame.binary->id << SKID_TAG_BINARY_SHIFT : 0) | mode;
	sample->offset = frame.offset;
	sample->address = frame.address;
	sample->period = hit->sample.period;
	skid_map_prefetch(&worker->rows, sample->offset, sample->subkey);
	return NULL;
}

static struct skid_error *parse_keys(struct skid_fate_table *table, const char *text, unsigned *detail)
{
	SKID_AUTO(skid_heap) char *copy = strdup(text);
	if (!copy)
		return skid_error_nomem();
	char *rest = copy;
	for (const char *word; (word = strsep(&rest, ", \t\r\n"));) {
		if (!*word)
			continue;
		const struct skid_key *key = skid_key_named(word);
		if (!key || !key->of_place || key->of_branches)
			return skid_error_hint(
				skid_error_new("--insn cannot sort by '%s'", word),
				"use symoff, sym, srcline, srcfile or dso; --comms and --tid select tasks");
		size_t at = 0;
		while (at < table->key_count && table->keys[at] != key)
			at++;
		if (at == SKID_MAX_FATE_KEYS)
			return skid_error_new("--insn sorts by at most %d keys", SKID_MAX_FATE_KEYS);
		table->keys[at] = key;
		table->key_count += at == table->key_count;
		*detail |= key->detail;
	}
	return table->key_count ? NULL : skid_error_new("the list of sort keys is empty");
}

static struct skid_error *check_sources(const struct skid_header *header)
{
	SKID_VEC_EACH(event, &header->events) {
		if (skid_fate_decoder_of(header, *event).source)
			return NULL;
	}
	struct skid_error *err = skid_error_new("this recording does not say what happened to its instructions");
	skid_error_cause(err, "no event has an IBS or ProfileMe payload, or a precise data source or weight");
	return skid_error_hint(err, "record with 'skid record --insn'; or use --sort symoff for samples by address");
}

static struct skid_error *check_events(const struct counter *counter, struct skid_notes *notes)
{
	SKID_VEC_EACH(each, &counter->header->events) {
		const struct skid_recorded_event *event = *each;
		uint64_t decoded = 0, undecoded = 0;
		for (const struct worker *worker = counter->workers; worker < counter->workers + SKID_MAX_THREADS;
		     worker++) {
			if (event->index < worker->events.count) {
				decoded += worker->events.items[event->index].decoded;
				undecoded += worker->events.items[event->index].undecoded;
			}
		}
		if (decoded > SKID_FATE_MAX_SAMPLES)
			return skid_error_hint(
				skid_error_new("--insn takes up to %u samples of an event", SKID_FATE_MAX_SAMPLES),
				"select fewer with --time");
		if (undecoded)
			skid_notes_add(notes, skid_error_new("%" PRIu64 " sample%s of %s left out: %s", undecoded,
							     undecoded == 1 ? "" : "s", event->name,
							     skid_fate_decoder_of(counter->header, event).source
								     ? "the payload is short or invalid"
								     : "that event tells no instruction's fate"));
		const char *filter = decoded ? skid_fate_filter_of(counter->header, event) : NULL;
		if (filter)
			skid_notes_add(notes,
				       skid_error_cause(skid_error_new("%s sampled only %s", event->name, filter),
							"its shares and means describe those, not all instructions"));
	}
	return NULL;
}

/* Takes the workers' rows, and gives each its place. */
static bool gather(struct skid_fate_table *table, struct counter *counter, struct skid_places *places)
{
	for (struct worker *worker = counter->workers; worker < counter->workers + SKID_MAX_THREADS; worker++) {
		if (!worker->pending)
			continue;
		if (!count_pending(worker) || !SKID_VEC_PUSH(&table->arenas, worker->arena))
			return false;
		worker->arena = (struct skid_arena){ 0 };
		SKID_MAP_EACH(entry, &worker->rows) {
			struct skid_fate_row *row = entry->pointer;
			row->place = skid_places_add(places, (uint32_t)entry->subkey, entry->key);
			if (row->place == SKID_NO_ID || !SKID_VEC_PUSH(&table->rows, row))
				return false;
		}
	}
	return true;
}

static bool name_misplaced(struct skid_profile *profile)
{
	SKID_VEC_EACH(location, &profile->locations) {
		if (location->cpumode < MODE_PALCODE)
			continue;
		const char *name = location->cpumode == MODE_PALCODE ? "[PALcode]" : "[invalid address]";
		location->function_id = skid_intern_add(&profile->strings, name, strlen(name));
		if (location->function_id == SKID_NO_ID)
			return false;
		location->binary_name = location->function = profile->strings.by_id.items[location->function_id].text;
		location->cpumode = location->cpumode == MODE_PALCODE ? PERF_RECORD_MISC_KERNEL : 0;
		location->start = 0;
	}
	return true;
}

static void add_to_row(struct skid_fate_row *sum, const struct skid_fate_row *part)
{
	if (!sum->location || part->address < sum->address ||
	    (part->address == sum->address && skid_location_compare(part->location, sum->location) < 0)) {
		sum->address = part->address;
		sum->location = part->location;
	}
	sum->period += part->period;
	skid_fate_totals_merge(&sum->totals, &part->totals);
}

/* Leaves one row for each event and class of locations. */
static struct skid_error *merge_rows(struct skid_fate_table *table, const struct skid_places *places)
{
	SKID_AUTO(skid_classes) struct skid_classes classes = { 0 };
	SKID_AUTO(skid_map) struct skid_map merged = { 0 };
	SKID_TRY(skid_classes_build(&classes, table->profile, table->keys, table->key_count));
	size_t count = 0;
	SKID_VEC_EACH(each, &table->rows) {
		struct skid_fate_row *row = *each;
		const struct skid_place *place = &places->all.items[row->place];
		uint32_t location = places->chains.items[place->first];
		row->location = &table->profile->locations.items[location];
		if (!(places->detail & SKID_DETAIL_LINE))
			row->address -= place->offset - row->location->offset;
		struct skid_map_entry *entry = skid_map_insert(&merged, classes.of_location[location], row->event);
		if (!entry)
			return skid_error_nomem();
		if (entry->pointer)
			add_to_row(entry->pointer, row);
		else
			entry->pointer = table->rows.items[count++] = row;
	}
	table->rows.count = count;
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct skid_fate_row *a = *(struct skid_fate_row *const *)left,
				   *b = *(struct skid_fate_row *const *)right;
	return SKID_COMPARE(a->event, b->event) ?: SKID_COMPARE(b->period, a->period) ?:
		SKID_COMPARE(a->address, b->address) ?: skid_location_compare(a->location, b->location);
}

static bool cut_sections(struct skid_fate_table *table, const struct skid_header *header, double min_percent)
{
	SKID_VEC_SORT(&table->rows, compare_rows);
	for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
		const struct skid_recorded_event *event = header->events.items[table->rows.items[first]->event];
		struct skid_fate_section section = { event, skid_fate_decoder_of(header, event).source,
						     .rows = table->rows.items + first };
		for (; end < table->rows.count && table->rows.items[end]->event == event->index; end++)
			add_to_row(&section.whole, table->rows.items[end]);
		while (section.row_count < end - first &&
		       skid_percent(section.rows[section.row_count]->period, section.whole.period) >= min_percent)
			skid_names_want(&table->names, section.rows[section.row_count++]->location);
		if (!SKID_VEC_PUSH(&table->sections, section))
			return false;
	}
	return true;
}

struct skid_error *skid_fate_table_build(struct skid_fate_table *table, struct skid_input *input,
					 const struct skid_fate_table_options *options, struct skid_notes *notes)
{
	table->profile = calloc(1, sizeof(*table->profile));
	if (!table->profile)
		return skid_error_nomem();
	table->names = (struct skid_names){ table->profile, options->name_style, .threads = input->threads };
	SKID_AUTO(skid_places)
	struct skid_places places = { table->profile, input->binaries, input->symbolizer, .threads = input->threads };
	SKID_TRY(parse_keys(table, options->sort ?: "dso,symoff", &places.detail));
	SKID_TRY(check_sources(input->header));

	SKID_AUTO(counter) struct counter counter = { .header = input->header };
	table->damage = skid_input_run(input, &(struct skid_consumer){ &counter, .sample = on_sample });
	SKID_TRY(check_events(&counter, notes));
	if (!gather(table, &counter, &places) || !skid_places_name(&places) || !name_misplaced(table->profile))
		return skid_error_nomem();
	SKID_TRY(merge_rows(table, &places));
	if (!cut_sections(table, input->header, options->min_percent))
		return skid_error_nomem();
	return skid_names_resolve(&table->names);
}

void skid_fate_table_cleanup(struct skid_fate_table *table)
{
	SKID_VEC_FREE(&table->sections);
	skid_names_cleanup(&table->names);
	skid_error_free(table->damage);
	skid_profile_free(table->profile);
	SKID_VEC_FREE(&table->rows);
	SKID_VEC_EACH(arena, &table->arenas)
		skid_arena_cleanup(arena);
	SKID_VEC_FREE(&table->arenas);
}
