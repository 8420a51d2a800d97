/* prologue.h: finds the frame pointer where only sp and pc were given, as /proc gives them. Private to the unwinder. */
#pragma once

#include "cfi/row.h"
#include "unwind/step.h"

/**
 * For an x86-64 frame whose @row is based on the frame pointer: sets that from the size that the prologue gives the
 * frame. False if the size can vary, or no return address lies where it says.
 */
bool skid_step_find_frame_pointer(const struct skid_step *step, const struct skid_cfi_row *row);
