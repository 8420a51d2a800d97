/* persist_read.c: `skid persist dump` and `follow`, and `record` of persistent events. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/workers.h"
#include "cli/messages.h"
#include "cli/persist_commands.h"
#include "persist/export.h"
#include "render/script.h"

struct settings {
	struct skid_export_options export;
	struct skid_script_options script;
	bool quiet;
};

static struct skid_error *set_age(void *field, const char *value)
{
	struct skid_extent extent = { 0 };
	bool is_zero = !strcmp(value, "0") || !strcmp(value, "0s");
	SKID_AUTO(skid_error) struct skid_error *err = is_zero ? NULL : skid_extent_parse(value, &extent);
	if (!is_zero && (err || !extent.ms))
		return skid_error_hint(skid_error_new("'%s' is not a length of time", value),
				       "write 500ms, 30s, 5m, 2h or 7d");
	if (__builtin_mul_overflow(extent.ms, 1000000, (uint64_t *)field))
		*(uint64_t *)field = UINT64_MAX;
	return NULL;
}

static struct skid_error *set_fields(void *field, const char *value)
{
	return skid_field_choice_parse(field, value);
}

#define AT(field) offsetof(struct settings, field)
static const struct cli_option age_option[] = {
	{ "last", 0, "TIME", "leave out what is older than this, such as 30s or 5m", set_age, AT(export.last_ns) },
	{ 0 },
};

static const struct cli_option dump_options[] = {
	{ "output", 'o', "FILE", "where to write; - for standard output (default: perf.data)", cli_set_string,
	  AT(export.output.path) },
	{ "quiet", 'q', NULL, "print no summary", cli_set_true, AT(quiet) },
	{ 0 },
};

static const struct cli_option follow_options[] = {
	{ "fields", 'F', "LIST", "the fields to print, as for 'skid script'", set_fields, AT(script.fields) },
	{ "json", 0, NULL, "print one JSON object a line", cli_set_true, AT(script.json) },
	{ "hide-call-graph", 'G', NULL, "print no stacks", cli_set_true, AT(script.hide_stacks) },
	{ "ns", 0, NULL, "print times to the nanosecond", cli_set_true, AT(script.nanoseconds) },
	{ 0 },
};

/** Zero-initialise. */
struct reading {
	SKID_VEC(struct skid_persist_entry *) entries;
	struct skid_persist_export *export;
};

static void reading_cleanup(struct reading *reading)
{
	skid_persist_export_free(reading->export);
	SKID_VEC_EACH(entry, &reading->entries)
		skid_persist_entry_free(*entry);
	SKID_VEC_FREE(&reading->entries);
}

static struct skid_error *read_named(struct reading *reading, struct skid_host *host, const char *name,
				     const struct skid_export_options *options)
{
	if (!SKID_VEC_PUSH(&reading->entries, NULL))
		return skid_error_nomem();
	SKID_TRY(skid_persist_entry_open(host, name, reading->entries.items));
	return skid_persist_export_new(host, reading->entries.items, 1, options, &reading->export);
}

static void print_summary(const struct reading *reading, const char *path)
{
	const struct skid_account *account = skid_persist_export_account(reading->export);
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_buf_printf(&out, "skid: %" PRIu64 " sample%s of ", account->samples, account->samples == 1 ? "" : "s");
	bool has_stacks = false;
	SKID_VEC_EACH(entry, &reading->entries) {
		skid_buf_puts(&out, entry > reading->entries.items ? ", " : "");
		skid_persist_entry_events(*entry, &out);
		const struct skid_persist_about *about = skid_persist_entry_about(*entry);
		for (size_t i = 0; i < about->event_count; i++)
			has_stacks |=
				((const struct skid_attr *)about->events[i].attr)->sample_type & PERF_SAMPLE_CALLCHAIN;
	}
	skid_buf_puts(&out, " written to ");
	skid_buf_name(&out, strcmp(path, "-") ? path : "standard output");
	double kilobytes = (double)skid_persist_export_size(reading->export) / 1e3;
	skid_buf_printf(&out, " (%.1f %s)\n", kilobytes < 1e3 ? kilobytes : kilobytes / 1e3,
			kilobytes < 1e3 ? "KB" : "MB");
	if (has_stacks)
		skid_buf_puts(
			&out,
			"      stacks: by frame pointer in user space, so code built without one hides its callers\n");
	skid_buf_printf(&out, "      overwritten %" PRIu64 ", lost %" PRIu64 "\n", account->overwritten,
			account->lost_samples);
	fputs(skid_buf_string(&out), stderr);
	struct skid_notes notes = { 0 };
	skid_persist_export_notes(reading->export, &notes);
	cli_print_notes(&notes);
}

