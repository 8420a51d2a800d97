/* session.h: the command and the signals around a recorder. */
#pragma once

#include "capture/workload.h"
#include "host/host.h"

struct cli_session {
	struct skid_inheritance inheritance;
	struct skid_host host;
	struct skid_workload *workload;
	int signal_fd; /* Readable once the user has asked for the end. */
	bool released; /* For the caller to set. */
};

void cli_session_init(struct cli_session *session);

/**
 * Holds @program, unless it is empty, and starts to catch signals.
 * @streams become its standard input, output and error; -1 leaves it skid's own.
 */
SKID_MUST_USE struct skid_error *cli_session_hold(struct cli_session *session, char *const *program, bool jit,
						  const int streams[3]);

/** Waits for the command, passing on signals, and cleans up. Gives the command's exit status, or else @status. */
int cli_session_end(struct cli_session *session, int status);
