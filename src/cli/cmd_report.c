#include <strings.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/memory_commands.h"
#include "cli/messages.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "perfdata/features.h"
#include "render/accesses.h"
#include "render/fates.h"
#include "render/header.h"
#include "render/overview.h"
#include "render/report.h"

enum {
	DEFAULT_WIDTH = 120,
	MAX_WIDTH = 4096,
	NS_A_MS = 1000000
};

/* Any change to these asks for perf's table rather than the overview. */
struct table_settings {
	struct skid_columns_options columns;
	struct skid_ranking_options table;
	struct skid_report_style style;
	const char *parent;
	enum skid_grouping grouping;
	bool stdio, json, stats, verbose;
	bool no_children, children_given, order_given, threshold_given;
};

struct settings {
	struct cli_input input;
	struct table_settings layout;
	struct skid_selection_options filter;
	struct skid_memory_request types;
	bool wants_table, fates, memory;
	bool header, header_only, full_header;
	bool inline_frames, split_hybrid, relative, raw_names, nanoseconds, no_branches;
	unsigned max_frames, quantum_ms;
};

static struct skid_error *set_percent(void *field, const char *value)
{
	char *end;
	double percent = strtod(value, &end);
	if (end == value || end[strspn(end, "% ")] || !(percent >= 0 && percent <= 100))
		return skid_error_new("'%s' is not a percentage from 0 to 100", value);
	*(double *)field = percent;
	return NULL;
}

static bool match_word(const char *word, const char *const *names, size_t count, size_t *index)
{
	for (*index = 0; *index < count; ++*index) {
		if (!strncasecmp(names[*index], word, strlen(word)))
			return true;
	}
	return false;
}

static struct skid_error *set_graph_word(struct table_settings *layout, const char *word, unsigned *numbers)
{
	static const char *const styles[] = { "none", "graph", "fractal", "flat", "folded" };
	static const char *const values[] = { "percent", "period", "count" };
	static const char *const orders[] = { "callee", "caller" };
	static const char *const keys[] = { "function", "address", "srcline" };
	struct skid_report_style *style = &layout->style;
	size_t index;
	if (match_word(word, styles, SKID_COUNT(styles), &index)) {
		style->graph = (enum skid_graph_style)index;
	} else if (match_word(word, orders, SKID_COUNT(orders), &index)) {
		style->calls.callers_first = index;
		layout->order_given = true;
	} else if (match_word(word, keys, SKID_COUNT(keys), &index)) {
		style->calls.by_line = index;
	} else if (match_word(word, values, SKID_COUNT(values), &index)) {
		style->value = (enum skid_graph_value)index;
	} else if (!strchr(".0123456789", *word)) {
		return skid_error_hint(skid_error_new("'%s' is not a call graph setting", word),
				       "see 'skid report --help'");
	} else if ((*numbers)++) {
		return cli_set_unsigned(&style->max_branches, word);
	} else {
		layout->threshold_given = true;
		return set_percent(&style->calls.min_percent, word);
	}
	return NULL;
}

static struct skid_error *set_graph(void *field, const char *value)
{
	struct table_settings *layout = field;
	SKID_AUTO(skid_heap) char *copy = strdup(value ?: "");
	if (!copy)
		return skid_error_nomem();
	layout->stdio = true;
	unsigned numbers = 0;
	char *rest = copy;
	for (const char *word; (word = strsep(&rest, ", "));) {
		if (*word)
			SKID_TRY(set_graph_word(layout, word, &numbers));
	}
	return NULL;
}

static struct skid_error *set_inverted(void *field, SKID_UNUSED const char *value)
{
	return set_graph(field, "caller");
}

static struct skid_error *set_children(void *field, SKID_UNUSED const char *value)
{
	struct table_settings *layout = field;
	layout->stdio = layout->children_given = true;
	layout->no_children = false;
	return NULL;
}

