/* memory.h: what a sample says of a memory access, in perf's words. */
#pragma once

#include "base/buf.h"

/** Appends a data-source word as "|OP LOAD|LVL L1 hit|SNP None|TLB L1 hit|LCK No|BLK  N/A". */
void skid_data_source_print(struct skid_buf *out, uint64_t word);

/** Appends "4K", "2M" and so on, or "N/A" for 0. */
void skid_page_size_print(struct skid_buf *out, uint64_t size);
