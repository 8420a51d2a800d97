#include "analyse/accesses.h"

#include <inttypes.h>

#include "abi/data_source.h"
#include "analyse/names.h"
#include "base/workers.h"
#include "decode/memory.h"
#include "profile/datum.h"

/* What the keys mean depends on the facet; see the functions that print labels. */
struct entry {
	uint64_t key, subkey;
	struct skid_access_sum sum;
};

struct tally {
	struct skid_map index; /* A position in `entries`, plus one. */
	SKID_VEC(struct entry) entries;
};

/* While reading, functions are counted by instruction, and the first four facets together. */
struct event_tallies {
	struct tally sources, instructions, facets[SKID_FACET_COUNT];
	uint64_t others;
};

struct worker {
	struct skid_resolver *resolver;
	SKID_VEC(struct event_tallies) events; /* By index. */
};

struct collector {
	struct skid_input *input;
	enum skid_name_style style;
	struct worker workers[SKID_MAX_THREADS];
};

static void add_sum(struct skid_access_sum *sum, struct skid_access_sum part)
{
	sum->samples += part.samples;
	sum->cycles += part.cycles;
	sum->timed += part.timed;
}

SKID_INLINE bool count(struct tally *tally, uint64_t key, uint64_t subkey, struct skid_access_sum sum)
{
	struct skid_map_entry *known = skid_map_find(&tally->index, key, subkey);
	if (SKID_LIKELY(known)) {
		add_sum(&tally->entries.items[known->number - 1].sum, sum);
		return true;
	}
	if (!SKID_VEC_PUSH(&tally->entries, (struct entry){ key, subkey, sum }))
		return false;
	known = skid_map_insert(&tally->index, key, subkey);
	if (known)
		known->number = tally->entries.count;
	return known;
}

static void tally_cleanup(struct tally *tally)
{
	skid_map_cleanup(&tally->index);
	SKID_VEC_FREE(&tally->entries);
}

static void collector_cleanup(struct collector *collector)
{
	for (unsigned i = 0; i < collector->input->threads; i++) {
		SKID_VEC_EACH(event, &collector->workers[i].events) {
			tally_cleanup(&event->sources);
			tally_cleanup(&event->instructions);
			for (size_t facet = 0; facet < SKID_FACET_COUNT; facet++)
				tally_cleanup(&event->facets[facet]);
		}
		SKID_VEC_FREE(&collector->workers[i].events);
		skid_resolver_free(collector->workers[i].resolver);
	}
}

static struct event_tallies *tallies_of(struct worker *worker, size_t event)
{
	while (worker->events.count <= event) {
		if (!SKID_VEC_PUSH(&worker->events, (struct event_tallies){ 0 }))
			return NULL;
	}
	return &worker->events.items[event];
}

static uint32_t id_of(const struct skid_binary *binary)
{
	return binary ? binary->id : 0;
}

static bool count_address(struct event_tallies *tallies, const struct skid_datum *datum, const struct skid_hit *hit,
			  struct skid_access_sum one)
{
	uint64_t owner = datum->cpumode == PERF_RECORD_MISC_KERNEL ? UINT32_MAX : hit->task->pid;
	return count(&tallies->facets[SKID_FACET_VARIABLE], (uintptr_t)datum->variable.linkage_name,
		     id_of(datum->binary), one) &&
	       count(&tallies->facets[SKID_FACET_PAGE], skid_hit_data_page(hit), owner, one);
}

