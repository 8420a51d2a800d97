#include "cli/options.h"

#include <getopt.h>
#include <limits.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/text.h"
#include "base/vec.h"
#include "cli/help.h"
#include "cli/messages.h"

struct skid_error *cli_set_true(void *field, SKID_UNUSED const char *value)
{
	*(bool *)field = true;
	return NULL;
}

struct skid_error *cli_set_false(void *field, SKID_UNUSED const char *value)
{
	*(bool *)field = false;
	return NULL;
}

struct skid_error *cli_set_string(void *field, const char *value)
{
	*(const char **)field = value;
	return NULL;
}

struct skid_error *cli_set_u64(void *field, const char *value)
{
	return skid_parse_u64(value, field) ? NULL : skid_error_new("'%s' is not a whole number", value);
}

struct skid_error *cli_set_unsigned(void *field, const char *value)
{
	uint64_t number;
	SKID_TRY(cli_set_u64(&number, value));
	if (number > INT_MAX)
		return skid_error_new("%s is above the limit of %d", value, INT_MAX);
	*(unsigned *)field = (unsigned)number;
	return NULL;
}

struct skid_error *cli_set_percent(void *field, const char *value)
{
	char *end;
	double percent = strtod(value, &end);
	if (end == value || end[strspn(end, "% ")] || !(percent >= 0 && percent <= 100))
		return skid_error_new("'%s' is not a percentage from 0 to 100", value);
	*(double *)field = percent;
	return NULL;
}

struct skid_error *cli_set_percentage(void *field, const char *value)
{
	*(bool *)field = !strcasecmp(value, "relative");
	if (*(bool *)field || !strcasecmp(value, "absolute"))
		return NULL;
	return skid_error_new("'%s' is neither 'relative' nor 'absolute'", value);
}

/* One spelling that getopt may meet: a row, its negation, or an option that is refused. */
struct choice {
	struct cli_option option;
	const char *advice;
};

struct parser {
	SKID_VEC(struct choice) choices;
	SKID_VEC(struct option) long_options;
	struct skid_buf letters;
	struct skid_arena names;
	bool failed;
};

enum {
	FIRST_LONG_CODE = 256
};

static void parser_cleanup(struct parser *parser)
{
	SKID_VEC_FREE(&parser->choices);
	SKID_VEC_FREE(&parser->long_options);
	skid_buf_cleanup(&parser->letters);
	skid_arena_cleanup(&parser->names);
}

static void add_choice(struct parser *parser, struct choice choice)
{
	const struct cli_option *option = &choice.option;
	int takes = !option->value		    ? no_argument
		    : cli_value_is_optional(option) ? optional_argument
						    : required_argument;
	struct option long_option = { option->name, takes, NULL, FIRST_LONG_CODE + (int)parser->choices.count };
	parser->failed |= !SKID_VEC_PUSH(&parser->choices, choice);
	if (option->name)
		parser->failed |= !SKID_VEC_PUSH(&parser->long_options, long_option);
	if (option->letter) {
		skid_buf_putc(&parser->letters, option->letter);
		skid_buf_fill(&parser->letters, ':', takes);
	}
}

static void add_negation(struct parser *parser, const struct cli_option *flag)
{
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	skid_buf_printf(&name, "no-%s", flag->name);
	struct cli_option negation = { .set = cli_set_false, .offset = flag->offset };
	negation.name = skid_arena_strdup(&parser->names, skid_buf_string(&name));
	add_choice(parser, (struct choice){ .option = negation });
}

static bool build_parser(struct parser *parser, const struct cli_command *command)
{
	skid_buf_puts(&parser->letters, command->runs_program ? "+:" : ":");
	for (const struct cli_group *group = command->groups; group->options; group++) {
		for (const struct cli_option *row = group->options; row->set; row++) {
			struct cli_option option = *row;
			option.offset += group->offset;
			add_choice(parser, (struct choice){ .option = option });
			if (cli_has_negation(&option))
				add_negation(parser, &option);
		}
	}
	add_choice(parser, (struct choice){ .option = { .name = "help", .letter = 'h' } });
	for (const struct cli_missing_option *row = command->missing; row && row->advice; row++)
		add_choice(parser,
			   (struct choice){ { .name = row->name, .letter = row->letter, .value = "[]" }, row->advice });
	return SKID_VEC_PUSH(&parser->long_options, (struct option){ 0 }) && !parser->failed && !parser->letters.failed;
}

