/* complete_machine.c: the completions that depend on the machine. */
#include <ctype.h>

#include "cli/complete.h"
#include "count/metrics.h"
#include "event/inventory.h"
#include "persist/folder.h"

struct search {
	struct cli_completion *completion;
	bool wants_metrics;
};

static void offer_entry(void *context, const struct skid_inventory_entry *entry)
{
	const struct search *search = context;
	if (entry->is_metric != search->wants_metrics)
		return;
	cli_offer(search->completion, entry->name, entry->description ?: entry->kind);
	if (entry->other_name)
		cli_offer(search->completion, entry->other_name, entry->description ?: entry->kind);
}

/* There is no one to tell of a failure: what was found before it is offered. */
static void offer_inventory(struct cli_completion *completion, bool wants_metrics)
{
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	SKID_AUTO(skid_event_list) struct skid_event_list *list = NULL;
	struct skid_inventory_query query = { .word = wants_metrics ? "metric" : NULL,
					      .visit = offer_entry,
					      .context = &(struct search){ completion, wants_metrics } };
	SKID_AUTO(skid_error) struct skid_error *err = skid_event_list_new(&host, completion->events_folder, &list);
	if (!err && wants_metrics)
		err = skid_metrics_known(list->catalog, &query.metrics, &query.metric_count);
	if (!err)
		skid_error_free(skid_inventory_walk(list, &query));
}

void cli_offer_events(struct cli_completion *completion)
{
	offer_inventory(completion, false);
}

void cli_offer_metrics(struct cli_completion *completion)
{
	offer_inventory(completion, true);
}

void cli_offer_processes(struct cli_completion *completion)
{
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	SKID_AUTO(skid_listing) struct skid_listing folders = { 0 };
	skid_host_list(&host, SKID_PROCFS, true, &folders, ".");
	SKID_VEC_EACH(name, &folders.names) {
		if (isdigit((unsigned char)**name))
			cli_offer(completion, *name,
				  skid_host_text(&host, SKID_PROCFS, &folders.arena, "%s/comm", *name));
	}
}

void cli_offer_persistent_entries(struct cli_completion *completion)
{
	SKID_AUTO(skid_listing) struct skid_listing entries = { 0 };
	skid_error_free(skid_persist_folder_list(&entries));
	SKID_VEC_EACH(name, &entries.names)
		cli_offer(completion, *name, NULL);
}
