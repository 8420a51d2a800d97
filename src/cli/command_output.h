/* command_output.h: keeps the end of what a command prints while the screen is taken. */
#pragma once

#include "base/buf.h"

/** Start from CLI_NO_OUTPUT. */
struct cli_command_output {
	int fd; /* Polls readable when there is something to take. -1 if nothing is kept. */
	int streams[3]; /* For cli_session_hold(). */
	struct skid_buf text;
	uint64_t dropped;
};

#define CLI_NO_OUTPUT \
	{ \
		-1, .streams = { -1, -1, -1 } \
	}

/** Keeps the command off the terminal. Standard error that goes elsewhere is left alone. */
SKID_MUST_USE struct skid_error *cli_command_output_open(struct cli_command_output *output);
void cli_command_output_cleanup(struct cli_command_output *output);

/** Reads some of what has come. False if nothing had. */
bool cli_command_output_take(struct cli_command_output *output);

/** Call it once the command has ended. */
void cli_command_output_print(struct cli_command_output *output);
