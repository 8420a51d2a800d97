#include "event/vendor.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>

#include "base/file.h"
#include "event/perfmon_metric.h"
#include "event/vendor_files.h"

enum {
	LARGEST_FILE = 256 << 20
};

struct loader {
	struct skid_vendor *vendor;
	const struct skid_vendor_file *file;
	json_t *standard; /* Entries by their name in lower case. */
	struct skid_buf text;
	bool failed;
};

static void loader_cleanup(struct loader *loader)
{
	json_decref(loader->standard);
	skid_buf_cleanup(&loader->text);
}

static const char *keep(struct loader *loader, const char *text)
{
	const char *copy = skid_arena_strdup(&loader->vendor->arena, text ?: "");
	loader->failed |= !copy;
	return copy ?: "";
}

static const char *lower(struct loader *loader, const char *text)
{
	loader->text.size = 0;
	for (; *text; text++)
		skid_buf_putc(&loader->text, (char)tolower((unsigned char)*text));
	return skid_buf_string(&loader->text);
}

static const char *string_of(const json_t *entry, const char *key)
{
	return json_string_value(json_object_get(entry, key));
}

/* Numbers are mostly strings, and of a list such as "0xB7, 0xBB" the first will do. */
static uint64_t number_of(const json_t *entry, const char *key)
{
	const char *text = string_of(entry, key);
	if (!text)
		return json_integer_value(json_object_get(entry, key));
	return strtoull(text, NULL, strcasestr(text, "0x") ? 16 : 10);
}

static const char *pmu_of(struct loader *loader, const json_t *entry)
{
	static const char *const renamed[][2] = {
		{ "CBO", "cbox" },   { "SBO", "sbox" },	    { "QPI LL", "qpi" },   { "UPI LL", "upi" },
		{ "iMPH-U", "arb" }, { "L3PMC", "amd_l3" }, { "DFPMC", "amd_df" }, { "UMCPMC", "amd_umc" },
		{ "NCU", "clock" },  { "cpu", NULL },	    { "core", NULL },	   { "default_core", NULL },
	};
	const char *unit = string_of(entry, "Unit");
	if (!unit)
		return loader->file->pmu;
	for (size_t i = 0; i < SKID_COUNT(renamed); i++) {
		if (!strcmp(unit, renamed[i][0]))
			return renamed[i][1];
	}
	return keep(loader, lower(loader, unit));
}

/* "6.1e-5MiB" or "100%". */
static void split_scale_unit(struct loader *loader, const json_t *entry, double *scale, const char **unit)
{
	const char *text = string_of(entry, "ScaleUnit") ?: "";
	char *rest;
	*scale = strtod(text, &rest);
	if (rest == text)
		*scale = 1;
	*unit = keep(loader, rest + strspn(rest, " "));
}

/* Intel lists these under its fixed counters, which the kernel picks when given the general code. */
static uint64_t code_of_fixed_event(const char *name)
{
	if (!strcasecmp(name, "INST_RETIRED.ANY"))
		return 0xc0;
	return !strcasecmp(name, "CPU_CLK_UNHALTED.THREAD") || !strcasecmp(name, "CPU_CLK_UNHALTED.THREAD_ANY") ||
			       !strcasecmp(name, "CPU_CLK_UNHALTED.CORE")
		       ? 0x3c
		       : 0;
}

static void add_term(struct skid_buf *terms, const char *name, uint64_t value)
{
	if (value)
		skid_buf_printf(terms, ",%s=0x%" PRIx64, name, value);
}

