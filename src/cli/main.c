#include "cli/complete.h"
#include "cli/help.h"
#include "cli/messages.h"

/* As in perf, a flag may stand for one of these two commands. */
static const char *command_word(const char *word)
{
	if (!strcmp(word, "--help") || !strcmp(word, "-h"))
		return "help";
	return !strcmp(word, "--version") || !strcmp(word, "-v") ? "version" : word;
}

int main(int argc, char **argv)
{
	/* Scripts pass this to perf. skid never starts a pager. */
	if (argc > 1 && !strcmp(argv[1], "--no-pager")) {
		argc--;
		argv++;
	}
	if (argc < 2) {
		SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
		cli_describe_command(&text, NULL);
		skid_error_free(skid_buf_flush(&text, STDERR_FILENO, "standard error"));
		return CLI_EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--complete"))
		return cli_complete(argc - 2, argv + 2);
	const struct cli_command *command = cli_command_named(NULL, command_word(argv[1]));
	return command ? command->run(argc - 1, argv + 1) : cli_usage_error(cli_unknown_command(argv[1]));
}
