/* The browser's state, and the keys that work on every page. */
#include <limits.h>
#include <wchar.h>

#include "browse/state.h"

enum {
	LABELS_AT_A_TIME = 200,
	SCOUT_RETRY_MS = 5,
	MAX_SEARCH = 256,
	CONTROL_U = 0x15,
};

const struct skid_page *const skid_pages[SKID_PAGE_COUNT] = {
	&skid_functions_page, &skid_calls_page,	  &skid_flame_page, &skid_threads_page,
	&skid_binaries_page,  &skid_account_page, &skid_code_page,  &skid_help_page,
};

struct skid_browser *skid_browser_new(const struct skid_browser_options *options)
{
	struct skid_browser *browser = calloc(1, sizeof(*browser));
	if (browser) {
		browser->options = *options;
		browser->page = browser->tab = options->lists_tasks	 ? SKID_PAGE_THREADS
					       : options->lists_binaries ? SKID_PAGE_BINARIES
									 : SKID_PAGE_FUNCTIONS;
		browser->code.unfolded = options->live; /* Lines then keep their places from one refresh to the next. */
	}
	return browser;
}

static void tree_page_cleanup(struct skid_tree_page *page)
{
	SKID_VEC_FREE(&page->lines);
	skid_map_cleanup(&page->opened);
}

void skid_browser_free(struct skid_browser *browser)
{
	if (!browser)
		return;
	skid_focus_cleanup(&browser->focus);
	free(browser->binary);
	tree_page_cleanup(&browser->functions);
	tree_page_cleanup(&browser->calls);
	SKID_VEC_FREE(&browser->flame.path);
	SKID_VEC_FREE(&browser->flame.boxes);
	SKID_VEC_FREE(&browser->threads.shares);
	SKID_VEC_FREE(&browser->binaries.shares);
	skid_buf_cleanup(&browser->code.text);
	SKID_VEC_FREE(&browser->code.starts);
	skid_buf_cleanup(&browser->search);
	skid_buf_cleanup(&browser->code_search);
	skid_buf_cleanup(&browser->message);
	free(browser);
}

static void outdate_lists(struct skid_browser *browser)
{
	browser->functions.is_current = browser->calls.is_current = false;
	browser->threads.is_current = browser->binaries.is_current = false;
}

void skid_browser_refocus(struct skid_browser *browser)
{
	skid_focus_zoom(&browser->focus, &browser->zoom);
	outdate_lists(browser);
	browser->flame.boxes.count = 0;
	browser->code.is_current = false;
}

/* Goes on from the section in view, by @step, to one that has samples. */
static void seek_section(struct skid_browser *browser, size_t from, size_t step)
{
	const struct skid_sections *sections = browser->subject.sections;
	for (size_t i = 0; i < sections->list.count; i++) {
		size_t section = (from + i * step) % sections->list.count;
		if (sections->list.items[section].series->kept.samples) {
			browser->zoom.section = (uint32_t)section;
			browser->section_chosen = true;
			return;
		}
	}
}

void skid_browser_show(struct skid_browser *browser, const struct skid_subject *subject)
{
	bool is_wall = skid_header_is_wall(subject->input->header);
	browser->options.by_total |= is_wall && !browser->subject.input;
	browser->subject = *subject;
	skid_focus_cleanup(&browser->focus);
	browser->focus = (struct skid_focus){ subject->profile, subject->sections, is_wall,
					      .name_style = browser->options.name_style };
	browser->labelled = 0;
	if (!browser->section_chosen)
		seek_section(browser, 0, 1);
	skid_browser_refocus(browser);
}

static uint32_t selected_class(const struct skid_browser *browser)
{
	const struct skid_page *page = skid_pages[browser->page];
	return page->selected && !browser->focus.failed ? page->selected(browser) : SKID_NO_ID;
}

