#include <inttypes.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/memory_commands.h"
#include "cli/messages.h"
#include "cli/persist_commands.h"
#include "cli/record_options.h"
#include "cli/session.h"
#include "cli/watchdog.h"
#include "record/go_target.h"
#include "record/recorder.h"

static bool writes_to_pipe(const struct skid_record_options *options)
{
	struct stat named, out;
	return !strcmp(options->output.path, "-") ||
	       (!stat(options->output.path, &named) && !fstat(STDOUT_FILENO, &out) && S_ISFIFO(out.st_mode) &&
		named.st_dev == out.st_dev && named.st_ino == out.st_ino);
}

static struct skid_error *check_usage(const struct cli_record_settings *settings, char *const *program)
{
	const struct skid_record_options *options = &settings->options;
	SKID_TRY(cli_sampling_check(settings));
	if (!*program && !skid_target_attaches(&options->target) && !skid_target_system_wide(&options->target))
		return skid_error_hint(
			skid_error_new("nothing to record"),
			"give a command, as in 'skid record -- ./app', or -p PID, or -a for every process");
	if (options->switch_max_files && !options->switch_output)
		return skid_error_hint(skid_error_new("--switch-max-files needs --switch-output"),
				       "say when to start a new file, as in --switch-output=1m");
	if (writes_to_pipe(options) && isatty(STDOUT_FILENO))
		return skid_error_hint(skid_error_new("a recording cannot be written to a terminal"),
				       "pipe it, as in 'skid record -o - ./app | skid script'");
	return NULL;
}

static void describe_events(struct skid_buf *out, const struct skid_header *header)
{
	enum {
		MOST_NAMED = 3
	};
	if (header->events.count > MOST_NAMED) {
		skid_buf_printf(out, "%zu events", header->events.count);
		return;
	}
	SKID_VEC_EACH(each, &header->events) {
		const struct skid_attr *attr = &(*each)->attr;
		skid_buf_puts(out, (*each)->index ? ", " : "");
		skid_buf_name(out, (*each)->name);
		if (attr->flags & SKID_ATTR_FREQ)
			skid_buf_printf(out, " at %" PRIu64 " Hz", attr->sample_period);
		else if (attr->sample_period > 1)
			skid_buf_printf(out, " every %" PRIu64, attr->sample_period);
	}
}

static void describe_stacks(struct skid_buf *out, const struct skid_account *account, const struct skid_header *header)
{
	uint64_t unwound = skid_account_unwound(account), complete = account->stacks[SKID_STACK_COMPLETE];
	if (!unwound) {
		bool by_frame_pointer = header->events.items[0]->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
		if (account->samples)
			skid_buf_printf(out, "      stacks: %s\n",
					by_frame_pointer ? "by frame pointer, so not checked"
							 : "none taken (-g takes them)");
		return;
	}
	if (skid_account_wall_time(account)) {
		skid_buf_printf(out, "      stacks: complete for %.1f%% of that time\n",
				skid_account_completeness(account));
		return;
	}
	skid_buf_printf(out, "      stacks: %.1f%% complete", skid_account_completeness(account));
	if (complete < unwound)
		skid_buf_puts(out, "; cut: ");
	skid_account_describe_cuts(account, out);
	skid_buf_putc(out, '\n');
}

static void describe_wall_time(struct skid_buf *out, const struct skid_account *account)
{
	const uint64_t *ns = account->wall_ns;
	double total = (double)skid_account_wall_time(account);
	if (total > 0)
		skid_buf_printf(
			out,
			"      time: %.3f s in all threads: %.1f%% running, %.1f%% blocked, %.1f%% waiting to run\n",
			total / 1e9, 100 * (double)(ns[SKID_STATE_RUNNING] + ns[SKID_STATE_UNSAMPLED]) / total,
			100 * (double)ns[SKID_STATE_BLOCKED] / total, 100 * (double)ns[SKID_STATE_WAITING] / total);
}

static void print_account(const struct skid_recorder *recorder, const struct skid_record_options *options)
{
	const struct skid_account *account = skid_recorder_account(recorder);
	const struct skid_header *header = skid_recorder_header(recorder);
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_buf_printf(&out, "skid: %" PRIu64 " sample%s of ", account->samples, account->samples == 1 ? "" : "s");
	describe_events(&out, header);
	skid_buf_puts(&out, " written to ");
	skid_buf_name(&out, writes_to_pipe(options) ? "standard output" : skid_recorder_file_name(recorder));
	double kilobytes = (double)skid_recorder_file_size(recorder) / 1e3;
	skid_buf_printf(&out, " (%.1f %s)\n", kilobytes < 1e3 ? kilobytes : kilobytes / 1e3,
			kilobytes < 1e3 ? "KB" : "MB");
	describe_wall_time(&out, account);
	describe_stacks(&out, account, header);
	if (account->bursts || account->missed_bursts)
		skid_buf_printf(&out,
				"      branches: %" PRIu64 " stepped, in %" PRIu64 " bursts (%" PRIu64
				" short, %" PRIu64 " missed)\n",
				account->stepped_branches, account->bursts, account->short_bursts,
				account->missed_bursts);
	skid_buf_puts(&out, "      ");
	if (account->filters)
		skid_buf_printf(&out, "kept %" PRIu64 ", filtered %" PRIu64 "%s, ", account->samples, account->filtered,
				account->filtered && account->filtered == account->filtered_in_kernel
					? " (in the kernel)"
					: "");
	skid_buf_printf(&out, "lost %" PRIu64 ", throttled %" PRIu64 "\n", account->lost_samples, account->throttles);
	fputs(skid_buf_string(&out), stderr);

	struct skid_notes notes = { 0 };
	skid_account_notes(account, &notes);
	cli_print_notes(&notes);
}

