/* progress.h: a bar on standard error for reads that take long enough to wonder about. */
#pragma once

#include "base/base.h"

/** Whether a bar would be seen, and would disturb nothing. @streams: the command prints while it reads. */
bool cli_progress_wanted(bool streams);

/** Draws nothing in the first half second, nor for a @total of 0. The bar goes away once @done reaches @total. */
void cli_progress_show(uint64_t done, uint64_t total);
void cli_progress_clear(void);

/** Clears the bar, and draws no other. */
void cli_progress_end(void);
