/* filter.h: sample filters: their language, and applying one to decoded samples. */
#pragma once

#include "abi/sample.h"
#include "base/arena.h"
#include "filter/terms.h"

enum {
	SKID_FILTER_MAX_TEXT = 64 << 10,
	SKID_FILTER_MAX_NESTING = 32
};

struct skid_filter_span {
	uint32_t offset, length;
};

/** What the text says of one comparison. */
struct skid_filter_source {
	const struct skid_filter_term *term;
	const char *name; /* The operand, if it is a name, a pattern or a path; else NULL. */
	bool is_glob, tests_bits; /* The operator is ~, or &. */
	struct skid_filter_span word, operand;
	struct skid_filter_span clause; /* The outermost part around it that is joined to the others by "and". */
};

/** Immutable once parsed, but for skid_filter_set_cgroup(). */
struct skid_filter {
	const char *text;
	struct skid_filter_code code;
	struct skid_filter_source sources[SKID_FILTER_MAX_COMPARISONS];
	uint64_t needs; /* PERF_SAMPLE_* bits. */
	struct skid_arena arena;
};

/** An error points at the word. */
SKID_MUST_USE struct skid_error *skid_filter_parse(const char *text, struct skid_filter **out);
/** The same with other @terms, which end with a zeroed row and must outlive the filter. */
SKID_MUST_USE struct skid_error *skid_filter_parse_with(const struct skid_filter_term *terms, const char *text,
							struct skid_filter **out);
void skid_filter_free(struct skid_filter *filter);
SKID_DEFINE_AUTO(skid_filter);

/** Makes @err point at a part of the filter's text. */
struct skid_error *skid_filter_point(const struct skid_filter *filter, struct skid_filter_span span,
				     struct skid_error *err);

/** Turns comparison @index, whose operand is a cgroup's path, into a test of that cgroup's @id. */
void skid_filter_set_cgroup(struct skid_filter *filter, size_t index, uint64_t id);

/** Whether samples with @attr carry what @term needs. */
bool skid_term_is_recorded(const struct skid_filter_term *term, const struct skid_attr *attr);

/** The code for samples with @attr, whose kind of weight decides what `weight` means. */
void skid_filter_bind(const struct skid_filter *filter, const struct skid_attr *attr, struct skid_filter_code *out);

/** Sets the fields that a sample carries, and clears the ids and names, which are the caller's to fill. */
void skid_filter_fields_of(const struct skid_sample *sample, uint64_t fields[SKID_INPUT_COUNT]);

void skid_filter_tally_add(struct skid_filter_tally *sum, const struct skid_filter_tally *part);

/** NULL, unless the filter dropped all or nearly all of @event's samples. Then it says which clause did, and why. */
struct skid_error *skid_filter_diagnose(const struct skid_filter *filter, const struct skid_filter_tally *tally,
					const char *event);
