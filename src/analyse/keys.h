/* keys.h: the things that a report can sort by. A new key is one row of the table in a *_keys.c file. */
#pragma once

#include "analyse/names.h"
#include "decode/tracepoints.h"
#include "profile/collect.h"
#include "profile/datum.h"

/** What one key says of a sample or a place. Values compare field by field; the strings may be NULL. */
struct skid_value {
	const char *text;
	const char *owner;
	uint64_t number;
	uint64_t mode;
};

int skid_value_compare(const struct skid_value *a, const struct skid_value *b);

struct skid_describer;
struct skid_key;

/** What lies at a sample's data address, once a key has asked. */
struct skid_key_datum {
	struct skid_datum datum;
	bool known;
};

/** What a key may use to read one sample. */
struct skid_key_input {
	const struct skid_key *key;
	const struct skid_hit *hit;
	struct skid_resolver *resolver;
	struct skid_describer *describer;
	unsigned worker;
	struct skid_buf *text; /* Append the value's text, if it has any, with no NUL. */
	struct skid_key_datum *data;
};

/** What a key may use to print one row. */
struct skid_key_output {
	struct skid_value value;
	const struct skid_location *location;
	const struct skid_names *names;
	const struct skid_describer *describer;
	uint64_t samples; /* The row's own, for a key that `is_sum`. */
	bool full_paths;
};

struct skid_key {
	const char *name, *alias, *heading, *help;
	/* A key has one of these two. Equal strings from the first have equal addresses. */
	struct skid_value (*of_place)(const struct skid_location *location);
	uint64_t (*of_sample)(const struct skid_key_input *input);
	void (*print)(struct skid_buf *out, const struct skid_key_output *row); /* Safe for a terminal. */
	struct skid_error *(*prepare)(struct skid_describer *describer); /* Before the first sample. May be NULL. */

	uint64_t needs; /* The recording must have one of these PERF_SAMPLE_ bits... */
	const char *record_flag; /* ...which this flag of `record` gives. */
	unsigned detail; /* For a place: enum skid_detail. */
	enum skid_scope scope; /* For a sample. */
	bool by_source; /* Besides its scope, it reads the data source. */
	bool is_costly; /* It reads only the event and what its format prints, and is asked once for many samples. */
	bool of_branches; /* It applies only to branches and blocks. */
	bool at_source; /* Its place is the start of one. Other keys of places see the end. */
	uint64_t branch_flags; /* The bits that it reads of a branch's flags. */
	unsigned min_width;
	bool shows_function; /* It prints the location's function, which must be announced to the names. */
	bool right_aligned;
	bool is_number; /* What it prints is a decimal number. */
	bool is_sum; /* What it prints depends on the row's samples too. */
	const char *trace_event, *trace_field; /* For a tracepoint's field. The event is NULL for any that has it. */
};

#define SKID_BRANCH_KEY .of_branches = true, .needs = PERF_SAMPLE_BRANCH_STACK, .record_flag = "-b"

/* Each ends with a zeroed row. */
extern const struct skid_key skid_place_keys[], skid_sample_keys[], skid_memory_keys[], skid_branch_keys[],
	skid_type_keys[];

/** As "symbol", but all code of a binary that has neither name nor bounds is one function. It cannot print. */
extern const struct skid_key skid_coarse_function_key;

/** The key with this name or alias, in any letter case, or NULL. */
const struct skid_key *skid_key_named(const char *name);

/** A key for a tracepoint's field. The strings must outlive it. */
struct skid_key skid_key_for_field(const char *heading, const char *event, const struct skid_trace_field *field);

/** Appends "[k] ", "[.] " or the like. */
void skid_print_cpumode(struct skid_buf *out, unsigned cpumode);

/** Appends "file:line", or the nearest thing that is known. */
void skid_print_source_line(struct skid_buf *out, const struct skid_location *location, bool full_path);

/** Gives locations that @keys cannot tell apart one dense id. Sample keys are ignored. Zero-initialise. */
struct skid_classes {
	uint32_t *of_location;
	SKID_VEC(uint32_t) example; /* A location of each class. */
};

SKID_MUST_USE struct skid_error *skid_classes_build(struct skid_classes *classes, const struct skid_profile *profile,
						    const struct skid_key *const *keys, size_t key_count);
void skid_classes_cleanup(struct skid_classes *classes);

/** Orders locations by function, then by line: by content, and so the same in every run. */
int skid_location_compare(const struct skid_location *a, const struct skid_location *b);
