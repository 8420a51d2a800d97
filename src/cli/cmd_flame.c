#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/stack_options.h"

static const struct cli_stack_format page = { "html", skid_flame_page_write, SKID_NAME_SHORT, 0, true, false };
static const struct cli_stack_format picture = { "svg", skid_flame_svg_write, SKID_NAME_SHORT, 0, false, false };

struct settings {
	struct cli_stacks stacks;
	const char *frequency, *saved;
	bool wall, jit, svg;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct cli_option options[] = {
	{ "output", 'o', "FILE", "where to write (default: flame.html); FILE.svg is a plain picture", cli_set_string,
	  FIELD(stacks.output) },
	{ "svg", 0, NULL, "a plain picture, whatever the file is called", cli_set_true, FIELD(svg) },
	{ "event", 'e', "NAME", "the event to show (default: the first with samples), or to record", cli_set_string,
	  FIELD(stacks.event) },
	{ "freq", 'F', "HZ", "with a command: samples a second", cli_set_string, FIELD(frequency) },
	{ "wall", 0, NULL, "with a command: add the time spent blocked or waiting to run", cli_set_true, FIELD(wall) },
	{ "jit", 0, NULL, "with a command: have its runtimes name the code that they make", cli_set_true, FIELD(jit) },
	{ "save", 0, "FILE", "with a command: keep its recording", cli_set_string, FIELD(saved) },
	{ 0 },
};

static struct skid_error *draw(void *context, struct skid_input *input, struct skid_notes *notes)
{
	const struct settings *settings = context;
	bool has_stacks = false;
	SKID_VEC_EACH(event, &input->header->events)
		has_stacks |= skid_event_has_stacks(*event);
	if (!has_stacks)
		skid_notes_add(notes,
			       skid_error_hint(skid_error_new("the recording has no stacks, so the graph is flat"),
					       "record with -g"));
	SKID_TRY(cli_stacks_convert(&settings->stacks, settings->svg ? &picture : &page, NULL, input, notes));
	cli_say_written("flame graph", settings->stacks.output);
	return NULL;
}

/* Gives the status of `skid record`, which is that of the command if it ran. */
static int record(const struct settings *settings, const char *path, char **program)
{
	const char *flags[][2] = { { "-o", path }, { "-e", settings->stacks.event }, { "-F", settings->frequency } };
	SKID_AUTO(skid_vec) SKID_VEC(const char *) words = { 0 };
	bool listed = SKID_VEC_PUSH(&words, "record") && SKID_VEC_PUSH(&words, "--no-account") &&
		      (!settings->jit || SKID_VEC_PUSH(&words, "--jit")) &&
		      (!settings->stacks.input.options.selection.cpus || SKID_VEC_PUSH(&words, "--sample-cpu")) &&
		      SKID_VEC_PUSH(&words, settings->wall ? "--wall" : "-g");
	for (size_t i = 0; i < SKID_COUNT(flags); i++)
		listed &= !flags[i][1] || (SKID_VEC_PUSH(&words, flags[i][0]) && SKID_VEC_PUSH(&words, flags[i][1]));
	listed &= SKID_VEC_PUSH(&words, "--");
	do
		listed &= SKID_VEC_PUSH(&words, *program);
	while (*program++);
	if (!listed)
		return cli_finish(skid_error_nomem());

	/* The recorder blocks the signals that end it. What follows must answer to them again. */
	sigset_t before;
	sigprocmask(SIG_SETMASK, NULL, &before);
	int status = cli_record_command.run((int)words.count - 1, (char **)words.items);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return status;
}

/* A long run must not end in finding that its graph has nowhere to go. */
static struct skid_error *check_output(const char *path)
{
	if (!strcmp(path, "-"))
		return skid_error_hint(skid_error_new("the command and the graph cannot share standard output"),
				       "name a file with -o");
	bool is_new = access(path, F_OK) != 0;
	SKID_AUTO(skid_fd)
	int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | (is_new ? O_CREAT | O_EXCL : 0), 0666);
	if (fd >= 0 && is_new)
		unlink(path);
	return fd < 0 && errno != ENXIO && errno != EEXIST ? skid_error_os(errno, "cannot create '%s'", path) : NULL;
}

