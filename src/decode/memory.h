/* memory.h: what a sample says of a memory access, in perf's words. */
#pragma once

#include "base/buf.h"

enum skid_source_part {
	SKID_SOURCE_OPERATION,
	SKID_SOURCE_LEVEL,
	SKID_SOURCE_SNOOP,
	SKID_SOURCE_TLB,
	SKID_SOURCE_LOCK,
	SKID_SOURCE_BLOCK,
	SKID_SOURCE_PART_COUNT,
};

/** One part of a data-source word, as a value that is equal for words which say the same of it. */
uint64_t skid_source_part_of(enum skid_source_part part, uint64_t word);
void skid_source_part_print(struct skid_buf *out, enum skid_source_part part, uint64_t value);

/** Appends a data-source word as "|OP LOAD|LVL L1 hit|SNP None|TLB L1 hit|LCK No|BLK  N/A". */
void skid_data_source_print(struct skid_buf *out, uint64_t word);

/** Appends "4K", "2M" and so on, or "N/A" for 0. */
void skid_page_size_print(struct skid_buf *out, uint64_t size);
