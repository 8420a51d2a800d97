/* describer.h: reads the sample keys of a report into the descriptions of a profile, and back. */
#pragma once

#include <regex.h>

#include "analyse/keys.h"
#include "base/workers.h"

struct skid_describer_options {
	const char *parent_pattern; /* An extended regular expression. NULL for perf's, which finds system calls. */
	uint64_t time_quantum_ns;
	bool nanoseconds;
	bool raw_trace; /* A tracepoint's fields are shown without its print format. */
};

/** What one thread remembers between samples. */
struct skid_describer_cache {
	_Alignas(64) SKID_VEC(const struct skid_trace_format *) formats; /* By event. */
	struct skid_map fields; /* By event and key. */
	struct skid_hit payload_hit; /* What a costly key is shown. It has no task. */
	const char *located; /* Where the kernel functions in its payload lie. */
	struct skid_map types; /* By binary and offset. */
	struct skid_map parents; /* By binary and offset: the function's name if it matches. */
	struct skid_intern parent_names;
	uint64_t named_task; /* The serial, plus one, of the last task whose name was noted. */
};

struct skid_describer {
	struct skid_describer_options options;
	struct skid_input *input;
	struct skid_tracepoints *tracepoints;
	SKID_VEC(const struct skid_key *) keys;
	regex_t parent_regex;
	bool has_regex;
	struct skid_type_finder *type_finder; /* Made by the keys of data types. */

	pthread_mutex_t lock; /* For the two below, while the input runs. */
	struct skid_map last_comms; /* By tid: the name at subkey 0, the serial of its task at subkey 1. */
	struct skid_arena strings;
	struct skid_describer_cache *caches;
};

SKID_MUST_USE struct skid_error *
skid_describer_new(struct skid_input *input, const struct skid_describer_options *options, struct skid_describer **out);
void skid_describer_free(struct skid_describer *describer);
SKID_DEFINE_AUTO(skid_describer);

/** Makes a profile that is collected with @collect able to tell rows apart by each of @keys. */
SKID_MUST_USE struct skid_error *skid_describer_prepare(struct skid_describer *describer,
							const struct skid_key *const *keys, size_t key_count,
							struct skid_collect_options *collect);

/** What a sample key that was prepared said in one description. Its text lives as long as the profile. */
struct skid_value skid_describer_value(const struct skid_describer *describer, const struct skid_profile *profile,
				       uint32_t description, const struct skid_key *key);

/** The same, as the bytes that description.h reads. */
const char *skid_describer_find(const struct skid_describer *describer, const struct skid_profile *profile,
				uint32_t description, const struct skid_key *key);

/** For keys: as skid_tracepoints_format(), with no lock. */
const struct skid_trace_format *skid_describer_format(struct skid_describer *describer, unsigned worker,
						      const struct skid_recorded_event *event);

void skid_type_finder_free(struct skid_type_finder *finder);
