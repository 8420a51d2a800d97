#include "profile/sample_filter.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "filter/filter.h"
#include "profile/stack.h"

enum {
	MAX_CACHED_MATCHES = 1 << 18
};

struct worker {
	struct skid_resolver *resolver;
	struct skid_map matches; /* (A term's kind, what is named) to SKID_INPUT_NAMES bits. */
	struct skid_buf name;
	struct skid_filter_tally tally;
	uint64_t without_fields;
};

struct skid_sample_filter {
	struct skid_filter *filter;
	struct skid_filter_code codes[2]; /* For a plain weight, and for one in parts. */
	uint32_t named_kinds;
	struct skid_symbolizer *symbolizer;
	unsigned threads;
	struct worker workers[];
};

void skid_sample_filter_free(struct skid_sample_filter *filter)
{
	if (!filter)
		return;
	for (unsigned i = 0; i < filter->threads; i++) {
		skid_resolver_free(filter->workers[i].resolver);
		skid_map_cleanup(&filter->workers[i].matches);
		skid_buf_cleanup(&filter->workers[i].name);
	}
	skid_filter_free(filter->filter);
	free(filter);
}

SKID_DEFINE_AUTO(skid_sample_filter);

static struct skid_error *check_recorded(const struct skid_filter_term *term, const struct skid_header *header)
{
	if (term->field == SKID_INPUT_UID || term->field == SKID_INPUT_GID)
		return skid_error_hint(skid_error_new("no recording holds the %s of its samples", term->name),
				       "give this part to --filter of `skid record`");
	SKID_VEC_EACH(event, &header->events) {
		if (skid_term_is_recorded(term, &(*event)->attr))
			return NULL;
	}
	struct skid_error *err = skid_error_new("the samples of this recording do not carry %s", term->name);
	return term->option ? skid_error_hint(err, "record with %s", term->option) : err;
}

struct skid_error *skid_sample_filter_new(const char *text, const struct skid_header *header,
					  struct skid_symbolizer *symbolizer, unsigned threads,
					  struct skid_sample_filter **out)
{
	SKID_AUTO(skid_sample_filter)
	struct skid_sample_filter *filter = calloc(1, sizeof(*filter) + threads * sizeof(*filter->workers));
	if (!filter)
		return skid_error_nomem();
	filter->symbolizer = symbolizer;
	filter->threads = threads;
	SKID_TRY(skid_filter_parse(text, &filter->filter));
	for (size_t i = 0; i < filter->filter->code.count; i++) {
		const struct skid_filter_source *source = &filter->filter->sources[i];
		struct skid_error *err = check_recorded(source->term, header);
		if (err)
			return skid_filter_point(filter->filter, source->word, err);
		filter->named_kinds |= source->name ? 1U << source->term->kind : 0;
	}
	skid_filter_bind(filter->filter, &(struct skid_attr){ .sample_type = PERF_SAMPLE_WEIGHT }, &filter->codes[0]);
	skid_filter_bind(filter->filter, &(struct skid_attr){ .sample_type = PERF_SAMPLE_WEIGHT_STRUCT },
			 &filter->codes[1]);
	for (unsigned i = 0; i < threads; i++) {
		if (!(filter->workers[i].resolver = skid_resolver_new(header)))
			return skid_error_nomem();
	}
	*out = SKID_TAKE(filter);
	return NULL;
}

/* The comparisons of @kind that @name satisfies, as itself or as a match for a shell pattern. */
static uint64_t match(const struct skid_filter *filter, enum skid_term_kind kind, const char *name)
{
	uint64_t bits = 0;
	for (size_t i = 0; i < filter->code.count; i++) {
		const char *wanted = filter->sources[i].name;
		if (!wanted || filter->sources[i].term->kind != kind)
			continue;
		/* Names such as [vdso] and operator[] are not character classes. */
		bool is_pattern = strpbrk(wanted, "*?");
		bits |= (uint64_t)(!strcmp(wanted, name) || (is_pattern && !fnmatch(wanted, name, 0))) << i;
	}
	return bits;
}

