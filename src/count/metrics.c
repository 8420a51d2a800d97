#include "count/metrics.h"

#include <math.h>

#include "event/catalog.h"
#include "event/vendor_files.h"

enum {
	MAX_REFERENCES = 2000, /* To other metrics, from one that was chosen. */
	MAX_NESTING = 32,
};

// clang-format off
#define TOPDOWN(name, event, text) { name, "topdown\\-" event " / (topdown\\-retiring + topdown\\-bad\\-spec + " \
	"topdown\\-fe\\-bound + topdown\\-be\\-bound)", "TopdownL1", text, NULL, "%", 100 }
// clang-format on

static const struct skid_metric topdown[] = {
	TOPDOWN("tma_retiring", "retiring", "Share of slots that did useful work"),
	TOPDOWN("tma_bad_speculation", "bad\\-spec", "Share of slots wasted on wrong guesses"),
	TOPDOWN("tma_frontend_bound", "fe\\-bound", "Share of slots that fetch and decode left empty"),
	TOPDOWN("tma_backend_bound", "be\\-bound", "Share of slots stalled on memory or execution"),
};

struct skid_error *skid_metrics_known(struct skid_catalog *catalog, const struct skid_metric **out, size_t *count)
{
	const struct skid_vendor *vendor;
	SKID_TRY(skid_catalog_vendor(catalog, &vendor));
	*count = vendor ? vendor->metrics.count : 0;
	*out = *count ? vendor->metrics.items : topdown;
	if (!*count && skid_catalog_find_cores(catalog) &&
	    skid_pmu_text(catalog->cores.items[0], "events", "topdown-be-bound"))
		*count = SKID_COUNT(topdown);
	return NULL;
}

struct binder {
	struct skid_metrics *metrics;
	struct skid_event_list *list;
	const struct skid_metric *known, *metric;
	size_t known_count;
	unsigned references, nesting;
	bool system_wide;
};

/* How many groups the online CPUs form, by a topology file that lists each one's group. */
static double count_groups(struct skid_host *host, const struct skid_cpus *online, const char *file)
{
	SKID_AUTO(skid_arena) struct skid_arena arena = { 0 };
	double groups = 0;
	SKID_CPUS_EACH(cpu, online) {
		const char *peers =
			skid_host_text(host, SKID_SYSFS, &arena, "devices/system/cpu/cpu%d/topology/%s", cpu, file);
		groups += peers && strtol(peers, NULL, 10) == cpu;
	}
	return SKID_MAX(groups, 1);
}

static double nominal_frequency(struct skid_host *host)
{
	SKID_AUTO(skid_arena) struct skid_arena arena = { 0 };
	const char *rated = strstr(skid_host_text(host, SKID_PROCFS, &arena, "cpuinfo") ?: "", " @ ");
	int64_t khz = skid_host_number(host, SKID_SYSFS, 0, "devices/system/cpu/cpu0/cpufreq/base_frequency");
	return rated ? strtod(rated + 3, NULL) * 1e9 : khz ? (double)khz * 1e3 : NAN;
}

static struct skid_error *bind_literal(const struct binder *binder, struct skid_expression *node)
{
	struct skid_host *host = binder->list->host;
	struct skid_catalog *catalog = binder->list->catalog;
	struct skid_cpus online;
	SKID_TRY(skid_cpus_online(host, &online));
	bool smt = skid_host_number(host, SKID_SYSFS, 0, "devices/system/cpu/smt/active");
	int64_t slots = skid_catalog_find_cores(catalog) ? skid_pmu_cap(catalog->cores.items[0], "slots", 0) : 0;
	const char *name = node->name + 1;
	node->number = NAN;
	if (!strcasecmp(name, "smt_on"))
		node->number = smt;
	else if (!strcasecmp(name, "core_wide"))
		node->number = !smt || binder->system_wide;
	else if (!strcasecmp(name, "num_cpus") || !strcasecmp(name, "num_cpus_online"))
		node->number = (double)skid_cpus_count(&online);
	else if (!strcasecmp(name, "num_cores"))
		node->number = count_groups(host, &online, "thread_siblings_list");
	else if (!strcasecmp(name, "num_dies"))
		node->number = count_groups(host, &online, "die_cpus_list");
	else if (!strcasecmp(name, "num_packages"))
		node->number = count_groups(host, &online, "core_siblings_list");
	else if (!strcasecmp(name, "has_pmem"))
		node->number = skid_host_has(host, SKID_SYSFS, "firmware/acpi/tables/NFIT");
	else if (!strcasecmp(name, "system_tsc_freq"))
		node->number = nominal_frequency(host);
	else if (!strcasecmp(name, "slots") && slots > 0)
		node->number = (double)slots;
	node->operation = SKID_OP_NUMBER;
	return isnan(node->number) ? skid_error_new("the value of %s is not known on this machine", node->name) : NULL;
}

