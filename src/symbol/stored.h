/* stored.h: the names that a recording carries. docs/names.md gives the layout. */
#pragma once

#include "base/intern.h"
#include "symbol/jit_table.h"
#include "symbol/notes.h"

enum {
	SKID_NAMES_VERSION = 2 /* That is written. Earlier ones are read too. */
};

struct skid_stored_place {
	uint64_t offset;
	uint32_t first_frame, frame_count;
};

struct skid_stored_binary {
	const char *key;
	enum skid_unnamed_reason reason; /* Why some of it had no names when it was recorded. */
	SKID_VEC(struct skid_symbol) functions; /* Sorted, as are the places. */
	SKID_VEC(struct skid_stored_place) places;
	SKID_VEC(struct skid_source_frame) frames;
	struct skid_jit_table jit;
};

/** Zero-initialise. */
struct skid_stored {
	bool is_damaged;
	struct skid_buf plain;
	SKID_VEC(const char *) strings;
	struct skid_intern keys; /* A key's id is its binary's index. */
	SKID_VEC(struct skid_stored_binary) binaries;
};

/** @part is untrusted. If any of it is damaged, or it has another version, none is used. */
void skid_stored_decode(struct skid_bytes part, struct skid_stored *out);
void skid_stored_cleanup(struct skid_stored *stored);

/** Appends the part for the binaries of @stored, in which equal strings must have equal addresses. Sets `failed`. */
void skid_stored_encode(struct skid_stored *stored, bool prefers_small, struct skid_buf *part);

void skid_stored_put_number(struct skid_buf *out, uint64_t value);

/** A reason from a newer skid counts as none. */
static inline enum skid_unnamed_reason skid_stored_reason(uint64_t number)
{
	return number < SKID_UNNAMED_REASON_COUNT ? (enum skid_unnamed_reason)number : SKID_NAMED;
}

/** Appends the text by which the recorder and a reader both know @binary. */
void skid_stored_key(const struct skid_binary *binary, struct skid_buf *out);

/* Each gives NULL if there is none. */
const struct skid_stored_binary *skid_stored_binary(const struct skid_stored *stored, const struct skid_binary *binary);
const struct skid_symbol *skid_stored_function(const struct skid_stored_binary *binary, uint64_t offset);
const struct skid_stored_place *skid_stored_place(const struct skid_stored_binary *binary, uint64_t offset);
