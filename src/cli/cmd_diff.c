#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/stack_options.h"
#include "cli/terminal.h"
#include "render/diff.h"

enum {
	EXIT_REGRESSION = 3,
	MAX_REGRESSIONS_NAMED = 10,
	DEFAULT_NOISE_ROWS = 10,
};

static const double default_tolerance = 5, default_percent_limit = 0.5;

struct settings {
	struct cli_stacks stacks;
	struct skid_diff_style style;
	enum skid_grain grain;
	double fail_above, tolerance, percent_limit; /* Percentages, or NAN. */
	bool json, html, children, self, verbose;
};

static struct skid_error *set_percent(void *field, const char *value)
{
	char *end;
	double percent = strtod(value, &end);
	end += end > value ? strspn(end, " \t\r") : 0;
	end += end > value && *end == '%';
	if (end == value || end[strspn(end, " \t\r")] || !isfinite(percent) || percent < 0)
		return skid_error_hint(skid_error_new("'%s' is not a percentage", value), "write it as in 10 or 2.5%%");
	*(double *)field = percent;
	return NULL;
}

static struct skid_error *set_table(void *field, const char *value)
{
	static const char *const names[] = { [SKID_DIFF_COST] = "cost",
					     [SKID_DIFF_DELTA] = "delta",
					     [SKID_DIFF_DELTA_ABS] = "delta-abs",
					     [SKID_DIFF_RATIO] = "ratio" };
	for (size_t i = 0; i < SKID_COUNT(names); i++) {
		*(enum skid_diff_table *)field = (enum skid_diff_table)i;
		if (!strcasecmp(value, names[i]))
			return NULL;
	}
	return skid_error_hint(skid_error_new("skid cannot compute '%s'", value),
			       "use cost, delta, delta-abs or ratio; perf diff has wdiff and cycles");
}

static struct skid_error *set_grain(void *field, const char *value)
{
	bool symbol = false, dso = false;
	for (const char *word = value + strspn(value, ", "); *word; word += strspn(word, ", ")) {
		size_t length = strcspn(word, ", ");
		bool is_symbol = length >= strlen("sym") && !strncasecmp(word, "symbol", length);
		if (!is_symbol && (length != strlen("dso") || strncasecmp(word, "dso", length) != 0))
			return skid_error_hint(skid_error_new("skid diff cannot pair by '%.*s'", (int)length, word),
					       "the keys are dso and symbol; choose threads with --comms");
		*(is_symbol ? &symbol : &dso) = true;
		word += length;
	}
	*(enum skid_grain *)field = symbol == dso ? SKID_GRAIN_FUNCTION : dso ? SKID_GRAIN_BINARY : SKID_GRAIN_NAME;
	return NULL;
}

#define FIELD(name) offsetof(struct settings, name)
#define INPUT(name) FIELD(stacks.input.name)

/* These come first, so -c and -C mean what they do in perf diff. */
static const struct cli_option options[] = {
	{ "output", 'o', "FILE", "where to write; FILE.html is a differential flame graph", cli_set_string,
	  FIELD(stacks.output) },
	{ "html", 0, NULL, "that graph, whatever the file is called (default: diff.html)", cli_set_true, FIELD(html) },
	{ "json", 0, NULL, "every function, as JSON", cli_set_true, FIELD(json) },
	{ "fail-above", 0, "PCT", "exit with 3 if the total or a function really grew by more than this", set_percent,
	  FIELD(fail_above) },
	{ "tolerance", 0, "PCT", "how far runs differ apart from sampling (default: 5)", set_percent,
	  FIELD(tolerance) },
	{ "children", 0, NULL, "count callees too (the default for --wall recordings)", cli_set_true, FIELD(children) },
	{ "self", 0, NULL, "count only each function's own cost", cli_set_true, FIELD(self) },
	{ "compute", 'c', "HOW", "cost (the default), or perf's delta, delta-abs or ratio", set_table,
	  FIELD(style.table) },
	{ "sort", 's', "KEY,...", "what to pair by: dso, symbol or both (the default)", set_grain, FIELD(grain) },
	{ "event", 'e', "NAME", "the event (default: the first with samples)", cli_set_string, FIELD(stacks.event) },
	{ "percent-limit", 0, "PCT", "list noise down to this share (default: ten rows, down to 0.5)", set_percent,
	  FIELD(percent_limit) },
	{ "baseline-only", 'b', NULL, "leave out what only the new recording has", cli_set_true,
	  FIELD(style.baseline_only) },
	{ "verbose", 'v', NULL, "keep overloads and instances of templates apart", cli_set_true, FIELD(verbose) },
	{ "quiet", 'q', NULL, "print no notes", cli_set_true, INPUT(quiet) },
	{ NULL, 'C', "NAME,...", "the same as --comms", cli_set_string, INPUT(options.selection.comms) },
	{ 0 },
};

