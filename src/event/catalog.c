#include "event/catalog.h"

#include "base/text.h"
#include "event/pfm.h"
#include "event/vendor.h"

SKID_DEFINE_AUTO(skid_catalog);

struct skid_error *skid_catalog_new(struct skid_host *host, const char *vendor_folder, struct skid_catalog **out)
{
	SKID_AUTO(skid_catalog) struct skid_catalog *catalog = calloc(1, sizeof(*catalog));
	if (!catalog)
		return skid_error_nomem();
	catalog->host = host;
	catalog->vendor_folder = vendor_folder ?: getenv("SKID_EVENTS_DIR");

	SKID_AUTO(skid_listing) struct skid_listing folders = { 0 };
	skid_host_list(host, SKID_SYSFS, true, &folders, SKID_PMU_FOLDER);
	SKID_VEC_EACH(folder, &folders.names) {
		struct skid_pmu pmu = { .name = skid_arena_strdup(&catalog->arena, *folder), .catalog = catalog };
		if (!pmu.name || !SKID_VEC_PUSH(&catalog->pmus, pmu))
			return skid_error_nomem();
	}
	if (!SKID_VEC_RESERVE(&catalog->cores, catalog->pmus.count))
		return skid_error_nomem();
	*out = SKID_TAKE(catalog);
	return NULL;
}

void skid_catalog_free(struct skid_catalog *catalog)
{
	if (!catalog)
		return;
	SKID_VEC_EACH(pmu, &catalog->pmus)
		skid_listing_cleanup(&pmu->aliases);
	SKID_VEC_FREE(&catalog->pmus);
	SKID_VEC_FREE(&catalog->cores);
	skid_vendor_free(catalog->vendor);
	skid_pfm_free(catalog->pfm);
	skid_arena_cleanup(&catalog->arena);
	free(catalog);
}

struct skid_pmu *skid_catalog_pmu(struct skid_catalog *catalog, const char *name)
{
	SKID_VEC_EACH(pmu, &catalog->pmus) {
		if (!strcmp(pmu->name, name))
			return skid_pmu_load(pmu);
	}
	return NULL;
}

struct skid_pmu *skid_catalog_pmu_of_type(struct skid_catalog *catalog, uint32_t type)
{
	SKID_VEC_EACH(pmu, &catalog->pmus) {
		if (skid_pmu_load(pmu)->type == type)
			return pmu;
	}
	return NULL;
}

static int compare_types(const void *a, const void *b)
{
	return SKID_COMPARE((*(struct skid_pmu *const *)a)->type, (*(struct skid_pmu *const *)b)->type);
}

size_t skid_catalog_find_cores(struct skid_catalog *catalog)
{
	if (!catalog->cores_found) {
		catalog->cores_found = true;
		SKID_VEC_EACH(pmu, &catalog->pmus) {
			if (!skid_starts_with(pmu->name, "uncore_") && skid_pmu_load(pmu)->core)
				catalog->cores.items[catalog->cores.count++] = pmu;
		}
		SKID_VEC_SORT(&catalog->cores, compare_types);
	}
	return catalog->cores.count;
}

struct skid_error *skid_catalog_vendor(struct skid_catalog *catalog, const struct skid_vendor **out)
{
	if (!catalog->vendor && catalog->vendor_folder && *catalog->vendor_folder)
		SKID_TRY(skid_vendor_load(catalog->host, catalog->vendor_folder, &catalog->vendor));
	*out = catalog->vendor;
	return NULL;
}

struct skid_error *skid_catalog_alias(struct skid_pmu *pmu, const char *name, struct skid_alias *out)
{
	if (skid_pmu_alias(pmu, name, out))
		return NULL;
	const struct skid_vendor *vendor;
	SKID_TRY(skid_catalog_vendor(pmu->catalog, &vendor));
	const struct skid_vendor_event *event = skid_vendor_find(vendor, pmu, name);
	*out = event ? event->alias : (struct skid_alias){ 0 };
	return NULL;
}

struct skid_pfm *skid_catalog_pfm(struct skid_catalog *catalog)
{
	if (!catalog->pfm)
		catalog->pfm = skid_pfm_load();
	return catalog->pfm;
}

bool skid_catalog_can_count(struct skid_catalog *catalog, const struct skid_vendor_event *event)
{
	if (!event->pmu)
		return skid_catalog_find_cores(catalog);
	SKID_VEC_EACH(pmu, &catalog->pmus) {
		if (skid_vendor_event_is_for(event, pmu))
			return true;
	}
	return false;
}
