#include "event/pfm.h"

#include <dlfcn.h>
#include <perfmon/pfmlib.h>

/* From pfmlib_perf_event.h, which cannot stand beside the kernel's own header. */
struct encoding {
	struct skid_attr *attr;
	char **canonical_name;
	size_t size;
	int index, cpu, flags, padding;
};

// clang-format off
#define FUNCTIONS(X) \
	X(pfm_initialize) X(pfm_terminate) X(pfm_get_os_event_encoding) X(pfm_get_pmu_info) X(pfm_get_event_info) \
	X(pfm_get_event_next) X(pfm_get_event_attr_info)
// clang-format on

struct skid_pfm {
#define DECLARE(name) __typeof__(name) *(name);
	FUNCTIONS(DECLARE)
};

struct skid_pfm *skid_pfm_load(void)
{
	void *library = dlopen("libpfm.so.4", RTLD_LAZY);
	SKID_AUTO(skid_heap) struct skid_pfm *pfm = library ? calloc(1, sizeof(*pfm)) : NULL;
#define FIND(name) &&(pfm->name = dlsym(library, #name))
	return pfm FUNCTIONS(FIND) && pfm->pfm_initialize() == PFM_SUCCESS ? SKID_TAKE(pfm) : NULL;
}

void skid_pfm_free(struct skid_pfm *pfm)
{
	if (pfm)
		pfm->pfm_terminate();
	free(pfm);
}

/* The library also has pseudo-PMUs for the generic names, which skid knows better. */
static bool is_hardware(struct skid_pfm *pfm, pfm_pmu_t pmu, pfm_pmu_info_t *info)
{
	*info = (pfm_pmu_info_t){ .size = sizeof(*info) };
	return pfm->pfm_get_pmu_info(pmu, info) == PFM_SUCCESS && info->type != PFM_PMU_TYPE_OS_GENERIC;
}

bool skid_pfm_encode(struct skid_pfm *pfm, const char *name, struct skid_attr *out)
{
	*out = (struct skid_attr){ 0 };
	struct encoding encoding = { .attr = out, .size = sizeof(encoding) };
	pfm_event_info_t event = { .size = sizeof(event) };
	pfm_pmu_info_t pmu;
	if (!pfm ||
	    pfm->pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT_EXT, &encoding) ||
	    pfm->pfm_get_event_info(encoding.index, PFM_OS_NONE, &event) || !is_hardware(pfm, event.pmu, &pmu))
		return false;
	/* Guest and host are for the table of traits to choose, or for G and H. */
	out->flags &= ~(SKID_ATTR_EXCLUDE_GUEST | SKID_ATTR_EXCLUDE_HOST);
	if (!(out->flags & (SKID_ATTR_EXCLUDE_USER | SKID_ATTR_EXCLUDE_KERNEL)))
		out->flags &= ~SKID_ATTR_EXCLUDE_HV;
	out->size = 0;
	return true;
}

void skid_pfm_each(struct skid_pfm *pfm,
		   void (*visit)(void *context, const char *pmu, const char *name, const char *description),
		   void *context)
{
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	/* A newer library may know more PMUs than its header did when skid was built. */
	for (unsigned number = 0; pfm && number < 4 * PFM_PMU_MAX; number++) {
		pfm_pmu_info_t pmu;
		if (!is_hardware(pfm, (pfm_pmu_t)number, &pmu) || !pmu.is_present)
			continue;
		for (int index = pmu.first_event; index >= 0; index = pfm->pfm_get_event_next(index)) {
			pfm_event_info_t event = { .size = sizeof(event) };
			if (pfm->pfm_get_event_info(index, PFM_OS_NONE, &event))
				continue;
			bool has_masks = false;
			for (int i = 0; i < event.nattrs; i++) {
				pfm_event_attr_info_t mask = { .size = sizeof(mask) };
				if (pfm->pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) ||
				    mask.type != PFM_ATTR_UMASK)
					continue;
				has_masks = true;
				name.size = 0;
				skid_buf_printf(&name, "%s.%s", event.name, mask.name);
				visit(context, pmu.name, skid_buf_string(&name), mask.desc);
			}
			if (!has_masks)
				visit(context, pmu.name, event.name, event.desc);
		}
	}
}

static void add_name(void *context, SKID_UNUSED const char *pmu, const char *name, SKID_UNUSED const char *description)
{
	struct skid_listing *out = context;
	const char *copy = skid_arena_strdup(&out->arena, name);
	if (copy)
		(void)SKID_VEC_PUSH(&out->names, copy);
}

void skid_pfm_names(struct skid_pfm *pfm, struct skid_listing *out)
{
	skid_pfm_each(pfm, add_name, out);
}