static struct skid_error *on_sample(void *context, unsigned index, const struct skid_hit *hit,
				    SKID_UNUSED struct skid_buf *out)
{
	struct collector *collector = context;
	struct worker *worker = &collector->workers[index];
	if (SKID_UNLIKELY(!worker->resolver))
		worker->resolver = skid_resolver_new(collector->input->header);
	struct event_tallies *tallies = tallies_of(worker, hit->event->index);
	if (!tallies || !worker->resolver)
		return skid_error_nomem();
	uint32_t operation = skid_data_source_of(hit->sample.data_source).op;
	if (!hit->sample.addr && !(operation & (SKID_MEM_OP_LOAD | SKID_MEM_OP_STORE | SKID_MEM_OP_PREFETCH))) {
		tallies->others++;
		return NULL;
	}

	uint64_t cycles = skid_hit_latency(hit);
	struct skid_access_sum one = { 1, cycles, cycles != 0 };
	struct skid_frame code = skid_resolve_ip(worker->resolver, hit);
	struct skid_datum datum = skid_resolve_datum(worker->resolver, collector->input->symbolizer, hit);
	bool counted = count(&tallies->sources, hit->sample.data_source, 0, one) &&
		       count(&tallies->instructions, code.binary ? code.offset : 0, id_of(code.binary), one) &&
		       (!cycles || count(&tallies->facets[SKID_FACET_LATENCY], 63 - __builtin_clzll(cycles), 0, one)) &&
		       (!hit->sample.addr || count_address(tallies, &datum, hit, one));
	return counted ? NULL : skid_error_nomem();
}

static const enum skid_source_part source_parts[] = {
	[SKID_FACET_OPERATION] = SKID_SOURCE_OPERATION,
	[SKID_FACET_LEVEL] = SKID_SOURCE_LEVEL,
	[SKID_FACET_SNOOP] = SKID_SOURCE_SNOOP,
	[SKID_FACET_TLB] = SKID_SOURCE_TLB,
};

static struct skid_binary *binary_of(const struct collector *collector, const struct entry *entry)
{
	return entry->subkey ? skid_binaries_get(collector->input->binaries, (uint32_t)entry->subkey) : NULL;
}

/* Adds @part to @sum, which may be the same. */
static bool merge(const struct collector *collector, struct event_tallies *sum, const struct event_tallies *part,
		  struct skid_event_accesses *out)
{
	bool merged = true;
	for (size_t facet = 0; facet < SKID_FACET_COUNT && part != sum; facet++) {
		SKID_VEC_EACH(entry, &part->facets[facet].entries)
			merged &= count(&sum->facets[facet], entry->key, entry->subkey, entry->sum);
	}
	SKID_VEC_EACH(entry, &part->sources.entries) {
		add_sum(&out->whole, entry->sum);
		for (size_t facet = 0; facet < SKID_COUNT(source_parts); facet++)
			merged &= count(&sum->facets[facet], skid_source_part_of(source_parts[facet], entry->key), 0,
					entry->sum);
	}
	SKID_VEC_EACH(entry, &part->instructions.entries) {
		struct skid_binary *binary = binary_of(collector, entry);
		const struct skid_symbol *symbol =
			binary ? skid_symbolizer_function(collector->input->symbolizer, binary, entry->key) : NULL;
		merged &= count(&sum->facets[SKID_FACET_FUNCTION], symbol ? (uintptr_t)symbol->linkage_name : 0,
				entry->subkey, entry->sum);
	}
	out->others += part->others;
	return merged;
}

static void print_named(struct skid_buf *out, const struct collector *collector, const struct entry *entry)
{
	const char *name = (const char *)(uintptr_t)entry->key; // NOLINT(performance-no-int-to-ptr)
	const struct skid_binary *binary = binary_of(collector, entry);
	if (name) {
		skid_print_name(out, name, collector->style);
		skid_buf_puts(out, " in ");
	}
	skid_buf_name(out, binary ? binary->name : "[unknown]");
}

static void print_label(struct skid_buf *out, const struct collector *collector, enum skid_facet facet,
			const struct entry *entry)
{
	if (facet < SKID_COUNT(source_parts))
		skid_source_part_print(out, source_parts[facet], entry->key);
	else if (facet == SKID_FACET_LATENCY)
		skid_buf_printf(out, "%" PRIu64 "-%" PRIu64, (uint64_t)1 << entry->key,
				((uint64_t)2 << entry->key) - 1);
	else if (facet == SKID_FACET_PAGE && entry->subkey == UINT32_MAX)
		skid_buf_printf(out, "%#" PRIx64 " in the kernel", entry->key);
	else if (facet == SKID_FACET_PAGE)
		skid_buf_printf(out, "%#" PRIx64 " in process %" PRIu64, entry->key, entry->subkey);
	else
		print_named(out, collector, entry);
}

static bool is_named(enum skid_facet facet)
{
	return facet == SKID_FACET_VARIABLE || facet == SKID_FACET_FUNCTION;
}

