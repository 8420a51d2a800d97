/* text.h: small helpers for what users type and what recordings call things. */
#pragma once

#include "base/base.h"

static inline bool skid_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool skid_ends_with(const char *text, const char *suffix);

/** What follows the last slash. */
const char *skid_basename(const char *path);

/** Cuts white space, CR included, from both ends, in place. */
char *skid_trim(char *text);

/** The whole of @text as a decimal or 0x number; white space around it is allowed. */
bool skid_parse_u64(const char *text, uint64_t *out);

/** How many leading bytes are valid UTF-8 with no control character. */
size_t skid_printable_prefix(const char *text);

/** Finds the name nearest to a mistyped word: set `word`, offer each name, then read `best`. */
struct skid_suggestion {
	const char *word;
	const char *best; /* NULL when nothing was close. */
	size_t distance;
};

/** @name must outlive the use of `best`. */
void skid_suggestion_offer(struct skid_suggestion *suggestion, const char *name);
