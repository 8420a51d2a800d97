/* names.h: what to call the functions that a view shows. Only those are demangled. */
#pragma once

#include "profile/profile.h"
#include "symbol/symbolizer.h"

/** Set the first line and zero the rest. */
struct skid_names {
	const struct skid_profile *profile;
	enum skid_name_style style;
	unsigned threads;

	const char **text; /* By function id. */
	SKID_VEC(uint32_t) wanted;
	struct skid_arena *arenas; /* One a thread. */
	bool failed;
};

/** Announces that the function of @location will be shown. */
void skid_names_want(struct skid_names *names, const struct skid_location *location);

/** Call it once, after the last announcement. Short names that would collide are made longer until they differ. */
SKID_MUST_USE struct skid_error *skid_names_resolve(struct skid_names *names);

/** The name of an announced location, safe for a terminal; NULL if it has none. Safe from any thread. */
static inline const char *skid_names_get(const struct skid_names *names, const struct skid_location *location)
{
	return location->function ? names->text[location->function_id] : NULL;
}

/** Appends that name. Unnamed code is called "binary+0xoffset" if its bounds are known, else "[binary]". */
void skid_names_label(const struct skid_names *names, const struct skid_location *location, struct skid_buf *out);

void skid_names_cleanup(struct skid_names *names);

/** Appends one name, demangled and safe for a terminal. */
void skid_print_name(struct skid_buf *out, const char *linkage_name, enum skid_name_style style);
