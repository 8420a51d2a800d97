/* arena.h: many small allocations that are freed together. Zero-initialise; one thread at a time. */
#pragma once

#include "base/base.h"

struct skid_arena {
	struct skid_arena_chunk *chunks;
	uint8_t *next;
	size_t left, total;
};

/* Each gives NULL when out of memory. Memory is aligned to 8 bytes and never moves. */
void *skid_arena_alloc(struct skid_arena *arena, size_t size); /* Zeroed. */
void *skid_arena_copy(struct skid_arena *arena, const void *data, size_t size); /* A NUL follows the copy. */
char *skid_arena_strdup(struct skid_arena *arena, const char *text);
void skid_arena_cleanup(struct skid_arena *arena);
