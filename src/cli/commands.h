/* commands.h: every command, in the order of `skid help`. X(NAME) stands for cli_NAME_command in cmd_NAME.c. */
#pragma once

#include "cli/options.h"

// clang-format off
#define CLI_COMMANDS(X) \
	X(record) \
	X(script) \
	X(report) \
	X(top) \
	X(annotate) \
	X(flame) \
	X(diff) \
	X(export) \
	X(mem) \
	X(c2c) \
	X(evlist) \
	X(buildid_list) \
	X(convert) \
	X(persist) \
	X(stat) \
	X(list) \
	X(explain) \
	X(doctor) \
	X(help) \
	X(version) \
	/* end of the list */
// clang-format on

#define CLI_DECLARE_COMMAND(name) extern const struct cli_command cli_##name##_command;
CLI_COMMANDS(CLI_DECLARE_COMMAND)
