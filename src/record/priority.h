/* priority.h: what the calling thread asks of the scheduler. A refusal is silent. */
#pragma once

#include "base/base.h"

/** Asks to run promptly, as far as this user may. */
void skid_thread_hurry(void);

/** Whether that can put it before any number of busy threads. */
bool skid_thread_may_take_priority(void);

/** Asks to run only on @cpu, and at once. */
void skid_thread_move_to_cpu(int cpu);
