/* terms.h: the terms of the filter language, and the constants of each. */
#pragma once

#include "base/buf.h"
#include "filter/evaluate.h"

enum skid_term_kind {
	SKID_TERM_NUMBER,
	SKID_TERM_SIGNED, /* A number that may be written with a minus. Comparing it as signed is for its owner. */
	SKID_TERM_ADDRESS, /* A number that is shown in hex. */
	SKID_TERM_CHOICE, /* One of its constants; they do not combine. */
	SKID_TERM_FLAGS, /* A set of bits. A constant matches when all of its bits are set. */
	SKID_TERM_CGROUP, /* An id, or a path. */
	SKID_TERM_COMM, /* These three take a name, and exist only when reading. */
	SKID_TERM_DSO,
	SKID_TERM_SYMBOL,
	SKID_TERM_TEXT, /* A field of a tracepoint. */
};

struct skid_term_constant {
	const char *name;
	uint64_t value;
};

struct skid_filter_term {
	const char *name;
	enum skid_term_kind kind;
	enum skid_filter_field field;
	uint8_t shift, width; /* In bits; a width of 0 is the whole field. */
	bool optional; /* A PMU may leave it unfilled, with the value `unfilled`. */
	uint64_t needs; /* The PERF_SAMPLE_* bit that it turns on. */
	const char *option; /* The option of `record` that stores it. */
	const struct skid_term_constant *constants; /* Ends with a zeroed row; may be NULL. */
	uint64_t unfilled;
};

/** Ends with a zeroed row. */
extern const struct skid_filter_term skid_terms[];

/** Appends @value as a user would write it for @term. */
void skid_term_format(const struct skid_filter_term *term, uint64_t value, struct skid_buf *out);