static int run_dump(int argc, char **argv)
{
	struct settings settings = { .export = { .output.path = "perf.data", .last_ns = UINT64_MAX } };
	const char *name = cli_persist_parse_named(&cli_persist_dump_command, argc, argv, &settings);
	if (!strcmp(settings.export.output.path, "-") && isatty(STDOUT_FILENO))
		return cli_usage_error(skid_error_hint(skid_error_new("a recording cannot be written to a terminal"),
						       "pipe it into 'skid script', or use 'skid persist follow'"));
	settings.export.command_line =
		(char *const[]){ (char *)"skid", (char *)"persist", (char *)"dump", (char *)name, NULL };
	signal(SIGXFSZ, SIG_IGN);
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	SKID_AUTO(reading) struct reading reading = { 0 };
	struct skid_error *err = read_named(&reading, &host, name, &settings.export)
					 ?: skid_persist_export_step(reading.export)
					    ?: skid_persist_export_finish(reading.export);
	if (!err && !settings.quiet)
		print_summary(&reading, settings.export.output.path);
	return cli_finish(err);
}

const struct cli_command cli_persist_dump_command = {
	.name = "persist dump",
	.summary = "write what an entry holds to perf.data, and leave it there",
	.usage = "NAME",
	.examples = "  skid persist dump cpu --last 30s && skid report\n"
		    "  skid persist dump mce -q -o - | skid script -F +tod\n",
	.groups = (const struct cli_group[]){ { dump_options, 0 }, { age_option, 0 }, { 0 } },
	.run = run_dump,
};

static int interrupt_fd = -1;

/* `follow` is `skid script` at the end of a pipe that a thread fills. */
struct feeder {
	struct reading reading;
	int pipe_ends[2];
	struct skid_error *err;
	struct skid_notes notes;
};

static void feeder_cleanup(struct feeder *feeder)
{
	reading_cleanup(&feeder->reading);
	skid_fd_cleanup(&feeder->pipe_ends[0]);
	skid_fd_cleanup(&feeder->pipe_ends[1]);
	skid_notes_cleanup(&feeder->notes);
}

static void tell_missed(uint64_t count, bool before_start)
{
	fprintf(stderr, "note: missed %" PRIu64 " record%s, overwritten before %s\n", count, count == 1 ? "" : "s",
		before_start ? "this reader came" : "this reader got to them");
}

static void *feed(void *argument)
{
	struct feeder *feeder = argument;
	struct skid_persist_export *export = feeder->reading.export;
	/* A pipe polls as broken once its reader has gone, so `follow | head -1` need not wait for another record. */
	feeder->err = skid_persist_export_follow(export, (int[]){ interrupt_fd, feeder->pipe_ends[1], STDOUT_FILENO });
	const struct skid_persist_entry *entry = feeder->reading.entries.items[0];
	skid_persist_export_notes(export, &feeder->notes);
	if (skid_persist_entry_is_gone(entry))
		skid_notes_add(&feeder->notes, skid_error_new("'%s' was removed", skid_persist_entry_name(entry)));
	skid_persist_export_free(SKID_TAKE(feeder->reading.export));
	close(skid_fd_take(&feeder->pipe_ends[1]));
	return NULL;
}

static struct skid_error *print_stream(const struct settings *settings, int fd, struct skid_notes *notes)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	SKID_AUTO(skid_input) struct skid_input *input = NULL;
	SKID_TRY(skid_input_open(&(struct skid_input_options){ .path = path }, &input));
	SKID_TRY(skid_script_write(&settings->script, input, STDOUT_FILENO, notes));
	skid_symbolizer_notes(input->symbolizer, notes);
	return NULL;
}

static void request_stop(SKID_UNUSED int number)
{
	eventfd_write(interrupt_fd, 1);
}

/* The first signal lets all that is held be printed. That takes for ever if nobody reads it, so a second one kills. */
static struct skid_error *catch_first_signal(void)
{
	if ((interrupt_fd = eventfd(0, EFD_CLOEXEC)) < 0)
		return skid_error_os(errno, "cannot prepare for signals");
	const struct sigaction action = { .sa_handler = request_stop, .sa_flags = SA_RESETHAND | SA_RESTART };
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	return NULL;
}

static struct skid_error *follow(struct skid_host *host, const char *name, struct settings *settings)
{
	SKID_AUTO(feeder) struct feeder feeder = { .pipe_ends = { -1, -1 } };
	if (pipe2(feeder.pipe_ends, O_CLOEXEC))
		return skid_error_os(errno, "cannot make a pipe");
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", feeder.pipe_ends[1]);
	struct skid_export_options options = settings->export;
	options.output.path = path;
	SKID_TRY(read_named(&feeder.reading, host, name, &options));
	SKID_TRY(catch_first_signal());

