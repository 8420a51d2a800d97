/* hex.h: numbers as hexadecimal text, with no loop. */
#pragma once

#include <endian.h>

#include "base/base.h"

enum {
	SKID_HEX_ROOM = 16
};

SKID_INLINE size_t skid_hex_length(uint64_t value)
{
	return (67 - __builtin_clzll(value | 1)) / 4;
}

/* Eight digits as they lie in memory: each nibble moves to a byte of its own, and those above 9 become letters. */
SKID_INLINE uint64_t skid_hex_digits(uint32_t value)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t spread = ((uint64_t)value << 16 | value) & 0x0000ffff0000ffff;
	spread = (spread << 8 | spread) & 0x00ff00ff00ff00ff;
	spread = (spread << 4 | spread) & 0xf * ones;
	return htobe64(spread + '0' * ones + ((spread + 6 * ones) >> 4 & ones) * ('a' - '9' - 1));
}

/** Overwrites SKID_HEX_ROOM bytes, and gives the end of the digits that count. */
SKID_INLINE char *skid_put_hex(char *at, uint64_t value)
{
	size_t length = skid_hex_length(value);
	value <<= 4 * (SKID_HEX_ROOM - length);
	uint64_t high = skid_hex_digits((uint32_t)(value >> 32)), low = skid_hex_digits((uint32_t)value);
	memcpy(at, &high, sizeof(high));
	memcpy(at + sizeof(high), &low, sizeof(low));
	return at + length;
}
