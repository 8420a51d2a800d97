
#include "base/text.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/progress.h"
#include "cli/report_browser.h"
#include "cli/terminal.h"
#include "perfdata/features.h"
#include "render/accesses.h"
#include "render/fates.h"
#include "render/header.h"
#include "render/overview.h"
#include "render/report.h"

enum {
	NS_A_MS = 1000000
};

static bool names_one(const char *list)
{
	return list && !strchr(list, ',') && !skid_starts_with(list, "file://");
}

static bool has_children(const struct cli_table_settings *layout)
{
	return !layout->no_children && !layout->hierarchy;
}

static struct skid_analysis_options analysis_options(const struct cli_report_settings *settings)
{
	const struct cli_table_settings *layout = &settings->layout;
	const struct skid_selection_options *selection = &settings->filter;
	bool whole_names = layout->json || layout->style.separator;
	struct skid_analysis_options result = {
		.columns = layout->columns,
		.filter = settings->filter,
		.describer = { layout->parent, (uint64_t)settings->quantum_ms * NS_A_MS, settings->nanoseconds,
			       layout->raw_trace },
		.sections = { settings->wants_table ? layout->grouping : SKID_GROUP_NONE, settings->split_hybrid,
			      settings->relative },
		.max_frames = !has_children(layout) && !layout->style.graph ? 0 : settings->max_frames,
		.detail = (settings->inline_frames ? SKID_DETAIL_INLINE : 0) |
			  (layout->style.calls.by_line ? SKID_DETAIL_LINE : 0),
		.name_style = settings->raw_names ? SKID_NAME_RAW
			      : layout->verbose	  ? SKID_NAME_FULL
			      : whole_names	  ? SKID_NAME_PERF
						  : SKID_NAME_SHORT,
	};
	if (layout->columns.view == SKID_VIEW_BRANCH_HISTORY)
		result.detail |= SKID_DETAIL_OFFSET | SKID_DETAIL_SITE;
	result.only_columns = settings->wants_table && !layout->table.hide_unresolved;
	result.columns.children = has_children(layout);
	result.columns.memory = settings->memory;
	result.columns.samples |= settings->memory;
	result.columns.parent = layout->parent;
	result.columns.needs_parent = layout->table.hide_other_parent;
	result.columns.one_comm = names_one(selection->comms);
	result.columns.one_binary = names_one(selection->dsos);
	result.columns.one_function = names_one(selection->symbols);
	if (!settings->wants_table)
		result.columns.sort = "comm";
	return result;
}

static struct skid_error *print_stats(const struct cli_report_settings *settings, struct skid_input *input,
				      struct skid_notes *notes)
{
	SKID_AUTO(skid_sample_counts) struct skid_sample_counts counts = { 0 };
	SKID_TRY(skid_sample_counts_run(&counts, input, &settings->filter, notes));
	cli_progress_clear();
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_report_stats(&out, input, &counts);
	SKID_TRY(skid_buf_flush(&out, STDOUT_FILENO, "standard output"));
	return SKID_TAKE(counts.damage);
}

static struct skid_error *print_table(struct cli_table_settings *layout, struct skid_analysis *analysis)
{
	struct skid_report_style *style = &layout->style;
	style->calls.threads = analysis->names.threads;
	style->calls.relative = style->graph == SKID_GRAPH_FRACTAL;
	if (!layout->order_given)
		style->calls.callers_first = !layout->no_children;
	if (!layout->threshold_given && layout->table.min_percent > 0)
		style->calls.min_percent = layout->table.min_percent;
	layout->table.children = has_children(layout);
	bool wants_trees = !layout->json || layout->graph_given || layout->order_given;
	layout->table.link_nodes = style->graph != SKID_GRAPH_NONE && wants_trees;

