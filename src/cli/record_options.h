/* record_options.h: the command line of `skid record`. */
#pragma once

#include "cli/event_options.h"
#include "record/memory.h"

struct cli_record_settings {
	struct cli_events events;
	struct skid_record_options options;
	struct skid_memory_request memory;
	bool quiet, jit, without_account;
};

/** They fill a struct cli_record_settings. */
extern const struct cli_group cli_record_groups[];
extern const struct cli_option cli_sampling_options[]; /* One of those groups, which `skid top` shares. */
extern const struct cli_option cli_hiding_options[]; /* -K and -U, as perf top spells them. */
extern const struct cli_missing_option cli_record_missing[];

/** Checks the target, and what the sampling options ask of it. */
SKID_MUST_USE struct skid_error *cli_sampling_check(const struct cli_record_settings *settings);
