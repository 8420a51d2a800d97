/* go_target.h: whether a recording is likely to meet Go, whose stacks need the kernel's help. */
#pragma once

#include "capture/target.h"

/** True for a whole system or user, and where a process or a word of @program, which ends with NULL, is built by Go. */
bool skid_target_may_run_go(const struct skid_target *target, char *const *program);
