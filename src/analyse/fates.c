#include "analyse/fates.h"

#include <inttypes.h>

#include "base/workers.h"
#include "decode/fate_counter.h"
#include "profile/places.h"
#include "profile/spans.h"

/* Two cpumodes that the kernel does not use, for instructions that the sample's ip does not give. */
enum {
	MODE_PALCODE = 6,
	MODE_NO_ADDRESS = 7,
};

/* One thread's samples of an event at a place. It fills two cache lines. */
struct skid_fate_part {
	struct skid_row_key key; /* The offset; the event and the tag. */
	uint64_t period;
	uint64_t inverted_address; /* So that a new part, which is zeroed, has the highest. */
	struct skid_fate_counter counter;
	union {
		uint32_t place; /* Until it belongs to a row. */
		struct skid_fate_part *next;
	};
};

struct pending {
	struct skid_fate fate;
	uint64_t address, period;
	struct skid_binary *binary; /* Set if the place is yet to be moved to the start of its span. */
};

struct event_state {
	struct skid_fate_decoder decoder;
	uint64_t decoded, undecoded, period;
	struct skid_fate_totals totals;
};

struct worker {
	struct skid_resolver *resolver;
	SKID_VEC(struct event_state) events; /* By index. */
	struct skid_rows parts;
	struct skid_arena arena;
	size_t pending_count;
	struct skid_row_key keys[SKID_ROW_BATCH];
	struct pending pending[SKID_ROW_BATCH];
	struct skid_spans spans;
};

struct counter {
	const struct skid_header *header;
	struct skid_symbolizer *symbolizer;
	bool by_function; /* No key tells the instructions of a function apart. */
	unsigned threads;
	struct worker *workers;
};

static void counter_cleanup(struct counter *counter)
{
	for (struct worker *worker = counter->workers; worker < counter->workers + counter->threads; worker++) {
		skid_resolver_free(worker->resolver);
		SKID_VEC_FREE(&worker->events);
		skid_rows_cleanup(&worker->parts);
		skid_arena_cleanup(&worker->arena);
		skid_spans_cleanup(&worker->spans);
	}
	free(counter->workers);
}

static SKID_COLD bool meet_event(const struct counter *counter, struct worker *worker, uint32_t event_index)
{
	worker->resolver = worker->resolver ?: skid_resolver_new(counter->header);
	if (!worker->resolver)
		return false;
	worker->spans.symbolizer = counter->symbolizer;
	while (worker->events.count <= event_index) {
		const struct skid_recorded_event *event = counter->header->events.items[worker->events.count];
		if (!SKID_VEC_PUSH(&worker->events,
				   (struct event_state){ .decoder = skid_fate_decoder_of(counter->header, event) }))
			return false;
	}
	return true;
}

static bool count_pending(struct worker *worker)
{
	void *found[SKID_ROW_BATCH];
	size_t count = worker->pending_count;
	worker->pending_count = 0;
	for (size_t i = 0; i < count; i++) {
		struct pending *sample = &worker->pending[i];
		if (!sample->binary)
			continue;
		uint64_t start = skid_span_start(&worker->spans, sample->binary, worker->keys[i].key);
		sample->address -= worker->keys[i].key - start;
		worker->keys[i].key = start;
	}
	if (!skid_rows_find(&worker->parts, sizeof(struct skid_fate_part), worker->keys, count, found))
		return false;
	for (size_t i = 0; i < count; i++) {
		const struct pending *sample = &worker->pending[i];
		struct skid_fate_part *part = found[i];
		part->inverted_address = SKID_MAX(part->inverted_address, ~sample->address);
		part->period += sample->period;
		if (!skid_fate_counter_add(&part->counter, &sample->fate, &worker->arena))
			return false;
	}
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
	if (SKID_UNLIKELY(worker->pending_count == SKID_ROW_BATCH) && !count_pending(worker))
		return skid_error_nomem();
	struct event_state *event = &worker->events.items[hit->event->index];
	struct pending *sample = &worker->pending[worker->pending_count];
	if (!skid_fate_decode(&event->decoder, &hit->sample, &sample->fate)) {
		event->undecoded++;
		return NULL;
	}
	event->decoded++;

	struct skid_frame frame = place_of(worker, hit, &sample->fate);
	unsigned mode = sample->fate.misplaced || frame.cpumode < MODE_PALCODE ? frame.cpumode : 0;
	uint32_t tag = (frame.binary ? frame.binary->id << SKID_TAG_BINARY_SHIFT : 0) | mode;
	sample->binary = counter->by_function ? frame.binary : NULL;
	if (sample->binary)
		skid_span_prefetch(&worker->spans, frame.binary, frame.offset);
	worker->keys[worker->pending_count++] =
		(struct skid_row_key){ frame.offset, (uint64_t)hit->event->index << 32 | tag };
	sample->address = frame.address;
	sample->period = hit->sample.period;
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
	SKID_VEC_EACH(event, &header->events) {
		const struct skid_attr *attr = &(*event)->attr;
		if (attr->sample_type & PERF_SAMPLE_RAW && attr->type != PERF_TYPE_TRACEPOINT && !header->arch)
			return skid_error_cause(err, "it has raw payloads, but lacks the sections at its end that say "
						     "from which hardware; it may have been cut short");
	}
	skid_error_cause(err, "no event has an IBS or ProfileMe payload, or a precise data source or weight");
	return skid_error_hint(err, "record with 'skid record --insn'; or use --sort symoff for samples by address");
}

