/* header.h: all that a perf.data says apart from its records. The reader fills one; the writer stores one. */
#pragma once

#include "abi/sample.h"
#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

/** One event of a recording. It never moves. */
struct skid_recorded_event {
	uint32_t index;
	const char *name; /* Never NULL: made from the attr if the file has none. */
	struct skid_attr attr;
	struct skid_layout layout;
	SKID_VEC(uint64_t) ids;
	uint32_t leader; /* The index of its group's leader, or its own. */
	const char *group_name; /* On a leader; else NULL. */
};

struct skid_build_id_entry {
	const char *path;
	struct skid_build_id build_id;
	uint16_t cpumode; /* PERF_RECORD_MISC_KERNEL and so on. */
	int32_t pid; /* -1 for the host. */
};

/* The parts of skid's own feature section. Each has one owner, which encodes it. */
enum skid_part {
	SKID_PART_ACCOUNT,
	SKID_PART_NAMES,
	SKID_PART_COUNT,
};

/** Zero-initialise. What is not known is NULL, empty or 0. Strings and bytes live in the arena. */
struct skid_header {
	struct skid_arena arena;
	SKID_VEC(struct skid_recorded_event *) events;
	struct skid_map event_by_id;

	const char *hostname, *os_release, *tool_version, *arch, *cpu_description, *cpu_id;
	uint32_t cpus_online, cpus_available;
	uint64_t total_memory_kb;
	SKID_VEC(const char *) command_line;
	SKID_VEC(struct skid_build_id_entry) build_ids;
	uint64_t first_sample_time, last_sample_time;
	struct skid_bytes tracing_data; /* Tracepoint formats, as perf lays them out. */
	struct skid_bytes parts[SKID_PART_COUNT];
};

void skid_header_cleanup(struct skid_header *header);

/** Copies its arguments. NULL when out of memory. */
struct skid_recorded_event *skid_header_add_event(struct skid_header *header, const struct skid_attr *attr,
						  const char *name);
/** False when out of memory. */
bool skid_header_add_id(struct skid_header *header, struct skid_recorded_event *event, uint64_t id);

/** The event that a kernel record belongs to, or NULL if its id is unknown or it is too short to hold one. */
const struct skid_recorded_event *skid_header_event_of(const struct skid_header *header,
						       const struct skid_record *record);

/** Fills in what perf records of the machine: names, CPUs, memory, PMUs and their capabilities. */
SKID_MUST_USE struct skid_error *skid_header_describe_host(struct skid_header *header);
