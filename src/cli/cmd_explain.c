#include "capture/capture.h"
#include "cli/commands.h"
#include "cli/event_options.h"
#include "cli/messages.h"
#include "event/pmu.h"
#include "event/traits.h"
#include "render/event.h"

struct settings {
	struct cli_events events;
	bool json, try_opening;
};

static const struct cli_option options[] = {
	{ "try", 0, NULL, "open the events on this process, and explain the result", cli_set_true,
	  offsetof(struct settings, try_opening) },
	{ "json", 'j', NULL, "an array of {\"name\", \"attr\"}", cli_set_true, offsetof(struct settings, json) },
	{ 0 },
};

static struct skid_error *try_opening(struct skid_event_list *list)
{
	const struct skid_attr rate = { .sample_period = 999, .flags = SKID_ATTR_FREQ };
	SKID_VEC_EACH(item, &list->events) {
		struct skid_event *event = *item;
		bool only_samples = skid_event_precision(event) || event->attr.branch_sample_type ||
				    (event->pmu && event->pmu->traits->follows_tasks);
		if (only_samples && !event->attr.sample_period)
			skid_event_add_defaults(list, event, &rate, "it can only be sampled, so the trial samples");
	}
	struct skid_capture_options how = { .target = &(struct skid_target){ .no_inherit = true },
					    .delayed = true,
					    .keep_going = true };
	SKID_AUTO(skid_capture) struct skid_capture *capture = NULL;
	return skid_capture_open(list, &how, &capture);
}

static int explain(const struct settings *settings, struct skid_event_list *list)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	struct skid_error *err = settings->try_opening ? try_opening(list) : NULL;
	if (!err) {
		(settings->json ? skid_render_events_json : skid_render_events)(&out, list, settings->try_opening);
		err = skid_buf_flush(&out, STDOUT_FILENO, "standard output");
	}
	cli_print_notes(&list->notes);
	int status = cli_finish(err);
	SKID_VEC_EACH(event, &list->events)
		status |= cli_finish(SKID_TAKE((*event)->refusal));
	return status;
}

static int run_explain(int argc, char **argv)
{
	struct settings settings = { 0 };
	char **words = cli_parse(&cli_explain_command, argc, argv, &settings);
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	SKID_AUTO(skid_event_list) struct skid_event_list *list = NULL;
	struct skid_error *err = cli_events_parse(&settings.events, &host, &list);
	cli_events_cleanup(&settings.events);
	for (; !err && *words; words++)
		err = skid_event_list_parse(list, *words);
	if (!err && !list->events.count)
		err = skid_error_hint(skid_error_new("nothing to explain"), "name events with -e");
	return err ? cli_usage_error(err) : explain(&settings, list);
}

const struct cli_command cli_explain_command = {
	.name = "explain",
	.summary = "show the attributes that an event becomes, and why",
	.usage = "[EVENTS...]",
	.examples = "  skid explain -e cycles:pp\n  skid explain --try -e 'cpu/event=0x3c,cmask=1/u'\n",
	.groups = (const struct cli_group[]){ { cli_event_options, offsetof(struct settings, events) },
					      { options, 0 },
					      { 0 } },
	.run = run_explain,
};
