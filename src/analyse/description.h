/*
 * description.h: the values of sample keys as bytes, which compare as the values do.
 *
 * Each is a text, a NUL, the length of a number, and that number's bytes, highest first. SKID_DESCRIPTION_TAIL bytes
 * follow the last, so a whole word may be loaded from anywhere in a value.
 */
#pragma once

#include <endian.h>

#include "analyse/keys.h"

/** Ends a value whose text has been appended. */
SKID_INLINE void skid_description_end_value(struct skid_buf *out, uint64_t number)
{
	char *room = skid_buf_reserve(out, 2 + sizeof(number));
	if (!room)
		return;
	unsigned spare_bytes = (unsigned)__builtin_clzll(number | 1) / 8;
	room[0] = '\0';
	room[1] = (char)(sizeof(number) - spare_bytes);
	*(skid_u64 *)(room + 2) = htobe64(number << 8 * spare_bytes);
	out->size += 2 + sizeof(number) - spare_bytes;
}

/** The first 8 bytes at @at as a number that orders them, with zeros for those from @size on. @size is not 0. */
SKID_INLINE uint64_t skid_description_word(const char *at, size_t size)
{
	return be64toh(*(const skid_u64 *)at) & UINT64_MAX << (64 - 8 * SKID_MIN(size, 8));
}

/** Where the value after this one starts. */
SKID_INLINE const char *skid_description_skip(const char *value)
{
	const char *length = value + (*value ? strlen(value) : 0) + 1;
	return length + 1 + *length;
}

SKID_INLINE struct skid_value skid_description_value(const char *value)
{
	const char *length = value + (*value ? strlen(value) : 0) + 1;
	return (struct skid_value){ value, .number = be64toh(*(const skid_u64 *)(length + 1)) >> (64 - 8 * *length) };
}
