/* error.h: what failed, why, and what to do next. NULL means success. */
#pragma once

#include "base/base.h"

struct skid_error {
	char *message;
	char *cause; /* May be NULL, as may hint and text. */
	char *hint;
	char *text; /* What the user typed, with the offending word at text_offset. */
	size_t text_offset, text_length;
	int errnum; /* 0 unless the system refused. */
	struct skid_error *next; /* Links notes. */
};

/* Constructors never give NULL: out of memory gives a static error, which the setters leave alone. */
SKID_MUST_USE struct skid_error *skid_error_new(const char *format, ...) SKID_PRINTF(1)
	__attribute__((returns_nonnull));
/** The cause starts as strerror(@errnum). */
SKID_MUST_USE struct skid_error *skid_error_os(int errnum, const char *format, ...) SKID_PRINTF(2)
	__attribute__((returns_nonnull));
SKID_MUST_USE struct skid_error *skid_error_nomem(void) __attribute__((returns_nonnull));
/** Copies its texts. */
SKID_MUST_USE struct skid_error *skid_error_copy(const struct skid_error *err) __attribute__((returns_nonnull));
void skid_error_free(struct skid_error *err); /* NOLINT(readability-redundant-declaration): also public. */
SKID_DEFINE_AUTO(skid_error);

/* Setters replace the field and return @err. */
struct skid_error *skid_error_cause(struct skid_error *err, const char *format, ...) SKID_PRINTF(2)
	__attribute__((returns_nonnull));
struct skid_error *skid_error_hint(struct skid_error *err, const char *format, ...) SKID_PRINTF(2)
	__attribute__((returns_nonnull));
struct skid_error *skid_error_point(struct skid_error *err, const char *text, size_t offset, size_t length)
	__attribute__((returns_nonnull));
/** Puts "context: " before the message. */
struct skid_error *skid_error_wrap(struct skid_error *err, const char *format, ...) SKID_PRINTF(2)
	__attribute__((returns_nonnull));

/** Returns from the calling function if @call fails. */
#define SKID_TRY(call) \
	do { \
		struct skid_error *tried_ = (call); \
		if (SKID_UNLIKELY(tried_)) \
			return tried_; \
	} while (0)

/** Things that the user should hear but that stop nothing. Zero-initialise; one thread at a time. */
struct skid_notes {
	struct skid_error *first;
};

/** Takes @note. One that repeats an earlier message is dropped. */
void skid_notes_add(struct skid_notes *notes, struct skid_error *note);
void skid_notes_cleanup(struct skid_notes *notes);
