/*
 * tracepoints.h: tracepoint payloads, read by the formats that the recording holds.
 * Safe from any thread. Formats and fields live as long as the set.
 */
#pragma once

#include "process/maps.h"
#include "symbol/symbolizer.h"

enum skid_field_kind {
	SKID_FIELD_NUMBER,
	SKID_FIELD_STRING,
	SKID_FIELD_BYTES,
};

struct skid_trace_field {
	const char *name;
	enum skid_field_kind kind;
	uint32_t offset, size;
	uint32_t element_size; /* Of an array. */
	bool is_signed, is_pointer, is_long;
	bool is_common; /* Every tracepoint has it: common_pid and so on. */
	bool dynamic, relative; /* __data_loc and __rel_loc: the field holds the place of its data. */
	bool swap; /* Numbers have the other byte order. */
};

enum {
	SKID_MASKED_PAYLOAD = 64
};

struct skid_trace_format {
	const char *system, *name;
	const struct skid_trace_field *fields;
	size_t field_count;
	uint8_t printable[SKID_MASKED_PAYLOAD]; /* A mask: 0 for each byte of a payload that its text cannot depend on.
						 */
	const struct skid_print_format *print; /* NULL if only the kernel could run it. */
};

struct skid_tracepoints;

/** Parses nothing yet. @header must outlive the set. NULL when out of memory. */
struct skid_tracepoints *skid_tracepoints_new(const struct skid_header *header);
void skid_tracepoints_free(struct skid_tracepoints *tracepoints);
SKID_DEFINE_AUTO(skid_tracepoints);

/** NULL if @event is no tracepoint, or the recording has no usable format for it. Takes a lock: keep the result. */
const struct skid_trace_format *skid_tracepoints_format(struct skid_tracepoints *tracepoints,
							const struct skid_recorded_event *event);

/** Says which formats were missing or unusable. */
void skid_tracepoints_notes(struct skid_tracepoints *tracepoints, struct skid_notes *notes);

/** NULL if there is no such field. */
const struct skid_trace_field *skid_trace_field_named(const struct skid_trace_format *format, const char *name);

/* In all that follows, @raw is a sample's payload. */

/** The field's data, a string's without its NUL. Empty if it lies outside @raw. Equal values have equal bytes. */
struct skid_bytes skid_trace_field_bytes(const struct skid_trace_field *field, struct skid_bytes raw);

/** A number, sign-extended if the field is signed. 0 if it lies outside @raw. */
uint64_t skid_trace_field_number(const struct skid_trace_field *field, struct skid_bytes raw);

/** Appends the value in @bytes, which came from skid_trace_field_bytes(), safe for a terminal. */
void skid_trace_field_print(struct skid_buf *out, const struct skid_trace_field *field, struct skid_bytes bytes);

/** What names the kernel's functions in a payload. */
struct skid_kernel_names {
	struct skid_symbolizer *symbolizer;
	const struct skid_maps *maps; /* A task's kernel_maps. */
	const char *located; /* If set, what skid_trace_locate() gave, in place of the maps. */
};

/** Appends where those functions lie, so that they can be named once the maps are gone. */
void skid_trace_locate(struct skid_buf *out, const struct skid_trace_format *format, struct skid_bytes raw,
		       const struct skid_maps *maps);

/** How many bytes that is. */
size_t skid_trace_located_size(const struct skid_trace_format *format);

/** Appends the whole payload as its print format asks, as `perf script` does, safe for a terminal. @kernel may be NULL.
 */
void skid_trace_print(struct skid_buf *out, const struct skid_trace_format *format, struct skid_bytes raw,
		      const struct skid_kernel_names *kernel);

/** Appends the word of that text which follows the name of @field and "=". False if there is none. */
bool skid_trace_print_labelled(struct skid_buf *out, const struct skid_trace_format *format,
			       const struct skid_trace_field *field, struct skid_bytes raw,
			       const struct skid_kernel_names *kernel);

/** Appends " name=value" for each field, whatever the print format is. */
void skid_trace_print_fields(struct skid_buf *out, const struct skid_trace_format *format, struct skid_bytes raw);
