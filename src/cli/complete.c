#include "cli/complete.h"

#include <fnmatch.h>

#include "analyse/columns.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "event/branch.h"
#include "render/script_fields.h"

void cli_offer(struct cli_completion *completion, const char *name, const char *description)
{
	/* Names may come from a vendor's file, and go onto a command line. Those of templates have spaces or brackets.
	 */
	if (!skid_starts_with(name, completion->stem) || name[skid_printable_prefix(name)] ||
	    strpbrk(name, " \"'`$&;<>()[]{}|*?!#\\"))
		return;
	skid_buf_add(&completion->out, completion->word, completion->stem - completion->word);
	skid_buf_printf(&completion->out, "%s\t", name);
	skid_buf_name(&completion->out, description ?: "");
	skid_buf_putc(&completion->out, '\n');
}

static void offer_column(void *completion, const char *name, const char *help)
{
	cli_offer(completion, name, help);
}

static void offer_columns(struct cli_completion *completion)
{
	skid_columns_each_name(offer_column, completion);
}

static void offer_script_fields(struct cli_completion *completion)
{
	for (enum skid_script_field field = 0; field < SKID_F_COUNT; field++)
		cli_offer(completion, skid_script_field_name(field), NULL);
}

static void offer_branch_types(struct cli_completion *completion)
{
	for (unsigned bit = 0; skid_branch_type_name(bit); bit++)
		cli_offer(completion, skid_branch_type_name(bit), NULL);
}

/* The first row that matches an option says what its value can be. Tests pass each word to the option. */
static const struct values {
	const char *pattern; /* For "COMMAND --OPTION VALUE", as --help spells them. */
	const char *words; /* Parted by spaces. */
	void (*offer)(struct cli_completion *completion);
	const char *answer; /* If it is not "words". */
} values[] = {
	{ "* FILE", .answer = "files" },
	{ "* PROGRAM", .answer = "files" },
	{ "* DIR", .answer = "folders" },
	{ "* FOLDER", .answer = "folders" },
	{ "* EVENTS", .offer = cli_offer_events },
	{ "flame --event *", .offer = cli_offer_events },
	{ "* --metrics *", .offer = cli_offer_metrics },
	{ "* PIDS", .offer = cli_offer_processes },
	{ "script --fields *", .offer = offer_script_fields },
	{ "diff --sort *", .words = "dso symbol" },
	{ "diff --compute *", .words = "cost delta delta-abs ratio" },
	{ "c2c report --coalesce *", .words = "pid tid iaddr dso" },
	{ "c2c report --display *", .words = "tot lcl rmt peer" },
	{ "top --sort *", .words = "sym dso comm tid tgid" },
	{ "persist add --call-graph *", .words = "fp none" },
	{ "persist follow --fields *", .offer = offer_script_fields },
	{ "* KEY,...", .offer = offer_columns },
	{ "* --branch-filter *", .offer = offer_branch_types },
	{ "* --call-graph HOW", .words = "dwarf fp lbr none" },
	{ "* --call-graph \\[HOW]",
	  .words = "graph fractal flat folded none caller callee function address percent period count" },
	{ "* --clockid *", .words = "monotonic monotonic_raw realtime boottime tai" },
	{ "* --disassembler-style *", .words = "att intel" },
	{ "* --percent-type *", .words = "local-period local-hits global-period global-hits" },
	{ "* --percentage *", .words = "absolute relative" },
	{ "* --type KIND", .words = "load store" },
	{ "export --format *", .words = "folded pprof firefox speedscope" },
};

static void offer_words(struct cli_completion *completion, const char *words)
{
	SKID_AUTO(skid_heap) char *copy = strdup(words);
	for (char *rest = copy; rest;)
		cli_offer(completion, strsep(&rest, " "), NULL);
}

/* In a list, only what follows the last comma or brace, and any sign, is completed. */
static void skip_to_last_item(struct cli_completion *completion)
{
	for (const char *at = completion->stem; *at; at++)
		completion->stem = *at == ',' || *at == '{' ? at + 1 : completion->stem;
	completion->stem += *completion->stem == '+' || *completion->stem == '-';
}

static void complete_value(struct cli_completion *completion, const struct cli_command *command,
			   const struct cli_option *option)
{
	SKID_AUTO(skid_buf) struct skid_buf key = { 0 };
	skid_buf_printf(&key, "%s --%s %s", command->name, option->name ?: "", option->value);
	const struct values *row = values, *end = values + SKID_COUNT(values);
	while (row < end && fnmatch(row->pattern, skid_buf_string(&key), 0))
		row++;
	skid_buf_printf(&completion->out, "%s\n", row < end && row->answer ? row->answer : "words");
	skip_to_last_item(completion);
	if (row < end && row->offer)
		row->offer(completion);
	if (row < end && row->words)
		offer_words(completion, row->words);
}

static void offer_option(struct cli_completion *completion, const char *dashes, const char *name, const char *help)
{
	SKID_AUTO(skid_buf) struct skid_buf spelling = { 0 };
	skid_buf_printf(&spelling, "%s%s", dashes, name);
	cli_offer(completion, skid_buf_string(&spelling), help);
}