static const struct cli_missing_option missing[] = {
	{ "order", 0, "rows are in order of change, and there are two recordings" },
	{ "dump-raw-trace", 'D', "use 'skid script -D'" },
	{ "formula", 'F', "leave it out: the table has both costs" },
	{ "period", 'p', "leave it out: the table has both costs" },
	{ "modules", 'm', "leave it out: modules are always named" },
	{ "field-separator", 't', "use --json" },
	{ "percentage", 0, "leave it out: shares are of the samples that were kept" },
	{ "cycles-hist", 0, "use perf diff" },
	{ "stream", 0, "use perf diff" },
	{ 0 },
};

struct comparison {
	struct skid_input *inputs[2];
	struct skid_analysis analyses[2];
	struct skid_stacks stacks;
	struct skid_diff diff;
	double unsampled_change; /* A percentage. */
	struct skid_notes notes;
};

static void comparison_cleanup(struct comparison *comparison)
{
	skid_diff_cleanup(&comparison->diff);
	skid_stacks_cleanup(&comparison->stacks);
	for (size_t side = 0; side < 2; side++) {
		skid_analysis_cleanup(&comparison->analyses[side]);
		skid_input_free(comparison->inputs[side]);
	}
	skid_notes_cleanup(&comparison->notes);
}

/* Half a recording would pass for a program that got faster, so damage ends the comparison. */
static struct skid_error *read_side(struct comparison *comparison, const struct settings *settings, size_t index)
{
	const char *path = settings->style.paths[index];
	struct cli_stacks own = settings->stacks;
	struct cli_stack_format format = { .name_style = settings->verbose ? SKID_NAME_FULL : SKID_NAME_SHORT,
					   .with_moments = true };
	struct skid_side *side = &comparison->stacks.sides[index];
	side->analysis = &comparison->analyses[index];
	own.input.options.path = path;
	SKID_TRY(cli_input_open(&own.input, &comparison->inputs[index]));
	SKID_AUTO(skid_notes) struct skid_notes notes = { 0 };
	struct skid_error *err = cli_stacks_read(&own, &format, comparison->inputs[index], side, &notes);
	if (err)
		return skid_error_wrap(err, "%s", path);
	skid_input_notes(comparison->inputs[index], &notes);
	for (const struct skid_error *note = notes.first; note; note = note->next)
		skid_notes_add(&comparison->notes, skid_error_wrap(skid_error_copy(note), "%s", path));
	if (!side->analysis->damage && skid_reader_lacks_records(comparison->inputs[index]->reader))
		return skid_error_hint(
			skid_error_new("'%s' is cut short or unfinished, and would pass for a faster program", path),
			"record it again; to compare what it holds, 'skid convert' it first");
	if (!side->analysis->damage && !skid_side_series(side)->kept.samples)
		return skid_error_hint(skid_error_new("'%s' has no samples to compare", path),
				       "record for longer, or select more of it");
	return SKID_TAKE(side->analysis->damage);
}

static bool count_alike(const struct skid_side *old, const struct skid_side *new)
{
	const struct skid_attr *a = &skid_side_series(old)->events.items[0]->attr;
	const struct skid_attr *b = &skid_side_series(new)->events.items[0]->attr;
	if (skid_side_counts_time(old) && skid_side_counts_time(new))
		return skid_side_is_wall(old) == skid_side_is_wall(new);
	return !strcmp(skid_side_series(old)->name, skid_side_series(new)->name) ||
	       (a->type == b->type && a->config == b->config && a->type <= PERF_TYPE_SOFTWARE);
}

