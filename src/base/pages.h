/* pages.h: big arrays on huge pages. Faulting in small ones takes longer than most work that fills them. */
#pragma once

#include "base/base.h"

/** As calloc(), for an array that will be used in full. Release it with free(). */
void *skid_big_calloc(size_t count, size_t item_size);

/** As reallocarray(), likewise. */
void *skid_big_realloc(void *items, size_t count, size_t item_size);

/** For a program to call: keeps such arrays out of malloc()'s heap, and gives the rest of a growing heap huge pages. */
void skid_heap_tune(void);

/** The latter, for the calling thread. A small job is quicker without. */
void skid_heap_tune_thread(void);
