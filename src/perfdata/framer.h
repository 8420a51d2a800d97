/* framer.h: cuts the records of one file or stream into blocks, decompressing and swapping as needed. */
#pragma once

#include "perfdata/inband.h"

struct skid_framer {
	struct skid_inband *inband;
	struct skid_source outer, inner; /* The file, and what its compressed records hold. */
	struct skid_file_extent extent;
	struct skid_block *compressed; /* Holds the record that feeds `inner`. */
	uint64_t compressed_offset;
	uint64_t compressed_bytes, inner_records, unknown_records;
	uint64_t lapsed_bytes, lapsed_records; /* Credit for expanding that went unused for too long. */
	uint32_t first_unknown_type;
	struct skid_error *pending; /* Follows the block that was given last. */
	bool ended;
};

/** @framer must not move afterwards. It takes @source. */
void skid_framer_init(struct skid_framer *framer, struct skid_inband *inband, struct skid_source source,
		      struct skid_file_extent extent);
void skid_framer_cleanup(struct skid_framer *framer);

/** As skid_reader_next(). */
SKID_MUST_USE struct skid_error *skid_framer_next(struct skid_framer *framer, struct skid_block **out);

/** As skid_reader_would_wait(). */
bool skid_framer_would_wait(const struct skid_framer *framer);
