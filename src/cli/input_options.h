/* input_options.h: the options, and the way in and out, that every command that reads a recording shares. */
#pragma once

#include "cli/options.h"
#include "profile/input.h"

/** Zero-initialise. Each group below fills one of these, so give each its offset in the command's settings. */
struct cli_input {
	struct skid_input_options options;
	bool force;
	bool quiet; /* For the command to set: no notes and no progress bar. */
	bool streams; /* For the command to set: it prints while it reads, so a bar could land inside its text. */
};

extern const struct cli_option cli_input_options[]; /* -i, -f, -j */
extern const struct cli_option cli_symbol_options[]; /* --symfs, --kallsyms, -k */
extern const struct cli_option cli_selection_options[]; /* -c, --pid, --tid, --dsos, -S, -C, --time */
extern const struct cli_option cli_dsos_letter_option[]; /* -d for --dsos, as in perf report but not perf script. */

/**
 * Opens the input, calls @run, flushes stdout, prints the notes and any error, and gives the exit status.
 * @run may add notes of its own. While it runs, settings->options.path is the path in use.
 */
int cli_with_input(struct cli_input *settings,
		   struct skid_error *(*run)(void *context, struct skid_input *input, struct skid_notes *notes),
		   void *context);

/** Only the first of those steps, for a command that reads a second recording. */
SKID_MUST_USE struct skid_error *cli_input_open(struct cli_input *settings, struct skid_input **out);
