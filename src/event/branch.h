/* branch.h: the names of branch_sample_type's bits. */
#pragma once

#include "base/error.h"

/** Reads a list such as "any_call,u". Privilege levels alone mean any branch at those levels. */
SKID_MUST_USE struct skid_error *skid_branch_types_parse(const char *text, uint64_t *out);

/** NULL past the last. */
const char *skid_branch_type_name(unsigned bit);