static struct skid_error *set_widths(void *field, const char *value)
{
	unsigned *widths = field;
	SKID_AUTO(skid_heap) char *copy = strdup(value);
	char *rest = copy;
	for (size_t i = 0; rest && i < SKID_MAX_COLUMNS; i++) {
		SKID_TRY(cli_set_unsigned(&widths[i], strsep(&rest, ",")));
		if (widths[i] > MAX_WIDTH)
			return skid_error_new("%u is above the limit of %d", widths[i], MAX_WIDTH);
	}
	return copy ? NULL : skid_error_nomem();
}

static struct skid_error *set_grouped(void *field, SKID_UNUSED const char *value)
{
	*(enum skid_grouping *)field = SKID_GROUP_ALL;
	return NULL;
}

static struct skid_error *set_ungrouped(void *field, SKID_UNUSED const char *value)
{
	*(enum skid_grouping *)field = SKID_GROUP_NONE;
	return NULL;
}

static struct skid_error *set_percentage(void *field, const char *value)
{
	*(bool *)field = !strcasecmp(value, "relative");
	if (*(bool *)field || !strcasecmp(value, "absolute"))
		return NULL;
	return skid_error_new("'%s' is neither 'relative' nor 'absolute'", value);
}

static struct skid_error *set_quantum(void *field, const char *value)
{
	char *unit;
	double ms = strtod(value, &unit);
	unit += strspn(unit, " ");
	ms *= !strcasecmp(unit, "s") ? 1000 : !strcasecmp(unit, "ms");
	if (!(ms >= 1 && ms <= INT32_MAX) || ms != (unsigned)ms)
		return skid_error_new("'%s' is not a whole number of milliseconds, such as 10ms or 2s", value);
	*(unsigned *)field = (unsigned)ms;
	return NULL;
}

static struct skid_error *set_branches(void *field, SKID_UNUSED const char *value)
{
	struct table_settings *layout = field;
	layout->columns.view = layout->columns.view ?: SKID_VIEW_BRANCHES;
	return NULL;
}

static struct skid_error *set_rates(void *field, SKID_UNUSED const char *value)
{
	struct skid_columns_options *columns = &((struct table_settings *)field)->columns;
	columns->view = SKID_VIEW_BRANCHES;
	columns->sort = columns->sort ?: "taken_rate,mispredict_rate,dso_from,addr_from,srcline_from";
	columns->samples = true;
	return NULL;
}

static struct skid_error *set_history(void *field, SKID_UNUSED const char *value)
{
	struct table_settings *layout = field;
	layout->columns.view = SKID_VIEW_BRANCH_HISTORY;
	layout->style.calls.by_line = layout->order_given = true;
	return NULL;
}

static struct skid_error *set_blocks(void *field, SKID_UNUSED const char *value)
{
	((struct table_settings *)field)->columns.view = SKID_VIEW_BLOCKS;
	return NULL;
}

#define FIELD(name) offsetof(struct settings, name)