static void announce_file(void *context, const struct skid_recorder *recorder)
{
	const struct cli_record_settings *settings = context;
	if (!settings->quiet)
		print_account(recorder, &settings->options);
}

static bool may_switch(const struct skid_record_options *options, const struct skid_event_list *list)
{
	bool overwrites = options->overwrite;
	SKID_VEC_EACH(event, &list->events)
		overwrites |= ((*event)->attr.flags & SKID_ATTR_WRITE_BACKWARD) != 0;
	return options->switch_output || overwrites;
}

/* A descriptor for the signal that ends one file and starts the next. Threads must not have started yet. */
static int catch_switch_signal(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR2);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static struct skid_error *record(struct cli_session *session, struct cli_record_settings *settings,
				 char *const *program)
{
	const struct skid_record_options *options = &settings->options;
	SKID_AUTO(skid_event_list) struct skid_event_list *list = NULL;
	SKID_TRY(cli_events_parse(&settings->events, &session->host, &list));
	if (settings->memory.purpose)
		SKID_TRY(skid_record_memory(list, &settings->options, &settings->memory));
	/* When the recording goes to standard output, the command's own goes to standard error. */
	const int streams[] = { -1, writes_to_pipe(options) ? STDERR_FILENO : -1, -1 };
	SKID_TRY(cli_session_hold(session, program, settings->jit, streams));
	SKID_AUTO(skid_fd) int switch_fd = may_switch(options, list) ? catch_switch_signal() : -1;

	SKID_AUTO(cli_watchdog) struct cli_watchdog *watchdog = NULL;
	SKID_TRY(cli_watchdog_new(options->output.path, session->signal_fd, &watchdog));
	if (cli_events_name_persistent(&settings->events))
		return cli_record_persistent(list, settings, session->workload, session->signal_fd, &session->released);
	SKID_AUTO(skid_recorder) struct skid_recorder *recorder = NULL;
	SKID_TRY(skid_recorder_new(list, options, session->workload, &recorder));
	skid_recorder_listen(recorder, &(struct skid_file_listener){ switch_fd, announce_file, settings });
	if (!settings->quiet)
		cli_print_notes(&list->notes);
	SKID_TRY(skid_recorder_start(recorder));
	session->released = true;

	struct skid_error *err = skid_recorder_run(recorder, session->signal_fd);
	if (err && !err->hint && !writes_to_pipe(options))
		skid_error_hint(err, "the recording stops here; what was written before can be read");
	if (!err && !settings->quiet) {
		if (!settings->without_account)
			print_account(recorder, options);
		cli_print_notes(&list->notes);
	}
	return err;
}

int cli_run_record(const struct cli_command *command, enum skid_memory_purpose purpose, int argc, char **argv)
{
	/* Parsing may reorder the words, and the header keeps them as typed. */
	SKID_AUTO(skid_heap) char **command_line = calloc(argc + 3, sizeof(*command_line));
	if (!command_line)
		return cli_finish(skid_error_nomem());
	command_line[0] = (char *)"skid";
	command_line[1] = (char *)(purpose == SKID_MEMORY_CONTENTION ? "c2c" : "mem");
	memcpy(command_line + (purpose ? 2 : 1), argv, argc * sizeof(*argv));

	struct cli_record_settings settings = { .options = { .output.path = "perf.data",
							     .command_line = command_line } };
	settings.memory.purpose = purpose;
	char **program = cli_parse(command, argc, argv, &settings);
	settings.options.may_run_go = skid_target_may_run_go(&settings.options.target, program);
	if (cli_events_name_persistent(&settings.events) && !skid_target_attaches(&settings.options.target))
		settings.options.target.all_cpus = true; /* An entry brings its own target. */
	struct skid_error *err = check_usage(&settings, program);
	if (err) {
		cli_events_cleanup(&settings.events);
		return cli_usage_error(err);
	}

	struct cli_session session;
	cli_session_init(&session);
	int status = cli_session_end(&session, cli_finish(record(&session, &settings, program)));
	cli_events_cleanup(&settings.events);
	return status;
}

static int run_record(int argc, char **argv)
{
	return cli_run_record(&cli_record_command, SKID_MEMORY_UNWANTED, argc, argv);
}

const struct cli_command cli_record_command = {
	.name = "record",
	.summary = "sample a program, with complete stacks, into perf.data",
	.usage = "[--] [COMMAND [ARGUMENT...]]",
	.examples = "  skid record -- make -j8             a command, with all its children and threads\n"
		    "  skid record -p 1234 -- sleep 10     a running process, for ten seconds\n"
		    "  skid record -a -F 99                every process, until Ctrl-C\n"
		    "  skid record -e page-faults -c 1 -g ./app\n",
	.groups = cli_record_groups,
	.missing = cli_record_missing,
	.runs_program = true,
	.run = run_record,
};
