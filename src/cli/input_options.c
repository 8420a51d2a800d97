#include "cli/input_options.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/pages.h"
#include "base/workers.h"
#include "cli/messages.h"
#include "cli/progress.h"

#define FIELD(name) offsetof(struct cli_input, name)

static struct skid_error *set_threads(void *field, const char *value)
{
	SKID_TRY(cli_set_unsigned(field, value));
	if (*(unsigned *)field > SKID_MAX_THREADS)
		return skid_error_new("%s is above the limit of %d threads", value, SKID_MAX_THREADS);
	return NULL;
}

static struct skid_error *set_filter(void *field, const char *value)
{
	if (*(const char **)field)
		return skid_error_hint(skid_error_new("a second filter was given"), "join the two with a comma");
	return cli_set_string(field, value);
}

const struct cli_option cli_input_options[] = {
	{ "input", 'i', "FILE", "the recording (default: a piped standard input, else perf.data)", cli_set_string,
	  FIELD(options.path) },
	{ "force", 'f', NULL, "read a recording that another user owns", cli_set_true, FIELD(force) },
	{ "jobs", 'j', "N", "threads to use (default: one a CPU, up to 32)", set_threads, FIELD(options.threads) },
	{ 0 },
};

const struct cli_option cli_symbol_options[] = {
	{ "symfs", 0, "DIR", "look for binaries under this root", cli_set_string, FIELD(options.symfs) },
	{ "kallsyms", 0, "FILE", "the recording machine's /proc/kallsyms", cli_set_string,
	  FIELD(options.symbols.kallsyms) },
	{ "vmlinux", 'k', "FILE", "the recording machine's kernel image", cli_set_string,
	  FIELD(options.symbols.vmlinux) },
	{ 0 },
};

const struct cli_option cli_selection_options[] = {
	{ "comms", 'c', "NAME,...", "keep samples of threads with these names", cli_set_string,
	  FIELD(options.selection.comms) },
	{ "pid", 0, "PID,...", "keep samples of these processes", cli_set_string, FIELD(options.selection.pids) },
	{ "tid", 0, "TID,...", "keep samples of these threads", cli_set_string, FIELD(options.selection.tids) },
	{ "dsos", 0, "NAME,...", "keep samples in these binaries", cli_set_string, FIELD(options.selection.dsos) },
	{ "symbols", 'S', "NAME,...", "keep samples in these functions", cli_set_string,
	  FIELD(options.selection.symbols) },
	{ "cpu", 'C', "LIST", "keep samples on these CPUs, such as 0,2-3", cli_set_string,
	  FIELD(options.selection.cpus) },
	{ "time", 0, "START,STOP", "keep samples in this span of seconds, or a slice: 10%/2, 0%-25%", cli_set_string,
	  FIELD(options.selection.time) },
	{ "filter", 0, "FILTER", "keep samples that match, as in 'mem_lvl == ram, sym == copy*'", set_filter,
	  FIELD(options.selection.filter) },
	{ 0 },
};

const struct cli_option cli_dsos_letter_option[] = {
	{ NULL, 'd', "NAME,...", "the same as --dsos", cli_set_string, FIELD(options.selection.dsos) },
	{ 0 },
};

static const char *default_path(void)
{
	struct stat in;
	return !fstat(STDIN_FILENO, &in) && S_ISFIFO(in.st_mode) ? "-" : "perf.data";
}

/* A recording chooses which files its reader opens, so another user's is read only on request. */
static struct skid_error *check_owner(const char *path)
{
	struct stat file;
	if (!strcmp(path, "-") || stat(path, &file) || !file.st_uid || file.st_uid == geteuid())
		return NULL;
	struct skid_error *err = skid_error_new("'%s' is not owned by you or by root", path);
	skid_error_cause(err, "its owner is user %u", file.st_uid);
	return skid_error_hint(err, "add -f to read it anyway");
}

static void on_bus_error(SKID_UNUSED int signal_number)
{
	static const char message[] =
		"error: a file could no longer be read while skid was using it\n"
		"cause: the recording or a binary was cut short or overwritten, or its disk failed\n"
		" hint: run the command again once nothing is writing to it\n";
	SKID_UNUSED ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(EXIT_FAILURE);
}

struct skid_error *cli_input_open(struct cli_input *settings, struct skid_input **out)
{
	if (!settings->options.path)
		settings->options.path = default_path();
	if (!settings->force)
		SKID_TRY(check_owner(settings->options.path));
	if (!settings->quiet && cli_progress_wanted(settings->streams))
		settings->options.progress = cli_progress_show;
	skid_heap_tune();
	sigaction(SIGBUS, &(struct sigaction){ .sa_handler = on_bus_error }, NULL);
	return skid_input_open(&settings->options, out);
}

int cli_with_input(struct cli_input *settings,
		   struct skid_error *(*run)(void *context, struct skid_input *input, struct skid_notes *notes),
		   void *context)
{
	SKID_AUTO(skid_input) struct skid_input *input = NULL;
	struct skid_error *err = cli_input_open(settings, &input);
	if (err)
		return cli_finish(err);

	SKID_AUTO(skid_notes) struct skid_notes notes = { 0 };
	err = run(context, input, &notes);
	cli_progress_clear();
	if ((fflush(stdout) || ferror(stdout)) && !err)
		err = skid_error_os(errno, "cannot write to standard output");
	/* The reader has seen enough. End as SIGPIPE would have, had the parent not ignored it. */
	if (err && err->errnum == EPIPE) {
		skid_error_free(err);
		return 128 + SIGPIPE;
	}
	if (!settings->quiet) {
		skid_input_notes(input, &notes);
		cli_print_notes(&notes);
	}
	return cli_finish(err);
}
