/* top_options.h: the command line of `skid top`. */
#pragma once

#include "browse/live.h"
#include "cli/record_options.h"

struct cli_top_settings {
	struct cli_record_settings record;
	struct skid_live_options live;
	struct skid_browser_options view;
	double delay_s;
	unsigned entries, max_frames;
	bool stdio, tui, zero, inline_frames, verbose, raw_names;
};

/** They fill a struct cli_top_settings. */
extern const struct cli_group cli_top_groups[];
extern const struct cli_missing_option cli_top_missing[];
