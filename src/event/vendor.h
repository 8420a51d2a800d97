/* vendor.h: events and metrics from JSON files, in the layout of Intel's perfmon or of the kernel's pmu-events. */
#pragma once

#include "base/text.h"
#include "event/pmu.h"

struct skid_vendor_event {
	struct skid_alias alias;
	const char *pmu; /* A pattern for skid_pmu_matches(), or NULL for any core PMU. */
	const char *topic;
	double retire_latency; /* The vendor's mean, in cycles, or 0. */
};

struct skid_metric {
	const char *name;
	const char *expression; /* In the syntax of pmu-events. */
	const char *groups; /* Separated by semicolons. */
	const char *description;
	const char *pmu; /* The kind of core that it is for, or NULL. */
	const char *unit;
	double scale;
};

/** Strings are never NULL unless they say so, and live as long as the table. */
struct skid_vendor {
	SKID_VEC(struct skid_vendor_event) events; /* Sorted by name, which is in lower case. */
	SKID_VEC(struct skid_metric) metrics;
	struct skid_arena arena;
};

/**
 * @folder holds the files of one CPU, or a mapfile.csv that says which of those below it are for this one.
 * $PERF_CPUID replaces this machine's id, as in perf.
 */
SKID_MUST_USE struct skid_error *skid_vendor_load(struct skid_host *host, const char *folder, struct skid_vendor **out);
void skid_vendor_free(struct skid_vendor *vendor);

/* These accept a NULL table. */
bool skid_vendor_event_is_for(const struct skid_vendor_event *event, const struct skid_pmu *pmu);
/** With a NULL @pmu, for any. */
const struct skid_vendor_event *skid_vendor_find(const struct skid_vendor *vendor, const struct skid_pmu *pmu,
						 const char *name);
void skid_vendor_suggest(const struct skid_vendor *vendor, struct skid_suggestion *suggestion);
