#include "base/buf.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/hex.h"
#include "base/text.h"
#include "base/vec.h"

bool skid_buf_grow(struct skid_buf *buf, size_t extra)
{
	/* The spare byte holds skid_buf_string()'s NUL. */
	if (buf->failed || extra == SIZE_MAX ||
	    !skid_vec_grow(&buf->data, &buf->capacity, buf->size, SKID_MAX(extra + 1, 64), 1))
		buf->failed = true;
	return !buf->failed;
}

void skid_buf_cleanup(struct skid_buf *buf)
{
	free(buf->data);
	*buf = (struct skid_buf){ 0 };
}

void skid_buf_fill(struct skid_buf *buf, char character, size_t count)
{
	char *room = skid_buf_reserve(buf, count);
	if (room) {
		memset(room, character, count);
		buf->size += count;
	}
}

void skid_buf_pad(struct skid_buf *buf, size_t start, size_t width, bool left)
{
	size_t length = buf->size - start;
	if (length >= width)
		return;
	skid_buf_fill(buf, ' ', width - length);
	if (left || buf->failed)
		return;
	memmove(buf->data + start + width - length, buf->data + start, length);
	memset(buf->data + start, ' ', width - length);
}

void skid_buf_printf(struct skid_buf *buf, const char *format, ...)
{
	size_t needed = 0;
	for (char *room; (room = skid_buf_reserve(buf, needed));) {
		va_list args;
		va_start(args, format);
		int length = vsnprintf(room, buf->capacity - buf->size, format, args);
		va_end(args);
		if (length < 0) {
			buf->failed = true;
			return;
		}
		needed = length;
		if (needed < buf->capacity - buf->size) {
			buf->size += needed;
			return;
		}
	}
}

/* Makes room for @count digits and their padding, and gives its end. */
SKID_INLINE char *number_room(struct skid_buf *buf, size_t count, size_t width, char pad)
{
	enum {
		USUAL_WIDTH = 16
	};
	size_t size = SKID_MAX(width, count);
	char *start = skid_buf_reserve(buf, size + USUAL_WIDTH);
	if (!start)
		return NULL;
	/* A fixed size is one store, where any other is a call. */
	memset(start, pad, USUAL_WIDTH);
	if (SKID_UNLIKELY(size - count > USUAL_WIDTH))
		memset(start, pad, size - count);
	buf->size += size;
	return start + size;
}

/* The values of the eight digits of a number below 10^8, the first in the lowest byte. */
SKID_INLINE uint64_t decimal_digits(uint32_t value)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
	return tens | (twos - tens * 10) << 8;
}

void skid_buf_decimal(struct skid_buf *buf, uint64_t value, size_t width, char pad)
{
	const uint32_t group = 100000000;
	const uint64_t zeros = 0x3030303030303030;
	uint32_t later[2];
	size_t groups = 0;
	for (; SKID_UNLIKELY(value >= group); value /= group)
		later[groups++] = (uint32_t)(value % group);
	uint64_t digits = decimal_digits((uint32_t)value);
	size_t unused = __builtin_ctzll(digits | 1ULL << 56) / 8, count = 8 - unused + 8 * groups;
	char *end = number_room(buf, count, width, pad);
	if (!end)
		return;
	*(skid_u64 *)(end - count) = htole64((digits | zeros) >> 8 * unused);
	for (; groups; groups--)
		*(skid_u64 *)(end - 8 * groups) = htole64(decimal_digits(later[groups - 1]) | zeros);
}

void skid_buf_hex(struct skid_buf *buf, uint64_t value, size_t width, char pad)
{
	size_t count = skid_hex_length(value);
	char *end = skid_buf_reserve(buf, width + SKID_HEX_ROOM) ? number_room(buf, count, width, pad) : NULL;
	if (end)
		skid_put_hex(end - count, value);
}

void skid_buf_name(struct skid_buf *buf, const char *name)
{
	for (;;) {
		size_t printable = skid_printable_prefix(name);
		skid_buf_add(buf, name, printable);
		name += printable;
		if (!*name)
			return;
		skid_buf_puts(buf, "\\x");
		skid_buf_hex(buf, (uint8_t)*name++, 2, '0');
	}
}

const char *skid_buf_string(struct skid_buf *buf)
{
	char *end = skid_buf_reserve(buf, 0);
	if (!end || buf->failed)
		return "";
	*end = '\0';
	return buf->data;
}

struct skid_error *skid_buf_flush(struct skid_buf *buf, int fd, const char *what)
{
	if (buf->failed)
		return skid_error_nomem();
	size_t size = buf->size;
	buf->size = 0;
	return skid_write_all(fd, buf->data, size, what);
}
