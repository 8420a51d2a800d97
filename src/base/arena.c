#include "base/arena.h"

#include "base/pages.h"

enum {
	SMALLEST_CHUNK = 1 << 10,
	LARGEST_CHUNK = (2 << 20) - 8 /* With its header, one huge page. */
};

struct skid_arena_chunk {
	struct skid_arena_chunk *previous;
	uint8_t data[];
};

void *skid_arena_alloc(struct skid_arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	size = SKID_ALIGN_UP(SKID_MAX(size, 1), 8);
	if (size > arena->left) {
		size_t usual = arena->total < LARGEST_CHUNK / 2 ? arena->total + SMALLEST_CHUNK : LARGEST_CHUNK;
		size_t capacity = SKID_MAX(size, usual);
		struct skid_arena_chunk *chunk =
			(capacity < LARGEST_CHUNK ? calloc : skid_big_calloc)(1, sizeof(*chunk) + capacity);
		if (!chunk)
			return NULL;
		chunk->previous = arena->chunks;
		arena->chunks = chunk;
		arena->total += capacity;
		if (size >= usual)
			return chunk->data;
		arena->next = chunk->data;
		arena->left = capacity;
	}
	void *memory = arena->next;
	arena->next += size;
	arena->left -= size;
	return memory;
}

void *skid_arena_copy(struct skid_arena *arena, const void *data, size_t size)
{
	void *copy = size < SIZE_MAX ? skid_arena_alloc(arena, size + 1) : NULL;
	return copy && size ? memcpy(copy, data, size) : copy;
}

char *skid_arena_strdup(struct skid_arena *arena, const char *text)
{
	return skid_arena_copy(arena, text, strlen(text));
}

void skid_arena_cleanup(struct skid_arena *arena)
{
	while (arena->chunks) {
		struct skid_arena_chunk *chunk = arena->chunks;
		arena->chunks = chunk->previous;
		free(chunk);
	}
	*arena = (struct skid_arena){ 0 };
}
