/* preamble.h: what a writer puts before and after the records, in the file form and in the pipe form. */
#pragma once

#include "perfdata/format.h"

/** No compressed record expands to more. */
enum {
	SKID_COMPRESSION_CHUNK = 256 << 10
};

/** Fills @file, but for the size of the records and the features, and appends all that precedes the records. */
void skid_file_preamble(const struct skid_header *header, int zstd_level, struct skid_file_header *file,
			struct skid_buf *out);

/** Appends the features that follow the records, and sets their bits in @file. */
void skid_file_postamble(const struct skid_header *header, int zstd_level, struct skid_file_header *file,
			 struct skid_buf *out);

SKID_MUST_USE struct skid_error *skid_pipe_preamble(const struct skid_header *header, int zstd_level,
						    struct skid_buf *out);

/** Appends what has become known since: the build ids from @first_build_id on, and skid's own feature. */
void skid_pipe_postamble(const struct skid_header *header, size_t first_build_id, struct skid_buf *out);