	SKID_AUTO(skid_ranking) struct skid_ranking flat = skid_analysis_table(analysis, layout->table);
	SKID_AUTO(skid_hierarchy) struct skid_hierarchy hierarchy = { 0 };
	SKID_AUTO(skid_call_trees) struct skid_call_trees trees = { 0 };
	SKID_TRY(layout->hierarchy ? skid_hierarchy_build(&hierarchy, &flat) : skid_ranking_build(&flat));
	const struct skid_ranking *table = hierarchy.count ? &hierarchy.levels[hierarchy.count - 1].table : &flat;
	if (table->options.link_nodes)
		SKID_TRY(skid_call_trees_build(&trees, table, &style->calls));
	skid_ranking_want_names(table, &analysis->names);
	for (size_t i = 0; i + 1 < hierarchy.count; i++)
		skid_ranking_want_names(&hierarchy.levels[i].table, &analysis->names);
	skid_call_trees_want_names(&trees, &analysis->names);
	SKID_TRY(skid_names_resolve(&analysis->names));
	struct skid_report report = { table, &trees, &analysis->names, style };
	if (layout->hierarchy)
		return skid_report_hierarchy(&report, &hierarchy, STDOUT_FILENO);
	return layout->json ? skid_report_json(&report, STDOUT_FILENO) : skid_report_text(&report, STDOUT_FILENO);
}

static struct skid_error *print_fates(const struct cli_report_settings *settings, struct skid_input *input,
				      struct skid_notes *notes)
{
	const struct cli_table_settings *layout = &settings->layout;
	struct skid_fate_table_options chosen = { layout->columns.sort, layout->table.min_percent,
						  analysis_options(settings).name_style };
	struct skid_fate_style style = { layout->json, layout->style.quiet, layout->style.full_paths };
	SKID_AUTO(skid_fate_table) struct skid_fate_table table = { 0 };
	SKID_TRY(skid_fate_table_build(&table, input, &chosen, notes));
	cli_progress_clear();
	SKID_TRY(skid_fate_table_print(&table, &style, STDOUT_FILENO));
	return SKID_TAKE(table.damage);
}

/* Whether the user set only what --insn honours, or what its table is like anyway. */
static bool suits_fates(const struct cli_table_settings *layout, const struct cli_table_settings *defaults)
{
	struct cli_table_settings rest;
	memcpy(&rest, layout, sizeof(rest));
	rest.columns.sort = NULL;
	rest.table.min_percent = 0;
	rest.graph_given &= rest.style.graph != SKID_GRAPH_NONE;
	rest.style.graph = rest.style.graph ?: defaults->style.graph;
	rest.stdio = rest.json = rest.verbose = rest.no_children = rest.columns.samples = false;
	rest.style.quiet = rest.style.full_paths = false;
	return !memcmp((char *)&rest, (const char *)defaults, sizeof(rest));
}

static struct skid_error *print_accesses(const struct cli_report_settings *settings, struct skid_input *input,
					 struct skid_notes *notes)
{
	SKID_AUTO(skid_accesses) struct skid_accesses accesses = { 0 };
	SKID_AUTO(skid_error)
	struct skid_error *damage = skid_accesses_collect(&accesses, input, analysis_options(settings).name_style);
	cli_progress_clear();
	if (!damage && !accesses.events.count)
		skid_notes_add(notes, skid_error_new("there are no samples to show"));
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_accesses_print(&out, &accesses);
	SKID_TRY(skid_buf_flush(&out, STDOUT_FILENO, "standard output"));
	return SKID_TAKE(damage);
}

static struct skid_overview_style terminal_style(void)
{
	return (struct skid_overview_style){
		.width = cli_terminal_width(),
		.colour = cli_terminal_has_colour(),
		.unicode = cli_terminal_has_unicode(),
	};
}

static bool wants_browser(const struct cli_report_settings *settings)
{
	return settings->tui || (!settings->wants_table && !settings->overview && !settings->header &&
				 !settings->memory && cli_screen_possible());
}