int skid_browser_prepare(struct skid_browser *browser)
{
	uint32_t class = selected_class(browser);
	bool is_heard = !browser->subject.scout ||
			skid_scout_expect(browser->subject.scout, &browser->zoom,
					  class == SKID_NO_ID ? NULL : skid_focus_location(&browser->focus, class));
	size_t count = browser->focus.failed ? 0 : browser->focus.classes.example.count;
	for (size_t i = 0; i < LABELS_AT_A_TIME && browser->labelled < count; i++)
		skid_focus_label(&browser->focus, (uint32_t)browser->labelled++);
	return browser->labelled < count ? 0 : is_heard ? -1 : SCOUT_RETRY_MS;
}

/* A search for a function would empty a list of threads or binaries, and the other way round. */
static enum skid_page_id search_kind(enum skid_page_id page)
{
	return page == SKID_PAGE_THREADS || page == SKID_PAGE_BINARIES ? page : SKID_PAGE_FUNCTIONS;
}

void skid_browser_turn_to(struct skid_browser *browser, enum skid_page_id page)
{
	browser->page = page;
	if (page >= SKID_TAB_COUNT)
		return;
	if (browser->search.size && search_kind(page) != search_kind(browser->tab)) {
		browser->search.size = 0;
		outdate_lists(browser);
	}
	browser->tab = page;
}

void skid_browser_zoom_to_binary(struct skid_browser *browser, const char *name)
{
	free(browser->binary);
	browser->binary = name ? strdup(name) : NULL;
	browser->focus.failed |= name && !browser->binary;
	outdate_lists(browser);
}

bool skid_browser_matches(struct skid_browser *browser, const char *text)
{
	return strcasestr(text, skid_buf_string(skid_browser_search(browser)));
}

bool skid_browser_in_binary(const struct skid_browser *browser, uint32_t class)
{
	return !browser->binary || !strcmp(browser->binary, skid_focus_location(&browser->focus, class)->binary_name);
}

static void type(struct skid_browser *browser, uint32_t key)
{
	struct skid_buf *search = skid_browser_search(browser);
	char bytes[MB_LEN_MAX];
	size_t size = key >= ' ' && key < SKID_KEY_UP ? wcrtomb(bytes, (wchar_t)key, &(mbstate_t){ 0 }) : SIZE_MAX;
	browser->is_typing = key != SKID_KEY_ENTER && key != SKID_KEY_ESCAPE;
	if (key == SKID_KEY_ESCAPE || key == CONTROL_U) {
		search->size = 0;
	} else if (key == SKID_KEY_BACKSPACE) {
		while (search->size && (search->data[--search->size] & 0xc0) == 0x80)
			continue;
	} else if (size <= sizeof(bytes) && search->size < MAX_SEARCH) {
		skid_buf_add(search, bytes, size);
	} else {
		return;
	}
	if (browser->page == SKID_PAGE_CODE) {
		skid_browser_find_in_code(browser);
		return;
	}
	outdate_lists(browser);
	browser->functions.cursor_key = 0;
	browser->scrolls[browser->page].at = 0;
}

static void zoom_out(struct skid_browser *browser)
{
	if (browser->page >= SKID_TAB_COUNT) {
		skid_browser_turn_to(browser, browser->tab);
	} else if (browser->search.size) {
		browser->search.size = 0;
		outdate_lists(browser);
	} else if (browser->binary) {
		skid_browser_zoom_to_binary(browser, NULL);
	} else if (browser->zoom.on_state || browser->zoom.on_task) {
		*(browser->zoom.on_state ? &browser->zoom.on_state : &browser->zoom.on_task) = false;
		skid_browser_refocus(browser);
	}
}

static void switch_event(struct skid_browser *browser, bool backward)
{
	size_t count = browser->subject.sections->list.count, step = backward ? count - 1 : 1;
	uint32_t before = browser->zoom.section;
	seek_section(browser, before + step, step);
	if (browser->zoom.section == before) {
		skid_buf_puts(&browser->message, "No other event has samples.");
		return;
	}
	browser->functions.cursor_key = 0;
	skid_browser_refocus(browser);
}

static void switch_state(struct skid_browser *browser)
{
	struct skid_zoom *zoom = &browser->zoom;
	if (!browser->focus.is_wall) {
		skid_buf_puts(&browser->message,
			      "Only 'skid record --wall' sees the time that threads spend off the CPU.");
		return;
	}
	zoom->state = zoom->on_state ? zoom->state + 1 : 0;
	zoom->on_state = zoom->state < SKID_SHOWN_STATES;
	browser->functions.cursor_key = 0;
	skid_browser_refocus(browser);
}

