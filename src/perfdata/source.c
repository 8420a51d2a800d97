#include "perfdata/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
	/* Files are mapped a piece at a time, so neither memory nor address space grows with their size. */
	MAPPING_SIZE = 8 << 20,
	BUFFER_SIZE = 512 << 10,
	PIPE_SIZE = 1 << 20,
};

/* Buffers are reused, since fresh memory costs a page fault for every 4 KB. */
struct skid_stream_buffer {
	struct skid_block block;
	struct skid_source *owner;
	struct skid_stream_buffer *next_spare;
	uint8_t bytes[BUFFER_SIZE];
};

static void release_mapping(struct skid_block *block)
{
	munmap((void *)block->data, block->size);
	free(block);
}

static struct skid_error *widen_mapping(struct skid_source *source, SKID_UNUSED size_t wanted)
{
	if (source->offset + skid_source_in_view(source) >= source->limit)
		return NULL;
	uint64_t start = source->offset & -(uint64_t)sysconf(_SC_PAGESIZE);
	size_t size = SKID_MIN(source->limit - start, MAPPING_SIZE);
	SKID_AUTO(skid_heap) struct skid_block *window = malloc(sizeof(*window));
	if (!window)
		return skid_error_nomem();
	const uint8_t *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, source->fd, (off_t)start);
	if (data == MAP_FAILED)
		return skid_error_os(errno, "cannot map it");
	*window = (struct skid_block){ data, size, start, .mapped = true, .references = 1, .release = release_mapping };
	skid_block_unref(source->window);
	source->window = SKID_TAKE(window);
	source->at = data + (source->offset - start);
	source->end = data + size;
	return NULL;
}

static void release_buffer(struct skid_block *block)
{
	struct skid_stream_buffer *buffer = (struct skid_stream_buffer *)block;
	buffer->next_spare = buffer->owner->spare_buffers;
	buffer->owner->spare_buffers = buffer;
}

static size_t room_after_view(const struct skid_source *source)
{
	return source->window ? source->window->data + BUFFER_SIZE - source->end : 0;
}

/* Moves the view to the start of another buffer if this one cannot hold @wanted bytes. */
static struct skid_error *make_room(struct skid_source *source, size_t wanted)
{
	size_t in_view = skid_source_in_view(source);
	if (in_view + room_after_view(source) >= wanted)
		return NULL;
	struct skid_stream_buffer *buffer = source->spare_buffers;
	if (buffer)
		source->spare_buffers = buffer->next_spare;
	else if (!(buffer = malloc(sizeof(*buffer))))
		return skid_error_nomem();
	buffer->owner = source;
	buffer->block = (struct skid_block){ buffer->bytes, BUFFER_SIZE, source->offset, .references = 1,
					     .release = release_buffer };
	if (in_view)
		memcpy(buffer->bytes, source->at, in_view);
	skid_block_unref(source->window);
	source->window = &buffer->block;
	source->at = buffer->bytes;
	source->end = buffer->bytes + in_view;
	return NULL;
}

static struct skid_error *widen_stream(struct skid_source *source, size_t wanted)
{
	SKID_TRY(make_room(source, wanted));
	while (skid_source_in_view(source) < wanted) {
		ssize_t got = read(source->fd, (void *)source->end, room_after_view(source));
		if (!got)
			break;
		if (got > 0)
			source->end += got;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ source->fd, POLLIN, 0 }, 1, -1);
		else if (errno != EINTR)
			return skid_error_os(errno, "cannot read it");
	}
	return NULL;
}

static struct skid_error *widen_zstd(struct skid_source *source, size_t wanted)
{
	if (!source->zstd && !(source->zstd = ZSTD_createDCtx()))
		return skid_error_nomem();
	SKID_TRY(make_room(source, wanted));
	for (bool moved = true; moved && skid_source_in_view(source) < wanted;) {
		ZSTD_inBuffer in = { source->compressed.data, source->compressed.size, 0 };
		ZSTD_outBuffer out = { (void *)source->end, room_after_view(source), 0 };
		size_t status = ZSTD_decompressStream(source->zstd, &out, &in);
		if (ZSTD_isError(status))
			return skid_error_cause(skid_error_os(EBADMSG, "cannot decompress it"),
						"zstd cannot decompress it: %s", ZSTD_getErrorName(status));
		source->compressed.data += in.pos;
		source->compressed.size -= in.pos;
		source->end += out.pos;
		moved = out.pos || in.pos;
	}
	return NULL;
}

struct skid_source skid_source_of_file(int fd, uint64_t offset, uint64_t limit)
{
	return (struct skid_source){ .offset = offset, .limit = limit, .fd = fd, .widen = widen_mapping };
}

struct skid_source skid_source_of_stream(int fd, uint64_t offset)
{
	fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE); /* Only for speed, so a refusal does no harm. */
	return (struct skid_source){ .offset = offset, .limit = UINT64_MAX, .fd = fd, .widen = widen_stream };
}

struct skid_source skid_source_of_zstd(void)
{
	return (struct skid_source){ .limit = UINT64_MAX, .fd = -1, .widen = widen_zstd };
}

void skid_source_cleanup(struct skid_source *source)
{
	skid_block_unref(source->window);
	while (source->spare_buffers) {
		struct skid_stream_buffer *buffer = source->spare_buffers;
		source->spare_buffers = buffer->next_spare;
		free(buffer);
	}
	ZSTD_freeDCtx(source->zstd);
}

struct skid_error *skid_source_skip(struct skid_source *source, uint64_t *size, struct skid_buf *copy)
{
	if (!copy && source->widen == widen_mapping && *size > skid_source_in_view(source)) {
		uint64_t step = SKID_MIN(*size, source->limit - source->offset);
		source->offset += step;
		source->at = source->end;
		*size -= step;
		return NULL;
	}
	while (*size) {
		SKID_TRY(skid_source_fill(source, 1));
		size_t step = SKID_MIN(*size, skid_source_in_view(source));
		if (!step)
			break;
		if (copy)
			skid_buf_add(copy, source->at, step);
		skid_source_advance(source, step);
		*size -= step;
	}
	return copy && copy->failed ? skid_error_nomem() : NULL;
}

bool skid_source_would_wait(const struct skid_source *source)
{
	enum {
		PATIENCE_MS = 20
	};
	return source->widen == widen_stream && !poll(&(struct pollfd){ source->fd, POLLIN, 0 }, 1, PATIENCE_MS);
}
