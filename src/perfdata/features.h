/* features.h: the sections that describe a recording and its machine. */
#pragma once

#include "perfdata/header.h"

enum skid_feature {
	SKID_FEATURE_TRACING_DATA = 1,
	SKID_FEATURE_BUILD_ID,
	SKID_FEATURE_HOSTNAME,
	SKID_FEATURE_OSRELEASE,
	SKID_FEATURE_VERSION,
	SKID_FEATURE_ARCH,
	SKID_FEATURE_NRCPUS,
	SKID_FEATURE_CPUDESC,
	SKID_FEATURE_CPUID,
	SKID_FEATURE_TOTAL_MEM,
	SKID_FEATURE_CMDLINE,
	SKID_FEATURE_EVENT_DESC,
	SKID_FEATURE_CPU_TOPOLOGY,
	SKID_FEATURE_NUMA_TOPOLOGY,
	SKID_FEATURE_BRANCH_STACK,
	SKID_FEATURE_PMU_MAPPINGS,
	SKID_FEATURE_GROUP_DESC,
	SKID_FEATURE_AUXTRACE,
	SKID_FEATURE_STAT,
	SKID_FEATURE_CACHE,
	SKID_FEATURE_SAMPLE_TIME,
	SKID_FEATURE_MEM_TOPOLOGY,
	SKID_FEATURE_CLOCKID,
	SKID_FEATURE_DIR_FORMAT,
	SKID_FEATURE_BPF_PROG_INFO,
	SKID_FEATURE_BPF_BTF,
	SKID_FEATURE_COMPRESSED,
	SKID_FEATURE_CPU_PMU_CAPS,
	SKID_FEATURE_CLOCK_DATA,
	SKID_FEATURE_HYBRID_TOPOLOGY,
	SKID_FEATURE_PMU_CAPS,
	SKID_FEATURE_PERF_6_1_END,
	SKID_FEATURE_CPU_DOMAIN_INFO = SKID_FEATURE_PERF_6_1_END,
	SKID_FEATURE_E_MACHINE,
	SKID_FEATURE_CLN_SIZE,
	SKID_FEATURE_SIMPLEPERF_FILE = 128,
	SKID_FEATURE_SIMPLEPERF_META_INFO,
	SKID_FEATURE_SIMPLEPERF_FILE2 = 132,
	SKID_FEATURE_SKID = 250,
};

/** As perf spells it. NULL for an unknown one. */
const char *skid_feature_name(unsigned feature);

/** Decodes header->features[@feature] into the header's fields. The events must be there. False if it is damaged. */
SKID_MUST_USE bool skid_feature_read(struct skid_header *header, unsigned feature);

/** Appends a feature's section. False, with nothing appended, if @header has nothing for it. */
bool skid_feature_write(const struct skid_header *header, unsigned feature, struct skid_buf *out);

/** A cursor over the stored bytes of a feature. */
static inline struct skid_cursor skid_feature_cursor(const struct skid_header *header, unsigned feature)
{
	struct skid_cursor cursor = skid_cursor_over(header->features[feature].data, header->features[feature].size);
	cursor.swap = header->swapped;
	return cursor;
}

/* One entry of the build id section, which is also a whole BUILD_ID record. */
void skid_build_id_entry_read(struct skid_header *header, struct skid_cursor *in);
void skid_build_id_entry_write(const struct skid_build_id_entry *entry, uint32_t type, struct skid_buf *out);
