#include "event/pmu.h"

#include <fnmatch.h>

#include "base/text.h"
#include "event/catalog.h"
#include "event/field.h"
#include "event/traits.h"

const char *skid_pmu_text(const struct skid_pmu *pmu, const char *folder, const char *name)
{
	if (strchr(name, '/'))
		return NULL;
	return skid_host_text(pmu->catalog->host, SKID_SYSFS, &pmu->catalog->arena, SKID_PMU_FOLDER "/%s/%s/%s",
			      pmu->name, folder, name);
}

int64_t skid_pmu_cap(const struct skid_pmu *pmu, const char *name, int64_t fallback)
{
	return skid_host_number(pmu->catalog->host, SKID_SYSFS, fallback, SKID_PMU_FOLDER "/%s/caps/%s", pmu->name,
				name);
}

static const struct skid_cpus *read_cpus(const struct skid_pmu *pmu, const char *file)
{
	const char *text = skid_pmu_text(pmu, ".", file);
	struct skid_cpus cpus;
	SKID_AUTO(skid_error) struct skid_error *err = text ? skid_cpus_parse(text, &cpus) : NULL;
	return text && !err ? skid_arena_copy(&pmu->catalog->arena, &cpus, sizeof(cpus)) : NULL;
}

struct skid_pmu *skid_pmu_load(struct skid_pmu *pmu)
{
	if (!pmu || pmu->loaded)
		return pmu;
	pmu->loaded = true;
	pmu->type = (uint32_t)skid_host_number(pmu->catalog->host, SKID_SYSFS, UINT32_MAX, SKID_PMU_FOLDER "/%s/type",
					       pmu->name);
	pmu->cpus = read_cpus(pmu, "cpus");
	pmu->core = pmu->cpus || !strcmp(pmu->name, "cpu") || !strcmp(pmu->name, "cpum_cf");
	if (!pmu->core)
		pmu->cpus = read_cpus(pmu, "cpumask");
	pmu->traits = skid_traits_recognise(pmu);
	pmu->uncore = !pmu->core && pmu->cpus && !pmu->traits->follows_tasks;
	return pmu;
}

static bool name_matches(const char *name, const char *pattern)
{
	if (!skid_starts_with(name, pattern))
		return !fnmatch(pattern, name, 0);
	const char *number = name + strlen(pattern);
	if (!*number)
		return true;
	/* Boxes are numbered in decimal, or named by a long hex address. "cf" in cpum_cf is neither. */
	bool separate = *number == '_';
	number += separate;
	return *number && (!number[strspn(number, "0123456789_")] ||
			   (separate && strlen(number) > 2 && !number[strspn(number, "0123456789abcdef")]));
}

bool skid_pmu_matches(const struct skid_pmu *pmu, const char *pattern)
{
	return name_matches(pmu->name, pattern) ||
	       (skid_starts_with(pmu->name, "uncore_") && name_matches(pmu->name + strlen("uncore_"), pattern));
}

/* Bit positions are written as CPU lists are. */
static bool parse_format(const char *text, uint64_t *word, uint64_t *bits)
{
	const char *colon = strchr(text, ':');
	char name[32] = { 0 };
	if (!colon || (size_t)(colon - text) >= sizeof(name))
		return false;
	memcpy(name, text, colon - text);
	struct skid_cpus positions;
	SKID_AUTO(skid_error) struct skid_error *err = skid_cpus_parse(colon + 1, &positions);
	*bits = positions.bits[0];
	return !err && *bits && skid_cpus_next(&positions, 63) < 0 && skid_word_named(skid_trim(name), word);
}

struct skid_error *skid_pmu_format(const struct skid_pmu *pmu, const char *name, struct skid_format *out)
{
	*out = (struct skid_format){ 0 };
	const char *text = pmu ? skid_pmu_text(pmu, "format", name) : NULL;
	uint64_t word, bits;
	if (!text)
		return NULL;
	const char *fault = NULL;
	if (!parse_format(text, &word, &bits))
		fault = "which is not config[N]:BITS or attrN:BITS, with bits from 0 to 63";
	else if (word >= SKID_ATTR_WORDS)
		fault = "which is past the end of perf_event_attr, whose words are attr0 to attr17";
	else if (word == SKID_WORD_TYPE && bits & SKID_HIGH_HALF)
		fault = "which would write the size field of perf_event_attr";
	if (fault)
		return skid_error_cause(skid_error_new("cannot use format '%s' of PMU '%s'", name, pmu->name),
					"its sysfs file says '%s', %s", text, fault);
	*out = (struct skid_format){ (unsigned)word, bits };
	return NULL;
}

void skid_pmu_formats(const struct skid_pmu *pmu, struct skid_listing *out)
{
	skid_host_list(pmu->catalog->host, SKID_SYSFS, false, out, SKID_PMU_FOLDER "/%s/format", pmu->name);
}

static bool describes_an_alias(const char *file)
{
	return skid_ends_with(file, ".scale") || skid_ends_with(file, ".unit") || skid_ends_with(file, ".per-pkg") ||
	       skid_ends_with(file, ".snapshot");
}

const struct skid_listing *skid_pmu_aliases(struct skid_pmu *pmu)
{
	if (!pmu->aliases_listed) {
		pmu->aliases_listed = true;
		skid_host_list(pmu->catalog->host, SKID_SYSFS, false, &pmu->aliases, SKID_PMU_FOLDER "/%s/events",
			       pmu->name);
		size_t kept = 0;
		SKID_VEC_EACH(file, &pmu->aliases.names) {
			if (!describes_an_alias(*file))
				pmu->aliases.names.items[kept++] = *file;
		}
		pmu->aliases.names.count = kept;
	}
	return &pmu->aliases;
}

static const char *alias_detail(const struct skid_pmu *pmu, const char *alias, const char *suffix)
{
	return skid_host_text(pmu->catalog->host, SKID_SYSFS, &pmu->catalog->arena, SKID_PMU_FOLDER "/%s/events/%s%s",
			      pmu->name, alias, suffix);
}

bool skid_pmu_alias(struct skid_pmu *pmu, const char *name, struct skid_alias *out)
{
	const struct skid_listing *aliases = skid_pmu_aliases(pmu);
	SKID_VEC_EACH(file, &aliases->names) {
		if (strcasecmp(*file, name))
			continue;
		*out = (struct skid_alias){
			.name = *file,
			.terms = alias_detail(pmu, *file, ""),
			.unit = alias_detail(pmu, *file, ".unit"),
			.scale = strtod(alias_detail(pmu, *file, ".scale") ?: "1", NULL),
			.per_package = strcmp(alias_detail(pmu, *file, ".per-pkg") ?: "0", "0"),
			.snapshot = strcmp(alias_detail(pmu, *file, ".snapshot") ?: "0", "0"),
		};
		return out->terms;
	}
	return false;
}
