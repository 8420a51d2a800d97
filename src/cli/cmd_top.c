#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "cli/command_output.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/screen.h"
#include "cli/session.h"
#include "cli/terminal.h"
#include "cli/top_options.h"
#include "record/go_target.h"

enum {
	FIRST_REFRESH_NS = 300000000,
	PRINTED_HEADING_LINES = 3,
	MAX_ENTRIES = 1 << 20,
};

struct top {
	const struct cli_top_settings *settings;
	struct cli_session *session;
	struct cli_command_output *output;
	struct skid_event_list *list;
	struct skid_recorder *recorder;
	struct skid_live *live;
	struct skid_browser *browser;
	struct cli_screen *screen; /* NULL when printing. */
	struct skid_subject subject;
	struct skid_buf title;
	char status[32];
	int poll_fd, timer_fd;
	bool is_paused, has_ended;
};

static void top_cleanup(struct top *top)
{
	cli_screen_free(top->screen);
	skid_browser_free(top->browser);
	skid_live_free(top->live);
	skid_recorder_free(top->recorder);
	skid_event_list_free(top->list);
	skid_buf_cleanup(&top->title);
	skid_fd_cleanup(&top->poll_fd);
	skid_fd_cleanup(&top->timer_fd);
}

static void describe_target(struct skid_buf *out, const struct skid_target *target, char *const *program)
{
	const char *const parts[][2] = {
		{ "process", target->pids },   { "thread", target->tids }, { "user", target->user },
		{ "cgroup", target->cgroups }, { "CPU", target->cpus },
	};
	for (size_t i = 0; i < SKID_COUNT(parts); i++) {
		if (parts[i][1])
			skid_buf_printf(out, "%s%s %s", out->size ? ", " : "", parts[i][0], parts[i][1]);
	}
	if (!out->size && target->all_cpus)
		skid_buf_puts(out, "all processes");
	for (bool is_target = !out->size; is_target && *program; program++)
		skid_buf_printf(out, "%s%s", *program, program[1] ? " " : "");
}

static struct skid_error *print(struct top *top)
{
	SKID_AUTO(skid_canvas)
	struct skid_canvas canvas = { (int)cli_terminal_width(),
				      (int)SKID_MIN(top->settings->entries, (unsigned)MAX_ENTRIES) +
					      PRINTED_HEADING_LINES,
				      .unicode = cli_terminal_has_unicode() };
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	SKID_TRY(skid_browser_draw(top->browser, &canvas));
	skid_canvas_print(&canvas, &out);
	skid_buf_putc(&out, '\n');
	return skid_buf_flush(&out, STDOUT_FILENO, "standard output");
}

static void set_status(struct top *top)
{
	if (top->has_ended || top->is_paused)
		snprintf(top->status, sizeof(top->status), top->has_ended ? "ended" : "paused");
	else
		snprintf(top->status, sizeof(top->status), "live, every %g s", top->settings->delay_s);
}

static struct skid_error *refresh(struct top *top, enum skid_refresh how)
{
	SKID_TRY(skid_live_refresh(top->live, how, &top->subject));
	if (how != SKID_REFRESH_SKIP)
		skid_browser_show(top->browser, &top->subject);
	return top->screen ? NULL : print(top);
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ fd, .events = POLLIN }, 1, 0) > 0;
}

/* Sets *@quits if the user does. */
static struct skid_error *serve_keys(struct top *top, bool *quits)
{
	for (enum skid_request request = SKID_REQUEST_PAUSE; request && !*quits;) {
		set_status(top);
		SKID_TRY(cli_screen_serve(top->screen, top->browser, &request));
		*quits = request == SKID_REQUEST_QUIT;
		top->is_paused ^= request == SKID_REQUEST_PAUSE;
		if (request == SKID_REQUEST_FORGET && !top->has_ended) {
			SKID_TRY(skid_live_refresh(top->live, SKID_REFRESH_SKIP, &top->subject));
			SKID_TRY(refresh(top, SKID_REFRESH_FORGET));
		}
	}
	return NULL;
}

