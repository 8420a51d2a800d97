/* manual.c: man pages, in roff's man macros. */
#include <ctype.h>

#include "cli/help.h"

/* Appends @length bytes so that roff shows them as they are, and they can be pasted into a shell. */
static void add_part(struct skid_buf *out, const char *text, size_t length)
{
	static const char *const escapes[128] = {
		['\\'] = "\\e",	 ['-'] = "\\-",	  ['\''] = "\\(aq", ['`'] = "\\(ga",
		['^'] = "\\(ha", ['~'] = "\\(ti", ['|'] = "|\\:",
	};
	for (size_t i = 0; i < length; i++) {
		unsigned char character = text[i];
		if (character == '.' && (!i || text[i - 1] == '\n'))
			skid_buf_puts(out, "\\&");
		if (character < SKID_COUNT(escapes) && escapes[character])
			skid_buf_puts(out, escapes[character]);
		else
			skid_buf_putc(out, text[i]);
	}
}

static void add_text(struct skid_buf *out, const char *before, const char *text, const char *after)
{
	skid_buf_puts(out, before);
	add_part(out, text, strlen(text));
	skid_buf_puts(out, after);
}

static void add_page_name(struct skid_buf *out, const struct cli_command *command, bool upper)
{
	skid_buf_puts(out, upper ? "SKID" : "skid");
	skid_buf_puts(out, command ? "\\-" : "");
	for (const char *at = command ? command->name : ""; *at; at++) {
		if (*at == ' ' || *at == '-')
			skid_buf_puts(out, "\\-");
		else
			skid_buf_putc(out, (char)(upper ? toupper(*at) : *at));
	}
}

static void add_commands(struct skid_buf *out, const struct cli_command *const *commands)
{
	skid_buf_puts(out, commands ? ".SH COMMANDS\n" : "");
	CLI_EACH_COMMAND(command, commands) {
		skid_buf_puts(out, ".TP\n\\fB");
		add_page_name(out, *command, false);
		add_text(out, "\\fR(1)\n", (*command)->summary, "\n");
	}
}

static void add_options(struct skid_buf *out, const struct cli_command *command)
{
	skid_buf_puts(out, ".SH OPTIONS\n");
	CLI_EACH_OPTION(option, command) {
		if (!option->help)
			continue;
		SKID_AUTO(skid_buf) struct skid_buf spelling = { 0 };
		cli_describe_option(&spelling, command, option);
		add_text(out, ".TP\n\\fB", skid_buf_string(&spelling), "\\fR\n");
		add_text(out, "", option->help, "\n");
	}
	skid_buf_puts(out, ".TP\n\\fB\\-h, \\-\\-help\\fR\nlist the options\n");
}

/* Neighbours with the same advice share an entry. */
static void add_missing_options(struct skid_buf *out, const struct cli_missing_option *missing)
{
	if (!missing)
		return;
	skid_buf_puts(out, ".SH \"OPTIONS OF PERF THAT ARE REFUSED\"\n");
	for (const struct cli_missing_option *row = missing; row->advice; row++) {
		bool continues = row > missing && !strcmp(row[-1].advice, row->advice);
		skid_buf_puts(out, continues ? ", " : ".TP\n");
		if (row->letter)
			skid_buf_printf(out, "\\fB\\-%c\\fR%s", row->letter, row->name ? ", " : "");
		if (row->name)
			add_text(out, "\\fB\\-\\-", row->name, "\\fR");
		if (!row[1].advice || strcmp(row[1].advice, row->advice) != 0)
			add_text(out, "\n", row->advice, "\n");
	}
}

/* Examples are indented by two spaces. A line that is not, such as "fields:", heads what follows. */
static void add_examples(struct skid_buf *out, const char *examples)
{
	skid_buf_puts(out, ".SH EXAMPLES\n.nf\n");
	for (const char *line = examples; *line; line += *line == '\n') {
		line += strncmp(line, "  ", 2) ? 0 : 2;
		size_t length = strcspn(line, "\n");
		add_part(out, line, length);
		skid_buf_putc(out, '\n');
		line += length;
	}
	skid_buf_puts(out, ".fi\n");
}

static void add_overview(struct skid_buf *out)
{
	static const char *const variables[][2] = {
		{ "DEBUGINFOD_URLS", "servers from which to fetch debug files" },
		{ "NO_COLOR", "if it is set, a terminal gets no colour" },
		{ "PERF_BUILDID_DIR", "perf's cache of binaries, which is read (default: ~/.debug)" },
		{ "SKID_EVENTS_DIR", "vendor JSON events and metrics" },
		{ "XDG_CACHE_HOME", "the folder in which skid keeps its cache of names (default: ~/.cache)" },
	};
	add_commands(out, cli_commands);
	skid_buf_puts(out, ".SH ENVIRONMENT\n");
	for (size_t i = 0; i < SKID_COUNT(variables); i++) {
		add_text(out, ".TP\n.B ", variables[i][0], "\n");
		add_text(out, "", variables[i][1], "\n");
	}
	skid_buf_puts(out, ".SH \"EXIT STATUS\"\n0 for success, 1 for a failure, and 2 for a wrong command line.\n"
			   "A command that runs a program gives that program's status.\n");
	add_examples(out, "  skid record -- ./app\n  skid report\n");
}

void cli_write_manual(struct skid_buf *out, const struct cli_command *command)
{
	skid_buf_puts(out, ".TH ");
	add_page_name(out, command, true);
	skid_buf_puts(out, " 1 \"\" \"skid " SKID_VERSION "\" \"skid manual\"\n.nh\n.ad l\n.SH NAME\n");
	add_page_name(out, command, false);
	add_text(out, " \\- ", command ? command->summary : "a Linux profiler that speaks perf's commands and files",
		 "\n");

	SKID_AUTO(skid_buf) struct skid_buf usage = { 0 };
	if (command)
		cli_describe_usage(&usage, command);
	add_text(out, command ? ".SH SYNOPSIS\n.B skid " : ".SH SYNOPSIS\n.B skid", command ? command->name : "", "\n");
	add_text(out, "", command ? skid_buf_string(&usage) : "COMMAND [OPTION...]", "\n");
	const struct cli_description *description = cli_description_of(command ? command->name : "");
	if (description)
		add_text(out, ".SH DESCRIPTION\n", description->text, "\n");

	if (command) {
		add_commands(out, command->subcommands);
		add_options(out, command);
		if (command->examples)
			add_examples(out, command->examples);
		add_missing_options(out, command->missing);
	} else {
		add_overview(out);
	}
	skid_buf_printf(out, ".SH \"SEE ALSO\"\n.BR %s\n", command ? "skid (1)" : "libskid (3)");
	if (description)
		add_text(out, ".PP\nThe manual, which is installed in share/doc/skid: ", description->pages, "\n");
}