static void offer_options(struct cli_completion *completion, const struct cli_command *command)
{
	CLI_EACH_OPTION(option, command) {
		if (!option->help)
			continue;
		if (cli_owns_letter(command, option))
			offer_option(completion, "-", (char[]){ option->letter, 0 }, option->help);
		if (option->name)
			offer_option(completion, "--", option->name, option->help);
		if (cli_has_negation(option) && skid_starts_with(completion->stem, "--no-"))
			offer_option(completion, "--no-", option->name, NULL);
	}
	cli_offer(completion, "--help", "list the options");
}

static void offer_commands(struct cli_completion *completion, const struct cli_command *const *commands)
{
	CLI_EACH_COMMAND(command, commands)
		cli_offer(completion, cli_command_word(*command), (*command)->summary);
}

/* The option in @word that takes a value, or NULL. *@value is where that starts, or NULL if it is not in this word. */
static const struct cli_option *option_with_value(const struct cli_command *command, const char *word,
						  const char **value)
{
	if (skid_starts_with(word, "--")) {
		size_t length = strcspn(word += 2, "=");
		*value = word[length] ? word + length + 1 : NULL;
		CLI_EACH_OPTION(option, command) {
			if (option->name && !strncmp(option->name, word, length) && !option->name[length])
				return option->value ? option : NULL;
		}
		return NULL;
	}
	for (const char *letter = word + 1; *word == '-' && *letter; letter++) {
		*value = letter[1] ? letter + 1 : NULL;
		CLI_EACH_OPTION(option, command) {
			if (option->letter == *letter && option->value && cli_owns_letter(command, option))
				return option;
		}
	}
	return NULL;
}

/* Where the words before the partial one leave a command line. */
struct position {
	const struct cli_command *command, *topic; /* The latter is what `skid help` has been asked about. */
	const struct cli_option *awaited; /* The next word is its value. */
	int program; /* The number of the word that names the program to run, or 0. */
	bool lost;
};

static struct position follow(struct cli_completion *completion, int count, char **words)
{
	struct position at = { 0 };
	for (int i = 0; i < count && !at.program && !at.lost; i++) {
		const char *word = words[i], *value = word;
		const struct cli_option *option = SKID_TAKE(at.awaited);
		if (option && cli_value_is_optional(option) && *word == '-')
			option = NULL;
		if (!option && at.command && at.command->runs_program && (*word != '-' || !strcmp(word, "--"))) {
			at.program = i + 1 + (*word == '-');
		} else if (!option && *word == '-') {
			option = at.command ? option_with_value(at.command, word, &value) : NULL;
			if (option && !value && !(cli_value_is_optional(option) && at.command->runs_program))
				at.awaited = option;
		} else if (!option && (!at.command || at.command->subcommands)) {
			at.lost = !(at.command = cli_command_named(at.command, word));
		} else if (!option && !strcmp(at.command->name, "help")) {
			at.lost = !(at.topic = cli_command_named(at.topic, word));
		}
		if (option && option->name && !strcmp(option->name, "events-dir"))
			completion->events_folder = value;
	}
	return at;
}

static void complete_word(struct cli_completion *completion, const struct position *at)
{
	const struct cli_command *command = at->command;
	const char *usage = command ? command->usage ?: "" : "";
	if (*completion->word != '-' && (strstr(usage, "FILE") || strstr(usage, "NEW"))) {
		skid_buf_puts(&completion->out, "files\n");
		return;
	}
	skid_buf_puts(&completion->out, "words\n");
	if (!command || (!strcmp(command->name, "help") && *completion->word != '-')) {
		offer_commands(completion, at->topic ? at->topic->subcommands : cli_commands);
	} else if (*completion->word == '-' || (!*usage && !command->subcommands)) {
		offer_options(completion, command);
	} else if (command->subcommands) {
		offer_commands(completion, command->subcommands);
	} else if (strstr(usage, "EVENTS")) {
		skip_to_last_item(completion);
		cli_offer_events(completion);
	} else if (skid_starts_with(command->name, "persist ") && strcmp(command->name, "persist add") != 0) {
		cli_offer_persistent_entries(completion);
	} else if (!strcmp(command->name, "list")) {
		offer_words(completion, "hw sw cache pmu pfm tracepoint metric");
	}
}

int cli_complete(int count, char **words)
{
	const char *word = count ? words[count - 1] : "", *value = NULL;
	struct cli_completion completion = { .word = word, .stem = word };
	struct position at = follow(&completion, count - 1, words);
	const struct cli_option *option = at.command ? option_with_value(at.command, word, &value) : NULL;
	if (at.lost) {
		skid_buf_puts(&completion.out, "words\n");
	} else if (at.awaited && !(cli_value_is_optional(at.awaited) && *word == '-')) {
		complete_value(&completion, at.command, at.awaited);
	} else if (at.program || (at.command && at.command->runs_program && *word != '-')) {
		skid_buf_printf(&completion.out, "program %d\n", at.program ?: count);
	} else if (option && value) {
		completion.stem = value;
		complete_value(&completion, at.command, option);
	} else {
		complete_word(&completion, &at);
	}
	int status = cli_finish(skid_buf_flush(&completion.out, STDOUT_FILENO, "standard output"));
	skid_buf_cleanup(&completion.out);
	return status;
}