static struct skid_error *check_events(const struct counter *counter, struct skid_notes *notes)
{
	SKID_VEC_EACH(each, &counter->header->events) {
		const struct skid_recorded_event *event = *each;
		uint64_t decoded = 0, undecoded = 0;
		for (struct worker *worker = counter->workers; worker < counter->workers + counter->threads; worker++) {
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

static void sum_worker(void *context, size_t index, SKID_UNUSED unsigned thread)
{
	struct worker *worker = &((struct counter *)context)->workers[index];
	const struct skid_fate_part *parts = worker->parts.items;
	for (size_t i = 0; i < worker->parts.count; i++) {
		struct event_state *event = &worker->events.items[parts[i].key.subkey >> 32];
		event->period += parts[i].period;
		skid_fate_counter_read(&parts[i].counter, &event->totals);
	}
}

/* Takes the workers' parts, and gives each its place. */
static bool gather(struct skid_fate_table *table, struct counter *counter, struct skid_places *places)
{
	for (struct worker *worker = counter->workers; worker < counter->workers + counter->threads; worker++) {
		if (worker->pending_count && !count_pending(worker))
			return false;
	}
	skid_parallel_for(counter->threads, counter->threads, sum_worker, counter);
	for (struct worker *worker = counter->workers; worker < counter->workers + counter->threads; worker++) {
		struct skid_fate_part *parts = worker->parts.items;
		for (size_t i = 0; i < worker->parts.count; i++) {
			struct skid_fate_part *part = &parts[i];
			part->place = skid_places_add(places, (uint32_t)part->key.subkey, part->key.key);
			if (part->place == SKID_NO_ID)
				return false;
		}
		if (!SKID_VEC_RESERVE(&table->parts, 1) || !SKID_VEC_PUSH(&table->arenas, worker->arena))
			return false;
		table->parts.items[table->parts.count++] = worker->parts;
		worker->parts = (struct skid_rows){ 0 };
		worker->arena = (struct skid_arena){ 0 };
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

static void add_to_row(struct skid_fate_row *row, struct skid_fate_part *part, const struct skid_location *location,
		       uint64_t address)
{
	if (!row->location || address < row->address ||
	    (address == row->address && location != row->location &&
	     skid_location_compare(location, row->location) < 0)) {
		row->address = address;
		row->location = location;
	}
	row->period += part->period;
	part->next = row->parts;
	row->parts = part;
}

/* Makes one row for each event and class of locations. */
static struct skid_error *make_rows(struct skid_fate_table *table, const struct skid_places *places)
{
	SKID_AUTO(skid_classes) struct skid_classes classes = { 0 };
	SKID_TRY(skid_classes_build(&classes, table->profile, table->keys, table->key_count));
	/* The rows of a class, one for each event, form a list. A link is a position plus one. */
	SKID_AUTO(skid_heap) uint32_t *latest = calloc(classes.example.count + 1, sizeof(*latest));
	SKID_AUTO(skid_vec) SKID_VEC(uint32_t) earlier = { 0 };
	if (!latest || !SKID_VEC_RESERVE(&earlier, classes.example.count + 1))
		return skid_error_nomem();
	SKID_VEC_EACH(each, &table->parts) {
		for (size_t i = 0; i < each->count; i++) {
			struct skid_fate_part *part = (struct skid_fate_part *)each->items + i;
			const struct skid_place *place = &places->all.items[part->place];
			uint32_t id = places->chains.items[place->first], event = (uint32_t)(part->key.subkey >> 32);
			uint32_t *head = &latest[classes.of_location[id]], link = *head;
			while (link && table->rows.items[link - 1].event != event)
				link = earlier.items[link - 1];
			if (!link) {
				if (!SKID_VEC_PUSH(&table->rows, (struct skid_fate_row){ .event = event }) ||
				    !SKID_VEC_PUSH(&earlier, *head))
					return skid_error_nomem();
				link = *head = (uint32_t)table->rows.count;
			}
			const struct skid_location *location = &table->profile->locations.items[id];
			uint64_t inside = places->detail & SKID_DETAIL_LINE ? 0 : place->offset - location->offset;
			add_to_row(&table->rows.items[link - 1], part, location, ~part->inverted_address - inside);
		}
	}
	return NULL;
}

static void prefetch_part(const struct skid_fate_part *part)
{
	if (part) {
		__builtin_prefetch(part);
		__builtin_prefetch(&part->next);
	}
}

struct skid_fate_totals skid_fate_row_totals(const struct skid_fate_section *section, size_t index)
{
	const struct skid_fate_row *row = &section->rows[index];
	if (index + 4 < section->row_count) {
		prefetch_part(row[4].parts);
		prefetch_part(row[2].parts->next);
		__builtin_prefetch(row[2].location);
	}
	struct skid_fate_totals totals = { 0 };
	for (const struct skid_fate_part *part = row->parts; part; part = part->next)
		skid_fate_counter_read(&part->counter, &totals);
	return totals;
}

static int compare_rows(const void *left, const void *right)
{
	const struct skid_fate_row *a = left, *b = right;
	return SKID_COMPARE(a->event, b->event) ?: SKID_COMPARE(b->period, a->period) ?:
		SKID_COMPARE(a->address, b->address) ?: skid_location_compare(a->location, b->location);
}

static bool cut_sections(struct skid_fate_table *table, const struct counter *counter, double min_percent)
{
	SKID_VEC_SORT(&table->rows, compare_rows);
	for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
		const struct skid_recorded_event *event = counter->header->events.items[table->rows.items[first].event];
		struct skid_fate_section section = { event, skid_fate_decoder_of(counter->header, event).source,
						     .rows = table->rows.items + first };
		for (struct worker *worker = counter->workers; worker < counter->workers + counter->threads; worker++) {
			if (event->index < worker->events.count) {
				section.period += worker->events.items[event->index].period;
				skid_fate_totals_merge(&section.totals, &worker->events.items[event->index].totals);
			}
		}
		while (end < table->rows.count && table->rows.items[end].event == event->index)
			end++;
		while (section.row_count < end - first &&
		       skid_percent(section.rows[section.row_count].period, section.period) >= min_percent)
			skid_names_want(&table->names, section.rows[section.row_count++].location);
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

	struct worker *workers = calloc(input->threads, sizeof(*workers));
	if (!workers)
		return skid_error_nomem();
	SKID_AUTO(counter)
	struct counter counter = { input->header, input->symbolizer, !places.detail, input->threads, workers };
	table->damage = skid_input_run(input, &(struct skid_consumer){ &counter, .sample = on_sample });
	SKID_TRY(check_events(&counter, notes));
	if (!gather(table, &counter, &places) || !skid_places_name(&places) || !name_misplaced(table->profile))
		return skid_error_nomem();
	SKID_TRY(make_rows(table, &places));
	if (!cut_sections(table, &counter, options->min_percent))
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
	SKID_VEC_EACH(parts, &table->parts)
		skid_rows_cleanup(parts);
	SKID_VEC_FREE(&table->parts);
	SKID_VEC_EACH(arena, &table->arenas)
		skid_arena_cleanup(arena);
	SKID_VEC_FREE(&table->arenas);
}
