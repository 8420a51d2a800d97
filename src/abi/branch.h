/* branch.h: the flags of one branch record. */
#pragma once

#include "base/base.h"

enum {
	SKID_BRANCH_MISPREDICTED = 1 << 0, /* With neither this nor the next, the prediction is unknown. */
	SKID_BRANCH_PREDICTED = 1 << 1,
	SKID_BRANCH_IN_TRANSACTION = 1 << 2,
	SKID_BRANCH_ABORT = 1 << 3,
	SKID_BRANCH_CYCLES = 0xffff << 4,
	SKID_BRANCH_SPECULATION = 3 << 24,
	SKID_BRANCH_TYPE = 0xf << 20 | 0xf << 26,
};

/** The cycles since the previous record; 0 if unknown. */
static inline unsigned skid_branch_cycles(uint64_t flags)
{
	return flags >> 4 & 0xffff;
}

/** As perf names it; "" if unknown. */
static inline const char *skid_branch_type_name(uint64_t flags)
{
	static const char *const types[] = { "",	 "COND", "UNCOND",  "IND",    "CALL",
					     "IND_CALL", "RET",	 "SYSCALL", "SYSRET", "COND_CALL",
					     "COND_RET", "ERET", "IRQ",	    "SERROR", "NO_TX" };
	static const char *const newer_types[16] = { "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
						     "ARCH_2",	   "ARCH_3",	 "ARCH_4",     "ARCH_5" };
	size_t type = flags >> 20 & 0xf;
	return (type < SKID_COUNT(types) ? types[type] : newer_types[flags >> 26 & 0xf]) ?: "";
}
