/*
 * sections.h: the codecs behind the table in features.c.
 * A reader fails its cursor on damage. A writer appends nothing if the header has nothing for it.
 */
#pragma once

#include "perfdata/features.h"
#include "perfdata/format.h"

typedef void skid_section_reader(struct skid_header *header, struct skid_cursor *in);
typedef void skid_section_writer(const struct skid_header *header, struct skid_buf *out);

/* event_sections.c */
skid_section_reader skid_event_desc_read, skid_group_desc_read, skid_build_ids_read, skid_simpleperf_meta_read;
skid_section_writer skid_event_desc_write, skid_group_desc_write, skid_build_ids_write;

/* machine_sections.c */
skid_section_reader skid_pmu_mappings_read, skid_cpu_pmu_caps_read, skid_pmu_caps_read, skid_hybrid_topology_read,
	skid_cpu_topology_read, skid_numa_topology_read, skid_caches_read, skid_memory_topology_read;
skid_section_writer skid_pmu_mappings_write, skid_cpu_pmu_caps_write, skid_pmu_caps_write, skid_hybrid_topology_write,
	skid_cpu_topology_write, skid_numa_topology_write;

/** Reads a count and then that many strings. */
void skid_strings_read(struct skid_header *header, struct skid_cursor *in, skid_strings *out);
void skid_strings_write(struct skid_buf *out, const skid_strings *strings);

/** Reads a count of items, and fails the cursor if it is absurd. */
static inline uint32_t skid_count_read(struct skid_cursor *in)
{
	uint32_t count = skid_cursor_u32(in);
	if (count > SKID_MAX_LIST_ITEMS || count > skid_cursor_left(in))
		skid_cursor_fail(in);
	return in->failed ? 0 : count;
}

/** Appends to a vector of the header unless @in has failed, and fails it when out of memory. */
#define SKID_PUSH_READ(in, vec, ...) \
	do { \
		if ((in)->failed || !SKID_VEC_PUSH(vec, __VA_ARGS__)) \
			skid_cursor_fail(in); \
	} while (0)