bool cli_owns_letter(const struct cli_command *command, const struct cli_option *option)
{
	CLI_EACH_OPTION(row, command) {
		if (row->letter == option->letter)
			return row == option && row->letter;
	}
	return false;
}

bool cli_has_negation(const struct cli_option *option)
{
	return option->name && option->set == cli_set_true && !skid_starts_with(option->name, "no-");
}

static const struct choice *choice_of(const struct parser *parser, int code)
{
	if (code >= FIRST_LONG_CODE)
		return &parser->choices.items[code - FIRST_LONG_CODE];
	SKID_VEC_EACH(choice, &parser->choices) {
		if (code && choice->option.letter == code)
			return choice;
	}
	return NULL;
}

static const char *spelling(struct skid_buf *out, const struct choice *choice, int code)
{
	if (code >= FIRST_LONG_CODE)
		skid_buf_printf(out, "--%s", choice->option.name);
	else
		skid_buf_printf(out, "-%c", code);
	return skid_buf_string(out);
}

static struct skid_error *unknown_option(const struct parser *parser, const struct cli_command *command,
					 const char *word)
{
	struct skid_error *err = optopt ? skid_error_new("skid %s has no option -%c", command->name, optopt)
					: skid_error_new("skid %s has no option %s", command->name, word);
	word += strspn(word, "-");
	SKID_AUTO(skid_heap) char *name = strndup(word, strcspn(word, "="));
	struct skid_suggestion suggestion = { .word = name };
	SKID_VEC_EACH(choice, &parser->choices) {
		if (name && !optopt && choice->option.name && !choice->advice)
			skid_suggestion_offer(&suggestion, choice->option.name);
	}
	if (suggestion.best)
		return skid_error_hint(err, "did you mean --%s?", suggestion.best);
	return skid_error_hint(err, "see 'skid %s --help'", command->name);
}

/* As in perf, an optional value may also be the next word, unless that could be the program to run. */
static const char *value_of(const struct cli_command *command, const struct cli_option *option, char **argv)
{
	if (!optarg && option->value && !command->runs_program && argv[optind] && argv[optind][0] != '-')
		return argv[optind++];
	return optarg;
}

static struct skid_error *parse(const struct cli_command *command, int argc, char **argv, void *settings,
				bool *wants_help)
{
	SKID_AUTO(parser) struct parser parser = { 0 };
	if (!build_parser(&parser, command))
		return skid_error_nomem();

	optind = 0;
	const char *letters = skid_buf_string(&parser.letters);
	for (int code; (code = getopt_long(argc, argv, letters, parser.long_options.items, NULL)) != -1;) {
		int option_code = code == '?' || code == ':' ? optopt : code;
		const struct choice *choice = choice_of(&parser, option_code);
		if (!choice)
			return unknown_option(&parser, command, argv[optind - 1]);

		SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
		const char *name = spelling(&text, choice, option_code);
		if (code == '?' || code == ':')
			return skid_error_new("%s %s", name, code == ':' ? "needs a value" : "takes no value");
		if (choice->advice)
			return skid_error_hint(skid_error_new("skid %s does not have perf's %s", command->name, name),
					       "%s", choice->advice);
		if (!choice->option.set) {
			*wants_help = true;
			return NULL;
		}
		const struct cli_option *option = &choice->option;
		struct skid_error *err =
			option->set((char *)settings + option->offset, value_of(command, option, argv));
		if (err)
			return skid_error_wrap(err, "%s", name);
	}
	if (!command->usage && argv[optind])
		return skid_error_hint(skid_error_new("skid %s takes no word like '%s'", command->name, argv[optind]),
				       "see 'skid %s --help'", command->name);
	return NULL;
}

char **cli_parse(const struct cli_command *command, int argc, char **argv, void *settings)
{
	bool wants_help = false;
	struct skid_error *err = parse(command, argc, argv, settings, &wants_help);
	if (err)
		exit(cli_usage_error(err));
	if (wants_help)
		exit(cli_print_help(command));
	return argv + optind;
}