/* Two names for one event, such as slots and TOPDOWN.SLOTS, must not compete for its counter. */
static const struct skid_event *drop_if_duplicate(struct skid_event_list *list)
{
	const struct skid_event *last = list->events.items[list->events.count - 1];
	if (list->events.count - list->last_parse_start > 1 || last->leader != last || last->tool || last->probe)
		return last;
	for (size_t i = 0; i < list->last_parse_start; i++) {
		const struct skid_event *other = list->events.items[i];
		if (!other->tool && !other->pmu_stem && !other->filter && !other->cpus && other->scale == last->scale &&
		    !memcmp(other->attr.words, last->attr.words, sizeof(last->attr.words))) {
			list->events.count--;
			return other;
		}
	}
	return last;
}

static struct skid_error *parse_once(struct binder *binder, const char *text, size_t *logical)
{
	uint64_t key = skid_hash_bytes(text, strlen(text));
	struct skid_map_entry *entry = skid_map_find(&binder->metrics->logical_of_text, key, 0);
	*logical = entry ? entry->number : binder->list->logical_count;
	if (entry)
		return NULL;
	SKID_TRY(skid_event_list_parse(binder->list, text));
	if (!(entry = skid_map_insert(&binder->metrics->logical_of_text, key, 0)))
		return skid_error_nomem();
	/* A tracepoint has a later number than its word; a top-down event may have moved up into a group. */
	const struct skid_event *last = binder->list->events.items[binder->list->events.count - 1];
	if (last->logical == *logical || (last->tracepoint && last->logical > *logical))
		*logical = drop_if_duplicate(binder->list)->logical;
	entry->number = *logical;
	return NULL;
}

static struct skid_error *bind_event(struct binder *binder, struct skid_expression *node)
{
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	if (skid_ends_with(node->name, ":R")) {
		skid_buf_add(&text, node->name, strlen(node->name) - 2);
		const struct skid_vendor_event *event =
			skid_vendor_find(binder->list->catalog->vendor, NULL, skid_buf_string(&text));
		node->operation = SKID_OP_NUMBER;
		node->number = event ? event->retire_latency : 0;
		return node->number > 0 ? NULL
					: skid_error_new("the JSON files give no mean latency for %s", node->name);
	}
	node->operation = SKID_OP_COUNT;
	/* A metric for one kind of core reads a plain name on that kind. */
	if (binder->metric->pmu && !strchr(node->name, '/')) {
		size_t length = strcspn(node->name, ":");
		skid_buf_printf(&text, "%s/%.*s/%s", binder->metric->pmu, (int)length, node->name, node->name + length);
		SKID_AUTO(skid_error)
		struct skid_error *elsewhere = parse_once(binder, skid_buf_string(&text), &node->logical);
		if (!elsewhere)
			return NULL;
	}
	return parse_once(binder, node->name, &node->logical);
}

static struct skid_error *bind_question(const struct binder *binder, struct skid_expression *node)
{
	struct skid_event_list *list = binder->list;
	if (node->operation == SKID_OP_CPU_IS) {
		SKID_AUTO(skid_buf) struct skid_buf id = { 0 };
		skid_cpu_id(list->host, &id);
		node->number = skid_cpu_id_matches(node->name, skid_buf_string(&id));
	} else {
		size_t before = list->events.count;
		SKID_AUTO(skid_error) struct skid_error *absent = skid_event_list_parse(list, node->name);
		node->number = node->operation == SKID_OP_HAS_EVENT ? !absent : (double)(list->events.count - before);
		list->events.count = before;
	}
	node->operation = SKID_OP_NUMBER;
	return NULL;
}

static struct skid_error *bind(struct binder *binder, struct skid_expression *node);

static struct skid_error *bind_metric(struct binder *binder, const struct skid_metric *metric,
				      struct skid_expression **out)
{
	if (++binder->references > MAX_REFERENCES || binder->nesting == MAX_NESTING)
		return skid_error_new("'%s' refers to itself, or through too many other metrics", metric->name);
	SKID_TRY(skid_expression_parse(metric->expression, &binder->metrics->arena, out));
	binder->nesting++;
	SKID_TRY(bind(binder, *out));
	binder->nesting--;
	return NULL;
}

