/* Walks a call tree of 1,024 functions, 48 deep, that never repeats, so that almost every sample has a new stack. */
#include <stdint.h>

typedef void function(unsigned depth, uint64_t seed);
static function *const functions[1024];

static inline __attribute__((always_inline)) void descend(unsigned depth, uint64_t seed)
{
	for (unsigned turn = 0; turn < 200; turn++)
		__asm__ volatile("");
	for (unsigned calls = depth < 48 ? 1 + (seed >> 63) : 0; calls; calls--) {
		seed = (seed ^ seed >> 29) * 0xbf58476d1ce4e5b9 + 1;
		functions[seed >> 40 & 1023](depth + 1, seed);
	}
	__asm__ volatile("");
}

// clang-format off
#define FOUR(each, name) each(name##0) each(name##1) each(name##2) each(name##3)
#define SIXTEEN(each, name) FOUR(each, name##0) FOUR(each, name##1) FOUR(each, name##2) FOUR(each, name##3)
#define MANY(each, name) SIXTEEN(each, name##0) SIXTEEN(each, name##1) SIXTEEN(each, name##2) SIXTEEN(each, name##3)
#define MORE(each, name) MANY(each, name##0) MANY(each, name##1) MANY(each, name##2) MANY(each, name##3)
#define ALL(each) MORE(each, parse_) MORE(each, check_) MORE(each, lower_) MORE(each, emit_)
#define DEFINE(name) static __attribute__((noinline)) void name(unsigned depth, uint64_t seed) { descend(depth, seed); }
#define LIST(name) name,
ALL(DEFINE)
static function *const functions[1024] = { ALL(LIST) };
// clang-format on

int main(void)
{
	for (uint64_t seed = 1;; seed++)
		descend(0, seed * 0x9e3779b97f4a7c15);
}