static int record_and_draw(struct settings *settings, char **program)
{
	struct skid_error *err = check_output(settings->stacks.output);
	if (err)
		return cli_finish(err);
	const char *folder = getenv("TMPDIR");
	SKID_AUTO(skid_buf) struct skid_buf scratch = { 0 };
	skid_buf_printf(&scratch, "%s/skid-XXXXXX.data", folder && *folder ? folder : "/tmp");
	const char *path = settings->saved ?: skid_buf_string(&scratch);
	SKID_AUTO(skid_fd) int fd = settings->saved ? -1 : mkostemps((char *)path, strlen(".data"), O_CLOEXEC);
	if (!settings->saved && fd < 0)
		return cli_finish(skid_error_hint(skid_error_os(errno, "cannot create '%s'", path),
						  "set TMPDIR, or use --save FILE"));

	/* A recording that began takes the place of whatever had its name. */
	struct stat before = { 0 }, after = { 0 };
	stat(path, &before);
	int status = record(settings, path, program);
	bool began = !stat(path, &after) && after.st_ino != before.st_ino;
	settings->stacks.input.options.path = path;
	settings->stacks.event = NULL;
	int own_status = began ? cli_with_input(&settings->stacks.input, draw, settings) : !status;
	if (!settings->saved && began && own_status)
		fprintf(stderr, "skid: the recording is kept in %s\n", path);
	else if (!settings->saved)
		unlink(path);
	return status ?: own_status;
}

static int run(int argc, char **argv)
{
	struct settings settings = { .stacks = { .inline_frames = true, .max_frames = SKID_MAX_STACK_FRAMES } };
	char **program = cli_parse(&cli_flame_command, argc, argv, &settings);
	settings.stacks.output = settings.stacks.output ?: settings.svg ? "flame.svg" : "flame.html";
	settings.svg |= !strcasecmp(strrchr(settings.stacks.output, '.') ?: "", ".svg");
	if (*program && settings.stacks.input.options.path)
		return cli_usage_error(skid_error_hint(skid_error_new("both a recording and a command were given"),
						       "leave out -i; --save FILE keeps the command's recording"));
	struct stat file;
	if (*program && !program[1] && !stat(*program, &file) && S_ISREG(file.st_mode) && access(*program, X_OK) != 0)
		return cli_usage_error(skid_error_hint(skid_error_new("'%s' is not a program", *program),
						       "for a recording, write 'skid flame -i FILE'"));
	if (!*program && (settings.wall || settings.jit || settings.frequency || settings.saved))
		return cli_usage_error(
			skid_error_hint(skid_error_new("--wall, --jit, -F and --save need a command to record"),
					"give one, as in 'skid flame --wall -- ./app'"));
	if (settings.saved && !strcmp(settings.saved, settings.stacks.output))
		return cli_usage_error(skid_error_new("--save and -o need different files"));
	return *program ? record_and_draw(&settings, program) : cli_with_input(&settings.stacks.input, draw, &settings);
}

const struct cli_command cli_flame_command = {
	.name = "flame",
	.summary = "draw a flame graph of a recording or a command, as one web page",
	.usage = "[[--] COMMAND [ARGUMENT...]]",
	.examples = "  skid flame -- ./app              record it, and write flame.html\n"
		    "  skid flame --wall -- ./app       with the time that it waits\n"
		    "  skid flame -i perf.data -o app.svg\n",
	.groups = (const struct cli_group[]){ { options, 0 },
					      { cli_stack_options, FIELD(stacks) },
					      { cli_input_options, FIELD(stacks.input) },
					      { cli_selection_options, FIELD(stacks.input) },
					      { cli_symbol_options, FIELD(stacks.input) },
					      { 0 } },
	.runs_program = true,
	.run = run,
};