static const struct cli_option options[] = {
	{ "stdio", 0, NULL, "print perf's table instead of the overview", cli_set_true, FIELD(layout.stdio) },
	{ "json", 0, NULL, "print the table as JSON", cli_set_true, FIELD(layout.json) },
	{ "stats", 0, NULL, "count the records of each type", cli_set_true, FIELD(layout.stats) },
	{ "insn", 0, NULL, "what happened to each instruction, from IBS, ProfileMe or PEBS", cli_set_true,
	  FIELD(fates) },
	{ "mem-mode", 0, NULL, "show memory accesses, weighed by their latency", cli_set_true, FIELD(memory) },
	{ "sort", 's', "KEY,...", "one row for each: comm, pid, tid, dso, sym, cpu, srcline, ...", cli_set_string,
	  FIELD(layout.columns.sort) },
	{ "fields", 'F', "KEY,...", "the columns: keys, overhead, overhead_children, sample, period", cli_set_string,
	  FIELD(layout.columns.fields) },
	{ "children", 0, NULL, "give callers rows with their callees' cost (default)", set_children, FIELD(layout) },
	{ "no-children", 0, NULL, "show only each row's own cost", cli_set_true, FIELD(layout.no_children) },
	{ "call-graph", 'g', "[HOW]",
	  "graph|fractal|flat|folded|none,PERCENT,caller|callee,function|address,percent|period|count", set_graph,
	  FIELD(layout) },
	{ "inverted", 'G', NULL, "the same as -g caller", set_inverted, FIELD(layout) },
	{ "show-nr-samples", 'n', NULL, "add a column of samples", cli_set_true, FIELD(layout.columns.samples) },
	{ "show-total-period", 0, NULL, "add a column of periods", cli_set_true, FIELD(layout.columns.period) },
	{ "show-cpu-utilization", 0, NULL, "add kernel and user shares", cli_set_true,
	  FIELD(layout.columns.cpu_modes) },
	{ "showcpuutilization", 0, NULL, NULL, cli_set_true, FIELD(layout.columns.cpu_modes) },
	{ "field-separator", 't', "TEXT", "part columns with this, and keep names whole", cli_set_string,
	  FIELD(layout.style.separator) },
	{ "column-widths", 'w', "N,...", "fixed widths", set_widths, FIELD(layout.style.widths) },
	{ "quiet", 'q', NULL, "no headings and no notes", cli_set_true, FIELD(layout.style.quiet) },
	{ "verbose", 'v', NULL, "names with their parameters", cli_set_true, FIELD(layout.verbose) },
	{ "percent-limit", 0, "PERCENT", "hide what is below this", set_percent, FIELD(layout.table.min_percent) },
	{ "percentage", 0, "OF", "shares of all samples (absolute) or of the selected (relative)", set_percentage,
	  FIELD(relative) },
	{ "hide-unresolved", 'U', NULL, "hide unnamed code", cli_set_true, FIELD(layout.table.hide_unresolved) },
	{ "parent", 'p', "REGEX", "add a column for the caller that matches", cli_set_string, FIELD(layout.parent) },
	{ "exclude-other", 'x', NULL, "hide rows with no such caller", cli_set_true,
	  FIELD(layout.table.hide_other_parent) },
	{ "group", 0, NULL, "show all events side by side", set_grouped, FIELD(layout.grouping) },
	{ "no-group", 0, NULL, "one table an event", set_ungrouped, FIELD(layout.grouping) },
	{ "group-sort-idx", 0, "N", "order a group by this event", cli_set_unsigned, FIELD(layout.table.first_series) },
	{ "no-hybrid-merge", 0, NULL, "keep the events of each kind of core apart", cli_set_true, FIELD(split_hybrid) },
	{ "branch-stack", 'b', NULL, "report branches (default, if recorded with -b or -j)", set_branches,
	  FIELD(layout) },
	{ "no-branch-stack", 0, NULL, "report samples, not branches", cli_set_true, FIELD(no_branches) },
	{ "branch-rates", 0, NULL, "how often each branch was taken, and mispredicted", set_rates, FIELD(layout) },
	{ "branch-history", 0, NULL, "show the branches that led to each sample", set_history, FIELD(layout) },
	{ "total-cycles", 0, NULL, "rank blocks of code by the cycles in branch records", set_blocks, FIELD(layout) },
	{ "inline", 0, NULL, "show inlined functions (default; --no-inline is faster)", cli_set_true,
	  FIELD(inline_frames) },
	{ "stitch-lbr", 0, NULL, "guess the callers that fell off LBR call stacks", cli_set_true,
	  offsetof(struct settings, input.options.stitch_lbr) },
	{ "max-stack", 0, "N", "keep only the innermost N frames", cli_set_unsigned, FIELD(max_frames) },
	{ "no-demangle", 0, NULL, "show linkage names", cli_set_true, FIELD(raw_names) },
	{ "full-source-path", 0, NULL, "show whole source paths", cli_set_true, FIELD(layout.style.full_paths) },
	{ "time-quantum", 0, "TIME", "the slice of --sort time (default: 100ms)", set_quantum, FIELD(quantum_ms) },
	{ "header", 0, NULL, "first describe the recording and its machine", cli_set_true, FIELD(header) },
	{ "header-only", 0, NULL, "only that", cli_set_true, FIELD(header_only) },
	{ "show-info", 'I', NULL, "add the topology to the header", cli_set_true, FIELD(full_header) },
	{ "ns", 0, NULL, "show times in nanoseconds", cli_set_true, FIELD(nanoseconds) },
	{ 0 },
};

