/* header.h: all that a perf.data says apart from its records. The reader fills one; the writer stores one. */
#pragma once

#include "abi/sample.h"
#include "base/arena.h"
#include "base/intern.h"
#include "base/map.h"
#include "perfdata/topology.h"

/** One event of a recording. It never moves. */
struct skid_recorded_event {
	uint32_t index;
	const char *name; /* Never NULL: made from the attr if the file has none. */
	bool name_is_made;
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

struct skid_pmu_cap {
	const char *name, *value;
};

/** A PMU of the recording machine. */
struct skid_recorded_pmu {
	const char *name;
	uint32_t type; /* SKID_PMU_TYPE_UNKNOWN if the file gives only its capabilities or CPUs. */
	const char *cpus; /* Such as "0-7", for the core PMUs of a hybrid processor; else NULL. */
	SKID_VEC(struct skid_pmu_cap) caps;
};

#define SKID_PMU_TYPE_UNKNOWN UINT32_MAX

/** One moment on two clocks, which turns sample times into times of day. */
struct skid_clock_reference {
	uint32_t clockid;
	uint64_t wall_ns, clock_ns; /* Both 0 if there is none. */
};

enum {
	SKID_FEATURE_LIMIT = 256
};

/** Zero-initialise. What is not known is NULL, empty or 0. Strings and bytes live in the arena. */
struct skid_header {
	struct skid_arena arena;
	SKID_VEC(struct skid_recorded_event *) events;
	struct skid_map event_by_id;

	const char *hostname, *os_release, *tool_version, *arch, *cpu_description, *cpu_id;
	uint32_t cpus_online, cpus_available;
	uint64_t total_memory_kb;
	skid_strings command_line;
	SKID_VEC(struct skid_build_id_entry) build_ids;
	uint64_t first_sample_time, last_sample_time;
	struct skid_bytes tracing_data; /* Tracepoint formats, as perf lays them out. */
	struct skid_bytes parts[SKID_PART_COUNT];
	SKID_VEC(struct skid_recorded_pmu) pmus;
	struct skid_intern pmu_names; /* A name's id is its index in `pmus`. */
	struct skid_clock_reference clock;
	struct skid_topology topology;

	/* Set by the reader. */
	bool swapped; /* The file has the other byte order. So have raw payloads, stack copies and `features`. */
	bool is_pipe;
	uint64_t data_offset, data_size;
	int64_t modified; /* The file's time, in seconds since 1970. */
	struct skid_bytes features[SKID_FEATURE_LIMIT]; /* As they were stored; `data` is NULL for an absent one. */
};

void skid_header_cleanup(struct skid_header *header);

/** Copies its arguments; @name may be NULL. NULL when out of memory. */
struct skid_recorded_event *skid_header_add_event(struct skid_header *header, const struct skid_attr *attr,
						  const char *name);
/** False when out of memory. */
bool skid_header_add_id(struct skid_header *header, struct skid_recorded_event *event, uint64_t id);

static inline const struct skid_recorded_event *skid_header_event_with_id(const struct skid_header *header, uint64_t id)
{
	return skid_map_get(&header->event_by_id, id, 0);
}

/** skid_header_event_of() for a record whose body may be in the other byte order. */
SKID_INLINE const struct skid_recorded_event *skid_header_event_in(const struct skid_header *header,
								   const struct skid_record *record, bool swapped)
{
	if (header->events.count <= 1)
		return header->events.count ? header->events.items[0] : NULL;

	/* All events put the id in one place. With none, or the 0 of a record that a tool made, take the first. */
	const struct skid_recorded_event *first = header->events.items[0];
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	size_t distance = is_sample ? first->layout.sample_id : first->layout.trailer_id;
	if (!distance)
		return first;
	if (record->size < distance + sizeof(uint64_t))
		return NULL;
	uint64_t id = *(const skid_u64 *)((const uint8_t *)record + (is_sample ? distance : record->size - distance));
	return id ? skid_header_event_with_id(header, swapped ? __builtin_bswap64(id) : id) : first;
}

/** The event that a kernel record belongs to, or NULL if its id is unknown or it is too short to hold one. */
SKID_INLINE const struct skid_recorded_event *skid_header_event_of(const struct skid_header *header,
								   const struct skid_record *record)
{
	return skid_header_event_in(header, record, false);
}

/** How many events the event at @index leads, itself included. They follow it. */
uint32_t skid_header_group_size(const struct skid_header *header, uint32_t index);

/** The PMU called @name, added if it is new; it moves at the next addition. NULL when out of memory. */
struct skid_recorded_pmu *skid_header_add_pmu(struct skid_header *header, const char *name);
/** The PMU that has this attr type, or NULL. */
const struct skid_recorded_pmu *skid_header_pmu_of_type(const struct skid_header *header, uint32_t type);
/** The value of a capability, or NULL. @pmu may be NULL. */
const char *skid_recorded_pmu_cap(const struct skid_recorded_pmu *pmu, const char *name);

/** Fills in what perf records of the machine: names, CPUs, memory, PMUs and their capabilities. */
SKID_MUST_USE struct skid_error *skid_header_describe_host(struct skid_header *header);
