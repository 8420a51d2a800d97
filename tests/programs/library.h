/* What the programs that use libskid share. */
#pragma once

#include <assert.h>
#include <skid.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* In main(): runs the function that the first argument names. */
#define SCENARIO(name) \
	if (argc > 2 && !strcmp(argv[1], #name)) \
	return name(argv + 2), 0

static inline void check(struct skid_error *err)
{
	if (!err)
		return;
	printf("error: %s: %s: %s: %d\n", skid_error_get_message(err), skid_error_get_cause(err) ?: "",
	       skid_error_get_hint(err) ?: "", skid_error_get_errno(err));
	fflush(stdout);
	_exit(3);
}

static inline void refused(struct skid_error *err, const char *words)
{
	assert(err);
	if (!strstr(skid_error_get_message(err), words))
		check(err);
	skid_error_free(err);
}

/* Faults in this many pages, and touches no other memory, such as a sanitizer's. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static inline void touch(volatile char *memory,
											size_t pages)
{
	for (size_t i = 0; i < pages; i++)
		memory[i * getpagesize()] = 1;
}

static inline char *fresh(size_t pages)
{
	char *memory = mmap(NULL, pages * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(memory, pages * getpagesize(), MADV_NOHUGEPAGE);
	return memory;
}
