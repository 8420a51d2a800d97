#include "event/inventory.h"

#include <errno.h>
#include <fnmatch.h>

#include "event/catalog.h"
#include "event/generic.h"
#include "event/pfm.h"

struct walk {
	struct skid_event_list *list;
	const struct skid_inventory_query *query;
	const char *word; /* NULL within a category. */
	struct skid_buf name, text;
};

static void walk_cleanup(struct walk *walk)
{
	skid_buf_cleanup(&walk->name);
	skid_buf_cleanup(&walk->text);
}

static bool mentions(const char *text, const char *word)
{
	return text && (strpbrk(word, "*?[") ? !fnmatch(word, text, FNM_CASEFOLD) : strcasestr(text, word) != NULL);
}

static void offer(const struct walk *walk, struct skid_inventory_entry entry)
{
	const char *word = walk->word;
	if (walk->query->pmu && !(entry.pmu && strstr(entry.pmu, walk->query->pmu)))
		return;
	if (!word || mentions(entry.name, word) || mentions(entry.other_name, word) || mentions(entry.topic, word) ||
	    mentions(entry.description, word))
		walk->query->visit(walk->query->context, &entry);
}

/* Only the kernel knows which generic events a PMU has. If it will not say, the event is listed. */
static bool is_supported(struct walk *walk, const struct skid_generic *generic)
{
	struct skid_host *host = walk->list->host;
	struct skid_catalog *catalog = walk->list->catalog;
	if (generic->type == PERF_TYPE_SOFTWARE)
		return true;
	if (!skid_catalog_find_cores(catalog))
		return false;
	struct skid_attr attr = { .type = generic->type,
				  .size = PERF_ATTR_SIZE_VER5,
				  .config = generic->config,
				  .flags = SKID_ATTR_DISABLED | SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_EXCLUDE_GUEST };
	int fd = host->kernel->open(host, &attr, 0, -1, -1, 0);
	if (fd >= 0)
		host->kernel->close(host, fd);
	return fd != -ENOENT && (fd != -EINVAL || generic->type == PERF_TYPE_HARDWARE);
}

static void walk_generics(struct walk *walk, uint32_t type, bool tool, const char *kind)
{
	for (const struct skid_generic *row = skid_generics; row->name; row++) {
		if (row->type == type && (row->tool != SKID_TOOL_NONE) == tool && is_supported(walk, row))
			offer(walk, (struct skid_inventory_entry){ row->name, kind, row->other_name,
								   .description = row->description });
	}
}

static void walk_hardware(struct walk *walk)
{
	walk_generics(walk, PERF_TYPE_HARDWARE, false, "Hardware event");
}

static void walk_software(struct walk *walk)
{
	walk_generics(walk, PERF_TYPE_SOFTWARE, false, "Software event");
	walk_generics(walk, PERF_TYPE_SOFTWARE, true, "Tool event");
}

static void walk_caches(struct walk *walk)
{
	SKID_AUTO(skid_listing) struct skid_listing names = { 0 };
	walk->name.failed |= !skid_generic_cache_names(&names);
	SKID_VEC_EACH(name, &names.names) {
		struct skid_generic generic;
		if (skid_generic_find(*name, &generic) && is_supported(walk, &generic))
			offer(walk, (struct skid_inventory_entry){ *name, .kind = "Hardware cache event" });
	}
}

static void walk_pmu(struct walk *walk, struct skid_pmu *pmu)
{
	const struct skid_listing *aliases = skid_pmu_aliases(pmu);
	SKID_VEC_EACH(alias, &aliases->names) {
		walk->name.size = 0;
		skid_buf_printf(&walk->name, "%s/%s/", pmu->name, *alias);
		offer(walk,
		      (struct skid_inventory_entry){ skid_buf_string(&walk->name), "Kernel PMU event", .pmu = pmu->name,
						     .encoding = skid_pmu_text(pmu, "events", *alias) });
	}
	SKID_AUTO(skid_listing) struct skid_listing formats = { 0 };
	skid_pmu_formats(pmu, &formats);
	walk->name.size = 0;
	skid_buf_printf(&walk->name, "%s/", pmu->name);
	SKID_VEC_EACH(format, &formats.names)
		skid_buf_printf(&walk->name, "%s=N%s", *format,
				format + 1 < formats.names.items + formats.names.count ? "," : "/");
	if (formats.names.count)
		offer(walk, (struct skid_inventory_entry){ skid_buf_string(&walk->name), "Raw event descriptor",
							   .pmu = pmu->name });
}

