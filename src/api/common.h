/* common.h: what the parts of the public interface share. */
#pragma once

#include <locale.h>

#include "api/skid.h"
#include "base/error.h"

/**
 * Copies a caller's struct, which starts with its size and may be NULL, into @copy. Fields that the caller's version
 * lacks become 0. It is an error if the caller set one that this version lacks.
 */
SKID_MUST_USE struct skid_error *skid_sized_copy(void *copy, size_t size, const void *given);

SKID_MUST_USE struct skid_error *skid_check_compression(int level);
/** An error if @pointer is NULL. @what is like "a path". */
SKID_MUST_USE struct skid_error *skid_check_given(const void *pointer, const char *what);

/** Until the scope ends, this thread parses as the program does. In the caller's locale, "0.5" may be 0. */
#define SKID_IN_C_LOCALE() \
	SKID_UNUSED SKID_AUTO(skid_locale) \
	locale_t callers_locale = skid_enter_c_locale()
locale_t skid_enter_c_locale(void);
void skid_locale_cleanup(const locale_t *previous);
