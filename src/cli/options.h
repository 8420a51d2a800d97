/* options.h: command lines from tables. Parsing and help both read the same rows. */
#pragma once

#include "base/error.h"

struct cli_option {
	const char *name; /* NULL for one that has only a letter. */
	char letter;
	const char *value; /* Its name in help. NULL for a flag; in brackets if it may be left out. */
	const char *help; /* NULL hides an alias. */
	/* Stores @value (NULL if there is none) in @field, which is the group's settings plus `offset`. */
	struct skid_error *(*set)(void *field, const char *value);
	size_t offset;
};

/** A perf option that skid lacks. It is refused, with this advice, and never ignored. */
struct cli_missing_option {
	const char *name;
	char letter;
	const char *advice;
};

/** Rows that fill one struct, which lies at `offset` in the command's settings. Commands share groups. */
struct cli_group {
	const struct cli_option *options; /* Ends with a zeroed row. */
	size_t offset;
};

struct cli_command {
	const char *name, *summary;
	const char *usage; /* What follows the options. NULL if nothing may. */
	const char *examples; /* Whole lines. */
	const struct cli_group *groups; /* Ends with a zeroed row, as does `missing`, which may be NULL. */
	const struct cli_missing_option *missing;
	const struct cli_command *const *subcommands; /* Named like "mem record". Ends with NULL; may be NULL. */
	bool runs_program; /* Options end at the first other word. */
	int (*run)(int argc, char **argv); /* argv[0] is the command's name. Gives the exit status. */
};

/** @commands ends with NULL, or is NULL. */
#define CLI_EACH_COMMAND(command, commands) \
	for (const struct cli_command *const *(command) = (commands); (command) && *(command); (command)++)

#define CLI_EACH_OPTION(option, command) \
	for (const struct cli_group *group_ = (command)->groups; group_ && group_->options; group_++) \
		for (const struct cli_option *(option) = group_->options; (option)->set; (option)++)

/** A letter belongs to the first row that has it. */
bool cli_owns_letter(const struct cli_command *command, const struct cli_option *option);
/** Whether --no-NAME undoes it. */
bool cli_has_negation(const struct cli_option *option);

static inline bool cli_value_is_optional(const struct cli_option *option)
{
	return option->value && *option->value == '[';
}

/* Setters for common fields. A flag NAME with cli_set_true also takes --no-NAME. */
struct skid_error *cli_set_true(void *field, const char *value); /* bool */
struct skid_error *cli_set_false(void *field, const char *value); /* bool */
struct skid_error *cli_set_string(void *field, const char *value); /* const char * */
struct skid_error *cli_set_u64(void *field, const char *value); /* uint64_t */
struct skid_error *cli_set_unsigned(void *field, const char *value); /* unsigned */
struct skid_error *cli_set_percent(void *field, const char *value); /* double */
struct skid_error *cli_set_percentage(void *field, const char *value); /* bool: "relative", not "absolute" */

/**
 * Applies the options in @argv to @settings. Gives the remaining words, NULL-terminated.
 * Exits after printing help or a usage error.
 */
char **cli_parse(const struct cli_command *command, int argc, char **argv, void *settings);
