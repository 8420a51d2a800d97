/* report_browser.h: `skid report` on a terminal. */
#pragma once

#include "cli/report_options.h"
#include "cli/screen.h"

/** Reads @input and lets the user browse it until they quit. */
SKID_MUST_USE struct skid_error *cli_browse_report(const struct cli_report_settings *settings,
						   const struct skid_analysis_options *options,
						   struct skid_input *input, struct skid_notes *notes);
