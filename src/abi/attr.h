/* attr.h: perf_event_attr as of Linux 7.3, whatever the age of this machine's headers. */
#pragma once

#include <linux/perf_event.h>

#include "base/base.h"

enum {
	SKID_ATTR_WORDS = 18
};

struct skid_attr {
	union {
		struct {
			uint32_t type, size;
			uint64_t config;
			uint64_t sample_period; /* A frequency with SKID_ATTR_FREQ. */
			uint64_t sample_type, read_format, flags;
			uint32_t wakeup_events; /* Bytes with SKID_ATTR_WATERMARK. */
			uint32_t bp_type;
			uint64_t config1, config2; /* Also a breakpoint's address and length. */
			uint64_t branch_sample_type, sample_regs_user;
			uint32_t sample_stack_user;
			int32_t clockid;
			uint64_t sample_regs_intr;
			uint32_t aux_watermark;
			uint16_t sample_max_stack, reserved_2;
			uint32_t aux_sample_size, aux_action;
			uint64_t sig_data, config3, config4;
		};
		uint64_t words[SKID_ATTR_WORDS];
	};
};

_Static_assert(sizeof(struct skid_attr) == 144, "the kernel's layout");

#define SKID_ATTR_DISABLED (1ULL << 0)
#define SKID_ATTR_INHERIT (1ULL << 1)
#define SKID_ATTR_PINNED (1ULL << 2)
#define SKID_ATTR_EXCLUSIVE (1ULL << 3)
#define SKID_ATTR_EXCLUDE_USER (1ULL << 4)
#define SKID_ATTR_EXCLUDE_KERNEL (1ULL << 5)
#define SKID_ATTR_EXCLUDE_HV (1ULL << 6)
#define SKID_ATTR_EXCLUDE_IDLE (1ULL << 7)
#define SKID_ATTR_MMAP (1ULL << 8)
#define SKID_ATTR_COMM (1ULL << 9)
#define SKID_ATTR_FREQ (1ULL << 10)
#define SKID_ATTR_INHERIT_STAT (1ULL << 11)
#define SKID_ATTR_ENABLE_ON_EXEC (1ULL << 12)
#define SKID_ATTR_TASK (1ULL << 13)
#define SKID_ATTR_WATERMARK (1ULL << 14)
#define SKID_ATTR_MMAP_DATA (1ULL << 17)
#define SKID_ATTR_SAMPLE_ID_ALL (1ULL << 18)
#define SKID_ATTR_EXCLUDE_HOST (1ULL << 19)
#define SKID_ATTR_EXCLUDE_GUEST (1ULL << 20)
#define SKID_ATTR_EXCLUDE_CALLCHAIN_KERNEL (1ULL << 21)
#define SKID_ATTR_EXCLUDE_CALLCHAIN_USER (1ULL << 22)
#define SKID_ATTR_MMAP2 (1ULL << 23)
#define SKID_ATTR_COMM_EXEC (1ULL << 24)
#define SKID_ATTR_USE_CLOCKID (1ULL << 25)
#define SKID_ATTR_CONTEXT_SWITCH (1ULL << 26)
#define SKID_ATTR_WRITE_BACKWARD (1ULL << 27)
#define SKID_ATTR_NAMESPACES (1ULL << 28)
#define SKID_ATTR_KSYMBOL (1ULL << 29)
#define SKID_ATTR_BPF_EVENT (1ULL << 30)
#define SKID_ATTR_AUX_OUTPUT (1ULL << 31)
#define SKID_ATTR_CGROUP (1ULL << 32)
#define SKID_ATTR_TEXT_POKE (1ULL << 33)
#define SKID_ATTR_BUILD_ID (1ULL << 34)
#define SKID_ATTR_INHERIT_THREAD (1ULL << 35)
#define SKID_ATTR_REMOVE_ON_EXEC (1ULL << 36)
#define SKID_ATTR_SIGTRAP (1ULL << 37)
#define SKID_ATTR_DEFER_CALLCHAIN (1ULL << 38)
#define SKID_ATTR_DEFER_OUTPUT (1ULL << 39)

/* In branch_sample_type. */
#define SKID_SAMPLE_BRANCH_COUNTERS (1ULL << 19)

#define SKID_ATTR_PRECISE_SHIFT 15
#define SKID_ATTR_PRECISE (3ULL << SKID_ATTR_PRECISE_SHIFT)

static inline bool skid_attr_counts_page_faults(const struct skid_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_PAGE_FAULTS || attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/** The smallest published size, from 112 up, that holds every non-zero field: older kernels and readers take it. */
static inline uint32_t skid_attr_smallest_size(const struct skid_attr *attr)
{
	uint32_t words = SKID_ATTR_WORDS;
	while (words > PERF_ATTR_SIZE_VER5 / 8 && !attr->words[words - 1])
		words--;
	return words * 8;
}