static struct skid_error *bind(struct binder *binder, struct skid_expression *node)
{
	if (node->operation == SKID_OP_NAME) {
		for (const struct skid_metric *other = binder->known; other < binder->known + binder->known_count;
		     other++) {
			struct skid_expression *inner;
			if (other == binder->metric || strcasecmp(other->name, node->name) ||
			    (other->pmu && strcmp(other->pmu, binder->metric->pmu ?: "")))
				continue;
			SKID_TRY(bind_metric(binder, other, &inner));
			*node = *inner;
			return NULL;
		}
		return *node->name == '#' ? bind_literal(binder, node) : bind_event(binder, node);
	}
	if (node->name)
		return bind_question(binder, node);
	for (size_t i = 0; i < SKID_COUNT(node->operands) && node->operands[i]; i++) {
		/* A branch that this machine never takes may name events that it lacks. */
		double condition =
			i && node->operation == SKID_OP_IF ? skid_expression_value(node->operands[0], NULL, NULL) : NAN;
		if (isnan(condition) || (condition != 0) == (i == 1))
			SKID_TRY(bind(binder, node->operands[i]));
	}
	return NULL;
}

static bool is_named(const struct skid_metric *metric, const char *name)
{
	for (const char *group = metric->groups; *group; group += *group == ';') {
		size_t length = strcspn(group, ";");
		if (length == strlen(name) && !strncasecmp(group, name, length))
			return true;
		group += length;
	}
	return !strcasecmp(metric->name, name);
}

static struct skid_error *choose_named(struct binder *binder, const char *name)
{
	struct skid_suggestion suggestion = { .word = name };
	bool found = false;
	for (const struct skid_metric *metric = binder->known; metric < binder->known + binder->known_count; metric++) {
		skid_suggestion_offer(&suggestion, metric->name);
		bool wanted = is_named(metric, name) &&
			      (!metric->pmu || skid_catalog_pmu(binder->list->catalog, metric->pmu));
		found |= wanted;
		SKID_VEC_EACH(earlier, &binder->metrics->chosen)
			wanted &= earlier->metric != metric;
		if (!wanted)
			continue;
		struct skid_chosen_metric chosen = { .metric = binder->metric = metric };
		binder->references = 0;
		struct skid_error *err = bind_metric(binder, metric, &chosen.expression);
		if (err)
			return skid_error_wrap(err, "metric '%s'", metric->name);
		if (!SKID_VEC_PUSH(&binder->metrics->chosen, chosen))
			return skid_error_nomem();
	}
	if (found)
		return NULL;
	struct skid_error *err = skid_error_new("unknown metric or group '%s'", name);
	if (suggestion.best)
		return skid_error_hint(err, "did you mean '%s'?", suggestion.best);
	return skid_error_hint(err, "metrics come from the JSON files that --events-dir names; see 'skid list metric'");
}

struct skid_error *skid_metrics_choose(struct skid_metrics *metrics, struct skid_event_list *list, const char *names,
				       bool system_wide)
{
	struct binder binder = { .metrics = metrics, .list = list, .system_wide = system_wide };
	SKID_TRY(skid_metrics_known(list->catalog, &binder.known, &binder.known_count));
	char *rest = skid_arena_strdup(&metrics->arena, names);
	if (!rest)
		return skid_error_nomem();
	while (rest)
		SKID_TRY(choose_named(&binder, skid_trim(strsep(&rest, ","))));
	return NULL;
}

void skid_metrics_cleanup(struct skid_metrics *metrics)
{
	SKID_VEC_FREE(&metrics->chosen);
	skid_map_cleanup(&metrics->logical_of_text);
	skid_arena_cleanup(&metrics->arena);
}

struct column {
	const struct skid_counts *counts;
	size_t unit;
};

/* Expressions take clocks in nanoseconds, and the tool's times in seconds. */
static double count_of(const void *context, size_t logical)
{
	const struct column *column = context;
	double sum = NAN;
	for (size_t row = 0; row < column->counts->rows.count; row++) {
		const struct skid_event *event = column->counts->rows.items[row].event;
		const struct skid_count_cell *cell =
			skid_counts_cell(column->counts, row, event->tool ? 0 : column->unit);
		if (event->logical != logical || !cell->present)
			continue;
		if (cell->value.count == 0)
			return NAN;
		sum = (isnan(sum) ? 0 : sum) + cell->value.mean * (event->tool			? 1e-9
								   : skid_event_is_clock(event) ? 1e6
												: 1);
	}
	return sum;
}

double skid_metric_value(const struct skid_chosen_metric *chosen, const struct skid_counts *counts, size_t unit)
{
	return skid_expression_value(chosen->expression, count_of, &(struct column){ counts, unit }) *
	       chosen->metric->scale;
}