static const char *terms_of(struct loader *loader, const json_t *entry, const char *name)
{
	static const char *const fields[][2] = {
		{ "AnyThread", "any" },
		{ "PortMask", "ch_mask" },
		{ "CounterMask", "cmask" },
		{ "EdgeDetect", "edge" },
		{ "FCMask", "fc_mask" },
		{ "Invert", "inv" },
		{ "Equal", "eq" },
		{ "NodeType", "type" },
		{ "RdWrMask", "rdwrmask" },
		{ "EnAllCores", "enallcores" },
		{ "EnAllSlices", "enallslices" },
		{ "SliceId", "sliceid" },
		{ "ThreadMask", "threadmask" },
	};
	struct skid_buf *terms = &loader->text;
	terms->size = 0;
	uint64_t code = number_of(entry, "EventCode") | number_of(entry, "ExtSel") << 8;
	uint64_t mask = number_of(entry, "UMask");
	if (!number_of(entry, "PortMask") && !number_of(entry, "FCMask"))
		mask |= number_of(entry, "UMaskExt") << 8;
	if (!code && code_of_fixed_event(name)) {
		code = code_of_fixed_event(name);
		mask = 0;
	} else if (!strcasecmp(string_of(entry, "Counter") ?: "", "FIXED") && string_of(entry, "Unit")) {
		code = 0xff;
		mask = 0;
	}
	if (json_object_get(entry, "ConfigCode"))
		skid_buf_printf(terms, "config=0x%" PRIx64, number_of(entry, "ConfigCode"));
	else if (json_object_get(entry, "EventidCode"))
		skid_buf_printf(terms, "eventid=0x%" PRIx64, number_of(entry, "EventidCode"));
	else
		skid_buf_printf(terms, "event=0x%" PRIx64, code);
	add_term(terms, "umask", mask);
	for (size_t i = 0; i < SKID_COUNT(fields); i++)
		add_term(terms, fields[i][1], number_of(entry, fields[i][0]));
	uint64_t msr = number_of(entry, "MSRIndex");
	const char *msr_term = msr == 0x3f6 ? "ldlat" : msr == 0x3f7 ? "frontend" : "offcore_rsp";
	add_term(terms, msr_term, msr ? number_of(entry, "MSRValue") : 0);
	const char *filter = string_of(entry, "Filter");
	if (filter && strchr(filter, '='))
		skid_buf_printf(terms, ",%s", filter);
	else if (filter && !strcmp(filter, "Filter1"))
		add_term(terms, "config1", number_of(entry, "FILTER_VALUE") << 32);
	return keep(loader, skid_buf_string(terms));
}

static const char *description_of(struct loader *loader, const json_t *entry)
{
	return keep(loader, string_of(entry, "BriefDescription") ?: string_of(entry, "PublicDescription"));
}

static void add_event(struct loader *loader, const json_t *entry, const char *name, const char *topic)
{
	struct skid_vendor_event event = { .pmu = pmu_of(loader, entry), .topic = topic };
	event.alias.name = keep(loader, lower(loader, name));
	event.alias.terms = terms_of(loader, entry, name);
	event.alias.description = description_of(loader, entry);
	event.alias.per_package = number_of(entry, "PerPkg");
	event.retire_latency = json_number_value(json_object_get(entry, "RetirementLatencyMean"));
	split_scale_unit(loader, entry, &event.alias.scale, &event.alias.unit);
	loader->failed |= !SKID_VEC_PUSH(&loader->vendor->events, event);
}

/* Intel gives a node of the top-down tree a level, where the kernel's files have the group TopdownLN. */
static const char *groups_with_level(struct loader *loader, const json_t *entry, const char *name, const char *groups)
{
	if (!string_of(entry, "ParentCategory") && (!strstr(groups, "TmaL1") || skid_starts_with(name, "Info_")))
		return groups;
	loader->text.size = 0;
	skid_buf_printf(&loader->text, "TopdownL%" PRIu64 ";%s", number_of(entry, "Level"), groups);
	return keep(loader, skid_buf_string(&loader->text));
}

static void add_metric(struct loader *loader, const json_t *entry, const char *name)
{
	struct skid_metric metric = { .name = keep(loader, name), .description = description_of(loader, entry) };
	split_scale_unit(loader, entry, &metric.scale, &metric.unit);
	const char *pmu = pmu_of(loader, entry);
	metric.pmu = pmu && skid_starts_with(pmu, "cpu_") ? pmu : NULL;
	metric.groups = keep(loader, string_of(entry, "MetricGroup"));
	metric.expression = keep(loader, string_of(entry, "MetricExpr"));
	if (string_of(entry, "Formula")) {
		loader->text.size = 0;
		skid_perfmon_metric_translate(entry, &loader->text);
		metric.expression = keep(loader, skid_buf_string(&loader->text));
		metric.groups = groups_with_level(loader, entry, name, metric.groups);
		const char *unit = string_of(entry, "UnitOfMeasure") ?: "";
		metric.unit = strcmp(unit, "percent") ? keep(loader, unit) : "%";
	}
	loader->failed |= *metric.expression && !SKID_VEC_PUSH(&loader->vendor->metrics, metric);
}

/* A code that read as 0 would count some other event. */
static struct skid_error *check_codes(const json_t *entry, const char *name)
{
	static const char *const keys[] = { "EventCode", "UMask", "ConfigCode", "CounterMask", "MSRValue" };
	for (size_t i = 0; i < SKID_COUNT(keys); i++) {
		const char *text = string_of(entry, keys[i]) ?: "";
		char *rest;
		strtoull(text, &rest, strcasestr(text, "0x") ? 16 : 10);
		rest += strspn(rest, " ");
		if (*rest && *rest != ',')
			return skid_error_new("the %s of %s is '%s', which is not a number", keys[i], name, text);
	}
	return NULL;
}

