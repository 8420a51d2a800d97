/*
 * cursor.h: bounds-checked reading of untrusted bytes.
 * A read past the end gives zero or NULL and sets `failed` for good, so check once, after a group of reads.
 */
#pragma once

#include "base/base.h"

struct skid_cursor {
	const uint8_t *at, *end;
	bool failed;
	bool swap; /* Integers have the other byte order. */
};

SKID_INLINE struct skid_cursor skid_cursor_over(const void *data, size_t size)
{
	return (struct skid_cursor){ .at = data, .end = data ? (const uint8_t *)data + size : NULL };
}

SKID_INLINE size_t skid_cursor_left(const struct skid_cursor *cursor)
{
	return cursor->end - cursor->at;
}

SKID_INLINE void skid_cursor_fail(struct skid_cursor *cursor)
{
	cursor->failed = true;
	cursor->at = cursor->end;
}

/** Steps over @size bytes and gives their address. */
SKID_INLINE const uint8_t *skid_cursor_take(struct skid_cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;
	if (SKID_UNLIKELY(!start || size > skid_cursor_left(cursor))) {
		skid_cursor_fail(cursor);
		return NULL;
	}
	cursor->at += size;
	return start;
}

SKID_INLINE const void *skid_cursor_array(struct skid_cursor *cursor, uint64_t count, size_t item_size)
{
	uint64_t size;
	return skid_cursor_take(cursor, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/** A cursor over the next @size bytes, which this one steps over. */
SKID_INLINE struct skid_cursor skid_cursor_split(struct skid_cursor *cursor, uint64_t size)
{
	const uint8_t *start = skid_cursor_take(cursor, size);
	return (struct skid_cursor){ start, start ? start + size : NULL, !start, cursor->swap };
}

SKID_INLINE uint8_t skid_cursor_u8(struct skid_cursor *cursor)
{
	const uint8_t *value = skid_cursor_take(cursor, 1);
	return value ? *value : 0;
}

SKID_INLINE uint16_t skid_cursor_u16(struct skid_cursor *cursor)
{
	const skid_u16 *value = (const void *)skid_cursor_take(cursor, sizeof(*value));
	return !value ? 0 : cursor->swap ? __builtin_bswap16(*value) : *value;
}

SKID_INLINE uint32_t skid_cursor_u32(struct skid_cursor *cursor)
{
	const skid_u32 *value = (const void *)skid_cursor_take(cursor, sizeof(*value));
	return !value ? 0 : cursor->swap ? __builtin_bswap32(*value) : *value;
}

SKID_INLINE uint64_t skid_cursor_u64(struct skid_cursor *cursor)
{
	const skid_u64 *value = (const void *)skid_cursor_take(cursor, sizeof(*value));
	return !value ? 0 : cursor->swap ? __builtin_bswap64(*value) : *value;
}

SKID_INLINE uint64_t skid_cursor_leb(struct skid_cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	unsigned shift = 0;
	uint8_t byte;
	do {
		byte = skid_cursor_u8(cursor);
		if (shift < 64) {
			value |= (uint64_t)(byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);
	return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

SKID_INLINE uint64_t skid_cursor_uleb(struct skid_cursor *cursor)
{
	return skid_cursor_leb(cursor, false);
}

SKID_INLINE int64_t skid_cursor_sleb(struct skid_cursor *cursor)
{
	return (int64_t)skid_cursor_leb(cursor, true);
}

/** A NUL-terminated string, in place; "" on failure. */
static inline const char *skid_cursor_string(struct skid_cursor *cursor)
{
	const uint8_t *start = cursor->at;
	const uint8_t *nul = start ? memchr(start, 0, skid_cursor_left(cursor)) : NULL;
	if (!nul) {
		skid_cursor_fail(cursor);
		return "";
	}
	cursor->at = nul + 1;
	return (const char *)start;
}