/* By content, so that the order is the same in every run. */
static int compare_entries(const struct entry *a, const struct entry *b, enum skid_facet facet)
{
	int order = SKID_COMPARE(b->sum.cycles, a->sum.cycles) ?: SKID_COMPARE(b->sum.samples, a->sum.samples);
	if (order && facet != SKID_FACET_LATENCY)
		return order;
	if (is_named(facet) && a->key && b->key) // NOLINTNEXTLINE(performance-no-int-to-ptr)
		order = strcmp((const char *)(uintptr_t)a->key, (const char *)(uintptr_t)b->key);
	else
		order = SKID_COMPARE(a->key, b->key);
	return order ?: SKID_COMPARE(a->subkey, b->subkey);
}

/* Only a few rows are wanted, so each is found by one pass. */
static bool rank(const struct collector *collector, enum skid_facet facet, struct tally *tally,
		 struct skid_arena *labels, struct skid_access_table *out)
{
	struct entry *entries = tally->entries.items;
	size_t all = tally->entries.count;
	size_t shown = facet >= SKID_FACET_VARIABLE ? SKID_MIN(all, (size_t)SKID_LONGEST_RANKING) : all;
	SKID_AUTO(skid_buf) struct skid_buf label = { 0 };
	for (size_t place = 0; place < shown; place++) {
		struct entry *best = &entries[place];
		for (size_t i = place + 1; i < all; i++)
			best = compare_entries(&entries[i], best, facet) < 0 ? &entries[i] : best;
		label.size = 0;
		print_label(&label, collector, facet, best);
		struct skid_access_row row = { skid_arena_strdup(labels, skid_buf_string(&label)), best->sum };
		*best = entries[place];
		if (all == 1 && !strcmp(skid_buf_string(&label), "N/A"))
			break;
		if (!row.label || label.failed || !SKID_VEC_PUSH(&out->rows, row))
			return false;
	}
	out->left_out = all - shown;
	return true;
}

static bool finish_event(struct collector *collector, const struct skid_recorded_event *event,
			 struct skid_accesses *accesses)
{
	struct event_tallies *sum = tallies_of(&collector->workers[0], event->index);
	if (!sum || !SKID_VEC_PUSH(&accesses->events, (struct skid_event_accesses){ .event = event }))
		return false;
	struct skid_event_accesses *out = &accesses->events.items[accesses->events.count - 1];
	for (unsigned i = 0; i < collector->input->threads; i++) {
		const struct worker *worker = &collector->workers[i];
		if (event->index < worker->events.count &&
		    !merge(collector, sum, &worker->events.items[event->index], out))
			return false;
	}
	for (enum skid_facet facet = 0; facet < SKID_FACET_COUNT; facet++) {
		if (!rank(collector, facet, &sum->facets[facet], &accesses->labels, &out->tables[facet]))
			return false;
	}
	accesses->events.count -= !out->whole.samples && !out->others;
	return true;
}

struct skid_error *skid_accesses_collect(struct skid_accesses *accesses, struct skid_input *input,
					 enum skid_name_style style)
{
	SKID_AUTO(collector) struct collector collector = { .input = input, .style = style };
	struct skid_error *damage = skid_input_run(input, &(struct skid_consumer){ &collector, .sample = on_sample });
	SKID_VEC_EACH(event, &input->header->events) {
		if (!finish_event(&collector, *event, accesses))
			return damage ?: skid_error_nomem();
	}
	return damage;
}

void skid_accesses_cleanup(struct skid_accesses *accesses)
{
	SKID_VEC_EACH(event, &accesses->events) {
		for (size_t facet = 0; facet < SKID_FACET_COUNT; facet++)
			SKID_VEC_FREE(&event->tables[facet].rows);
	}
	SKID_VEC_FREE(&accesses->events);
	skid_arena_cleanup(&accesses->labels);
}

struct skid_error *skid_accesses_check(const struct skid_header *header)
{
	SKID_VEC_EACH(event, &header->events) {
		if ((*event)->attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC))
			return NULL;
	}
	return skid_error_hint(skid_error_new("the samples have no data addresses or data sources"),
			       "record with 'skid mem record'");
}
