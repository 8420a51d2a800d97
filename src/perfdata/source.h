/* source.h: a window that moves over the bytes of a file, a stream or a zstd stream. */
#pragma once

#include "perfdata/block.h"

struct skid_source {
	const uint8_t *at, *end; /* The bytes in view. */
	struct skid_block *window; /* Holds them. */
	uint64_t offset; /* Of `at`. */
	uint64_t limit; /* For a file, where to stop. */
	int fd; /* Borrowed. */
	struct skid_error *(*widen)(struct skid_source *source, size_t wanted);

	/* For streams of both kinds. */
	struct skid_stream_buffer *spare_buffers;
	struct ZSTD_DCtx_s *zstd;
	struct skid_bytes compressed; /* What is not decompressed yet. The caller sets it and keeps it alive. */
};

/* A source must not move while it has blocks out, and they must all be released before the cleanup. */
struct skid_source skid_source_of_file(int fd, uint64_t offset, uint64_t limit);
struct skid_source skid_source_of_stream(int fd, uint64_t offset);
struct skid_source skid_source_of_zstd(void);
void skid_source_cleanup(struct skid_source *source);

static inline size_t skid_source_in_view(const struct skid_source *source)
{
	return source->end - source->at;
}

static inline void skid_source_advance(struct skid_source *source, size_t size)
{
	source->at += size;
	source->offset += size;
}

/** Brings at least @wanted bytes into view, at most 64 KB, or all that are left. Bad zstd data gives EBADMSG. */
SKID_MUST_USE static inline struct skid_error *skid_source_fill(struct skid_source *source, size_t wanted)
{
	return skid_source_in_view(source) < wanted ? source->widen(source, wanted) : NULL;
}

/** Steps over *@size bytes, appending them to @copy unless it is NULL. Leaves in *@size how many were missing. */
SKID_MUST_USE struct skid_error *skid_source_skip(struct skid_source *source, uint64_t *size, struct skid_buf *copy);

/** True if the next fill of a stream would have to wait for its writer. */
bool skid_source_would_wait(const struct skid_source *source);