/* Looks through the new recording's events if its first is not the old one's. */
static struct skid_error *match_events(struct comparison *comparison)
{
	struct skid_side *old = &comparison->stacks.sides[0], *new = &comparison->stacks.sides[1];
	const char *names[] = { skid_side_series(old)->name, skid_side_series(new)->name };
	for (size_t next = 0; !count_alike(old, new) || !skid_side_series(new)->kept.samples; new->section = next++) {
		if (next == new->analysis->sections.list.count)
			return skid_error_hint(
				skid_error_new("'%s' cannot be compared with '%s'", names[0], names[1]),
				"record both with the same -e, or choose an event that both have with -e");
	}
	uint64_t differing =
		skid_side_series(old)->events.items[0]->attr.flags ^ skid_side_series(new)->events.items[0]->attr.flags;
	if (differing & (SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_EXCLUDE_USER))
		skid_notes_add(
			&comparison->notes,
			skid_error_hint(
				skid_error_new("only one of the recordings sampled the %s, so the totals are not alike",
					       differing & SKID_ATTR_EXCLUDE_KERNEL ? "kernel" : "program itself"),
				"record both as the same user, with the same event"));
	return NULL;
}

static struct skid_error *compare(struct comparison *comparison, const struct settings *settings)
{
	for (size_t side = 0; side < 2; side++)
		SKID_TRY(read_side(comparison, settings, side));
	SKID_TRY(match_events(comparison));
	SKID_TRY(skid_stacks_label(&comparison->stacks, SKID_ROOTS_NONE, settings->grain));
	/* A limit below the default tolerance could never be seen to be passed. fmin() passes over a NAN. */
	double tolerance =
		isnan(settings->tolerance) ? fmin(default_tolerance, settings->fail_above) : settings->tolerance;
	bool children = settings->children || (!settings->self && skid_side_is_wall(comparison->stacks.sides));
	SKID_TRY(skid_diff_build(&comparison->diff, &comparison->stacks,
				 (struct skid_diff_options){ children, tolerance / 100 }));

	/* Time with no samples cannot be selected from. */
	if (!memcmp(&settings->stacks.input.options.selection, &(struct skid_selection_options){ 0 },
		    sizeof(struct skid_selection_options)))
		comparison->unsampled_change = skid_diff_unsampled_change(&comparison->diff);
	if (comparison->unsampled_change != 0)
		skid_notes_add(
			&comparison->notes,
			skid_error_hint(skid_error_new("time in the kernel, which no row shows, changed the CPU time "
						       "by %+.1f%%",
						       comparison->unsampled_change),
					"record both as root to see where"));

	struct skid_diff_style style = settings->style;
	SKID_AUTO(cli_output) struct skid_view_output out = { -1, .notes = &comparison->notes };
	SKID_TRY(cli_output_open(&out, settings->stacks.output,
				 (const char *[]){ style.paths[0], style.paths[1], NULL }));
	style.by_binary = settings->grain == SKID_GRAIN_BINARY;
	style.colour = isatty(out.fd) && cli_terminal_has_colour();
	style.min_percent = !isnan(settings->percent_limit) ? settings->percent_limit
			    : style.table == SKID_DIFF_COST ? default_percent_limit
							    : 0;
	style.max_noise = isnan(settings->percent_limit) ? DEFAULT_NOISE_ROWS : SIZE_MAX;
	if (settings->html)
		return skid_diff_page_write(&comparison->stacks, &comparison->diff, &out);
	return (settings->json ? skid_diff_json_write : skid_diff_text_write)(&comparison->diff, &style, &out);
}

static void add_regression(struct skid_buf *out, const char *name, const struct skid_change *change)
{
	skid_buf_printf(out, "%s%s ", out->size ? ", " : "", name);
	skid_print_change(out, change);
}