static const struct cli_option memory_options[] = {
	{ "type", 't', "KIND", "only 'load' or 'store'; a separator takes --field-separator", cli_set_access_types,
	  FIELD(types) },
	{ NULL, 'x', "TEXT", NULL, cli_set_string, FIELD(layout.style.separator) },
	{ "phys-data", 'p', NULL, NULL, cli_set_true, FIELD(layout.stdio) },
	{ "data-page-size", 0, NULL, NULL, cli_set_true, FIELD(layout.stdio) },
	{ 0 },
};

static const struct cli_missing_option missing[] = {
	{ "demangle", 0, "names are demangled by default; leave it out" },
	{ "demangle-kernel", 0, "names are demangled by default; leave it out" },
	{ "disable-order", 0, "records are always ordered; leave it out" },
	{ "ignore-vmlinux", 0, "use --kallsyms" },
	{ "pretty", 0, "use --json" },
	{ "samples", 0, "use 'skid script' to see single samples" },
	{ "show-on-off-events", 0, "use --time" },
	{ "show-ref-call-graph", 0, "record stacks with each event" },
	{ "skip-empty", 0, "events with no samples are always left out" },
	{ "asm-raw", 0, "report does not annotate; use --sort symoff or --sort srcline" },
	{ "source", 0, "report does not annotate; use --sort symoff or --sort srcline" },
	{ "percent-type", 0, "report does not annotate; use --sort symoff or --sort srcline" },
	{ "prefix", 0, "report does not annotate; use --sort symoff or --sort srcline" },
	{ "prefix-strip", 0, "report does not annotate; use --sort symoff or --sort srcline" },
	{ "tui", 0, "run 'skid report' for an overview, or add --stdio for the table" },
	{ "gtk", 0, "run 'skid report' for an overview, or add --stdio for the table" },
	{ "hierarchy", 'H', "use --sort with the same keys" },
	{ "dump-raw-trace", 'D', "use 'skid script -D'" },
	{ "dump-raw-samples", 0, "use 'skid script -F +addr,+weight,+data_src'" },
	{ "type-profile", 0, "data types are not resolved; sort by symoff or symbol_daddr" },
	{ "threads", 'T', "use --sort tid" },
	{ "tasks", 0, "use 'skid script --show-task-events'" },
	{ "mmaps", 0, "use 'skid script --show-mmap-events'" },
	{ "symbol-filter", 0, "use --symbols" },
	{ "socket-filter", 0, "use --cpu" },
	{ "ignore-callees", 0, "use --parent" },
	{ "raw-trace", 0, "use --sort trace_fields" },
	{ "itrace", 0, "hardware traces are not decoded; use perf for them" },
	{ "switch-on", 0, "use --time" },
	{ "switch-off", 0, "use --time" },
	{ "stdio-color", 0, "the table is never coloured; leave it out" },
	{ "modules", 'm', "modules are always named; leave it out" },
	{ "addr2line", 0, "lines are read in process; leave it out" },
	{ "objdump", 0, "report does not disassemble; use --sort symoff" },
	{ "disassembler-style", 'M', "report does not disassemble; use --sort symoff" },
	{ 0 },
};

static bool names_one(const char *list)
{
	return list && !strchr(list, ',') && !skid_starts_with(list, "file://");
}

