/* live.h: a profile that follows a recorder, and forgets. Its memory follows what has run lately. */
#pragma once

#include "browse/browser.h"
#include "record/recorder.h"

struct skid_live_options {
	double half_life_s; /* 0 keeps nothing from one refresh to the next. */
	size_t max_frames;
	unsigned detail; /* enum skid_detail */
	struct skid_selection_options filter;
	bool relative; /* What the filter drops does not count toward 100%. */
};

struct skid_live;

/** NULL when out of memory. */
struct skid_live *skid_live_new(const struct skid_live_options *options);
/** Free it before its recorder. */
void skid_live_free(struct skid_live *live);
SKID_DEFINE_AUTO(skid_live);

/** For the recorder's options. */
struct skid_sink skid_live_sink(struct skid_live *live);

/** Call it before the recorder starts. */
SKID_MUST_USE struct skid_error *skid_live_follow(struct skid_live *live, struct skid_recorder *recorder);

enum skid_refresh {
	SKID_REFRESH_FADE, /* Old samples fade, and the new ones are added. */
	SKID_REFRESH_FORGET, /* Only the new ones are kept. */
	SKID_REFRESH_LAST, /* As the first, with all that the recorder still holds; it has stopped. */
	SKID_REFRESH_SKIP, /* The new ones are dropped, and the subject stays as it is. */
};

/** Sets all of @subject but its title and status. What it pointed to before is gone. */
SKID_MUST_USE struct skid_error *skid_live_refresh(struct skid_live *live, enum skid_refresh how,
						   struct skid_subject *subject);
