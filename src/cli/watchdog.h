/* watchdog.h: lets a signal end skid while it is blocked on a pipe whose reader has stalled. */
#pragma once

#include "base/error.h"

struct cli_watchdog;

/**
 * Exits the process if it has not freed the watchdog a few seconds after @signal_fd became readable.
 * Gives NULL where @path is no pipe.
 */
SKID_MUST_USE struct skid_error *cli_watchdog_new(const char *path, int signal_fd, struct cli_watchdog **out);
void cli_watchdog_free(struct cli_watchdog *watchdog);
SKID_DEFINE_AUTO(cli_watchdog);
