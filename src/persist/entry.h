/* entry.h: one reader's hold on a persistent entry, whether it is pinned or the kernel's own. One thread at a time. */
#pragma once

#include "event/event.h"
#include "persist/folder.h"
#include "persist/ring.h"

struct skid_persist_entry;

/** The entry that @event, a SKID_TOOL_PERSISTENT, names. The host must outlive it. */
SKID_MUST_USE struct skid_error *skid_persist_entry_of(struct skid_host *host, const struct skid_event *event,
						       struct skid_persist_entry **out);
/** The same by name. */
SKID_MUST_USE struct skid_error *skid_persist_entry_open(struct skid_host *host, const char *name,
							 struct skid_persist_entry **out);
void skid_persist_entry_free(struct skid_persist_entry *entry);
SKID_DEFINE_AUTO(skid_persist_entry);

const char *skid_persist_entry_name(const struct skid_persist_entry *entry);
/** The kernel's own have version 0, and no time of arming. */
const struct skid_persist_about *skid_persist_entry_about(const struct skid_persist_entry *entry);

/** Appends the names of its events, with commas. */
void skid_persist_entry_events(const struct skid_persist_entry *entry, struct skid_buf *out);

/** Whether it has been removed since it was opened. What it held can still be read. */
bool skid_persist_entry_is_gone(const struct skid_persist_entry *entry);

struct skid_persist_counts {
	uint64_t held, overwritten, filtered;
	uint64_t skipped; /* Hits, of any task, that the kernel kept from a busy CPU's programs. It counts from 6.7. */
};

/** As of now. For the kernel's own entries this uses up what skid_persist_entry_read() would give. */
struct skid_persist_counts skid_persist_entry_count(struct skid_persist_entry *entry);
uint64_t skid_persist_entry_skipped(const struct skid_persist_entry *entry);

/** Appends records as skid_persist_ring_read() does: at first all that are held, and then the new ones. Gives the next
 * one's number. */
uint64_t skid_persist_entry_read(struct skid_persist_entry *entry, struct skid_buf *out);

/** How many records were held at the first call, or have come since the last. Do not mix it with reading. */
uint64_t skid_persist_entry_advance(struct skid_persist_entry *entry);

/** Copies what is known of a mapping's file. False if it has been pushed out of the table. */
bool skid_persist_entry_file(const struct skid_persist_entry *entry, uint64_t key, struct skid_persist_file *out);
