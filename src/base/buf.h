/*
 * buf.h: a growing output buffer, for text or records. Zero-initialise.
 * Running out of memory sets `failed` for good, so check once, when the content is used.
 */
#pragma once

#include "base/error.h"

struct skid_buf {
	char *data;
	size_t size, capacity;
	bool failed;
};

bool skid_buf_grow(struct skid_buf *buf, size_t extra);
void skid_buf_cleanup(struct skid_buf *buf);

/** Room for @size bytes at the end, or NULL. The caller adds what it wrote to buf->size. */
SKID_INLINE char *skid_buf_reserve(struct skid_buf *buf, size_t size)
{
	if (SKID_UNLIKELY(buf->capacity - buf->size <= size) && !skid_buf_grow(buf, size))
		return NULL;
	return buf->data + buf->size;
}

SKID_INLINE void skid_buf_add(struct skid_buf *buf, const void *data, size_t size)
{
	char *room = skid_buf_reserve(buf, size);
	if (room && size) {
		memcpy(room, data, size);
		buf->size += size;
	}
}

SKID_INLINE void skid_buf_puts(struct skid_buf *buf, const char *text)
{
	skid_buf_add(buf, text, strlen(text));
}

SKID_INLINE void skid_buf_putc(struct skid_buf *buf, char character)
{
	skid_buf_add(buf, &character, 1);
}

/* Binary, in this machine's byte order. */
SKID_INLINE void skid_buf_u32(struct skid_buf *buf, uint32_t value)
{
	skid_buf_add(buf, &value, sizeof(value));
}

SKID_INLINE void skid_buf_u64(struct skid_buf *buf, uint64_t value)
{
	skid_buf_add(buf, &value, sizeof(value));
}

void skid_buf_fill(struct skid_buf *buf, char character, size_t count);
/** Pads what was appended from @start on with spaces, to @width. With @left they follow it. */
void skid_buf_pad(struct skid_buf *buf, size_t start, size_t width, bool left);
void skid_buf_printf(struct skid_buf *buf, const char *format, ...) SKID_PRINTF(2);

/* Numbers as text, padded on the left with @pad to at least @width. Much faster than printf. */
void skid_buf_decimal(struct skid_buf *buf, uint64_t value, size_t width, char pad);
void skid_buf_hex(struct skid_buf *buf, uint64_t value, size_t width, char pad);

/** Appends an untrusted name. Control characters and invalid UTF-8 become \xNN, so it is safe on a terminal. */
void skid_buf_name(struct skid_buf *buf, const char *name);

/** The content as a C string, valid until the next append; "" after a failure. */
const char *skid_buf_string(struct skid_buf *buf);

/** Writes the content to @fd and empties the buffer. @what names the destination in an error. */
SKID_MUST_USE struct skid_error *skid_buf_flush(struct skid_buf *buf, int fd, const char *what);
