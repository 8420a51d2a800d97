/* syntax.h: perf's event grammar, from text to words and terms. It looks nothing up. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum {
	SKID_MAX_WORDS = 16,
	SKID_MAX_TERMS = 256,
};

/** A piece of the text, with its place for errors. `text` is NULL if the piece is absent. */
struct skid_word {
	const char *text;
	size_t offset, length;
};

struct skid_term {
	struct skid_word name, value;
	struct skid_term *next;
};

/** One event as written: WORD[:WORD...][/TERMS/[MODIFIERS]]. Without terms, the last word may be modifiers. */
struct skid_spec {
	struct skid_word words[SKID_MAX_WORDS];
	size_t word_count;
	struct skid_word length; /* The 8 of mem:ADDRESS/8. */
	struct skid_word term_text; /* Between the slashes. */
	struct skid_term *terms;
	struct skid_word modifiers;
	struct skid_spec *next; /* In its group. */
};

/** An event, or a group in braces. */
struct skid_item {
	struct skid_spec *members;
	bool braced;
	struct skid_word name, modifiers;
	struct skid_item *next;
};

/* Results live in @arena. */
SKID_MUST_USE struct skid_error *skid_syntax_parse(const char *text, struct skid_arena *arena, struct skid_item **out);
/** A bare list of terms, as in a sysfs alias. */
SKID_MUST_USE struct skid_error *skid_syntax_terms(const char *text, struct skid_arena *arena, struct skid_term **out);

__attribute__((returns_nonnull)) static inline struct skid_error *skid_error_at(struct skid_error *err,
										const char *text, struct skid_word word)
{
	return skid_error_point(err, text, word.offset, word.length);
}
