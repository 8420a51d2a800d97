#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/progress.h"
#include "render/folded.h"

struct format {
	const char *name;
	struct skid_error *(*write)(struct skid_analysis *analysis, size_t section, int fd, const char *destination);
};

static const struct format formats[] = {
	{ "folded", skid_folded_write },
};

struct settings {
	struct cli_input input;
	const struct format *format;
	const char *event, *output;
	bool inline_frames;
	unsigned max_frames;
};

static struct skid_error *set_format(void *field, const char *value)
{
	SKID_AUTO(skid_buf) struct skid_buf names = { 0 };
	for (size_t i = 0; i < SKID_COUNT(formats); i++) {
		*(const struct format **)field = &formats[i];
		if (!strcasecmp(value, formats[i].name))
			return NULL;
		skid_buf_printf(&names, " %s", formats[i].name);
	}
	return skid_error_hint(skid_error_new("there is no format '%s'", value), "the formats are:%s",
			       skid_buf_string(&names));
}

#define FIELD(name) offsetof(struct settings, name)

/* These come first, so -f is the format; --force keeps its long name. */
static const struct cli_option options[] = {
	{ "format", 'f', "FORMAT", "folded (the default)", set_format, FIELD(format) },
	{ "event", 'e', "NAME", "the event (default: the first with samples)", cli_set_string, FIELD(event) },
	{ "output", 'o', "FILE", "where to write (default: standard output)", cli_set_string, FIELD(output) },
	{ "inline", 0, NULL, "show inlined functions (default)", cli_set_true, FIELD(inline_frames) },
	{ "max-stack", 0, "N", "keep only the innermost N frames", cli_set_unsigned, FIELD(max_frames) },
	{ 0 },
};

static struct skid_error *write_section(const struct settings *settings, struct skid_analysis *analysis, size_t section)
{
	const char *path = settings->output;
	if (!path || !strcmp(path, "-"))
		return settings->format->write(analysis, section, STDOUT_FILENO, "standard output");
	struct stat from, to;
	if (!stat(settings->input.options.path, &from) && !stat(path, &to) && from.st_dev == to.st_dev &&
	    from.st_ino == to.st_ino)
		return skid_error_hint(skid_error_new("'%s' is the recording itself", path),
				       "choose another name with -o");
	SKID_AUTO(skid_fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	return fd < 0 ? skid_error_os(errno, "cannot create '%s'", path)
		      : settings->format->write(analysis, section, fd, path);
}

static struct skid_error *export(void *context, struct skid_input *input, struct skid_notes *notes)
{
	const struct settings *settings = context;
	struct skid_analysis_options chosen = {
		.columns.sort = "comm",
		.sections.grouping = SKID_GROUP_NONE,
		.max_frames = settings->max_frames,
		.detail = settings->inline_frames ? SKID_DETAIL_INLINE : 0,
		.name_style = SKID_NAME_FULL,
	};
	SKID_AUTO(skid_analysis) struct skid_analysis analysis = { 0 };
	SKID_TRY(skid_analysis_run(&analysis, input, &chosen, notes));
	cli_progress_clear();

	bool written = false;
	for (size_t i = 0; i < analysis.sections.list.count; i++) {
		const struct skid_section *section = &analysis.sections.list.items[i];
		if (settings->event ? strcasecmp(section->name, settings->event) != 0 : !section->series->kept.samples)
			continue;
		if (written)
			skid_notes_add(notes,
				       skid_error_hint(skid_error_new("the event '%s' was left out", section->name),
						       "choose it with -e"));
		else
			SKID_TRY(write_section(settings, &analysis, i));
		written = true;
	}
	if (settings->event && !written)
		return skid_error_hint(skid_error_new("the recording has no event '%s'", settings->event),
				       "'skid report --stats' lists its events");
	return SKID_TAKE(analysis.damage);
}

static int run(int argc, char **argv)
{
	struct settings settings = { .format = formats, .inline_frames = true, .max_frames = SKID_MAX_STACK_FRAMES };
	cli_parse(&cli_export_command, argc, argv, &settings);
	return cli_with_input(&settings.input, export, &settings);
}

const struct cli_command cli_export_command = {
	.name = "export",
	.summary = "write the stacks for another tool",
	.examples = "  skid export -f folded > stacks.txt\n",
	.groups = (const struct cli_group[]){ { options, 0 },
					      { cli_input_options, FIELD(input) },
					      { cli_selection_options, FIELD(input) },
					      { cli_symbol_options, FIELD(input) },
					      { 0 } },
	.run = run,
};
