/*
 * output.h: where the recorder's records end up: in one file, in a series of files that each stand alone, or in memory
 * that keeps only the latest until a file is finished.
 */
#pragma once

#include "perfdata/account.h"
#include "record/headers.h"
#include "record/sink.h"

struct skid_output;

/** Prepares the first file, as skid_writer_new() does. The arguments must outlive the output. */
SKID_MUST_USE struct skid_error *skid_output_new(struct skid_record_headers *headers,
						 const struct skid_event_list *list,
						 const struct skid_record_options *options,
						 struct skid_binaries *binaries, struct skid_output **out);
void skid_output_free(struct skid_output *output);

struct skid_sink skid_output_sink(struct skid_output *output);

/* As for a writer. */
SKID_MUST_USE struct skid_error *skid_output_publish(struct skid_output *output);
SKID_MUST_USE struct skid_error *skid_output_flush(struct skid_output *output);
uint64_t skid_output_size(const struct skid_output *output);

/** False for a pipe or a device. */
bool skid_output_can_switch(const struct skid_output *output);

/** Whether the file has @bytes, and a sample among them. */
bool skid_output_is_full(const struct skid_output *output, uint64_t bytes);

/* To end a file, call these two in turn, and complete the header between them. */

/** Writes what was held back, and corrects @account and the header's times to what the file has. */
SKID_MUST_USE struct skid_error *skid_output_settle(struct skid_output *output, struct skid_account *account);
/** With @in_series the file gets the time in its name. */
SKID_MUST_USE struct skid_error *skid_output_finish(struct skid_output *output, bool in_series);

/** The name of the file that was finished last. */
const char *skid_output_name(const struct skid_output *output);

/** After finishing a file in the series: starts the next. */
SKID_MUST_USE struct skid_error *skid_output_reopen(struct skid_output *output);

/* Between files, the registry of binaries may be replaced. @census, at first empty, carries over what is in use. */
void skid_output_release_binaries(struct skid_output *output, struct skid_buf *census);
SKID_MUST_USE struct skid_error *skid_output_adopt_binaries(struct skid_output *output, struct skid_binaries *binaries,
							    const struct skid_buf *census);
