/* messages.h: errors and notes on standard error, and the exit statuses that go with them. */
#pragma once

#include "base/error.h"

enum {
	CLI_EXIT_USAGE = 2
};

/** Prints and frees @err, if there is one. Gives the exit status: 0 or 1. */
int cli_finish(struct skid_error *err);

/** The same for a mistake in the command line. Gives CLI_EXIT_USAGE. */
int cli_usage_error(struct skid_error *err);

/** Prints the notes and empties the list. */
void cli_print_notes(struct skid_notes *notes);
