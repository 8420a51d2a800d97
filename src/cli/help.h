/* help.h: what skid says about itself. --help, the man pages and the shells' completions all read the command tables.
 */
#pragma once

#include "base/buf.h"
#include "cli/options.h"

/** Ends with NULL. */
extern const struct cli_command *const cli_commands[];

/** The command, or with a @parent its subcommand, that @word names; or NULL. */
const struct cli_command *cli_command_named(const struct cli_command *parent, const char *word);

/** Its last word: "record" for "mem record". */
const char *cli_command_word(const struct cli_command *command);

/** An error that says what to use in place of @word, which is no command. */
SKID_MUST_USE struct skid_error *cli_unknown_command(const char *word);

/** Appends what follows the command's name in its synopsis. */
void cli_describe_usage(struct skid_buf *out, const struct cli_command *command);

/** Appends "-o, --output FILE" or the like. */
void cli_describe_option(struct skid_buf *out, const struct cli_command *command, const struct cli_option *option);

/** Appends --help, or the list of commands if @command is NULL. */
void cli_describe_command(struct skid_buf *out, const struct cli_command *command);

/** Prints that, and gives the exit status. */
int cli_print_help(const struct cli_command *command);

/** Appends the source of a man page: skid(1) if @command is NULL. */
void cli_write_manual(struct skid_buf *out, const struct cli_command *command);

/** What a man page adds to --help. */
struct cli_description {
	const char *command;
	const char *pages; /* Those under docs/ that say more. */
	const char *text;
};

/** NULL if there is none. */
const struct cli_description *cli_description_of(const char *command);
