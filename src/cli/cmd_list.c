#include "cli/commands.h"
#include "cli/messages.h"
#include "count/metrics.h"
#include "render/event.h"
#include "render/persist.h"

struct settings {
	const char *vendor_folder, *pmu;
	bool json, describe, names_only;
};

#define AT(field) offsetof(struct settings, field)

static const struct cli_option options[] = {
	{ "json", 'j', NULL, "an array with the keys of perf's", cli_set_true, AT(json) },
	{ "desc", 'd', NULL, "--no-desc leaves out the descriptions", cli_set_true, AT(describe) },
	{ "long-desc", 'v', NULL, NULL, cli_set_true, AT(describe) },
	{ "raw-dump", 0, NULL, "only the names", cli_set_true, AT(names_only) },
	{ "unit", 0, "PMU", "only this PMU's events", cli_set_string, AT(pmu) },
	{ "events-dir", 0, "FOLDER", "vendor JSON events and metrics (default: $SKID_EVENTS_DIR)", cli_set_string,
	  AT(vendor_folder) },
	{ 0 },
};

static const struct cli_missing_option missing[] = {
	{ "details", 0, "--json has each encoding, and 'skid explain' the attributes" },
	{ "deprecated", 0, "deprecated events are always listed" },
	{ "cputype", 0, "use --unit" },
	{ "output", 'o', "redirect standard output" },
	{ "debug", 0, "see 'skid doctor'" },
	{ 0 },
};

static struct skid_error *list_events(const struct settings *settings, char **words, struct skid_event_list *list)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	struct skid_inventory_query query = { .pmu = settings->pmu, .context = &out };
	query.visit = settings->json	     ? skid_render_entry_json
		      : settings->names_only ? skid_render_entry_name
		      : settings->describe   ? skid_render_entry
					     : skid_render_entry_brief;
	SKID_TRY(skid_metrics_known(list->catalog, &query.metrics, &query.metric_count));
	skid_render_persist_inventory(list->host, &list->arena, &query);
	do {
		size_t before = out.size;
		query.word = *words;
		SKID_TRY(skid_inventory_walk(list, &query));
		if (*words && out.size == before)
			skid_notes_add(&list->notes, skid_error_new("nothing on this machine matches '%s'", *words));
	} while (*words && *++words);
	if (settings->json) {
		/* The bracket replaces the first element's comma. */
		skid_buf_puts(&out, out.size ? "\n]\n" : ",]\n");
		if (!out.failed)
			out.data[0] = '[';
	} else if (settings->names_only) {
		skid_buf_putc(&out, '\n');
	}
	return skid_buf_flush(&out, STDOUT_FILENO, "standard output");
}

static int run_list(int argc, char **argv)
{
	struct settings settings = { .describe = true };
	char **words = cli_parse(&cli_list_command, argc, argv, &settings);
	if (settings.json && settings.names_only)
		return cli_usage_error(skid_error_new("choose one of --json and --raw-dump"));
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	SKID_AUTO(skid_event_list) struct skid_event_list *list = NULL;
	struct skid_error *err =
		skid_event_list_new(&host, settings.vendor_folder, &list) ?: list_events(&settings, words, list);
	if (list)
		cli_print_notes(&list->notes);
	return cli_finish(err);
}

const struct cli_command cli_list_command = {
	.name = "list",
	.summary = "list the events and metrics of this machine",
	.usage = "[hw|sw|cache|pmu|pfm|tracepoint|metric|WORD|GLOB...]",
	.examples = "  skid list sw\n  skid list 'sched:*'\n  skid list --events-dir ~/perfmon tlb\n",
	.groups = (const struct cli_group[]){ { options, 0 }, { 0 } },
	.missing = missing,
	.run = run_list,
};
