/* missing_commands.h: perf's commands that skid lacks. */
#pragma once

/** What to use in place of `perf NAME`, or NULL if perf has no such command. */
const char *cli_missing_command_advice(const char *name);
