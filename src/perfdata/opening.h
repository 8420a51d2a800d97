/* opening.h: recognises a recording's form and, for the file form, reads all that lies outside its records. */
#pragma once

#include "perfdata/format.h"

/** What reading a recording has yielded so far. */
struct skid_findings {
	struct skid_header header;
	uint64_t header_bytes; /* Held against SKID_MAX_HEADER_BYTES. */
	uint64_t feature_offsets[SKID_FEATURE_LIMIT];
	struct skid_notes notes;
	bool lacks_records; /* It is cut short or unfinished. A note says how. */
	struct skid_error *damage; /* The first fault that leaves the records readable. It is reported after them. */
};

/** Where a file's records are. */
struct skid_file_extent {
	uint64_t start, end;
	bool open_ended; /* The end is only where the file stops, so a partial record there is a cut and not damage. */
	uint64_t vouched_end; /* From here on, what is not a record is the debris of a writer that was stopped. */
};

/** Takes @err. */
void skid_findings_defer(struct skid_findings *findings, struct skid_error *err);

/** Counts @size more bytes toward the limit on headers. */
SKID_MUST_USE struct skid_error *skid_findings_charge(struct skid_findings *findings, uint64_t size, uint64_t offset);

/** Reads an attr of @attr_size bytes and adds its event. @offset is for errors. */
SKID_MUST_USE struct skid_error *skid_findings_add_event(struct skid_findings *findings, struct skid_cursor *in,
							 uint64_t attr_size, uint64_t offset,
							 struct skid_recorded_event **out);

/** Checks the start of a recording, of which @size bytes exist, and sets the header's `swapped` and `is_pipe`. */
SKID_MUST_USE struct skid_error *skid_recognise(const uint8_t *start, size_t size, struct skid_header *header);

/** Reads the events of the file form, and stores its features without decoding them. */
SKID_MUST_USE struct skid_error *skid_file_header_read(int fd, uint64_t file_size, struct skid_findings *findings,
						       struct skid_file_extent *extent);
