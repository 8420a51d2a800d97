/* ring.h: reading an entry's ring while it is written. A reader changes nothing, so there may be any number. */
#pragma once

#include "base/buf.h"
#include "bpf/persist_layout.h"

struct skid_persist_ring {
	const struct skid_persist_about *about;
	const uint64_t *words;
};

/** A place between two records, counted from the arming. */
struct skid_persist_cursor {
	uint64_t word, number;
};

/** Where the next record will go. */
struct skid_persist_cursor skid_persist_ring_head(const struct skid_persist_ring *ring);

/** Where the oldest record lies. Its number is the count of those that were overwritten. */
struct skid_persist_cursor skid_persist_ring_oldest(const struct skid_persist_ring *ring);

/**
 * Appends checked copies of the records from @cursor to the present head, and moves it there. The `stamp` of a copy
 * is its number, so a jump shows what was overwritten first. With @unbroken, all before such a jump is left out.
 */
void skid_persist_ring_read(const struct skid_persist_ring *ring, struct skid_persist_cursor *cursor, bool unbroken,
			    struct skid_buf *out);

static inline const uint64_t *skid_persist_frames(const struct skid_persist_record *record)
{
	return record->body + (record->payload_size + 7) / 8;
}

static inline const struct skid_persist_mapping *skid_persist_mappings(const struct skid_persist_record *record)
{
	return (const void *)(skid_persist_frames(record) + record->kernel_frames + record->user_frames);
}

static inline const struct skid_persist_record *skid_persist_next(const struct skid_persist_record *record)
{
	return (const void *)((const uint64_t *)record + record->words);
}
