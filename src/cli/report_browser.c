#include "cli/report_browser.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/progress.h"

struct session {
	const struct cli_report_settings *settings;
	struct skid_input *input;
	struct skid_profile *profile;
	struct skid_sections sections;
	int file; /* The recording, held so that another can take its name. */

	/* From a second reading, for annotations. */
	struct skid_input *second_input;
	struct skid_spots spots;
	struct skid_buf spots_task; /* The task that they are of, as an option would name it. */
};

static void drop_spots(struct session *session)
{
	skid_spots_cleanup(&session->spots);
	session->spots = (struct skid_spots){ 0 };
	skid_input_free(SKID_TAKE(session->second_input));
}

static void session_cleanup(struct session *session)
{
	drop_spots(session);
	skid_buf_cleanup(&session->spots_task);
	skid_sections_cleanup(&session->sections);
	skid_profile_free(session->profile);
	skid_fd_cleanup(&session->file);
}

static struct skid_error *read_again(struct session *session, const struct skid_zoom *zoom, const char *task)
{
	struct stat file;
	if (fstat(session->file, &file) || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
		return skid_error_hint(skid_error_new("a pipe cannot be read again to annotate it"),
				       "save it to a file");
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", session->file);
	struct skid_input_options options = session->settings->input.options;
	struct skid_selection_options *selection = &options.selection;
	options.path = path;
	options.progress = NULL;
	selection->comms = session->settings->filter.comms;
	selection->pids = session->settings->filter.pids;
	selection->tids = session->settings->filter.tids;
	const char **lists[] = { [SKID_BY_THREAD] = &selection->tids,
				 [SKID_BY_PROCESS] = &selection->pids,
				 [SKID_BY_COMMAND] = &selection->comms };
	if (zoom->on_task)
		*lists[zoom->unit] = task;
	SKID_TRY(skid_input_reopen(session->input, &options, &session->second_input));
	return skid_spots_collect(&session->spots, session->second_input);
}

static struct skid_error *read_spots(void *context, const struct skid_zoom *zoom, const struct skid_spots **out)
{
	struct session *session = context;
	SKID_AUTO(skid_buf) struct skid_buf task = { 0 };
	skid_buf_putc(&task, (char)(zoom->on_task ? 'a' + zoom->unit : '-'));
	if (zoom->on_task && zoom->unit == SKID_BY_COMMAND)
		skid_buf_puts(&task, zoom->task.comm);
	else if (zoom->on_task)
		skid_buf_printf(&task, "%u", zoom->unit == SKID_BY_THREAD ? zoom->task.tid : zoom->task.pid);
	*out = &session->spots;
	if (session->second_input && !strcmp(skid_buf_string(&task), skid_buf_string(&session->spots_task)))
		return NULL;
	drop_spots(session);
	session->spots_task.size = 0;
	skid_buf_puts(&session->spots_task, skid_buf_string(&task));
	struct skid_error *err = task.failed || session->spots_task.failed
					 ? skid_error_nomem()
					 : read_again(session, zoom, skid_buf_string(&session->spots_task) + 1);
	if (err)
		drop_spots(session);
	return err;
}

/* Gives the damage of a corrupt file, with a profile of what precedes it. */
static struct skid_error *collect(struct session *session, const struct skid_analysis_options *options,
				  struct skid_notes *notes)
{
	struct skid_input *input = session->input;
	SKID_AUTO(skid_selection) struct skid_selection *filter = NULL;
	SKID_TRY(skid_selection_new(&options->filter, input->header, input->symbolizer, input->threads, &filter));
	struct skid_collect_options collect = skid_browsed_profile(input->header, options->max_frames, options->detail);
	collect.filter = filter;
	struct skid_error *damage = skid_profile_collect(input, &collect, &session->profile);
	if (filter)
		skid_selection_notes(filter, notes);
	return damage;
}

static struct skid_error *browse(struct cli_screen *screen, struct skid_browser *browser)
{
	struct pollfd polled = { .fd = cli_screen_fd(screen), .events = POLLIN };
	for (;;) {
		enum skid_request request;
		SKID_TRY(cli_screen_serve(screen, browser, &request));
		if (request == SKID_REQUEST_QUIT)
			return NULL;
		for (int timeout = 0; !poll(&polled, 1, timeout);)
			timeout = skid_browser_prepare(browser) ? 0 : -1;
	}
}

struct skid_error *cli_browse_report(const struct cli_report_settings *settings,
				     const struct skid_analysis_options *options, struct skid_input *input,
				     struct skid_notes *notes)
{
	const char *path = settings->input.options.path;
	SKID_AUTO(session) struct session session = { settings, input, .file = open(path, O_PATH | O_CLOEXEC) };
	SKID_AUTO(skid_error) struct skid_error *damage = collect(&session, options, notes);
	if (!session.profile)
		return SKID_TAKE(damage);
	SKID_TRY(skid_sections_build(&session.sections, input, session.profile, &options->sections));
	SKID_AUTO(skid_notes) struct skid_notes shown = { 0 };
	if (damage)
		skid_notes_add(&shown, skid_error_copy(damage));
	for (const struct skid_error *note = notes->first; note; note = note->next)
		skid_notes_add(&shown, skid_error_copy(note));
	skid_input_notes(input, &shown);

	const struct cli_table_settings *layout = &settings->layout;
	SKID_AUTO(skid_browser)
	struct skid_browser *browser = skid_browser_new(&(struct skid_browser_options){
		.name_style = options->name_style,
		.by_total = layout->children_given && !layout->no_children,
		.counts = layout->columns.samples,
		.min_percent = layout->table.min_percent,
	});
	if (!browser)
		return skid_error_nomem();
	struct skid_account account;
	skid_browser_show(browser,
			  &(struct skid_subject){ input, session.profile, &session.sections,
						  skid_account_load(input->header, &account) ? &account : NULL, &shown,
						  path, .read_spots = read_spots, .context = &session });
	cli_progress_clear();
	SKID_AUTO(cli_screen) struct cli_screen *screen = NULL;
	SKID_TRY(cli_screen_new(&screen));
	SKID_TRY(browse(screen, browser));
	return SKID_TAKE(damage);
}