static struct skid_analysis_options analysis_options(const struct settings *settings)
{
	const struct table_settings *layout = &settings->layout;
	const struct skid_selection_options *selection = &settings->filter;
	bool whole_names = layout->json || layout->style.separator;
	struct skid_analysis_options result = {
		.columns = layout->columns,
		.filter = settings->filter,
		.describer = { layout->parent, (uint64_t)settings->quantum_ms * NS_A_MS, settings->nanoseconds },
		.sections = { settings->wants_table ? layout->grouping : SKID_GROUP_NONE, settings->split_hybrid,
			      settings->relative },
		.max_frames = layout->stats || (layout->no_children && !layout->style.graph) ? 0 : settings->max_frames,
		.detail = (settings->inline_frames ? SKID_DETAIL_INLINE : 0) |
			  (layout->style.calls.by_line ? SKID_DETAIL_LINE : 0),
		.name_style = settings->raw_names ? SKID_NAME_RAW
			      : layout->verbose	  ? SKID_NAME_FULL
			      : whole_names	  ? SKID_NAME_PERF
						  : SKID_NAME_SHORT,
	};
	if (layout->columns.view == SKID_VIEW_BRANCH_HISTORY)
		result.detail |= SKID_DETAIL_OFFSET | SKID_DETAIL_SITE;
	result.columns.children = !layout->no_children;
	result.columns.memory = settings->memory;
	result.columns.samples |= settings->memory;
	result.columns.parent = layout->parent;
	result.columns.one_comm = names_one(selection->comms);
	result.columns.one_binary = names_one(selection->dsos);
	result.columns.one_function = names_one(selection->symbols);
	if (!settings->wants_table || layout->stats)
		result.columns.sort = "comm";
	return result;
}

static struct skid_error *print_table(struct table_settings *layout, struct skid_analysis *analysis)
{
	struct skid_report_style *style = &layout->style;
	style->calls.threads = analysis->names.threads;
	style->calls.relative = style->graph == SKID_GRAPH_FRACTAL;
	if (!layout->order_given)
		style->calls.callers_first = !layout->no_children;
	if (!layout->threshold_given && layout->table.min_percent > 0)
		style->calls.min_percent = layout->table.min_percent;
	layout->table.children = !layout->no_children;
	layout->table.link_nodes = style->graph != SKID_GRAPH_NONE && !layout->json;

	SKID_AUTO(skid_ranking) struct skid_ranking table = skid_analysis_table(analysis, layout->table);
	SKID_AUTO(skid_call_trees) struct skid_call_trees trees = { 0 };
	SKID_TRY(skid_ranking_build(&table));
	if (table.options.link_nodes)
		SKID_TRY(skid_call_trees_build(&trees, &table, &style->calls));
	skid_ranking_want_names(&table, &analysis->names);
	skid_call_trees_want_names(&trees, &analysis->names);
	SKID_TRY(skid_names_resolve(&analysis->names));
	struct skid_report report = { &table, &trees, &analysis->names, style };
	return layout->json ? skid_report_json(&report, STDOUT_FILENO) : skid_report_text(&report, STDOUT_FILENO);
}

static struct skid_error *print_fates(const struct settings *settings, struct skid_input *input,
				      struct skid_notes *notes)
{
	const struct table_settings *layout = &settings->layout;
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
static bool suits_fates(const struct table_settings *layout, const struct table_settings *defaults)
{
	struct table_settings rest;
	memcpy(&rest, layout, sizeof(rest));
	rest.columns.sort = NULL;
	rest.table.min_percent = 0;
	rest.style.graph = rest.style.graph ?: defaults->style.graph;
	rest.stdio = rest.json = rest.verbose = rest.no_children = rest.columns.samples = false;
	rest.style.quiet = rest.style.full_paths = false;
	return !memcmp((char *)&rest, (const char *)defaults, sizeof(rest));
}

static struct skid_error *print_accesses(const struct settings *settings, struct skid_input *input,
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
	struct winsize window = { 0 };
	uint64_t width = 0;
	const char *columns = getenv("COLUMNS");
	if (!columns || !skid_parse_u64(columns, &width))
		width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) ? 0 : window.ws_col;
	return (struct skid_overview_style){
		.width = SKID_MIN(width ?: DEFAULT_WIDTH, (uint64_t)MAX_WIDTH),
		.colour = cli_terminal_has_colour(),
		.unicode = cli_terminal_has_unicode(),
	};
}