static struct skid_error *add_entry(struct loader *loader, json_t *entry, const char *topic)
{
	const char *reference = string_of(entry, "ArchStdEvent");
	json_t *standard = reference ? json_object_get(loader->standard, lower(loader, reference)) : NULL;
	if (reference && !standard)
		return skid_error_hint(skid_error_new("no file defines the ArchStdEvent '%s'", reference),
				       "point at the whole of pmu-events, which has common-and-microarch.json");
	if (standard)
		json_object_update_missing(entry, standard);
	const char *event = string_of(entry, "EventName"), *metric = string_of(entry, "MetricName");
	if (event)
		SKID_TRY(check_codes(entry, event));
	if (loader->file->standard && (event || metric))
		loader->failed |= json_object_set(loader->standard, lower(loader, event ?: metric), entry) != 0;
	else if (event)
		add_event(loader, entry, event, topic);
	else if (metric)
		add_metric(loader, entry, metric);
	return NULL;
}

static struct skid_error *load_file(struct loader *loader)
{
	const char *path = loader->file->path, *file_name = skid_basename(path);
	SKID_AUTO(skid_buf) struct skid_buf content = { 0 };
	int errnum = skid_read_file(path, LARGEST_FILE, &content);
	if (errnum)
		return skid_error_os(errnum, "cannot read '%s'", path);
	const char *text = skid_buf_string(&content);
	json_error_t fault;
	json_auto_t *root = json_loads(text + (skid_starts_with(text, "\xef\xbb\xbf") ? 3 : 0), 0, &fault);
	if (!root)
		return skid_error_cause(skid_error_new("'%s' is not JSON", path), "line %d: %s", fault.line,
					fault.text);

	const char *topic = skid_arena_copy(&loader->vendor->arena, file_name, strlen(file_name) - strlen(".json"));
	json_t *arrays[] = { root, json_object_get(root, "Events"), json_object_get(root, "Metrics") }, *entry;
	for (size_t i = 0, index; topic && i < SKID_COUNT(arrays); i++) {
		json_array_foreach(arrays[i], index, entry) {
			struct skid_error *err = add_entry(loader, entry, topic);
			if (err)
				return skid_error_wrap(err, "'%s'", path);
		}
	}
	return !topic || loader->failed || loader->text.failed ? skid_error_nomem() : NULL;
}

static int compare_events(const void *left, const void *right)
{
	const struct skid_vendor_event *a = left, *b = right;
	return strcmp(a->alias.name, b->alias.name) ?: strcmp(a->pmu ?: "", b->pmu ?: "") ?: strcmp(a->topic, b->topic);
}

SKID_DEFINE_AUTO(skid_vendor);

struct skid_error *skid_vendor_load(struct skid_host *host, const char *folder, struct skid_vendor **out)
{
	SKID_AUTO(skid_vendor_files) struct skid_vendor_files files = { 0 };
	SKID_TRY(skid_vendor_files_find(host, folder, &files));
	SKID_AUTO(skid_vendor) struct skid_vendor *vendor = calloc(1, sizeof(*vendor));
	SKID_AUTO(loader) struct loader loader = { .vendor = vendor, .standard = json_object() };
	if (!vendor || !loader.standard)
		return skid_error_nomem();
	SKID_VEC_EACH(file, &files.files) {
		loader.file = file;
		SKID_TRY(load_file(&loader));
	}
	SKID_VEC_SORT(&vendor->events, compare_events);
	*out = SKID_TAKE(vendor);
	return NULL;
}

void skid_vendor_free(struct skid_vendor *vendor)
{
	if (!vendor)
		return;
	SKID_VEC_FREE(&vendor->events);
	SKID_VEC_FREE(&vendor->metrics);
	skid_arena_cleanup(&vendor->arena);
	free(vendor);
}

bool skid_vendor_event_is_for(const struct skid_vendor_event *event, const struct skid_pmu *pmu)
{
	return event->pmu ? skid_pmu_matches(pmu, event->pmu) : pmu->core;
}

const struct skid_vendor_event *skid_vendor_find(const struct skid_vendor *vendor, const struct skid_pmu *pmu,
						 const char *name)
{
	size_t count = vendor ? vendor->events.count : 0;
	size_t low = SKID_PARTITION_POINT(i, 0, count, strcasecmp(vendor->events.items[i].alias.name, name) < 0);
	for (; low < count && !strcasecmp(vendor->events.items[low].alias.name, name); low++) {
		if (!pmu || skid_vendor_event_is_for(&vendor->events.items[low], pmu))
			return &vendor->events.items[low];
	}
	return NULL;
}

void skid_vendor_suggest(const struct skid_vendor *vendor, struct skid_suggestion *suggestion)
{
	for (size_t i = 0; vendor && i < vendor->events.count; i++)
		skid_suggestion_offer(suggestion, vendor->events.items[i].alias.name);
}