	pthread_t thread;
	int errnum = skid_thread_start(&thread, feed, &feeder);
	if (errnum)
		return skid_error_os(errnum, "cannot start a thread");
	SKID_AUTO(skid_notes) struct skid_notes notes = { 0 };
	struct skid_error *err = print_stream(settings, feeder.pipe_ends[0], &notes);
	close(skid_fd_take(&feeder.pipe_ends[0]));
	pthread_join(thread, NULL);
	cli_print_notes(&feeder.notes);
	cli_print_notes(&notes);
	if (!err || (feeder.err && feeder.err->errnum != EPIPE)) {
		skid_error_free(err);
		return feeder.err;
	}
	skid_error_free(feeder.err);
	return err;
}

static int run_follow(int argc, char **argv)
{
	struct settings settings = { .export = { .last_ns = UINT64_MAX, .without_names = true, .missed = tell_missed },
				     .script = { .max_stack = SIZE_MAX, .show_lost = true } };
	const char *name = cli_persist_parse_named(&cli_persist_follow_command, argc, argv, &settings);
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	return cli_finish(follow(&host, name, &settings));
}

const struct cli_command cli_persist_follow_command = {
	.name = "persist follow",
	.summary = "print what an entry holds, and then each new record, until Ctrl-C",
	.usage = "NAME",
	.examples = "  skid persist follow mce -F +tod\n"
		    "  skid persist follow kills --last 0 --json\n",
	.groups = (const struct cli_group[]){ { age_option, 0 }, { follow_options, 0 }, { 0 } },
	.run = run_follow,
};

bool cli_events_name_persistent(const struct cli_events *events)
{
	SKID_VEC_EACH(word, &events->words) {
		const char *at = word->is_filter ? NULL : strstr(word->text, "persistent/");
		if (at && (at == word->text || strchr(",{ ", at[-1])))
			return true;
	}
	return false;
}

static struct skid_error *check_record_options(const struct skid_event_list *list,
					       const struct cli_record_settings *settings)
{
	SKID_VEC_EACH(event, &list->events) {
		if ((*event)->tool != SKID_TOOL_PERSISTENT)
			return skid_error_hint(
				skid_error_new("'%s' cannot be recorded together with a persistent event",
					       (*event)->name),
				"record it apart, or give it an entry too: 'skid persist add NAME -e %s'",
				(*event)->name);
	}
	const struct skid_record_options *options = &settings->options;
	const struct skid_target *target = &options->target;
	if (skid_target_attaches(target) || target->cpus || target->cgroups || options->frequency || options->period ||
	    options->ring_size || options->stacks.method || options->keep_stacks || options->tag_instructions ||
	    options->branch_types || options->windows.edge_count || options->wall || options->switch_output ||
	    options->overwrite || options->has_clock || options->flags || options->side_band_flags ||
	    options->sample_type & ~(uint64_t)(PERF_SAMPLE_CPU | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD) ||
	    settings->memory.purpose)
		return skid_error_hint(
			skid_error_new("a persistent event keeps the target, rate and fields that it was armed with"),
			"give 'record' only -a, -o, -z, -q and a command, and the rest to 'skid persist add'");
	return NULL;
}

struct skid_error *cli_record_persistent(struct skid_event_list *list, const struct cli_record_settings *settings,
					 struct skid_workload *workload, int stop_fd, bool *released)
{
	SKID_TRY(check_record_options(list, settings));
	SKID_AUTO(reading) struct reading reading = { 0 };
	SKID_VEC_EACH(event, &list->events) {
		if (!SKID_VEC_PUSH(&reading.entries, NULL))
			return skid_error_nomem();
		SKID_TRY(skid_persist_entry_of(list->host, *event, &reading.entries.items[reading.entries.count - 1]));
	}
	const struct skid_export_options options = { .output = settings->options.output,
						     .last_ns = UINT64_MAX,
						     .command_line = settings->options.command_line };
	SKID_TRY(skid_persist_export_new(list->host, reading.entries.items, reading.entries.count, &options,
					 &reading.export));
	SKID_TRY(skid_persist_export_step(reading.export));
	SKID_TRY(workload ? skid_workload_release(workload) : NULL);
	*released = true;
	SKID_TRY(skid_persist_export_follow(reading.export, (int[]){ stop_fd, workload ? workload->exit_fd : -1, -1 }));
	SKID_TRY(skid_persist_export_finish(reading.export));
	if (!settings->quiet)
		print_summary(&reading, options.output.path);
	return NULL;
}
