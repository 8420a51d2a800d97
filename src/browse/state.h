/* state.h: what the browser's pages share. */
#pragma once

#include "browse/browser.h"

enum skid_page_id {
	SKID_PAGE_FUNCTIONS,
	SKID_PAGE_CALLS,
	SKID_PAGE_FLAME,
	SKID_PAGE_THREADS,
	SKID_PAGE_BINARIES,
	SKID_PAGE_ACCOUNT,
	SKID_TAB_COUNT,
	/* These cover a tab until they are closed. */
	SKID_PAGE_CODE = SKID_TAB_COUNT,
	SKID_PAGE_HELP,
	SKID_PAGE_COUNT,
};

/** A cursor in a list of lines. */
struct skid_scroll {
	size_t at, top, count;
	int height;
};

/** A line of a list of functions or calls. */
struct skid_tree_line {
	uint64_t key; /* Of its path, so the same in any profile. */
	uint64_t trunks; /* A bit for each level of indentation at which a later sibling follows. */
	uint64_t self, total, samples;
	uint32_t class;
	uint16_t depth, indent;
	bool is_open, is_leaf, has_siblings, is_last, inward;
};

struct skid_tree_page {
	SKID_VEC(struct skid_tree_line) lines;
	struct skid_map opened; /* By a line's key: what the user did to it. */
	uint64_t cursor_key; /* 0 stays on the first line. */
	bool is_current;
};

struct skid_box {
	uint32_t class, parent; /* The latter is an index in `boxes`. */
	int depth, x, width;
	struct skid_weight total, self;
};

#define SKID_STILL_READING "The stacks are still being read."

struct skid_flame_page {
	SKID_VEC(uint64_t) path; /* The keys of the selected box and its callers, outermost first. */
	size_t zoomed; /* How many of those fill the width. */
	SKID_VEC(struct skid_box) boxes; /* In preorder. */
	uint32_t selected;
	int top;
	bool has_opened;
};

struct skid_share_page {
	skid_shares shares;
	uint64_t whole;
	bool is_current;
};

/** Lines with the escape sequences of render/colours.h. */
struct skid_code_page {
	struct skid_buf text;
	SKID_VEC(size_t) starts;
	size_t first_instruction; /* The line after the code's heading. */
	uint64_t function; /* Its key. */
	int shift;
	bool unfolded, is_current, wants_hottest;
};

struct skid_browser {
	struct skid_browser_options options;
	struct skid_subject subject;
	struct skid_focus focus;
	struct skid_zoom zoom;
	char *binary; /* The name of the one that is zoomed to, or NULL. */
	enum skid_page_id page, tab;
	struct skid_scroll scrolls[SKID_PAGE_COUNT];
	struct skid_tree_page functions, calls;
	struct skid_flame_page flame;
	struct skid_share_page threads, binaries;
	struct skid_code_page code;
	struct skid_buf search, code_search;
	struct skid_buf message; /* Shown until the next key. */
	size_t labelled;
	bool is_typing, opens_callees, hides_pane, unicode, section_chosen;
};

struct skid_page {
	const char *name;
	const char *hints; /* Pairs of a key and its meaning, all parted by tabs. */
	/* It has the lines from @top up to @end. */
	void (*draw)(struct skid_browser *browser, struct skid_canvas *canvas, int top, int end);
	/* False if the key means nothing there. May be NULL, as may the next. */
	bool (*press)(struct skid_browser *browser, uint32_t key);
	/* The class of the function under the cursor, or SKID_NO_ID. */
	uint32_t (*selected)(const struct skid_browser *browser);
};

extern const struct skid_page skid_functions_page, skid_calls_page, skid_flame_page, skid_threads_page,
	skid_binaries_page, skid_account_page, skid_code_page, skid_help_page;
extern const struct skid_page *const skid_pages[SKID_PAGE_COUNT];

/* In browser.c. */

/** Takes up a change to `zoom`, or to anything else that decides what the pages list. */
void skid_browser_refocus(struct skid_browser *browser);
void skid_browser_turn_to(struct skid_browser *browser, enum skid_page_id page);
/** NULL for all. */
void skid_browser_zoom_to_binary(struct skid_browser *browser, const char *name);
/** Whether @text has what is being searched for. Anything has while there is no search. */
bool skid_browser_matches(struct skid_browser *browser, const char *text);
bool skid_browser_in_binary(const struct skid_browser *browser, uint32_t class);

static inline struct skid_buf *skid_browser_search(struct skid_browser *browser)
{
	return browser->page == SKID_PAGE_CODE ? &browser->code_search : &browser->search;
}

/* In code_page.c. */

/** Opens the function's annotation, or says why not. */
void skid_browser_annotate(struct skid_browser *browser, uint32_t class);
/** Moves to the next match of the search, from the cursor on. */
void skid_browser_find_in_code(struct skid_browser *browser);

/* In widgets.c. */

/** Keeps the cursor inside @count lines, and in a window of @height. Gives the end of what is visible. */
size_t skid_scroll_fit(struct skid_scroll *scroll, size_t count, int height);
bool skid_scroll_press(struct skid_scroll *scroll, uint32_t key);

struct skid_figure_text {
	char text[32];
};

/** With commas between the thousands. */
struct skid_figure_text skid_figure_count(uint64_t count);
/** A period of the event in view: a time or a count. */
struct skid_figure_text skid_figure_period(const struct skid_browser *browser, uint64_t period);

enum {
	SKID_SHARE_WIDTH = 7,
	SKID_COUNT_WIDTH = 11,
	SKID_STATE_WIDTH = 9,
};

extern const char *const skid_state_names[SKID_SHOWN_STATES];
extern const enum skid_ink skid_state_inks[SKID_SHOWN_STATES];

/** The ink that draws the eye to a share as large as this. */
enum skid_ink skid_heat_ink(double percent);
void skid_put_share(struct skid_canvas *canvas, enum skid_ink ink, int width, uint64_t part, uint64_t whole);
/** A bar of @width columns for @whole, with a space on each side. Each of @parts gets its own of @inks. */
void skid_put_bar(struct skid_canvas *canvas, int width, const uint64_t *parts, const enum skid_ink *inks, size_t count,
		  uint64_t whole);
/** Shares of running, blocked and waiting time, or their headings if @by_state is NULL. */
void skid_put_states(struct skid_canvas *canvas, const uint64_t *by_state, uint64_t whole);
/** Where there is room, it adds what tells the function from a namesake. */
void skid_put_function(struct skid_browser *browser, struct skid_canvas *canvas, int width, uint32_t class,
		       bool has_namesake);
/** A line across the rest of the canvas. */
void skid_put_rule(struct skid_canvas *canvas);
/** The function's whole name and its binary, on line @y. */
void skid_put_signature(struct skid_browser *browser, struct skid_canvas *canvas, int y, uint32_t class);
void skid_put_nothing(struct skid_browser *browser, struct skid_canvas *canvas, int y);
