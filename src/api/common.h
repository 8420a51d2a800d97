/* common.h: what the parts of the public interface share. */
#pragma once

#include "api/skid.h"
#include "base/error.h"

/**
 * Copies a caller's struct, which starts with its size and may be NULL, into @copy. Fields that the caller's version
 * lacks become 0. It is an error if the caller set one that this version lacks.
 */
SKID_MUST_USE struct skid_error *skid_sized_copy(void *copy, size_t size, const void *given);

SKID_MUST_USE struct skid_error *skid_check_compression(int level);
