/* event_options.h: the options that choose events and targets, shared by the commands that open events. */
#pragma once

#include "capture/target.h"
#include "cli/options.h"
#include "event/event.h"

struct cli_event_word {
	const char *text;
	bool is_filter;
};

/** Zero-initialise. */
struct cli_events {
	SKID_VEC(struct cli_event_word) words;
	const char *vendor_folder;
};

/** -e, --filter, --pfm-events and --events-dir. They fill a struct cli_events. */
extern const struct cli_option cli_event_options[];

/** -p, -t, -a, -C, -G and -i. They fill a struct skid_target; a command that has -u adds that row itself. */
extern const struct cli_option cli_target_options[];

/** Parses the words into a new list, which is empty if there were none. */
SKID_MUST_USE struct skid_error *cli_events_parse(const struct cli_events *events, struct skid_host *host,
						  struct skid_event_list **out);
void cli_events_cleanup(struct cli_events *events);
