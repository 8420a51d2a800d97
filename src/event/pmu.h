/* pmu.h: what sysfs says of a PMU. Files are read when they are first needed, as a server has hundreds of PMUs. */
#pragma once

#include "host/cpus.h"

#define SKID_PMU_FOLDER "bus/event_source/devices"

struct skid_pmu {
	const char *name;
	struct skid_catalog *catalog;

	/* From skid_pmu_load(). */
	bool loaded;
	uint32_t type;
	bool core; /* It counts a CPU's own events. */
	bool uncore; /* It counts for a whole package or device, and not for tasks. */
	const struct skid_cpus *cpus; /* Where to open it; NULL for anywhere. */
	const struct skid_traits *traits;

	struct skid_listing aliases; /* From skid_pmu_aliases(). */
	bool aliases_listed;
};

/** A name for a list of terms, from sysfs or a vendor's table. */
struct skid_alias {
	const char *name, *terms;
	const char *description; /* May be NULL, as may `unit`. */
	const char *unit;
	double scale;
	bool per_package, snapshot;
};

/** Where a term's value goes: its bits fill these positions from the lowest up. */
struct skid_format {
	unsigned word;
	uint64_t bits; /* 0 if the PMU has no such format. */
};

/** Gives @pmu. One whose type cannot be read gets UINT32_MAX. */
struct skid_pmu *skid_pmu_load(struct skid_pmu *pmu);

/** Whether @pattern is the name, a glob for it, or the name without "uncore_" or a box's number. */
bool skid_pmu_matches(const struct skid_pmu *pmu, const char *pattern);

/** A file below the PMU's folder, trimmed; NULL if it is absent. It lives as long as the catalog. */
const char *skid_pmu_text(const struct skid_pmu *pmu, const char *folder, const char *name);
int64_t skid_pmu_cap(const struct skid_pmu *pmu, const char *name, int64_t fallback);

SKID_MUST_USE struct skid_error *skid_pmu_format(const struct skid_pmu *pmu, const char *name, struct skid_format *out);
/** Fills an empty listing with the names of its formats. */
void skid_pmu_formats(const struct skid_pmu *pmu, struct skid_listing *out);

/** The names of its sysfs aliases. */
const struct skid_listing *skid_pmu_aliases(struct skid_pmu *pmu);
/** Finds a sysfs alias, in any letter case. */
bool skid_pmu_alias(struct skid_pmu *pmu, const char *name, struct skid_alias *out);
