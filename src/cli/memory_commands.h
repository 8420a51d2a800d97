/* memory_commands.h: what `skid mem` and `skid c2c` share with each other, and with record and report. */
#pragma once

#include "cli/options.h"
#include "record/memory.h"

/** Runs @record or @report, whichever the words name, with that word as argv[0]. */
int cli_record_or_report(const struct cli_command *parent, int argc, char **argv);

/** Sets a struct skid_memory_request from "load", "store" or both. */
struct skid_error *cli_set_access_types(void *field, const char *value);

/** `skid record`, with the options of @command, which fill a struct cli_record_settings. */
int cli_run_record(const struct cli_command *command, enum skid_memory_purpose purpose, int argc, char **argv);

/* `skid record` with the options that choose accesses. */
extern const struct cli_group cli_memory_record_groups[];

/* `skid report --mem-mode`. */
extern const struct cli_command cli_mem_report_command;
