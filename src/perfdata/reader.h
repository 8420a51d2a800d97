/* reader.h: reads any perf.data as a header and a series of blocks. One thread at a time. */
#pragma once

#include "perfdata/block.h"
#include "perfdata/header.h"

struct skid_reader;

/** Opens a file, a `--threads` directory, or standard input for "-". It reads ahead to the first sample. */
SKID_MUST_USE struct skid_error *skid_reader_open(const char *path, struct skid_reader **out);
/** Every block must have been released. */
void skid_reader_free(struct skid_reader *reader);
SKID_DEFINE_AUTO(skid_reader);

/** Its events are fixed. Any skid_reader_next() may add event ids, build ids, parts and the sample times. */
const struct skid_header *skid_reader_header(const struct skid_reader *reader);

/**
 * The next block, with one reference, or NULL at the end. Blocks are small enough to stay in the CPU's cache.
 * Records are decompressed, and payloads that lie outside any record are left out.
 * A cut file ends early and leaves a note. A corrupt one gives all that precedes the damage, then an error.
 */
SKID_MUST_USE struct skid_error *skid_reader_next(struct skid_reader *reader, struct skid_block **out);

/** If the header lacks the first and last sample times, and the recording can be read twice, finds them. */
SKID_MUST_USE struct skid_error *skid_reader_find_sample_times(struct skid_reader *reader);

/** True if skid_reader_next() would have to wait for the writer of a stream. It waits briefly to find out. */
bool skid_reader_would_wait(const struct skid_reader *reader);

/** Bytes consumed so far, and in all (0 for a stream). */
void skid_reader_progress(const struct skid_reader *reader, uint64_t *done, uint64_t *total);

/** Whether the recording is cut short or unfinished. Call it after the last block. */
bool skid_reader_lacks_records(const struct skid_reader *reader);

/** Adds what the user should know: a cut, skipped payloads, unknown features. Call it after the last block. */
void skid_reader_notes(const struct skid_reader *reader, struct skid_notes *notes);
