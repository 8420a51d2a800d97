/* record.h: the records of a ring or a file, in this machine's byte order, at any alignment. */
#pragma once

#include "abi/attr.h"
#include "base/buf.h"
#include "base/cursor.h"

struct skid_record {
	skid_u32 type;
	skid_u16 misc, size; /* The size includes this header. */
	uint8_t body[];
};

/* Record types that <linux/perf_event.h> may lack. From 64 up they come from tools and have no sample_id. */
enum {
	SKID_RECORD_CALLCHAIN_DEFERRED = 22,
	SKID_RECORD_FIRST_TOOL_TYPE = 64,
	SKID_RECORD_ATTR = 64,
	SKID_RECORD_EVENT_TYPE = 65,
	SKID_RECORD_TRACING_DATA = 66,
	SKID_RECORD_BUILD_ID = 67,
	SKID_RECORD_FINISHED_ROUND = 68,
	SKID_RECORD_ID_INDEX = 69,
	SKID_RECORD_AUXTRACE_INFO = 70,
	SKID_RECORD_AUXTRACE = 71,
	SKID_RECORD_AUXTRACE_ERROR = 72,
	SKID_RECORD_THREAD_MAP = 73,
	SKID_RECORD_CPU_MAP = 74,
	SKID_RECORD_STAT_CONFIG = 75,
	SKID_RECORD_STAT = 76,
	SKID_RECORD_STAT_ROUND = 77,
	SKID_RECORD_EVENT_UPDATE = 78,
	SKID_RECORD_TIME_CONV = 79,
	SKID_RECORD_FEATURE = 80,
	SKID_RECORD_COMPRESSED = 81,
	SKID_RECORD_FINISHED_INIT = 82,
	SKID_RECORD_COMPRESSED2 = 83,
	SKID_RECORD_BPF_METADATA = 84,
	SKID_RECORD_SCHEDSTAT_CPU = 85,
	SKID_RECORD_SCHEDSTAT_DOMAIN = 86,
};

/** As perf spells it, without "PERF_RECORD_". NULL for an unknown type. */
const char *skid_record_type_name(uint32_t type);

#define SKID_CONTEXT_USER_DEFERRED ((uint64_t)-640)

/** In the misc of a LOST_SAMPLES record: a filter dropped them on purpose. */
#define SKID_MISC_FILTERED (1 << 15)

SKID_INLINE const struct skid_record *skid_record_next(const struct skid_record *record)
{
	return (const void *)((const uint8_t *)record + record->size);
}

/* A record in a ring can change while it is read, so its size is read once, and may be anything. */
SKID_INLINE struct skid_cursor skid_record_body(const struct skid_record *record)
{
	size_t size = ((const volatile struct skid_record *)record)->size;
	return skid_cursor_over(record->body, SKID_MAX(size, sizeof(*record)) - sizeof(*record));
}

enum {
	SKID_BUILD_ID_MAX = 20
};

struct skid_build_id {
	uint8_t size; /* 0 when there is none. */
	uint8_t bytes[SKID_BUILD_ID_MAX]; /* Zero past the size. */
};

/** MMAP or MMAP2. What the record does not carry is zero. */
struct skid_mmap_record {
	uint32_t pid, tid;
	uint64_t start, length, file_offset;
	uint32_t major, minor;
	uint64_t inode, inode_generation;
	struct skid_build_id build_id;
	uint32_t protection, flags; /* For MMAP, the protection follows from the header's misc. */
	const char *path;
};

struct skid_comm_record {
	uint32_t pid, tid;
	const char *name;
};

/** FORK or EXIT. */
struct skid_task_record {
	uint32_t pid, parent_pid, tid, parent_tid;
	uint64_t time;
};

struct skid_ksymbol_record {
	uint64_t address;
	uint32_t length;
	uint16_t type, flags;
	const char *name;
};

/* Each gives false if the record is too short or a name does not end inside it. Names point into the record. */
bool skid_mmap_decode(const struct skid_record *record, struct skid_mmap_record *out);
bool skid_comm_decode(const struct skid_record *record, struct skid_comm_record *out);
bool skid_task_decode(const struct skid_record *record, struct skid_task_record *out);
bool skid_ksymbol_decode(const struct skid_record *record, struct skid_ksymbol_record *out);

/** Starts a record in @out and gives its position, for skid_record_end(). */
size_t skid_record_begin(struct skid_buf *out, uint32_t type, uint16_t misc);
/** Pads the record to 8 bytes and sets its size. False, with the record removed, if it exceeds 65,535 bytes. */
bool skid_record_end(struct skid_buf *out, size_t position);

/*
 * Each appends the body of a record, padded and ready for its sample_id.
 * An MMAP2 with a build id needs PERF_RECORD_MISC_MMAP_BUILD_ID in its header.
 */
void skid_mmap_encode(struct skid_buf *out, uint32_t type, const struct skid_mmap_record *mmap);
void skid_comm_encode(struct skid_buf *out, const struct skid_comm_record *comm);
