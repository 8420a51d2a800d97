/*
 * complete.h: `skid --complete WORD... PARTIAL`, which the scripts in completions/ run with the words after "skid".
 *
 * The first line of the answer says what comes next: "files", "folders", "program N" (a command line of its own, from
 * word N, counting from 1) or "words". After "words", each line is a whole replacement for PARTIAL, a tab and a
 * description.
 */
#pragma once

#include "base/buf.h"

int cli_complete(int count, char **words);

struct cli_completion {
	struct skid_buf out;
	const char *word; /* All of PARTIAL. */
	const char *stem; /* Its end, which candidates must start with. */
	const char *events_folder; /* From --events-dir, or NULL. */
};

/** Adds @name if it matches. @description may be NULL. */
void cli_offer(struct cli_completion *completion, const char *name, const char *description);

/* Each offers what this machine has. */
void cli_offer_events(struct cli_completion *completion);
void cli_offer_metrics(struct cli_completion *completion);
void cli_offer_processes(struct cli_completion *completion);
void cli_offer_persistent_entries(struct cli_completion *completion);
