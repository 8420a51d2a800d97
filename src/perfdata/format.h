/* format.h: the framing of a perf.data, shared by the reader and the writer. docs/file-format.md describes it. */
#pragma once

#include "perfdata/header.h"

#define SKID_FILE_MAGIC 0x32454c4946524550ULL /* "PERFILE2" */
#define SKID_OLD_FILE_MAGIC "PERFFILE"
#define SKID_RESCUE_MAGIC 0x4441454844494b53ULL /* "SKIDHEAD" */
#define SKID_PIECE_MAGIC 0x5452415044494b53ULL /* "SKIDPART" */

struct skid_file_section {
	uint64_t offset, size;
};

struct skid_file_header {
	uint64_t magic, size; /* The pipe form's header ends here. */
	uint64_t attr_size; /* An attr and the section of its ids. */
	struct skid_file_section attrs, data, event_types;
	uint64_t features[SKID_FEATURE_LIMIT / 64];
};

/** In skid's files, this follows the header. It is followed by entries of u64 feature, u64 size and bytes. */
struct skid_rescue_header {
	uint64_t magic;
	uint64_t size; /* Of the entries. */
	uint64_t finished;
};

enum {
	SKID_PIPE_HEADER_SIZE = 16,
	SKID_MAX_RECORDED_EVENTS = 1 << 16,
	SKID_MAX_LIST_ITEMS = 1 << 20, /* In any one list of a feature. */
	SKID_MAX_IDS = 1 << 22,
	SKID_MAX_HEADER_BYTES = 1 << 29, /* All features, attrs and ids together. */
};

/* Records of other writers. */
enum {
	SKID_SIMPLEPERF_FIRST_RECORD = 32768, /* From here up, misc holds the high half of the size. */
	SKID_SIMPLEPERF_SPLIT = 32772,
	SKID_SIMPLEPERF_SPLIT_END = 32773,
	SKID_SIMPLEPERF_EVENT_ID = 32774,
	SKID_SIMPLEPERF_TRACING_DATA = 32777,
	SKID_SIMPLEPERF_LAST_RECORD = 32800,
	SKID_HIPERF_CALLSTACK = INT32_MAX,
};

/** Reads an attr that takes @size bytes in the file. Fields that it lacks are 0; those that we lack are dropped. */
struct skid_attr skid_attr_read(struct skid_cursor *cursor, uint64_t size);

/** The size at which all attrs of @header are written. */
uint32_t skid_attr_file_size(const struct skid_header *header);
void skid_attr_write(struct skid_buf *out, const struct skid_attr *attr, uint32_t size);

/** Adds the ids that remain in @cursor to @event. */
SKID_MUST_USE struct skid_error *skid_ids_read(struct skid_header *header, struct skid_recorded_event *event,
					       struct skid_cursor *cursor);

/** A string with a length before it. Gives a copy in @arena, or NULL and a failed cursor. */
const char *skid_string_read(struct skid_cursor *cursor, struct skid_arena *arena);
void skid_string_write(struct skid_buf *out, const char *text);

/** All that remains in @cursor, up to any NUL, likewise. */
const char *skid_text_read(struct skid_cursor *cursor, struct skid_arena *arena);

/** "damaged at offset N", with a cause. */
SKID_MUST_USE struct skid_error *skid_error_damaged(uint64_t offset, const char *format, ...) SKID_PRINTF(2)
	__attribute__((returns_nonnull));
