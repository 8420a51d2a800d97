/* export.h: writing what persistent entries hold, and then what they gain, as a perf.data. One thread at a time. */
#pragma once

#include "perfdata/account.h"
#include "perfdata/writer.h"
#include "persist/entry.h"

struct skid_export_options {
	struct skid_writer_options output;
	uint64_t last_ns; /* Leaves out what is older than this at the start; UINT64_MAX keeps all. */
	bool without_names; /* For a reader on this machine that starts at once. */
	/* Told of records that were overwritten unread, once a step. May be NULL. */
	void (*missed)(uint64_t count, bool before_start);
	char *const *command_line; /* For the header. Ends with NULL; may be NULL. */
};

struct skid_persist_export;

/** The entries must be unread, and outlive the export. No file is touched yet. */
SKID_MUST_USE struct skid_error *skid_persist_export_new(struct skid_host *host,
							 struct skid_persist_entry *const *entries, size_t count,
							 const struct skid_export_options *options,
							 struct skid_persist_export **out);
void skid_persist_export_free(struct skid_persist_export *export);
SKID_DEFINE_AUTO(skid_persist_export);

/** Writes all that the entries hold at the first call, and what is new at the later ones, with a LOST for each gap. */
SKID_MUST_USE struct skid_error *skid_persist_export_step(struct skid_persist_export *export);

/**
 * Gives the file its name, and takes steps until every entry is removed, one of the first two @fds polls readable, or
 * any of them polls broken. -1 stands for none.
 */
SKID_MUST_USE struct skid_error *skid_persist_export_follow(struct skid_persist_export *export, const int fds[3]);

/** Stores the account and the names, and gives the file its name. */
SKID_MUST_USE struct skid_error *skid_persist_export_finish(struct skid_persist_export *export);

/** `overwritten` is what was gone before the first step, unless all of that is too old to be wanted, and
 * `lost_samples` what went between steps. */
const struct skid_account *skid_persist_export_account(const struct skid_persist_export *export);
uint64_t skid_persist_export_size(const struct skid_persist_export *export);

/** Adds what could mislead, apart from those two counts. */
void skid_persist_export_notes(const struct skid_persist_export *export, struct skid_notes *notes);
