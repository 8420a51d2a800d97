/* cpus.h: sets of CPUs, as the kernel and users write them: "0-3,8". */
#pragma once

#include "host/host.h"

enum {
	SKID_MAX_CPUS = 8192 /* The kernel's own limit. */
};

/** Zero-initialise for an empty set. */
struct skid_cpus {
	uint64_t bits[SKID_MAX_CPUS / 64];
};

/** Blank text is the empty set. */
SKID_MUST_USE struct skid_error *skid_cpus_parse(const char *text, struct skid_cpus *out);
SKID_MUST_USE struct skid_error *skid_cpus_online(struct skid_host *host, struct skid_cpus *out);
void skid_cpus_format(const struct skid_cpus *cpus, struct skid_buf *out);

static inline bool skid_cpus_has(const struct skid_cpus *cpus, int cpu)
{
	return cpu >= 0 && cpu < SKID_MAX_CPUS && cpus->bits[cpu / 64] >> cpu % 64 & 1;
}

/** The lowest member above @cpu, or -1. */
int skid_cpus_next(const struct skid_cpus *cpus, int cpu);
size_t skid_cpus_count(const struct skid_cpus *cpus);
void skid_cpus_intersect(struct skid_cpus *cpus, const struct skid_cpus *other);

#define SKID_CPUS_EACH(cpu, cpus) for (int(cpu) = -1; ((cpu) = skid_cpus_next(cpus, cpu)) >= 0;)
