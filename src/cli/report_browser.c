#include "cli/report_browser.h"

#include <poll.h>

#include "cli/progress.h"

struct session {
	struct skid_input *input;
	struct skid_profile *profile;
	struct skid_sections sections;
	struct skid_scout *scout;
};

static void session_cleanup(struct session *session)
{
	skid_scout_free(session->scout);
	skid_sections_cleanup(&session->sections);
	skid_profile_free(session->profile);
}

static struct skid_scout *new_scout(const struct cli_report_settings *settings, struct skid_input *input)
{
	struct skid_input_options options = settings->input.options;
	options.selection.comms = settings->filter.comms;
	options.selection.pids = settings->filter.pids;
	options.selection.tids = settings->filter.tids;
	return skid_scout_new(input, &options);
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
			timeout = skid_browser_prepare(browser);
	}
}

struct skid_error *cli_browse_report(const struct cli_report_settings *settings,
				     const struct skid_analysis_options *options, struct skid_input *input,
				     struct skid_notes *notes)
{
	SKID_AUTO(session) struct session session = { input, .scout = new_scout(settings, input) };
	if (!session.scout)
		return skid_error_nomem();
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
						  settings->input.options.path, .scout = session.scout });
	cli_progress_end();
	SKID_AUTO(cli_screen) struct cli_screen *screen = NULL;
	SKID_TRY(cli_screen_new(&screen));
	SKID_TRY(browse(screen, browser));
	return SKID_TAKE(damage);
}
