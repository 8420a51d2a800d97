/* browser.h: the interactive view of a profile. Keys go in and screens come out; it knows no terminal. */
#pragma once

#include "browse/canvas.h"
#include "browse/scout.h"
#include "perfdata/account.h"

/* A key is a Unicode character or one of these. */
enum skid_special_key {
	SKID_KEY_ENTER = '\n',
	SKID_KEY_ESCAPE = 0x1b,
	SKID_KEY_BACKSPACE = 0x7f,
	SKID_KEY_UP = 0x110000,
	SKID_KEY_DOWN,
	SKID_KEY_LEFT,
	SKID_KEY_RIGHT,
	SKID_KEY_PAGE_UP,
	SKID_KEY_PAGE_DOWN,
	SKID_KEY_HOME,
	SKID_KEY_END,
	SKID_KEY_BACK_TAB,
};

/** What is shown. All that it points to must last until the next is given. */
struct skid_subject {
	struct skid_input *input;
	const struct skid_profile *profile; /* Collected with skid_browsed_profile(). */
	const struct skid_sections *sections;
	const struct skid_account *account; /* NULL if there is none. */
	const struct skid_notes *notes;
	const char *title;
	const char *status; /* Of a live profile, or a preview. */
	bool is_preview; /* It has no stacks yet, and nothing can be annotated. */
	/* Without it, annotations come from the profile, which then needs SKID_DETAIL_SAMPLED_OFFSET. */
	struct skid_scout *scout;
};

struct skid_browser_options {
	enum skid_name_style name_style;
	bool live; /* There are keys for the requests below. */
	bool printed; /* Only a list is drawn, with nothing that invites a key. */
	bool lists_binaries, lists_tasks; /* At first, instead of functions. */
	enum skid_task_unit unit;
	bool by_total, counts;
	double min_percent; /* For the list of functions. */
};

enum skid_request {
	SKID_REQUEST_NONE,
	SKID_REQUEST_QUIT,
	SKID_REQUEST_PAUSE,
	SKID_REQUEST_FORGET,
};

struct skid_browser;

/** NULL when out of memory. */
struct skid_browser *skid_browser_new(const struct skid_browser_options *options);
void skid_browser_free(struct skid_browser *browser);
SKID_DEFINE_AUTO(skid_browser);

/** Call it before anything below. The zoom, the cursor and what is open carry over, by name. */
void skid_browser_show(struct skid_browser *browser, const struct skid_subject *subject);

/** Keys act on the screen that was last drawn. */
enum skid_request skid_browser_press(struct skid_browser *browser, uint32_t key);

/** Draws on an empty canvas. Fails only when memory has run out, here or in another call. */
SKID_MUST_USE struct skid_error *skid_browser_draw(struct skid_browser *browser, struct skid_canvas *canvas);

/** Does a few milliseconds of work that a later key would need. Gives the milliseconds until more, or -1 if none. */
int skid_browser_prepare(struct skid_browser *browser);