static bool turn(struct skid_browser *browser, uint32_t key)
{
	static const char letters[SKID_PAGE_COUNT] = {
		[SKID_PAGE_FLAME] = 'f', [SKID_PAGE_THREADS] = 't', [SKID_PAGE_ACCOUNT] = '!', [SKID_PAGE_HELP] = '?'
	};
	if (key == '\t' || key == SKID_KEY_BACK_TAB)
		key = '1' + (browser->tab + (key == '\t' ? 1 : SKID_TAB_COUNT - 1)) % SKID_TAB_COUNT;
	for (enum skid_page_id page = 0; page < SKID_PAGE_COUNT; page++) {
		if (page < SKID_TAB_COUNT && key == '1' + page) {
			skid_browser_turn_to(browser, page);
			return true;
		}
		if (key && key == (uint32_t)letters[page]) {
			enum skid_page_id back = page < SKID_TAB_COUNT ? SKID_PAGE_FUNCTIONS : browser->tab;
			skid_browser_turn_to(browser, browser->page == page ? back : page);
			return true;
		}
	}
	return false;
}

static uint32_t usual_key(uint32_t key)
{
	static const uint32_t aliases[][2] = {
		{ 'h', SKID_KEY_LEFT },	     { 'j', SKID_KEY_DOWN },
		{ 'k', SKID_KEY_UP },	     { 'l', SKID_KEY_RIGHT },
		{ ' ', SKID_KEY_PAGE_DOWN }, { 'g', SKID_KEY_HOME },
		{ 'G', SKID_KEY_END },	     { SKID_KEY_BACKSPACE, SKID_KEY_ESCAPE },
	};
	for (size_t i = 0; i < SKID_COUNT(aliases); i++) {
		if (key == aliases[i][0])
			return aliases[i][1];
	}
	return key;
}

static enum skid_request press_anywhere(struct skid_browser *browser, uint32_t key)
{
	const struct skid_page *page = skid_pages[browser->page];
	uint32_t class = selected_class(browser);
	if (key == 'q' && browser->page < SKID_TAB_COUNT)
		return SKID_REQUEST_QUIT;
	if (browser->options.live && (key == 'p' || key == 'z'))
		return key == 'p' ? SKID_REQUEST_PAUSE : SKID_REQUEST_FORGET;
	if (key == 'q' || key == SKID_KEY_ESCAPE) {
		zoom_out(browser);
	} else if ((key == SKID_KEY_ENTER || key == 'a') && class != SKID_NO_ID) {
		skid_browser_annotate(browser, class);
	} else if (key == 'd' && class != SKID_NO_ID) {
		browser->functions.cursor_key = skid_focus_key(&browser->focus, class);
		skid_browser_zoom_to_binary(
			browser, browser->binary ? NULL : skid_focus_location(&browser->focus, class)->binary_name);
	} else if (key == '/' && page->press) {
		browser->is_typing = true;
		type(browser, CONTROL_U);
	} else if (key == 'e' || key == 'E') {
		switch_event(browser, key == 'E');
	} else if (key == 'w') {
		switch_state(browser);
	} else if (key == '#') {
		browser->options.counts = !browser->options.counts;
	}
	return SKID_REQUEST_NONE;
}

enum skid_request skid_browser_press(struct skid_browser *browser, uint32_t key)
{
	const struct skid_page *page = skid_pages[browser->page];
	browser->message.size = 0;
	browser->is_typing &= key != SKID_KEY_UP && key != SKID_KEY_DOWN;
	if (browser->is_typing) {
		type(browser, key);
		return SKID_REQUEST_NONE;
	}
	key = usual_key(key);
	bool is_used =
		page->press ? page->press(browser, key) : skid_scroll_press(&browser->scrolls[browser->page], key);
	return is_used || turn(browser, key) ? SKID_REQUEST_NONE : press_anywhere(browser, key);
}
