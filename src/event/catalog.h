/* catalog.h: everything that an event's name can refer to on one machine. One thread at a time. */
#pragma once

#include "event/pmu.h"
#include "event/vendor.h"

struct skid_catalog {
	struct skid_host *host;
	SKID_VEC(struct skid_pmu) pmus; /* Sorted by name, and not yet loaded. They never move. */
	SKID_VEC(struct skid_pmu *) cores; /* From skid_catalog_find_cores(). */
	bool cores_found;
	const char *vendor_folder;
	struct skid_vendor *vendor;
	struct skid_pfm *pfm;
	struct skid_arena arena;
};

SKID_MUST_USE struct skid_error *skid_catalog_new(struct skid_host *host, const char *vendor_folder,
						  struct skid_catalog **out);
void skid_catalog_free(struct skid_catalog *catalog);

/* These give a loaded PMU, or NULL. */
struct skid_pmu *skid_catalog_pmu(struct skid_catalog *catalog, const char *name);
struct skid_pmu *skid_catalog_pmu_of_type(struct skid_catalog *catalog, uint32_t type);

/** Fills `cores`, in order of type, and gives their number: 0 without a hardware PMU, several on hybrid CPUs. */
size_t skid_catalog_find_cores(struct skid_catalog *catalog);

/** The JSON tables, read on first use. *@out is NULL if no folder was given. */
SKID_MUST_USE struct skid_error *skid_catalog_vendor(struct skid_catalog *catalog, const struct skid_vendor **out);

/** Finds an alias of a loaded PMU, in sysfs and then in the JSON tables. out->terms is NULL if there is none. */
SKID_MUST_USE struct skid_error *skid_catalog_alias(struct skid_pmu *pmu, const char *name, struct skid_alias *out);

/** libpfm4, loaded on first use; NULL if it is not installed. */
struct skid_pfm *skid_catalog_pfm(struct skid_catalog *catalog);

/** Whether some PMU of this machine takes @event. */
bool skid_catalog_can_count(struct skid_catalog *catalog, const struct skid_vendor_event *event);
