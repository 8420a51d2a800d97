#include "cli/report_browser.h"

#include <poll.h>
#include <stdio.h>

#include "cli/progress.h"

enum {
	LEAST_BYTES_FOR_PREVIEW = 64 << 20
};

/* One pass over the recording. */
struct reading {
	struct skid_profile *profile;
	struct skid_sections sections;
	struct skid_notes notes;
	struct skid_account account;
	struct skid_error *damage; /* Of a corrupt file. The profile is of what precedes it. */
	struct skid_subject subject;
};

struct session {
	const struct cli_report_settings *settings;
	const struct skid_analysis_options *options;
	struct skid_input *input, *second_input;
	struct reading preview, whole;
	struct skid_scout *scout;
	struct skid_browser *browser;
	struct cli_screen *screen;
	char status[32];
	_Atomic bool quits;
};

/* The one whose stacks are being read, as a report of progress carries no context. */
static struct session *previewed;

static void reading_cleanup(struct reading *reading)
{
	skid_sections_cleanup(&reading->sections);
	skid_profile_free(reading->profile);
	skid_notes_cleanup(&reading->notes);
	skid_error_free(reading->damage);
}

static void session_cleanup(struct session *session)
{
	cli_screen_free(session->screen);
	skid_browser_free(session->browser);
	skid_scout_free(session->scout);
	reading_cleanup(&session->whole);
	reading_cleanup(&session->preview);
	skid_input_free(session->second_input);
}

static struct skid_scout *new_scout(const struct cli_report_settings *settings, struct skid_input *input)
{
	struct skid_input_options options = settings->input.options;
	options.selection.comms = settings->filter.comms;
	options.selection.pids = settings->filter.pids;
	options.selection.tids = settings->filter.tids;
	return skid_scout_new(input, &options);
}

static struct skid_error *read_profile(struct session *session, struct skid_input *input, size_t max_frames,
				       struct reading *reading, struct skid_notes *notes)
{
	const struct skid_analysis_options *options = session->options;
	SKID_AUTO(skid_selection) struct skid_selection *filter = NULL;
	SKID_TRY(skid_selection_new(&options->filter, input->header, input->symbolizer, input->threads, &filter));
	struct skid_collect_options collect = skid_browsed_profile(input->header, max_frames, options->detail);
	collect.filter = filter;
	reading->damage = skid_profile_collect(input, &collect, &reading->profile);
	if (!reading->profile)
		return SKID_TAKE(reading->damage);
	if (filter && !session->quits)
		skid_selection_notes(filter, notes);
	if (reading->damage)
		skid_notes_add(&reading->notes, skid_error_copy(reading->damage));
	for (const struct skid_error *note = notes->first; note; note = note->next)
		skid_notes_add(&reading->notes, skid_error_copy(note));
	skid_input_notes(input, &reading->notes);
	bool has_account = skid_account_load(input->header, &reading->account);
	reading->subject = (struct skid_subject){ input,
						  reading->profile,
						  &reading->sections,
						  has_account ? &reading->account : NULL,
						  &reading->notes,
						  .title = session->settings->input.options.path };
	return skid_sections_build(&reading->sections, input, reading->profile, &options->sections);
}

static struct skid_error *show(struct session *session, const struct skid_subject *subject)
{
	skid_browser_show(session->browser, subject);
	cli_progress_end();
	return session->screen ? NULL : cli_screen_new(&session->screen);
}

static struct skid_error *serve(struct session *session)
{
	enum skid_request request;
	SKID_TRY(cli_screen_serve(session->screen, session->browser, &request));
	session->quits = request == SKID_REQUEST_QUIT;
	return NULL;
}

/* An error recurs once the reading is over. */
static void serve_while_reading(uint64_t done, uint64_t total)
{
	char status[sizeof(previewed->status)];
	snprintf(status, sizeof(status), "reading stacks: %u0%%", (unsigned)(10 * done / total));
	if (previewed->quits || (!strcmp(status, previewed->status) &&
				 !poll(&(struct pollfd){ cli_screen_fd(previewed->screen), .events = POLLIN }, 1, 0)))
		return;
	memcpy(previewed->status, status, sizeof(status));
	skid_error_free(serve(previewed));
}

/* Wall-clock time and a list by total say nothing without stacks. */
static bool wants_preview(const struct session *session, bool by_total)
{
	const struct skid_header *header = session->input->header;
	bool has_stacks = false;
	SKID_VEC_EACH(event, &header->events)
		has_stacks |= skid_event_has_stacks(*event);
	uint64_t done, total;
	skid_reader_progress(session->input->reader, &done, &total);
	return has_stacks && session->options->max_frames && total >= LEAST_BYTES_FOR_PREVIEW && !by_total &&
	       !skid_header_is_wall(header) && strcmp(session->settings->input.options.path, "-") != 0 &&
	       header->modified;
}

/* Stacks take most of the time, so each function's own cost, which needs none, is shown first. */
static struct skid_error *read_behind_preview(struct session *session, struct skid_notes *notes)
{
	struct skid_input_options options = session->settings->input.options;
	options.progress = serve_while_reading;
	options.stops = &session->quits;
	SKID_TRY(skid_input_reopen(session->input, &options, &session->second_input));
	struct reading *preview = &session->preview;
	SKID_TRY(read_profile(session, session->input, 0, preview, notes));
	SKID_VEC_EACH(section, &preview->sections.list)
		section->has_stacks = false;
	preview->subject.status = session->status;
	preview->subject.is_preview = true;
	SKID_TRY(show(session, &preview->subject));
	previewed = session;
	serve_while_reading(0, 1);
	struct skid_error *err =
		read_profile(session, session->second_input, session->options->max_frames, &session->whole, notes);
	previewed = NULL;
	return err;
}

static struct skid_error *browse(struct session *session)
{
	session->whole.subject.scout = session->scout;
	SKID_TRY(show(session, &session->whole.subject));
	struct pollfd polled = { .fd = cli_screen_fd(session->screen), .events = POLLIN };
	for (;;) {
		SKID_TRY(serve(session));
		if (session->quits)
			return NULL;
		for (int timeout = 0; !poll(&polled, 1, timeout);)
			timeout = skid_browser_prepare(session->browser);
	}
}

struct skid_error *cli_browse_report(const struct cli_report_settings *settings,
				     const struct skid_analysis_options *options, struct skid_input *input,
				     struct skid_notes *notes)
{
	const struct cli_table_settings *layout = &settings->layout;
	const struct skid_browser_options view = {
		.name_style = options->name_style,
		.by_total = layout->children_given && !layout->no_children,
		.counts = layout->columns.samples,
		.min_percent = layout->table.min_percent,
	};
	SKID_AUTO(session)
	struct session session = { settings, options, input, .scout = new_scout(settings, input),
				   .browser = skid_browser_new(&view) };
	if (!session.scout || !session.browser)
		return skid_error_nomem();
	SKID_TRY(wants_preview(&session, view.by_total)
			 ? read_behind_preview(&session, notes)
			 : read_profile(&session, input, options->max_frames, &session.whole, notes));
	SKID_TRY(session.quits ? NULL : browse(&session));
	return SKID_TAKE(session.whole.damage) ?: SKID_TAKE(session.preview.damage);
}
