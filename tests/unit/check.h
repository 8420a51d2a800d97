/* check.h: cmocka, and what all unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/hash.h"

#define TEST(name) static void name(SKID_UNUSED void **state)

/** Like assert_true(), but the static analyser knows that a failure does not return. */
#define require(condition) \
	do { \
		if (!(condition)) { \
			fail_msg("%s", #condition); \
			abort(); \
		} \
	} while (0)

#define assert_ok(call) \
	do { \
		struct skid_error *failure_ = (call); \
		if (failure_) { \
			fail_msg("%s: %s", failure_->message, failure_->cause ? failure_->cause : ""); \
			abort(); \
		} \
	} while (0)

/** A seeded generator for property tests. */
static inline uint64_t random_next(uint64_t *seed)
{
	*seed += 0x9e3779b97f4a7c15;
	return skid_hash_pair(*seed, *seed >> 32 | *seed << 32);
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return random_next(seed) % limit;
}
