#include <strings.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/stack_options.h"

enum {
	MAX_TAGS = 64
};

static const struct cli_stack_format formats[] = {
	{ "folded", skid_folded_write, SKID_NAME_FULL, 0, false, false },
	{ "pprof", skid_pprof_write, SKID_NAME_PERF, SKID_DETAIL_LINE | SKID_DETAIL_OFFSET, true, true },
	{ "firefox", skid_firefox_write, SKID_NAME_PERF, 0, true, true },
	{ "speedscope", skid_speedscope_write, SKID_NAME_PERF, 0, true, true },
};

struct settings {
	struct cli_stacks stacks;
	const struct cli_stack_format *format;
	const char *tags[MAX_TAGS + 1];
};

static struct skid_error *set_format(void *field, const char *value)
{
	SKID_AUTO(skid_buf) struct skid_buf names = { 0 };
	for (size_t i = 0; i < SKID_COUNT(formats); i++) {
		*(const struct cli_stack_format **)field = &formats[i];
		if (!strcasecmp(value, formats[i].name))
			return NULL;
		skid_buf_printf(&names, " %s", formats[i].name);
	}
	return skid_error_hint(skid_error_new("there is no format '%s'", value), "the formats are:%s",
			       skid_buf_string(&names));
}

/* Folded stacks under a name that promises another format would only fail later, in the tool that reads them. */
static const struct cli_stack_format *format_for(const char *path)
{
	static const char *const endings[][2] = { { ".pb.gz", "pprof" },
						  { ".pprof", "pprof" },
						  { ".speedscope.json", "speedscope" },
						  { ".json", "firefox" } };
	const struct cli_stack_format *format = formats;
	for (size_t i = 0; path && format == formats && i < SKID_COUNT(endings); i++) {
		if (skid_ends_with(path, endings[i][0]))
			skid_error_free(set_format(&format, endings[i][1]));
	}
	return format;
}

static struct skid_error *add_tag(void *field, const char *value)
{
	static const char *const own[] = { "comm=", "pid=", "tid=", "state=" };
	const char **tags = field;
	size_t length = strcspn(value, "="), count = 0;
	if (!length || !value[length] || !value[length + 1])
		return skid_error_hint(skid_error_new("'%s' is not KEY=VALUE", value),
				       "write it as in service=checkout");
	for (size_t i = 0; i < SKID_COUNT(own); i++) {
		if (!strncmp(own[i], value, length + 1))
			return skid_error_new("skid sets the label '%.*s' itself", (int)length, value);
	}
	for (; tags[count]; count++) {
		if (!strncmp(tags[count], value, length + 1))
			return skid_error_new("'%.*s' was given twice", (int)length, value);
	}
	if (count == MAX_TAGS)
		return skid_error_new("there may be at most %d labels", MAX_TAGS);
	tags[count] = value;
	return NULL;
}

#define FIELD(name) offsetof(struct settings, name)

/* These come first, so -f is the format; --force keeps its long name. */
static const struct cli_option options[] = {
	{ "format", 'f', "FORMAT", "folded, pprof, firefox or speedscope (default: as -o ends, else folded)",
	  set_format, FIELD(format) },
	{ "event", 'e', "NAME", "the event (default: the first with samples)", cli_set_string, FIELD(stacks.event) },
	{ "output", 'o', "FILE", "where to write (default: standard output)", cli_set_string, FIELD(stacks.output) },
	{ "label", 0, "KEY=VALUE", "for pprof, a label of every sample; may be repeated", add_tag, FIELD(tags) },
	{ 0 },
};

static struct skid_error *export(void *context, struct skid_input *input, struct skid_notes *notes)
{
	const struct settings *settings = context;
	return cli_stacks_convert(&settings->stacks, settings->format, settings->tags, input, notes);
}

static int run(int argc, char **argv)
{
	struct settings settings = { .stacks = { .inline_frames = true, .max_frames = SKID_MAX_STACK_FRAMES } };
	cli_parse(&cli_export_command, argc, argv, &settings);
	const char *path = settings.stacks.output;
	settings.format = settings.format ?: format_for(path);
	bool is_pprof = settings.format->write == skid_pprof_write;
	if (*settings.tags && !is_pprof)
		return cli_usage_error(
			skid_error_hint(skid_error_new("the format '%s' has no labels", settings.format->name),
					"use -f pprof, or leave out --label"));
	if (is_pprof && (!path || !strcmp(path, "-")) && isatty(STDOUT_FILENO))
		return cli_usage_error(skid_error_hint(skid_error_new("pprof's format cannot be written to a terminal"),
						       "add -o profile.pb.gz"));
	return cli_with_input(&settings.stacks.input, export, &settings);
}

const struct cli_command cli_export_command = {
	.name = "export",
	.summary = "write the stacks for another tool",
	.examples = "  skid export -f folded > stacks.txt\n"
		    "  skid export -f pprof --label service=checkout -o profile.pb.gz\n"
		    "  skid export -f firefox -o profile.json\n",
	.groups = (const struct cli_group[]){ { options, 0 },
					      { cli_stack_options, FIELD(stacks) },
					      { cli_input_options, FIELD(stacks.input) },
					      { cli_selection_options, FIELD(stacks.input) },
					      { cli_symbol_options, FIELD(stacks.input) },
					      { 0 } },
	.run = run,
};