/* Besides what selects samples, the browser honours these few of the table's flags. */
static struct skid_error *check_form(struct cli_report_settings *settings, const struct cli_table_settings *defaults)
{
	bool is_other = settings->fates || settings->memory;
	if (settings->overview && (settings->wants_table || settings->tui || is_other))
		return skid_error_hint(skid_error_new("--overview has one form"),
				       "leave it out, or the flags of others");
	if (!settings->tui)
		return NULL;
	struct cli_table_settings rest;
	memcpy(&rest, &settings->layout, sizeof(rest));
	rest.table.min_percent = 0;
	rest.stdio &= !rest.children_given;
	rest.children_given = rest.no_children = rest.verbose = rest.columns.samples = false;
	if (is_other || settings->header || settings->header_only ||
	    memcmp((char *)&rest, (const char *)defaults, sizeof(rest)) != 0)
		return skid_error_hint(skid_error_new("--tui has its own columns"),
				       "it takes -n, -v, --children and --percent-limit; leave it out for the table");
	settings->wants_table = false;
	return cli_screen_possible() ? NULL : cli_screen_refusal();
}

static struct skid_error *report(void *context, struct skid_input *input, struct skid_notes *notes)
{
	struct cli_report_settings *settings = context;
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	if (settings->layout.json && (settings->layout.stats || settings->header || settings->header_only))
		return skid_error_hint(skid_error_new("--stats and --header have no JSON form"), "leave out --json");
	if (settings->header || settings->header_only) {
		skid_header_print(&out, input->header, settings->full_header);
		SKID_TRY(skid_buf_flush(&out, STDOUT_FILENO, "standard output"));
	}
	if (settings->header_only)
		return NULL;
	if (settings->fates)
		return print_fates(settings, input, notes);
	SKID_TRY(settings->memory ? skid_accesses_check(input->header) : NULL);
	if (settings->layout.stats)
		return print_stats(settings, input, notes);
	if (settings->memory && !settings->wants_table)
		return print_accesses(settings, input, notes);
	enum skid_view *view = &settings->layout.columns.view;
	if (!*view && !settings->memory && !settings->tui && input->header->features[SKID_FEATURE_BRANCH_STACK].data)
		*view = SKID_VIEW_BRANCHES;
	if (settings->no_branches && *view == SKID_VIEW_BRANCHES)
		*view = SKID_VIEW_SAMPLES;
	settings->wants_table |= *view != SKID_VIEW_SAMPLES;
	SKID_AUTO(skid_analysis) struct skid_analysis analysis = { 0 };
	struct skid_analysis_options chosen = analysis_options(settings);
	if (wants_browser(settings))
		return cli_browse_report(settings, &chosen, input, notes);
	SKID_TRY(skid_analysis_run(&analysis, input, &chosen, notes));
	cli_progress_clear();
	if (settings->wants_table) {
		SKID_TRY(print_table(&settings->layout, &analysis));
	} else {
		struct skid_overview_style style = terminal_style();
		SKID_TRY(skid_overview_print(&out, &analysis, &style));
	}
	SKID_TRY(skid_buf_flush(&out, STDOUT_FILENO, "standard output"));
	return SKID_TAKE(analysis.damage);
}

/* Makes `skid mem report` of the settings, once they are parsed. */
static struct skid_error *prepare_memory(struct cli_report_settings *settings)
{
	if (settings->fates || settings->layout.columns.view)
		return skid_error_new("memory accesses, branches and --insn are separate reports; ask for one");
	settings->layout.no_children = !settings->layout.children_given;
	const struct skid_memory_request *types = &settings->types;
	if (!types->without_loads && !types->without_stores)
		return NULL;
	const char **filter = &settings->input.options.selection.filter;
	if (*filter)
		return skid_error_hint(skid_error_new("--type is a filter too"),
				       "add 'mem_op == load' or the like to --filter");
	*filter = types->without_loads ? "mem_op == store" : "mem_op == load";
	return NULL;
}

/* Whether the user set nothing that shapes a table. */
static bool suits_stats(const struct cli_table_settings *layout, const struct cli_table_settings *defaults)
{
	struct cli_table_settings rest;
	memcpy(&rest, layout, sizeof(rest));
	rest.stats = rest.stdio = rest.json = rest.verbose = rest.style.quiet = false;
	return !memcmp((char *)&rest, (const char *)defaults, sizeof(rest));
}