static uint64_t match_every_name(const struct skid_filter *filter, struct worker *worker, enum skid_term_kind kind,
				 const void *named)
{
	static const enum skid_name_style styles[] = { SKID_NAME_RAW, SKID_NAME_PERF, SKID_NAME_SHORT, SKID_NAME_FULL };
	if (!named)
		return match(filter, kind, "[unknown]");
	if (kind == SKID_TERM_DSO) {
		const struct skid_binary *binary = named;
		return match(filter, kind, binary->name) | match(filter, kind, binary->long_name);
	}
	uint64_t bits = 0;
	for (size_t i = 0; i < (kind == SKID_TERM_SYMBOL ? SKID_COUNT(styles) : 1); i++) {
		worker->name.size = 0;
		skid_demangle(&worker->name, named, styles[i]);
		bits |= match(filter, kind, skid_buf_string(&worker->name));
	}
	return bits;
}

/* @named is a binary, or a string that keeps its address. */
static uint64_t cached_match(const struct skid_sample_filter *filter, struct worker *worker, enum skid_term_kind kind,
			     const void *named)
{
	if (!(filter->named_kinds & 1U << kind))
		return 0;
	struct skid_map_entry *entry = skid_map_find(&worker->matches, kind, (uintptr_t)named);
	if (entry)
		return entry->number;
	if (worker->matches.count == MAX_CACHED_MATCHES)
		skid_map_cleanup(&worker->matches);
	uint64_t bits = match_every_name(filter->filter, worker, kind, named);
	if ((entry = skid_map_insert(&worker->matches, kind, (uintptr_t)named)))
		entry->number = bits;
	return bits;
}

static uint64_t match_names(const struct skid_sample_filter *filter, struct worker *worker, const struct skid_hit *hit)
{
	struct skid_frame place = skid_resolve_ip(worker->resolver, hit);
	const struct skid_symbol *symbol = NULL;
	if (place.binary && (filter->named_kinds & 1U << SKID_TERM_SYMBOL))
		symbol = skid_symbolizer_function(filter->symbolizer, place.binary, place.offset);
	return cached_match(filter, worker, SKID_TERM_COMM, hit->task->comm) |
	       cached_match(filter, worker, SKID_TERM_CGROUP, hit->cgroup) |
	       cached_match(filter, worker, SKID_TERM_DSO, place.binary) |
	       cached_match(filter, worker, SKID_TERM_SYMBOL, symbol ? symbol->linkage_name : NULL);
}

static bool carries_fields(const struct skid_filter *filter, const struct skid_attr *attr)
{
	for (size_t i = 0; (filter->needs & ~attr->sample_type) && i < filter->code.count; i++) {
		if (!skid_term_is_recorded(filter->sources[i].term, attr))
			return false;
	}
	return true;
}

bool skid_sample_filter_keeps(struct skid_sample_filter *filter, unsigned index, const struct skid_hit *hit)
{
	struct worker *worker = &filter->workers[index];
	const struct skid_attr *attr = &hit->event->attr;
	if (!carries_fields(filter->filter, attr)) {
		worker->without_fields++;
		return false;
	}
	uint64_t fields[SKID_INPUT_COUNT];
	skid_filter_fields_of(&hit->sample, fields);
	if (filter->named_kinds)
		fields[SKID_INPUT_NAMES] = match_names(filter, worker, hit);
	return skid_filter_evaluate(&filter->codes[(attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT) != 0], fields,
				    &worker->tally);
}

void skid_sample_filter_notes(const struct skid_sample_filter *filter, struct skid_notes *notes)
{
	struct skid_filter_tally tally = { 0 };
	uint64_t without_fields = 0;
	for (unsigned i = 0; i < filter->threads; i++) {
		skid_filter_tally_add(&tally, &filter->workers[i].tally);
		without_fields += filter->workers[i].without_fields;
	}
	skid_notes_add(notes, skid_filter_diagnose(filter->filter, &tally, "the recording"));
	if (without_fields)
		skid_notes_add(notes, skid_error_new("the filter dropped %" PRIu64
						     " samples of events that do not carry all of its terms",
						     without_fields));
}