/* Waits for anything to happen. Sets *@has_changed if the profile has. */
static struct skid_error *follow(struct top *top, bool *has_changed)
{
	uint64_t ticks = 0;
	if (top->has_ended) {
		poll(&(struct pollfd){ top->poll_fd, .events = POLLIN }, 1, -1);
		return NULL;
	}
	SKID_TRY(skid_recorder_watch(top->recorder, top->poll_fd));
	bool is_due = read(top->timer_fd, &ticks, sizeof(ticks)) > 0;
	/* Whether attached tasks are gone costs a look at /proc. */
	bool may_have_ended = is_due || top->session->workload || !is_readable(top->poll_fd);
	top->has_ended = (may_have_ended && skid_recorder_target_ended(top->recorder)) ||
			 (!top->screen && is_readable(top->session->signal_fd));
	*has_changed = is_due || top->has_ended;
	if (!top->has_ended)
		return is_due ? refresh(top, top->is_paused ? SKID_REFRESH_SKIP : SKID_REFRESH_FADE) : NULL;
	timerfd_settime(top->timer_fd, 0, &(struct itimerspec){ 0 }, NULL);
	return refresh(top, SKID_REFRESH_LAST);
}

static struct skid_error *watch(struct top *top)
{
	for (bool quits = false, has_changed = true; !quits;) {
		if (top->screen && (has_changed || is_readable(cli_screen_fd(top->screen))))
			SKID_TRY(serve_keys(top, &quits));
		has_changed = false;
		SKID_TRY(quits ? NULL : follow(top, &has_changed));
		cli_command_output_take(top->output);
		quits |= top->screen ? is_readable(top->session->signal_fd) : top->has_ended;
	}
	return NULL;
}

static struct skid_error *open_descriptors(struct top *top)
{
	uint64_t delay_ns = (uint64_t)(top->settings->delay_s * 1e9);
	struct timespec delay = { (time_t)(delay_ns / 1000000000), (long)(delay_ns % 1000000000) };
	bool hurries = top->screen && delay_ns > FIRST_REFRESH_NS;
	struct itimerspec timer = { delay, hurries ? (struct timespec){ 0, FIRST_REFRESH_NS } : delay };
	top->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	top->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	bool failed = top->poll_fd < 0 || timerfd_settime(top->timer_fd, 0, &timer, NULL);
	const int watched[] = { top->timer_fd, top->session->signal_fd, top->output->fd,
				top->screen ? cli_screen_fd(top->screen) : -1 };
	for (size_t i = 0; i < SKID_COUNT(watched) && !failed; i++)
		failed = watched[i] >= 0 &&
			 epoll_ctl(top->poll_fd, EPOLL_CTL_ADD, watched[i], &(struct epoll_event){ .events = EPOLLIN });
	return failed ? skid_error_os(errno, "cannot set up the timer for refreshes") : NULL;
}

static struct skid_error *show(struct cli_session *session, struct cli_top_settings *settings, char *const *program,
			       struct cli_command_output *output)
{
	SKID_AUTO(top) struct top top = { settings, session, output, .poll_fd = -1, .timer_fd = -1 };
	struct skid_record_options *options = &settings->record.options;
	SKID_TRY(cli_events_parse(&settings->record.events, &session->host, &top.list));
	SKID_TRY(*program && !settings->stdio ? cli_command_output_open(output) : NULL);
	SKID_TRY(cli_session_hold(session, program, settings->record.jit, output->streams));
	describe_target(&top.title, &options->target, program);
	top.subject = (struct skid_subject){ .title = skid_buf_string(&top.title), .status = top.status };
	if (!(top.live = skid_live_new(&settings->live)) || !(top.browser = skid_browser_new(&settings->view)))
		return skid_error_nomem();
	options->sink = skid_live_sink(top.live);
	SKID_TRY(skid_recorder_new(top.list, options, session->workload, &top.recorder));
	cli_print_notes(&top.list->notes);
	SKID_TRY(skid_live_follow(top.live, top.recorder));
	SKID_TRY(settings->stdio ? NULL : cli_screen_new(&top.screen));
	SKID_TRY(open_descriptors(&top));
	SKID_TRY(skid_recorder_start(top.recorder));
	session->released = true;
	SKID_TRY(top.screen ? refresh(&top, SKID_REFRESH_FADE) : NULL);
	SKID_TRY(watch(&top));
	cli_screen_free(SKID_TAKE(top.screen));
	SKID_AUTO(skid_notes) struct skid_notes notes = { 0 };
	for (const struct skid_error *note = top.subject.notes->first; note; note = note->next)
		skid_notes_add(&notes, skid_error_copy(note));
	cli_print_notes(&notes);
	return NULL;
}

