/* pages.h: big arrays on huge pages. Faulting in small ones takes longer than most work that fills them. */
#pragma once

#include "base/base.h"

/** As calloc(), for an array that will be used in full. Release it with free(). */
void *skid_big_calloc(size_t count, size_t item_size);

/** As reallocarray(), likewise. */
void *skid_big_realloc(void *items, size_t count, size_t item_size);

/** For a program to call: keeps malloc() from putting such arrays in its heap, where pages are small. */
void skid_map_big_arrays_apart(void);
