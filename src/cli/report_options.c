#include "cli/report_options.h"

#include <strings.h>

static bool match_word(const char *word, const char *const *names, size_t count, size_t *index)
{
	for (*index = 0; *index < count; ++*index) {
		if (!strncasecmp(names[*index], word, strlen(word)))
			return true;
	}
	return false;
}

static struct skid_error *set_graph_word(struct cli_table_settings *layout, const char *word, unsigned *numbers)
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
		return cli_set_percent(&style->calls.min_percent, word);
	}
	return NULL;
}

static struct skid_error *set_graph(void *field, const char *value)
{
	struct cli_table_settings *layout = field;
	SKID_AUTO(skid_heap) char *copy = strdup(value ?: "");
	if (!copy)
		return skid_error_nomem();
	layout->stdio = layout->graph_given = true;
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
	struct cli_table_settings *layout = field;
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
		if (widths[i] > CLI_MAX_WIDTH)
			return skid_error_new("%u is above the limit of %d", widths[i], CLI_MAX_WIDTH);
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

struct skid_error *cli_report_conflict(const char *first, const char *second)
{
	return skid_error_hint(skid_error_new("%s and %s are different reports", first, second), "ask for one of them");
}

static struct skid_error *choose_view(struct cli_table_settings *layout, const char *option, enum skid_view view)
{
	if (layout->view_option && layout->columns.view != view)
		return cli_report_conflict(layout->view_option, option);
	layout->view_option = option;
	layout->columns.view = view;
	return NULL;
}

static struct skid_error *set_branches(void *field, SKID_UNUSED const char *value)
{
	return choose_view(field, "--branch-stack (-b)", SKID_VIEW_BRANCHES);
}

static struct skid_error *set_rates(void *field, SKID_UNUSED const char *value)
{
	struct skid_columns_options *columns = &((struct cli_table_settings *)field)->columns;
	columns->sort = columns->sort ?: "taken_rate,mispredict_rate,dso_from,addr_from,srcline_from";
	columns->samples = true;
	return choose_view(field, "--branch-rates", SKID_VIEW_BRANCHES);
}

static struct skid_error *set_history(void *field, SKID_UNUSED const char *value)
{
	struct cli_table_settings *layout = field;
	layout->style.calls.by_line = layout->order_given = true;
	return choose_view(layout, "--branch-history", SKID_VIEW_BRANCH_HISTORY);
}

static struct skid_error *set_blocks(void *field, SKID_UNUSED const char *value)
{
	return choose_view(field, "--total-cycles", SKID_VIEW_BLOCKS);
}

#define FIELD(name) offsetof(struct cli_report_settings, name)

static const struct cli_option options[] = {
	{ "tui", 0, NULL, "browse the profile (default on a terminal)", cli_set_true, FIELD(tui) },
	{ "overview", 0, NULL, "print a summary (default elsewhere)", cli_set_true, FIELD(overview) },
	{ "stdio", 0, NULL, "print perf's table", cli_set_true, FIELD(layout.stdio) },
	{ "json", 0, NULL, "print the table as JSON", cli_set_true, FIELD(layout.json) },
	{ "stats", 0, NULL, "count the records of each type", cli_set_true, FIELD(layout.stats) },
	{ "insn", 0, NULL, "what happened to each instruction, from IBS, ProfileMe or PEBS", cli_set_true,
	  FIELD(fates) },
	{ "mem-mode", 0, NULL, "show memory accesses, weighed by their latency", cli_set_true, FIELD(memory) },
	{ "sort", 's', "KEY,...", "one row for each: comm, pid, tid, dso, sym, cpu, srcline, ...", cli_set_string,
	  FIELD(layout.columns.sort) },
	{ "fields", 'F', "KEY,...", "the columns: keys, overhead, overhead_children, sample, period", cli_set_string,
	  FIELD(layout.columns.fields) },
	{ "hierarchy", 'H', NULL, "nest the rows, a level for each key or {KEY,...}", cli_set_true,
	  FIELD(layout.hierarchy) },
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
	{ "percent-limit", 0, "PERCENT", "hide what is below this", cli_set_percent, FIELD(layout.table.min_percent) },
	{ "percentage", 0, "OF", "shares of all samples (absolute) or of the selected (relative)", cli_set_percentage,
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
	  offsetof(struct cli_report_settings, input.options.stitch_lbr) },
	{ "max-stack", 0, "N", "keep only the innermost N frames", cli_set_unsigned, FIELD(max_frames) },
	{ "no-demangle", 0, NULL, "show linkage names", cli_set_true, FIELD(raw_names) },
	{ "full-source-path", 0, NULL, "show whole source paths", cli_set_true, FIELD(layout.style.full_paths) },
	{ "time-quantum", 0, "TIME", "the slice of --sort time (default: 100ms)", set_quantum, FIELD(quantum_ms) },
	{ "header", 0, NULL, "first describe the recording and its machine", cli_set_true, FIELD(header) },
	{ "header-only", 0, NULL, "only that", cli_set_true, FIELD(header_only) },
	{ "show-info", 'I', NULL, "add the topology to the header", cli_set_true, FIELD(full_header) },
	{ "raw-trace", 0, NULL, "show the fields of tracepoints without their print formats", cli_set_true,
	  FIELD(layout.raw_trace) },
	{ "ns", 0, NULL, "show times in nanoseconds", cli_set_true, FIELD(nanoseconds) },
	{ 0 },
};

static struct skid_error *refuse_column(SKID_UNUSED void *field, SKID_UNUSED const char *value)
{
	return skid_error_hint(skid_error_new("here, that is a sort key"),
			       "add phys_daddr or data_page_size to --sort");
}

static const struct cli_option memory_options[] = {
	{ "type", 't', "KIND", "only 'load' or 'store'; a separator takes --field-separator", cli_set_access_types,
	  FIELD(types) },
	{ NULL, 'x', "TEXT", NULL, cli_set_string, FIELD(layout.style.separator) },
	{ "phys-data", 'p', NULL, NULL, refuse_column, 0 },
	{ "data-page-size", 0, NULL, NULL, refuse_column, 0 },
	{ 0 },
};

const struct cli_missing_option cli_report_missing[] = {
	{ "demangle", 0, "names are demangled by default; leave it out" },
	{ "demangle-kernel", 0, "names are demangled by default; leave it out" },
	{ "disable-order", 0, "records are always ordered; leave it out" },
	{ "ignore-vmlinux", 0, "use --kallsyms" },
	{ "pretty", 0, "use --json" },
	{ "samples", 0, "use 'skid script' to see single samples" },
	{ "show-on-off-events", 0, "use --time" },
	{ "show-ref-call-graph", 0, "record stacks with each event" },
	{ "skip-empty", 0, "events with no samples are always left out" },
	{ "asm-raw", 0, "give it to 'skid annotate'" },
	{ "source", 0, "give it to 'skid annotate'" },
	{ "percent-type", 0, "give it to 'skid annotate'" },
	{ "prefix", 0, "give it to 'skid annotate'" },
	{ "prefix-strip", 0, "give it to 'skid annotate'" },
	{ "gtk", 0, "run 'skid report' on a terminal, or use 'skid flame'" },
	{ "dump-raw-trace", 'D', "use 'skid script -D'" },
	{ "dump-raw-samples", 0, "use 'skid script -F +addr,+weight,+data_src'" },
	{ "type-profile", 0, "use --sort type or --sort typeoff" },
	{ "threads", 'T', "use --sort tid" },
	{ "tasks", 0, "use 'skid script --show-task-events'" },
	{ "mmaps", 0, "use 'skid script --show-mmap-events'" },
	{ "symbol-filter", 0, "use --symbols" },
	{ "socket-filter", 0, "use --cpu" },
	{ "ignore-callees", 0, "use --parent" },
	{ "itrace", 0, "hardware traces are not decoded; use perf for them" },
	{ "switch-on", 0, "use --time" },
	{ "switch-off", 0, "use --time" },
	{ "stdio-color", 0, "the table is never coloured; leave it out" },
	{ "modules", 'm', "modules are always named; leave it out" },
	{ "addr2line", 0, "lines are read in process; leave it out" },
	{ "objdump", 0, "give it to 'skid annotate'" },
	{ "disassembler-style", 'M', "give it to 'skid annotate'" },
	{ 0 },
};

const struct cli_group cli_report_groups[] = {
	{ memory_options, 0 },
	{ cli_input_options, FIELD(input) },
	{ options, 0 },
	{ cli_selection_options, FIELD(input) },
	{ cli_dsos_letter_option, FIELD(input) },
	{ cli_symbol_options, FIELD(input) },
	{ 0 },
};
