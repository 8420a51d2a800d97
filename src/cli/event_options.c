#include "cli/event_options.h"

static struct skid_error *add_word(struct cli_events *events, struct cli_event_word word)
{
	return SKID_VEC_PUSH(&events->words, word) ? NULL : skid_error_nomem();
}

static struct skid_error *add_event(void *field, const char *value)
{
	return add_word(field, (struct cli_event_word){ .text = value });
}

static struct skid_error *add_filter(void *field, const char *value)
{
	return add_word(field, (struct cli_event_word){ .text = value, .is_filter = true });
}

const struct cli_option cli_event_options[] = {
	{ "event", 'e', "EVENTS", "events in perf's grammar; see 'skid list'", add_event, 0 },
	{ "pfm-events", 0, "EVENTS", NULL, add_event, 0 },
	{ "filter", 0, "FILTER", "keep only some samples or hits of the preceding -e", add_filter, 0 },
	{ "events-dir", 0, "FOLDER", "vendor JSON events and metrics (default: $SKID_EVENTS_DIR)", cli_set_string,
	  offsetof(struct cli_events, vendor_folder) },
	{ 0 },
};

#define TARGET(field) offsetof(struct skid_target, field)

const struct cli_option cli_target_options[] = {
	{ "pid", 'p', "PIDS", "running processes", cli_set_string, TARGET(pids) },
	{ "tid", 't', "TIDS", "running threads", cli_set_string, TARGET(tids) },
	{ "all-cpus", 'a', NULL, "everything on every CPU", cli_set_true, TARGET(all_cpus) },
	{ "cpu", 'C', "CPUS", "everything on these CPUs, such as 0-3,8", cli_set_string, TARGET(cpus) },
	{ "cgroup", 'G', "NAMES", "a cgroup for all events, or one for each", cli_set_string, TARGET(cgroups) },
	{ "no-inherit", 'i', NULL, "leave out new threads and child processes", cli_set_true, TARGET(no_inherit) },
	{ 0 },
};

struct skid_error *cli_events_parse(const struct cli_events *events, struct skid_host *host,
				    struct skid_event_list **out)
{
	SKID_AUTO(skid_event_list) struct skid_event_list *list = NULL;
	SKID_TRY(skid_event_list_new(host, events->vendor_folder, &list));
	SKID_VEC_EACH(word, &events->words)
		SKID_TRY((word->is_filter ? skid_event_list_filter : skid_event_list_parse)(list, word->text));
	*out = SKID_TAKE(list);
	return NULL;
}

void cli_events_cleanup(struct cli_events *events)
{
	SKID_VEC_FREE(&events->words);
}