static struct skid_error *settle(struct cli_top_settings *settings, char *const *program)
{
	struct skid_record_options *options = &settings->record.options;
	struct skid_target *target = &options->target;
	SKID_TRY(cli_sampling_check(&settings->record));
	if (settings->tui && settings->stdio)
		return skid_error_new("--tui and --stdio contradict each other");
	if (settings->tui && !cli_screen_possible())
		return cli_screen_refusal();
	if (!settings->entries)
		return skid_error_new("-E: there must be at least one row");
	target->all_cpus |= !*program && !skid_target_attaches(target) && !skid_target_system_wide(target);
	options->may_run_go = skid_target_may_run_go(target, program);
	settings->stdio = settings->stdio || !cli_screen_possible();
	settings->live.half_life_s *= !settings->zero;
	settings->live.max_frames = settings->max_frames;
	settings->live.detail = settings->inline_frames ? SKID_DETAIL_INLINE : 0;
	settings->view.live = true;
	settings->view.printed = settings->stdio;
	settings->view.name_style = settings->raw_names ? SKID_NAME_RAW
				    : settings->verbose ? SKID_NAME_FULL
							: SKID_NAME_SHORT;
	return NULL;
}

static void end_command(const struct skid_workload *workload)
{
	enum {
		USUAL_EXIT_MS = 1000
	};
	skid_workload_signal(workload, SIGTERM);
	if (!poll(&(struct pollfd){ workload->exit_fd, .events = POLLIN }, 1, USUAL_EXIT_MS))
		fputs("skid: waiting for the command to end; a third Ctrl-C kills it\n", stderr);
}

static int run(int argc, char **argv)
{
	struct cli_top_settings settings = { .live.half_life_s = 5,
					     .delay_s = 2,
					     .entries = 20,
					     .max_frames = SKID_MAX_STACK_FRAMES,
					     .inline_frames = true };
	char **program = cli_parse(&cli_top_command, argc, argv, &settings);
	SKID_AUTO(cli_events) SKID_UNUSED struct cli_events events = settings.record.events;
	struct skid_error *err = settle(&settings, program);
	if (err)
		return cli_usage_error(err);

	struct cli_session session;
	cli_session_init(&session);
	SKID_AUTO(cli_command_output) struct cli_command_output output = CLI_NO_OUTPUT;
	err = show(&session, &settings, program, &output);
	int status = err && err->errnum == EPIPE ? 128 + SIGPIPE : EXIT_SUCCESS;
	if (status)
		skid_error_free(err);
	else
		status = cli_finish(err);
	/* Quitting ends the command, and its status then says nothing. */
	bool is_cut_short = session.released && session.workload && !is_readable(session.workload->exit_fd) &&
			    !is_readable(session.signal_fd);
	if (is_cut_short)
		end_command(session.workload);
	int own_status = cli_session_end(&session, status);
	cli_command_output_print(&output);
	return is_cut_short ? status : own_status;
}

const struct cli_command cli_top_command = {
	.name = "top",
	.summary = "show where the time goes now, with complete stacks",
	.usage = "[--] [COMMAND [ARGUMENT...]]",
	.examples = "  skid top                      every process\n"
		    "  skid top -p 1234              a running process\n"
		    "  skid top -- ./app             a command, until it ends\n"
		    "  skid top --stdio -d 5 -E 10   print ten rows every five seconds\n",
	.groups = cli_top_groups,
	.missing = cli_top_missing,
	.runs_program = true,
	.run = run,
};
