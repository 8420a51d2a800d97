/* go.h: Go runs the runtime's work, the vDSO and C on a system stack, away from the goroutine's own. Private. */
#pragma once

#include "unwind/step.h"
#include "unwind/unwinder.h"

/** Whether the code at @address may have switched stacks. */
bool skid_go_switches_stack(const struct skid_step *step, uint64_t address);

/**
 * Completes a @walk that stopped at such a switch. The goroutine's stack is not in the copy, but the kernel may have
 * followed frame pointers into it. On failure the walk stays as it was.
 */
bool skid_go_add_goroutine(const struct skid_step *step, const struct skid_sample *sample, struct skid_walk *walk);