static struct skid_error *report(void *context, struct skid_input *input, struct skid_notes *notes)
{
	struct settings *settings = context;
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
	if (settings->memory && !settings->wants_table)
		return print_accesses(settings, input, notes);
	enum skid_view *view = &settings->layout.columns.view;
	if (!*view && !settings->memory && input->header->features[SKID_FEATURE_BRANCH_STACK].data)
		*view = SKID_VIEW_BRANCHES;
	if (settings->layout.stats || (settings->no_branches && *view == SKID_VIEW_BRANCHES))
		*view = SKID_VIEW_SAMPLES;
	settings->wants_table |= *view != SKID_VIEW_SAMPLES;
	SKID_AUTO(skid_analysis) struct skid_analysis analysis = { 0 };
	struct skid_analysis_options chosen = analysis_options(settings);
	SKID_TRY(skid_analysis_run(&analysis, input, &chosen, notes));
	cli_progress_clear();
	if (settings->layout.stats) {
		skid_report_stats(&out, input, &analysis.sections);
	} else if (settings->wants_table) {
		SKID_TRY(print_table(&settings->layout, &analysis));
	} else {
		struct skid_overview_style style = terminal_style();
		SKID_TRY(skid_overview_print(&out, &analysis, &style));
	}
	SKID_TRY(skid_buf_flush(&out, STDOUT_FILENO, "standard output"));
	return SKID_TAKE(analysis.damage);
}

/* Makes `skid mem report` of the settings, once they are parsed. */
static struct skid_error *prepare_memory(struct settings *settings)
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

static int run_command(const struct cli_command *command, int argc, char **argv)
{
	static const struct settings defaults = {
		.layout.style = { .graph = SKID_GRAPH_ABSOLUTE, .calls.min_percent = 0.5 },
		.inline_frames = true,
		.max_frames = SKID_MAX_STACK_FRAMES,
		.quantum_ms = 100,
	};
	struct settings settings;
	memcpy(&settings, &defaults, sizeof(settings)); /* With its padding, for the comparison below. */
	settings.memory = command == &cli_mem_report_command;
	cli_parse(command, argc, argv, &settings);
	settings.wants_table =
		memcmp((char *)&settings.layout, (const char *)&defaults.layout, sizeof(defaults.layout));
	settings.input.quiet = settings.layout.style.quiet;
	struct skid_error *err = settings.memory ? prepare_memory(&settings) : NULL;
	if (err)
		return cli_usage_error(err);
	if (settings.fates && !suits_fates(&settings.layout, &defaults.layout))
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

/* Only `skid mem report` has the first, whose letters win. */
static const struct cli_group groups[] = {
	{ memory_options, 0 },
	{ cli_input_options, FIELD(input) },
	{ options, 0 },
	{ cli_selection_options, FIELD(input) },
	{ cli_dsos_letter_option, FIELD(input) },
	{ cli_symbol_options, FIELD(input) },
	{ 0 },
};

const struct cli_command cli_mem_report_command = {
	.name = "mem report",
	.summary = "show accesses by level, snoop, TLB, latency, variable, page and function",
	.examples = "  skid mem report\n"
		    "  skid mem report -s mem,variable,sym\n",
	.groups = groups,
	.missing = missing,
	.run = run_memory,
};

const struct cli_command cli_report_command = {
	.name = "report",
	.summary = "show where the time went",
	.examples = "  skid report\n"
		    "  skid report --stdio --no-children -s dso,sym -g none\n"
		    "  skid report --json -s sym\n",
	.groups = groups + 1,
	.missing = missing,
	.run = run,
};
