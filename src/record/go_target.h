/* go_target.h: whether a recording is likely to meet Go, whose stacks need the kernel's help. */
#pragma once

#include "capture/target.h"

/**
 * True for a whole system or user, for a process built by Go, and if a word of @program, which ends with NULL, is such
 * a program or a shell script. The help would cost other programs from 0.5 to 5 us a sample.
 */
bool skid_target_may_run_go(const struct skid_target *target, char *const *program);
