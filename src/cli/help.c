#include "cli/help.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/missing_commands.h"

enum {
	HELP_COLUMN = 30
};

#define COMMAND_ADDRESS(name) &cli_##name##_command,
const struct cli_command *const cli_commands[] = { CLI_COMMANDS(COMMAND_ADDRESS) NULL };

const char *cli_command_word(const struct cli_command *command)
{
	const char *space = strrchr(command->name, ' ');
	return space ? space + 1 : command->name;
}

const struct cli_command *cli_command_named(const struct cli_command *parent, const char *word)
{
	CLI_EACH_COMMAND(command, parent ? parent->subcommands : cli_commands) {
		if (!strcmp(cli_command_word(*command), word))
			return *command;
	}
	return NULL;
}

struct skid_error *cli_unknown_command(const char *word)
{
	const char *advice = cli_missing_command_advice(word);
	if (advice)
		return skid_error_hint(skid_error_new("skid does not have perf's '%s'", word), "%s", advice);
	if (*word == '-')
		return skid_error_hint(skid_error_new("skid takes no '%s' before the command", word),
				       "options follow the command; see 'skid help'");
	struct skid_suggestion suggestion = { .word = word };
	CLI_EACH_COMMAND(command, cli_commands)
		skid_suggestion_offer(&suggestion, (*command)->name);
	struct skid_error *err = skid_error_new("skid has no command '%s'", word);
	return suggestion.best ? skid_error_hint(err, "did you mean '%s'?", suggestion.best)
			       : skid_error_hint(err, "see 'skid help'");
}

void cli_describe_usage(struct skid_buf *out, const struct cli_command *command)
{
	CLI_EACH_COMMAND(each, command->subcommands)
		skid_buf_printf(out, "%s%c", cli_command_word(*each), each[1] ? '|' : ' ');
	skid_buf_puts(out, "[OPTION...]");
	if (command->usage)
		skid_buf_printf(out, " %s", command->usage);
}

void cli_describe_option(struct skid_buf *out, const struct cli_command *command, const struct cli_option *option)
{
	if (cli_owns_letter(command, option))
		skid_buf_printf(out, "-%c%s", option->letter, option->name ? ", " : "");
	if (option->name)
		skid_buf_printf(out, "--%s", option->name);
	if (cli_value_is_optional(option))
		skid_buf_printf(out, "[%s%s", option->name ? "=" : "", option->value + 1);
	else if (option->value)
		skid_buf_printf(out, " %s", option->value);
}

static void add_option(struct skid_buf *out, const struct cli_command *command, const struct cli_option *option)
{
	size_t start = out->size;
	skid_buf_puts(out, cli_owns_letter(command, option) ? "  " : "      ");
	cli_describe_option(out, command, option);
	int width = (int)(out->size - start);
	if (width >= HELP_COLUMN - 1)
		skid_buf_printf(out, "\n%*s%s\n", HELP_COLUMN, "", option->help);
	else
		skid_buf_printf(out, "%*s%s\n", HELP_COLUMN - width, "", option->help);
}

static void add_commands(struct skid_buf *out, const struct cli_command *const *commands)
{
	CLI_EACH_COMMAND(command, commands)
		skid_buf_printf(out, "  %-14s%s\n", cli_command_word(*command), (*command)->summary);
}

void cli_describe_command(struct skid_buf *out, const struct cli_command *command)
{
	if (!command) {
		skid_buf_puts(out, "usage: skid COMMAND [OPTION...]\n\n");
		add_commands(out, cli_commands);
		skid_buf_puts(
			out,
			"\n'skid help COMMAND' describes one. To begin: 'skid record -- ./app', then 'skid report'.\n");
		return;
	}
	skid_buf_printf(out, "skid %s: %s\n\nusage: skid %s ", command->name, command->summary, command->name);
	cli_describe_usage(out, command);
	skid_buf_puts(out, "\n\n");
	add_commands(out, command->subcommands);
	skid_buf_puts(out, command->subcommands ? "\nEach has its own --help.\n" : "");
	CLI_EACH_OPTION(option, command) {
		if (option->help)
			add_option(out, command, option);
	}
	if (command->examples)
		skid_buf_printf(out, "\nexamples:\n%s", command->examples);
}

int cli_print_help(const struct cli_command *command)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	cli_describe_command(&out, command);
	return cli_finish(skid_buf_flush(&out, STDOUT_FILENO, "standard output"));
}
