/* writer.h: writes a perf.data that stays readable if the writer dies. One thread at a time. */
#pragma once

#include "perfdata/header.h"

struct skid_writer;

struct skid_writer_options {
	const char *path; /* "-" gives the pipe form on standard output. */
	int zstd_level; /* 0 for none. */
};

/**
 * Starts a file of mode 0600 with the events and features that @header has now; it must outlive the writer.
 * Whatever is at the path stays untouched until skid_writer_publish().
 */
SKID_MUST_USE struct skid_error *skid_writer_new(const struct skid_writer_options *options,
						 const struct skid_header *header, struct skid_writer **out);
/** A file that was never published leaves no trace. */
void skid_writer_free(struct skid_writer *writer);
SKID_DEFINE_AUTO(skid_writer);

/** Gives the file its name. An earlier file of that name becomes NAME.old. */
SKID_MUST_USE struct skid_error *skid_writer_publish(struct skid_writer *writer);

/** Appends whole records. */
SKID_MUST_USE struct skid_error *skid_writer_add(struct skid_writer *writer, const void *records, size_t size);

/** Hands all records to the kernel, in a state that skid and perf can read should nothing follow. */
SKID_MUST_USE struct skid_error *skid_writer_flush(struct skid_writer *writer);

/** Flushes, then stores the features that the header has by now. */
SKID_MUST_USE struct skid_error *skid_writer_finish(struct skid_writer *writer);

/** Where the file is, past any links. NULL for a stream. */
const char *skid_writer_path(const struct skid_writer *writer);

uint64_t skid_writer_size(const struct skid_writer *writer);