static int check_limit(const struct comparison *comparison, double limit)
{
	const struct skid_diff *diff = &comparison->diff;
	SKID_AUTO(skid_buf) struct skid_buf names = { 0 };
	size_t count = skid_diff_is_regression(diff, &diff->whole, limit);
	if (count)
		add_regression(&names, "the total", &diff->whole);
	if (comparison->unsampled_change > limit)
		skid_buf_printf(&names, "%sthe CPU time %+.1f%% by time in the kernel", count++ ? ", " : "",
				comparison->unsampled_change);
	SKID_VEC_EACH(row, &diff->rows) {
		const struct skid_change *change = skid_diff_row_change(diff, row);
		if (skid_diff_is_regression(diff, change, limit) && count++ < MAX_REGRESSIONS_NAMED)
			add_regression(&names, diff->stacks->labels.items[row->label].name, change);
	}
	if (count)
		fprintf(stderr, "skid: cost grew by more than %g%%: %s%s\n", limit, skid_buf_string(&names),
			count > MAX_REGRESSIONS_NAMED ? ", and more" : "");
	return count ? EXIT_REGRESSION : EXIT_SUCCESS;
}

static struct skid_error *check_usage(struct settings *settings, char **words)
{
	const char **output = &settings->stacks.output, *ending = strrchr(*output ?: "", '.') ?: "";
	if (words[0] && words[1] && words[2])
		return skid_error_hint(skid_error_new("skid diff compares two recordings"),
				       "run it once for each pair");
	if (settings->stacks.input.options.path)
		return skid_error_hint(skid_error_new("skid diff takes no -i"), "write 'skid diff OLD NEW'");
	if (*output && isdigit((unsigned char)**output) && !(*output)[1])
		return skid_error_hint(skid_error_new("skid diff does not have perf's -o %s", *output),
				       "-o names the output file; rows are in order of change");
	if (!strcasecmp(ending, ".svg"))
		return skid_error_hint(skid_error_new("skid diff draws no SVG"), "use -o diff.html");
	settings->html |= !settings->json && (!strcasecmp(ending, ".html") || !strcasecmp(ending, ".htm"));
	settings->json |= !settings->html && !strcasecmp(ending, ".json");
	if (settings->html + settings->json + (settings->style.table != SKID_DIFF_COST) > 1)
		return skid_error_new("choose one of JSON, HTML and -c");
	if ((settings->html || settings->json) && !isnan(settings->percent_limit))
		return skid_error_hint(skid_error_new("--percent-limit shortens the text table only"),
				       "leave it out: JSON and HTML have every function");
	if (settings->children && settings->self)
		return skid_error_new("choose one of --children and --self");
	*output = *output ?: settings->html ? "diff.html" : NULL;
	/* As in perf, a single file is the new one. */
	settings->style.paths[0] = words[0] && words[1] ? words[0] : "perf.data.old";
	settings->style.paths[1] = !words[0] ? "perf.data" : words[1] ?: words[0];
	return NULL;
}

static int run(int argc, char **argv)
{
	struct settings settings = { .stacks.max_frames = SKID_MAX_STACK_FRAMES,
				     .grain = SKID_GRAIN_FUNCTION,
				     .fail_above = NAN,
				     .tolerance = NAN,
				     .percent_limit = NAN };
	struct skid_error *err = check_usage(&settings, cli_parse(&cli_diff_command, argc, argv, &settings));
	if (err)
		return cli_usage_error(err);
	SKID_AUTO(comparison) struct comparison comparison = { .stacks.side_count = 2 };
	err = compare(&comparison, &settings);
	if (err && err->errnum == EPIPE) {
		skid_error_free(err);
		return 128 + SIGPIPE;
	}
	if (!settings.stacks.input.quiet) {
		if (!err && settings.html)
			cli_say_written("differential flame graph", settings.stacks.output);
		cli_print_notes(&comparison.notes);
	}
	return err || isnan(settings.fail_above) ? cli_finish(err) : check_limit(&comparison, settings.fail_above);
}

const struct cli_command cli_diff_command = {
	.name = "diff",
	.summary = "compare what each function costs in two recordings",
	.usage = "[[OLD] NEW]",
	.examples = "  skid diff                        the last two recordings: perf.data.old and perf.data\n"
		    "  skid diff main.data change.data -o diff.html\n"
		    "  skid diff main.data change.data --fail-above 10\n",
	.groups = (const struct cli_group[]){ { options, 0 },
					      { cli_dsos_letter_option, FIELD(stacks.input) },
					      { cli_stack_options, FIELD(stacks) },
					      { cli_input_options, FIELD(stacks.input) },
					      { cli_selection_options, FIELD(stacks.input) },
					      { cli_symbol_options, FIELD(stacks.input) },
					      { 0 } },
	.missing = missing,
	.run = run,
};
