#include <stdio.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/missing_commands.h"

#define COMMAND_ADDRESS(name) &cli_##name##_command,
static const struct cli_command *const commands[] = { CLI_COMMANDS(COMMAND_ADDRESS) NULL };

static void print_commands(FILE *stream)
{
	fputs("usage: skid COMMAND [OPTION...]\n\n", stream);
	for (const struct cli_command *const *command = commands; *command; command++)
		fprintf(stream, "  %-14s%s\n", (*command)->name, (*command)->summary);
	fputs("\n'skid COMMAND --help' describes one.\n", stream);
}

static int run_command(int argc, char **argv)
{
	struct skid_suggestion suggestion = { .word = argv[0] };
	for (const struct cli_command *const *command = commands; *command; command++) {
		if (!strcmp((*command)->name, argv[0]))
			return (*command)->run(argc, argv);
		skid_suggestion_offer(&suggestion, (*command)->name);
	}
	const char *advice = cli_missing_command_advice(argv[0]);
	if (advice)
		return cli_usage_error(
			skid_error_hint(skid_error_new("skid does not have perf's '%s'", argv[0]), "%s", advice));
	if (*argv[0] == '-')
		return cli_usage_error(skid_error_hint(skid_error_new("skid takes no '%s' before the command", argv[0]),
						       "options follow the command; see 'skid help'"));
	struct skid_error *err = skid_error_new("skid has no command '%s'", argv[0]);
	if (suggestion.best)
		return cli_usage_error(skid_error_hint(err, "did you mean '%s'?", suggestion.best));
	return cli_usage_error(skid_error_hint(err, "see 'skid help'"));
}

int main(int argc, char **argv)
{
	/* Scripts pass this to perf. skid never starts a pager. */
	if (argc > 1 && !strcmp(argv[1], "--no-pager")) {
		argc--;
		argv++;
	}
	if (argc < 2) {
		print_commands(stderr);
		return CLI_EXIT_USAGE;
	}
	const char *word = argv[1];
	if (!strcmp(word, "version") || !strcmp(word, "--version") || !strcmp(word, "-v")) {
		if (argc > 2)
			return cli_usage_error(skid_error_hint(skid_error_new("skid version takes no '%s'", argv[2]),
							       "'skid doctor' says what works here"));
		puts("skid " SKID_VERSION);
		return EXIT_SUCCESS;
	}
	if (strcmp(word, "help") && strcmp(word, "--help") && strcmp(word, "-h"))
		return run_command(argc - 1, argv + 1);
	if (argc > 2)
		return run_command(2, (char *[]){ argv[2], (char[]){ "--help" }, NULL });
	print_commands(stdout);
	return EXIT_SUCCESS;
}
