/* translator.h: turns an entry's records into perf's: each sample, after whichever names and mappings it is first to
 * need. */
#pragma once

#include "perfdata/header.h"
#include "persist/entry.h"

/** Zero-initialise. */
struct skid_translator {
	struct skid_map threads, processes, files; /* By tid, pid and key: what readers have been told. */
	struct skid_arena arena;
	uint64_t time; /* Of the latest sample. None is given an earlier one. */
	uint64_t unknown_files;
};

void skid_translator_cleanup(struct skid_translator *translator);

/** Appends to @out, which also shows a lack of memory. */
void skid_translate(struct skid_translator *translator, const struct skid_persist_entry *entry,
		    const struct skid_recorded_event *event, const struct skid_persist_record *record,
		    struct skid_buf *out);

/** Appends a LOST record. */
void skid_translate_loss(struct skid_translator *translator, const struct skid_recorded_event *event, uint64_t count,
			 struct skid_buf *out);