static struct skid_error *find_conflict(const struct cli_report_settings *settings,
					const struct cli_table_settings *defaults)
{
	const struct cli_table_settings *layout = &settings->layout;
	if (settings->no_branches && skid_view_has_pairs(layout->columns.view))
		return cli_report_conflict(layout->view_option, "--no-branch-stack");
	const char *other = settings->header_only ? "--header-only" : layout->view_option;
	if (layout->stats && (other || !suits_stats(layout, defaults)))
		return cli_report_conflict("--stats", other ?: "a table with columns or call trees");
	bool has_widths = memcmp(layout->style.widths, defaults->style.widths, sizeof(layout->style.widths));
	if (layout->json && (layout->style.separator || has_widths || layout->columns.cpu_modes))
		return skid_error_hint(skid_error_new("-t, -w and --show-cpu-utilization shape the text table only"),
				       "leave them out, or --json");
	const char *flat_only = layout->json					 ? "--json"
				: layout->columns.fields			 ? "--fields"
				: layout->children_given && !layout->no_children ? "--children"
										 : NULL;
	return layout->hierarchy && flat_only ? cli_report_conflict("--hierarchy", flat_only) : NULL;
}

static int run_command(const struct cli_command *command, int argc, char **argv)
{
	static const struct cli_report_settings defaults = {
		.layout.style = { .graph = SKID_GRAPH_ABSOLUTE, .calls.min_percent = 0.5 },
		.inline_frames = true,
		.max_frames = SKID_MAX_STACK_FRAMES,
		.quantum_ms = 100,
	};
	struct cli_report_settings settings;
	memcpy(&settings, &defaults, sizeof(settings)); /* With its padding, for the comparison below. */
	settings.memory = command == &cli_mem_report_command;
	cli_parse(command, argc, argv, &settings);
	settings.wants_table =
		memcmp((char *)&settings.layout, (const char *)&defaults.layout, sizeof(defaults.layout));
	settings.header |= settings.full_header;
	settings.input.quiet = settings.layout.style.quiet;
	struct skid_error *err = find_conflict(&settings, &defaults.layout) ?: check_form(&settings, &defaults.layout);
	if (!err && settings.memory)
		err = prepare_memory(&settings);
	if (err)
		return cli_usage_error(err);
	if (settings.fates &&
	    (!suits_fates(&settings.layout, &defaults.layout) || settings.max_frames != defaults.max_frames))
		return cli_usage_error(skid_error_hint(skid_error_new("--insn has its own columns, and no call trees"),
						       "shape it with --sort, --percent-limit and --json"));
	if (settings.fates || (settings.memory && !settings.wants_table))
		return cli_with_input(&settings.input, report, &settings);
	/* As in perf, samples that these options drop still count toward 100%. */
	struct skid_selection_options *selection = &settings.input.options.selection;
	settings.filter = (struct skid_selection_options){
		.comms = SKID_TAKE(selection->comms),
		.pids = SKID_TAKE(selection->pids),
		.tids = SKID_TAKE(selection->tids),
		.dsos = SKID_TAKE(selection->dsos),
		.symbols = SKID_TAKE(selection->symbols),
	};
	if (settings.layout.style.separator && !strcmp(settings.layout.style.separator, "."))
		return cli_usage_error(skid_error_new("-t: '.' is what replaces a separator inside a name"));
	return cli_with_input(&settings.input, report, &settings);
}

static int run(int argc, char **argv)
{
	return run_command(&cli_report_command, argc, argv);
}

static int run_memory(int argc, char **argv)
{
	return run_command(&cli_mem_report_command, argc, argv);
}

const struct cli_command cli_mem_report_command = {
	.name = "mem report",
	.summary = "show accesses by level, snoop, TLB, latency, variable, page and function",
	.examples = "  skid mem report\n"
		    "  skid mem report -s mem,variable,sym\n",
	.groups = cli_report_groups,
	.missing = cli_report_missing,
	.run = run_memory,
};

const struct cli_command cli_report_command = {
	.name = "report",
	.summary = "show where the time went",
	.examples = "  skid report\n"
		    "  skid report --stdio --no-children -s dso,sym -g none\n"
		    "  skid report --json -s sym\n",
	.groups = cli_report_groups + 1,
	.missing = cli_report_missing,
	.run = run,
};
