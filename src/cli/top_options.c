#include "cli/top_options.h"

#include <strings.h>

static struct skid_error *set_seconds(void *field, const char *value)
{
	char *unit;
	double seconds = strtod(value, &unit);
	unit += strspn(unit, " ");
	seconds *= !*unit || !strcasecmp(unit, "s") ? 1 : !strcasecmp(unit, "ms") ? 1e-3 : 0;
	*(double *)field = seconds;
	return seconds >= 0.05 && seconds <= 86400
		       ? NULL
		       : skid_error_new("'%s' is not a time from 0.05 to 86400 seconds, such as 2 or 500ms", value);
}

static struct skid_error *set_sort(void *field, const char *value)
{
	static const struct {
		const char *keys;
		bool binaries, tasks;
		enum skid_task_unit unit;
	} lists[] = {
		{ .keys = "sym" },
		{ .keys = "symbol" },
		{ .keys = "dso,sym" },
		{ .keys = "dso,symbol" },
		{ .keys = "sym,dso" },
		{ .keys = "symbol,dso" },
		{ "dso", .binaries = true },
		{ "pid", .tasks = true, SKID_BY_THREAD },
		{ "tid", .tasks = true, SKID_BY_THREAD },
		{ "tgid", .tasks = true, SKID_BY_PROCESS },
		{ "comm", .tasks = true, SKID_BY_COMMAND },
	};
	struct skid_browser_options *view = field;
	for (size_t i = 0; i < SKID_COUNT(lists); i++) {
		view->lists_binaries = lists[i].binaries;
		view->lists_tasks = lists[i].tasks;
		view->unit = lists[i].unit;
		if (!strcasecmp(value, lists[i].keys))
			return NULL;
	}
	return skid_error_hint(skid_error_new("top has no list by '%s'", value),
			       "use one of sym, dso, comm, tid and tgid; 'skid report' takes any keys");
}

#define FIELD(name) offsetof(struct cli_top_settings, name)

static const struct cli_option options[] = {
	{ "delay", 'd', "SECONDS", "between refreshes (default 2)", set_seconds, FIELD(delay_s) },
	{ "half-life", 0, "SECONDS", "until half of the samples have faded (default 5)", set_seconds,
	  FIELD(live.half_life_s) },
	{ "zero", 'z', NULL, "show only the samples since the last refresh", cli_set_true, FIELD(zero) },
	{ "stdio", 0, NULL, "print the list at each refresh (default unless on a terminal)", cli_set_true,
	  FIELD(stdio) },
	{ "tui", 0, NULL, NULL, cli_set_true, FIELD(tui) },
	{ "entries", 'E', "N", "the rows that --stdio prints (default 20)", cli_set_unsigned, FIELD(entries) },
	{ "sort", 's', "KEY", "start with the list by sym (default), dso, comm, tid or tgid", set_sort, FIELD(view) },
	{ "children", 0, NULL, "sort by total, not by self", cli_set_true, FIELD(view.by_total) },
	{ "show-nr-samples", 'n', NULL, "add a column of samples", cli_set_true, FIELD(view.counts) },
	{ "percent-limit", 0, "PERCENT", "hide functions below this", cli_set_percent, FIELD(view.min_percent) },
	{ "comms", 0, "NAME,...", "keep samples of threads with these names", cli_set_string,
	  FIELD(live.filter.comms) },
	{ "dsos", 0, "NAME,...", "keep samples in these binaries", cli_set_string, FIELD(live.filter.dsos) },
	{ "symbols", 0, "NAME,...", "keep samples in these functions", cli_set_string, FIELD(live.filter.symbols) },
	{ "percentage", 0, "OF", "shares of all samples (absolute) or of the kept (relative)", cli_set_percentage,
	  FIELD(live.relative) },
	{ "inline", 0, NULL, "show inlined functions (default; --no-inline is lighter)", cli_set_true,
	  FIELD(inline_frames) },
	{ "max-stack", 0, "N", "keep only the innermost N frames", cli_set_unsigned, FIELD(max_frames) },
	{ "verbose", 'v', NULL, "names with their parameters", cli_set_true, FIELD(verbose) },
	{ "no-demangle", 0, NULL, "show linkage names", cli_set_true, FIELD(raw_names) },
	{ 0 },
};

const struct cli_group cli_top_groups[] = {
	{ options, 0 },
	{ cli_event_options, FIELD(record.events) },
	{ cli_target_options, FIELD(record.options.target) },
	{ cli_sampling_options, FIELD(record) },
	{ cli_hiding_options, FIELD(record) },
	{ 0 },
};

#define USE_RECORD "use 'skid record' with it, then 'skid report'"
#define USE_REPORT "use 'skid record', then 'skid report' with it"
#define USE_ANNOTATE "use 'skid record', then 'skid annotate' with it"
#define AUTOMATIC "leave it out: skid manages its threads and buffers by itself"

const struct cli_missing_option cli_top_missing[] = {
	{ "branch-any", 'b', USE_RECORD },
	{ "branch-filter", 'j', USE_RECORD },
	{ "all-cgroups", 0, "use -G for one cgroup, or 'skid record --all-cgroups'" },
	{ "namespaces", 0, USE_RECORD },
	{ "branch-history", 0, USE_REPORT },
	{ "column-widths", 'w', USE_REPORT },
	{ "fields", 0, USE_REPORT },
	{ "group", 0, USE_REPORT },
	{ "group-sort-idx", 0, USE_REPORT },
	{ "kallsyms", 0, "the running kernel's own names are used; leave it out" },
	{ "vmlinux", 'k', USE_ANNOTATE },
	{ "ignore-vmlinux", 0, "names come from /proc/kallsyms; leave it out" },
	{ "show-total-period", 0, USE_REPORT },
	{ "stitch-lbr", 0, "leave it out: stacks are complete without LBR" },
	{ "asm-raw", 0, USE_ANNOTATE },
	{ "disassembler-style", 'M', USE_ANNOTATE },
	{ "objdump", 0, USE_ANNOTATE },
	{ "prefix", 0, USE_ANNOTATE },
	{ "prefix-strip", 0, USE_ANNOTATE },
	{ "source", 0, "annotations show source lines by default; leave it out" },
	{ "addr2line", 0, "lines are read in process; leave it out" },
	{ "sym-annotate", 0, "press Enter on the function" },
	{ "count-filter", 'f', "use --percent-limit" },
	{ "dump-symtab", 'D', "use 'nm' on the binary" },
	{ "hierarchy", 'H', "press 4 or 5, and Enter to zoom to a thread or a binary" },
	{ "ignore-callees", 0, "press s to sort by total" },
	{ "demangle-kernel", 0, "names are demangled by default; leave it out" },
	{ "force", 0, "leave it out: top reads no recording" },
	{ "raw-trace", 0, "use 'skid record', then 'skid report --raw-trace'" },
	{ "show-on-off-events", 0, "press p to pause, and z to start afresh" },
	{ "switch-on", 0, "press p to pause, and z to start afresh" },
	{ "switch-off", 0, "press p to pause, and z to start afresh" },
	{ "realtime", 'r', AUTOMATIC },
	{ "overwrite", 0, AUTOMATIC },
	{ "num-thread-synthesize", 0, AUTOMATIC },
	{ "proc-map-timeout", 0, "leave it out: skid reads every mapping" },
	{ 0 },
};
