/* hash.h: hashes for tables. All bits of a result are usable. */
#pragma once

#include "base/base.h"

SKID_INLINE uint64_t skid_hash_pair(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd6e8feb86659fd93);
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

SKID_INLINE uint64_t skid_hash_u64(uint64_t value)
{
	return skid_hash_pair(value, 0);
}

uint64_t skid_hash_bytes(const void *data, size_t size);