static void walk_pmus(struct walk *walk)
{
	struct skid_catalog *catalog = walk->list->catalog;
	SKID_VEC_EACH(pmu, &catalog->pmus)
		walk_pmu(walk, pmu);
	for (size_t i = 0; catalog->vendor && i < catalog->vendor->events.count; i++) {
		const struct skid_vendor_event *event = &catalog->vendor->events.items[i];
		/* With no hardware PMU at all, the files can only be meant for looking things up. */
		if (skid_catalog_find_cores(catalog) && !skid_catalog_can_count(catalog, event))
			continue;
		offer(walk, (struct skid_inventory_entry){ event->alias.name, "Vendor event",
							   .description = event->alias.description,
							   .pmu = event->pmu ?: "cpu", .topic = event->topic,
							   .encoding = event->alias.terms });
	}
}

static void visit_pfm(void *walk, const char *pmu, const char *name, const char *description)
{
	offer(walk, (struct skid_inventory_entry){ name, "libpfm4 event", .description = description, .pmu = pmu });
}

static void walk_pfm(struct walk *walk)
{
	if (skid_catalog_find_cores(walk->list->catalog) || getenv("LIBPFM_FORCE_PMU"))
		skid_pfm_each(skid_catalog_pfm(walk->list->catalog), visit_pfm, walk);
}

static void walk_forms(struct walk *walk)
{
	static const struct skid_inventory_entry forms[] = {
		{ "mem:ADDRESS[/LENGTH][:rwx]", "Hardware breakpoint", .pmu = "breakpoint" },
		{ "uprobe:BINARY:FUNCTION", "Probe", "uretprobe:...", .pmu = "uprobe" },
		{ "kprobe:FUNCTION", "Probe", "kretprobe:...", .pmu = "kprobe" },
	};
	for (size_t i = 0; i < SKID_COUNT(forms); i++) {
		if (skid_catalog_pmu(walk->list->catalog, forms[i].pmu))
			offer(walk, forms[i]);
	}
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* One file names them all, where a walk of events/ would look up thousands of folders. */
static void walk_tracepoints(struct walk *walk)
{
	if (skid_host_read(walk->list->host, SKID_TRACEFS, &walk->text, "available_events"))
		skid_notes_add(&walk->list->notes,
			       skid_error_hint(skid_error_new("tracepoints are left out: tracefs cannot be read"),
					       "run as root to see them"));
	skid_buf_putc(&walk->text, '\0');
	SKID_AUTO(skid_vec) SKID_VEC(const char *) names = { 0 };
	for (char *rest = walk->text.failed ? NULL : walk->text.data; rest && *rest;)
		walk->name.failed |= !SKID_VEC_PUSH(&names, strsep(&rest, "\n"));
	SKID_VEC_SORT(&names, compare_lines);
	SKID_VEC_EACH(name, &names)
		offer(walk, (struct skid_inventory_entry){ *name, "Tracepoint event", .pmu = "tracepoint" });
}

static void walk_persistent(struct walk *walk)
{
	for (const struct skid_inventory_entry *entry = walk->query->persistent; entry && entry->name; entry++)
		offer(walk, *entry);
}

static void walk_metrics(struct walk *walk)
{
	for (size_t i = 0; i < walk->query->metric_count; i++) {
		const struct skid_metric *metric = &walk->query->metrics[i];
		walk->name.size = 0;
		skid_buf_printf(&walk->name, "%s (groups: %s)", metric->description,
				*metric->groups ? metric->groups : "none");
		offer(walk, (struct skid_inventory_entry){ metric->name, "Metric", NULL, skid_buf_string(&walk->name),
							   metric->pmu, metric->groups, metric->expression, true });
	}
}

struct skid_error *skid_inventory_walk(struct skid_event_list *list, const struct skid_inventory_query *query)
{
	static const struct category {
		const char *name, *other_name;
		void (*walk)(struct walk *walk);
	} categories[] = {
		{ "hw", "hardware", walk_hardware },
		{ "sw", "software", walk_software },
		{ "cache", "hwcache", walk_caches },
		{ "pmu", "pmus", walk_pmus },
		{ "pfm", "libpfm", walk_pfm },
		{ "probe", "breakpoint", walk_forms },
		{ "tracepoint", "tracepoints", walk_tracepoints },
		{ "pinned", "persist", walk_persistent },
		{ "metric", "metricgroup", walk_metrics },
	};
	const struct skid_vendor *vendor;
	SKID_TRY(skid_catalog_vendor(list->catalog, &vendor));
	const struct category *only = NULL, *end = categories + SKID_COUNT(categories);
	for (const struct category *row = categories; query->word && row < end; row++) {
		if (!strcasecmp(query->word, row->name) || !strcasecmp(query->word, row->other_name))
			only = row;
	}
	SKID_AUTO(walk) struct walk walk = { list, query, .word = only ? NULL : query->word };
	for (const struct category *row = categories; row < end; row++) {
		if (!only || row == only)
			row->walk(&walk);
	}
	return walk.name.failed || walk.text.failed ? skid_error_nomem() : NULL;
}
