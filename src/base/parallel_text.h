/* parallel_text.h: formats many items on several threads, and writes them in order. */
#pragma once

#include "base/buf.h"

struct skid_parallel_text {
	void *context;
	/* On any thread; @worker is below `threads`. */
	void (*format)(void *context, struct skid_buf *out, size_t index, unsigned worker);
	size_t count;
	size_t items_a_job;
	unsigned threads;
};

/** Holds only a few jobs' text at a time. @what names @fd in an error. */
SKID_MUST_USE struct skid_error *skid_parallel_text_write(const struct skid_parallel_text *text, int fd,
							  const char *what);
