#include <errno.h>

#include "cli/commands.h"
#include "cli/help.h"
#include "cli/messages.h"

struct settings {
	bool all, man, roff;
};

static const struct cli_option options[] = {
	{ "all", 'a', NULL, "list every command and subcommand, one a line", cli_set_true,
	  offsetof(struct settings, all) },
	{ "man", 'm', NULL, "show the installed man page", cli_set_true, offsetof(struct settings, man) },
	{ "roff", 0, NULL, "print the man page's source", cli_set_true, offsetof(struct settings, roff) },
	{ 0 },
};

static const struct cli_missing_option missing[] = {
	{ "info", 'i', "use --man" },
	{ "web", 'w', "use --man" },
	{ 0 },
};

static void add_names(struct skid_buf *out, const struct cli_command *const *commands)
{
	CLI_EACH_COMMAND(command, commands) {
		skid_buf_printf(out, "%s\n", (*command)->name);
		add_names(out, (*command)->subcommands);
	}
}

static struct skid_error *run_man(const struct cli_command *command)
{
	SKID_AUTO(skid_buf) struct skid_buf page = { 0 };
	skid_buf_printf(&page, "skid%s%s", command ? "-" : "", command ? command->name : "");
	for (char *space; (space = strchr(skid_buf_string(&page), ' '));)
		*space = '-';
	execlp("man", "man", skid_buf_string(&page), NULL);
	return skid_error_hint(skid_error_os(errno, "cannot run man"), "leave out --man");
}

static int run(int argc, char **argv)
{
	struct settings settings = { 0 };
	const struct cli_command *command = NULL;
	for (char **word = cli_parse(&cli_help_command, argc, argv, &settings); *word; word++) {
		const struct cli_command *parent = command;
		if (!(command = cli_command_named(parent, *word)))
			return cli_usage_error(
				parent ? skid_error_new("skid %s has no subcommand '%s'", parent->name, *word)
				       : cli_unknown_command(*word));
	}
	if (settings.man)
		return cli_finish(run_man(command));
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	if (settings.all)
		add_names(&out, cli_commands);
	else
		(settings.roff ? cli_write_manual : cli_describe_command)(&out, command);
	return cli_finish(skid_buf_flush(&out, STDOUT_FILENO, "standard output"));
}

const struct cli_command cli_help_command = {
	.name = "help",
	.summary = "describe a command",
	.usage = "[NAME...]",
	.examples = "  skid help record\n"
		    "  skid help --man mem report\n",
	.groups = (const struct cli_group[]){ { options, 0 }, { 0 } },
	.missing = missing,
	.run = run,
};
