/* base.h: attributes, scope-exit cleanup and unaligned loads, for every module. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SKID_MUST_USE __attribute__((warn_unused_result))
#define SKID_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define SKID_INLINE static inline __attribute__((always_inline))
#define SKID_COLD __attribute__((cold, noinline))
#define SKID_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SKID_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SKID_UNUSED __attribute__((unused))

#define SKID_COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* These three evaluate their arguments twice. */
#define SKID_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SKID_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SKID_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define SKID_ALIGN_UP(value, power_of_two) (((value) + (power_of_two)-1) & ~((__typeof__(value))(power_of_two)-1))

/* Integers that may sit at any address inside a file or a ring. */
typedef uint16_t skid_u16 __attribute__((aligned(1), may_alias));
typedef uint32_t skid_u32 __attribute__((aligned(1), may_alias));
typedef uint64_t skid_u64 __attribute__((aligned(1), may_alias));

/** Borrowed bytes. */
struct skid_bytes {
	const uint8_t *data;
	size_t size;
};

/** Releases the variable at scope exit, through NAME_cleanup(). Initialise it where it is declared. */
#define SKID_AUTO(name) __attribute__((cleanup(name##_cleanup)))

/** Lets `SKID_AUTO(name) struct name *p` call name_free(), which must accept NULL. */
#define SKID_DEFINE_AUTO(name) \
	static inline void name##_cleanup(struct name **pointer) \
	{ \
		name##_free(*pointer); \
	} \
	struct name

/** Hands a pointer over: yields it and clears the variable. */
#define SKID_TAKE(pointer) \
	({ \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL; \
		taken_; \
	})

/** For `SKID_AUTO(skid_heap) T *p = malloc(...)`. */
static inline void skid_heap_cleanup(void *pointer_address)
{
	void *pointer;
	memcpy(&pointer, pointer_address, sizeof(pointer));
	free(pointer);
}

static inline void skid_fd_cleanup(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline int skid_fd_take(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}
