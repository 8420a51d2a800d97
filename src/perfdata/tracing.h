/* tracing.h: the tracepoint formats of a recording. The layout is trace-cmd's version 6, without its ring buffers. */
#pragma once

#include "host/host.h"
#include "perfdata/header.h"

/** The text of one tracefs `format` file. */
struct skid_format_text {
	const char *system;
	struct skid_bytes text;
};

/** Zero-initialise. It points into the header. */
struct skid_tracing_index {
	bool present, big_endian;
	uint8_t long_size; /* The kernel's. */
	struct skid_bytes constant_strings; /* Lines of `0xADDRESS : "text"`. */
	struct skid_map formats; /* By tracepoint id. */
	struct skid_arena arena;
};

/** Takes whatever is sound of the header's tracing data. */
void skid_tracing_index_fill(struct skid_tracing_index *index, const struct skid_header *header);
void skid_tracing_index_cleanup(struct skid_tracing_index *index);

/** Gives "system:name" to the tracepoints that the recording has not named. */
void skid_tracing_name_events(struct skid_header *header);

/** Fills the header's tracing data with the formats of @tracepoints, each of which is "system/name". */
SKID_MUST_USE struct skid_error *skid_tracing_describe(struct skid_header *header, struct skid_host *host,
						       const skid_strings *tracepoints);
