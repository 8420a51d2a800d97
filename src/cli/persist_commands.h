/* persist_commands.h: the subcommands of `skid persist`, and the way in for `record -e persistent/NAME/`. */
#pragma once

#include "capture/workload.h"
#include "cli/record_options.h"

extern const struct cli_command cli_persist_add_command, cli_persist_load_command;
extern const struct cli_command cli_persist_dump_command, cli_persist_follow_command;

/** Parses a subcommand that takes one name, and gives that. Exits on a usage error. */
const char *cli_persist_parse_named(const struct cli_command *command, int argc, char **argv, void *settings);

/** Whether some word of -e names a persistent event. */
bool cli_events_name_persistent(const struct cli_events *events);

/** Records the persistent events of @list until @workload, which it releases, ends or @stop_fd polls readable. */
SKID_MUST_USE struct skid_error *cli_record_persistent(struct skid_event_list *list,
						       const struct cli_record_settings *settings,
						       struct skid_workload *workload, int stop_fd, bool *released);
