#include "cli/stack_options.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#include "cli/progress.h"

#define FIELD(name) offsetof(struct cli_stacks, name)

const struct cli_option cli_stack_options[] = {
	{ "inline", 0, NULL, "show inlined functions (the default, except in diff)", cli_set_true,
	  FIELD(inline_frames) },
	{ "max-stack", 0, "N", "keep only the innermost N frames", cli_set_unsigned, FIELD(max_frames) },
	{ 0 },
};

/* 2 for its whole name, 1 for its name without modifiers, else 0. */
static int likeness(const char *name, const char *wanted)
{
	size_t length = strlen(wanted);
	return strncasecmp(name, wanted, length) != 0 ? 0 : !name[length] ? 2 : name[length] == ':';
}

static struct skid_error *choose_section(struct skid_side *side, const char *wanted, struct skid_notes *notes)
{
	const struct skid_section *sections = side->analysis->sections.list.items;
	size_t count = side->analysis->sections.list.count;
	int best = 0;
	for (size_t i = 0; i < count; i++) {
		int score = wanted ? likeness(sections[i].name, wanted) : 1 + (sections[i].series->kept.samples != 0);
		if (!wanted && score == 2 && best == 2)
			skid_notes_add(notes,
				       skid_error_hint(skid_error_new("the event '%s' was left out", sections[i].name),
						       "choose it with -e"));
		side->section = score > best ? i : side->section;
		best = SKID_MAX(best, score);
	}
	if (!best && wanted)
		return skid_error_hint(skid_error_new("the recording has no event '%s'", wanted),
				       "'skid report --stats' lists its events");
	return best ? NULL : SKID_TAKE(side->analysis->damage) ?: skid_error_new("the recording has no events");
}

struct skid_error *cli_stacks_read(const struct cli_stacks *settings, const struct cli_stack_format *format,
				   struct skid_input *input, struct skid_side *side, struct skid_notes *notes)
{
	struct skid_analysis_options options = {
		.columns.sort = format->by_thread ? SKID_THREAD_KEYS : "comm",
		.sections.grouping = SKID_GROUP_NONE,
		.max_frames = settings->max_frames,
		.detail = format->detail | (settings->inline_frames ? SKID_DETAIL_INLINE : 0),
		.with_moments = format->with_moments,
		.name_style = format->name_style,
	};
	SKID_TRY(skid_analysis_run(side->analysis, input, &options, notes));
	cli_progress_clear();
	return choose_section(side, settings->event, notes);
}

struct skid_error *cli_output_open(struct skid_view_output *out, const char *path, const char *const *inputs)
{
	bool is_file = path && strcmp(path, "-") != 0;
	for (struct stat from, to; is_file && *inputs; inputs++) {
		if (!stat(*inputs, &from) && !stat(path, &to) && from.st_dev == to.st_dev && from.st_ino == to.st_ino)
			return skid_error_hint(skid_error_new("'%s' is the recording itself", path),
					       "choose another name with -o");
	}
	out->name = is_file ? path : "standard output";
	out->fd = is_file ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)
			  : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	return out->fd < 0 ? skid_error_os(errno, "cannot %s '%s'", is_file ? "create" : "write to", out->name) : NULL;
}

void cli_output_cleanup(struct skid_view_output *out)
{
	skid_fd_cleanup(&out->fd);
	skid_buf_cleanup(&out->text);
}

void cli_say_written(const char *what, const char *path)
{
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	skid_buf_name(&name, path);
	if (strcmp(path, "-") != 0)
		fprintf(stderr, "skid: %s written to %s\n", what, skid_buf_string(&name));
}

struct skid_error *cli_stacks_convert(const struct cli_stacks *settings, const struct cli_stack_format *format,
				      const char *const *tags, struct skid_input *input, struct skid_notes *notes)
{
	SKID_AUTO(skid_analysis) struct skid_analysis analysis = { 0 };
	SKID_AUTO(skid_stacks) struct skid_stacks stacks = { .sides = { { .analysis = &analysis } }, .side_count = 1 };
	SKID_TRY(cli_stacks_read(settings, format, input, stacks.sides, notes));

	/* The output may show the notes, so it gets them now. */
	SKID_AUTO(cli_output) struct skid_view_output out = { -1, .notes = notes, .tags = tags };
	skid_input_notes(input, notes);
	if (analysis.damage)
		skid_notes_add(notes, skid_error_new("the recording is damaged, so only its first part is shown"));
	SKID_TRY(cli_output_open(&out, settings->output, (const char *[]){ settings->input.options.path, NULL }));
	SKID_TRY(format->write(&stacks, &out));
	return SKID_TAKE(analysis.damage);
}
