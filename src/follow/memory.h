/* memory.h: a private, writable view of another process's memory, fetched as it is touched. Private to follow. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

enum {
	SKID_VIEW_BLOCK = 1024,
	SKID_VIEW_BLOCKS = 192,
	SKID_VIEW_HINTS = 256,
};

struct skid_view_block {
	uint8_t bytes[SKID_VIEW_BLOCK];
	/* Blocks that were loaded alike, at one place in a page, may be one memory mapped twice. */
	uint64_t likeness;
	bool is_written, may_be_stale;
	bool has_unknown;
	bool unknown[SKID_VIEW_BLOCK]; /* Valid if has_unknown. */
};

struct skid_memory_view {
	pid_t tid;
	size_t count;
	bool has_failed; /* A read or a write has. */
	uint64_t starts[SKID_VIEW_BLOCKS];
	uint8_t hints[SKID_VIEW_HINTS]; /* Where a block was last found. */
	struct skid_view_block blocks[SKID_VIEW_BLOCKS];
};

enum skid_view_result {
	SKID_VIEW_KNOWN,
	SKID_VIEW_UNKNOWN, /* It holds the result of something that was not computed. */
	SKID_VIEW_FAILED, /* It is not readable or may be stale, or the view is full. */
};

/** Forgets all, and turns to the memory of @tid. */
void skid_view_reset(struct skid_memory_view *view, pid_t tid);

/** Reads the process itself, past the view. */
bool skid_view_peek(const struct skid_memory_view *view, uint64_t address, void *out, size_t size);

/** To fetch many blocks at once: note `count`, ask for each address, and then load, giving that count. */
void skid_view_want(struct skid_memory_view *view, uint64_t address);
void skid_view_load_wanted(struct skid_memory_view *view, size_t loaded);

enum skid_view_result skid_view_read(struct skid_memory_view *view, uint64_t address, void *out, size_t size);

/** Changes only the view. With NULL for @bytes, they become unknown. */
bool skid_view_write(struct skid_memory_view *view, uint64_t address, const void *bytes, size_t size);

/** The thread's %fs base, or 0 if it cannot be found. */
uint64_t skid_view_thread_pointer(struct skid_memory_view *view);
