/* convert.h: rewrites any recording as a plain one: sorted, uncompressed, unwound, and in terms that perf 6.1 knows. */
#pragma once

#include "profile/input.h"

/** Runs @input. If it is damaged, all that precedes the damage is written before the error is returned. */
SKID_MUST_USE struct skid_error *skid_convert(struct skid_input *input, const char *path, struct skid_notes *notes);
