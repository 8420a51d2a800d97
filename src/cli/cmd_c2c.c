#include <strings.h>

#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/memory_commands.h"
#include "cli/progress.h"
#include "cli/record_options.h"
#include "render/contention.h"

#define LOCAL (1U << SKID_TOUCH_LOCAL_HITM)
#define REMOTE (1U << SKID_TOUCH_REMOTE_HITM)
#define PEER (1U << SKID_TOUCH_PEER)

struct settings {
	struct cli_input input;
	struct skid_contention_options options;
	struct skid_contention_style style;
	bool stdio, full_names;
};

enum {
	CHOICES = 4
};

struct choice {
	const char *word;
	unsigned bits;
};

static struct skid_error *set_bits(unsigned *field, const char *value, const struct choice choices[CHOICES])
{
	*field = 0;
	for (size_t length; *(value += strspn(value, ", ")) || !*field; value += length) {
		length = strcspn(value, ", ");
		size_t i = 0;
		while (i < CHOICES &&
		       (strlen(choices[i].word) != length || strncasecmp(choices[i].word, value, length) != 0))
			i++;
		if (i == CHOICES)
			return skid_error_new("'%.*s' is not %s, %s, %s or %s", (int)length, value, choices[0].word,
					      choices[1].word, choices[2].word, choices[3].word);
		*field |= choices[i].bits;
	}
	return NULL;
}

static struct skid_error *set_coalesce(void *field, const char *value)
{
	static const struct choice keys[CHOICES] = {
		{ "pid", SKID_BY_PROCESS },
		{ "tid", SKID_BY_THREAD },
		{ "iaddr", SKID_BY_INSTRUCTION },
		{ "dso", SKID_BY_BINARY },
	};
	return set_bits(field, value, keys);
}

static struct skid_error *set_display(void *field, const char *value)
{
	static const struct choice kinds[CHOICES] = {
		{ "tot", LOCAL | REMOTE },
		{ "lcl", LOCAL },
		{ "rmt", REMOTE },
		{ "peer", PEER },
	};
	return set_bits(field, value, kinds);
}

#define FIELD(name) offsetof(struct settings, name)

static const struct cli_option options[] = {
	{ "coalesce", 'c', "KEY,...", "a row for each offset and: pid, tid, iaddr (default), dso", set_coalesce,
	  FIELD(options.coalesce) },
	{ "display", 'd', "KIND", "rank by HITMs (tot, lcl, rmt) or peer loads (default: all)", set_display,
	  FIELD(options.ranked) },
	{ "double-cl", 0, NULL, "treat adjacent pairs of lines as one", cli_set_true, FIELD(options.double_lines) },
	{ "show-all", 0, NULL, "also lines with under 0.1% of the contention", cli_set_true, FIELD(options.show_all) },
	{ "stats", 0, NULL, "only the totals", cli_set_true, FIELD(style.only_totals) },
	{ "json", 0, NULL, "print JSON", cli_set_true, FIELD(style.json) },
	{ "no-source", 0, NULL, "leave out source lines", cli_set_true, FIELD(style.no_source) },
	{ "full-symbols", 0, NULL, "names with their parameters", cli_set_true, FIELD(full_names) },
	{ "quiet", 'q', NULL, "no notes", cli_set_true, FIELD(input.quiet) },
	{ "stdio", 0, NULL, NULL, cli_set_true, FIELD(stdio) },
	{ 0 },
};

static const struct cli_missing_option missing[] = {
	{ "call-graph", 'g', "use 'skid mem report -s dcacheline,sym -g' for the callers" },
	{ "stitch-lbr", 0, "use 'skid mem report -s dcacheline,sym -g --stitch-lbr'" },
	{ "node-info", 'N', "--json lists the CPUs of each row, and 'skid report --header -I' their nodes" },
	{ "verbose", 'v', "use --full-symbols or --json" },
	{ 0 },
};

static struct skid_error *report(void *context, struct skid_input *input, struct skid_notes *notes)
{
	const struct settings *settings = context;
	SKID_AUTO(skid_contention) struct skid_contention contention = { 0 };
	SKID_TRY(skid_contention_find(&contention, input, &settings->options, notes));
	cli_progress_clear();
	SKID_TRY(skid_contention_print(&contention, input->symbolizer, &settings->style, STDOUT_FILENO));
	return SKID_TAKE(contention.damage);
}

static int run_record(int argc, char **argv);
static int run_report(int argc, char **argv);

static const struct cli_command record_command = {
	.name = "c2c record",
	.summary = "sample loads and stores with their addresses and snoop results",
	.usage = "[--] [COMMAND [ARGUMENT...]]",
	.examples = "  skid c2c record ./app\n"
		    "  skid c2c record -a -- sleep 5\n",
	.groups = cli_memory_record_groups,
	.missing = cli_record_missing,
	.runs_program = true,
	.run = run_record,
};

/* Earlier groups win a letter, so -c is perf's --coalesce. */
static const struct cli_command report_command = {
	.name = "c2c report",
	.summary = "rank contended cache lines, and tell false sharing from true",
	.examples = "  skid c2c report\n"
		    "  skid c2c report -c tid,iaddr --show-all\n",
	.groups = (const struct cli_group[]){ { cli_input_options, FIELD(input) },
					      { options, 0 },
					      { cli_selection_options, FIELD(input) },
					      { cli_symbol_options, FIELD(input) },
					      { 0 } },
	.missing = missing,
	.run = run_report,
};

static int run_record(int argc, char **argv)
{
	return cli_run_record(&record_command, SKID_MEMORY_CONTENTION, argc, argv);
}

static int run_report(int argc, char **argv)
{
	struct settings settings = { .options = { .coalesce = SKID_BY_INSTRUCTION, .ranked = LOCAL | REMOTE | PEER } };
	cli_parse(&report_command, argc, argv, &settings);
	settings.style.names = settings.full_names   ? SKID_NAME_FULL
			       : settings.style.json ? SKID_NAME_PERF
						     : SKID_NAME_SHORT;
	return cli_with_input(&settings.input, report, &settings);
}

static int run(int argc, char **argv)
{
	return cli_record_or_report(&cli_c2c_command, argc, argv);
}

const struct cli_command cli_c2c_command = {
	.name = "c2c",
	.summary = "find the cache lines that threads fight over",
	.examples = "  skid c2c record ./app\n"
		    "  skid c2c report\n",
	.subcommands = (const struct cli_command *const[]){ &record_command, &report_command, NULL },
	.run = run,
};
