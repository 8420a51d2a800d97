/* The lists of threads and of binaries, from which the view is zoomed. */
#include "base/text.h"
#include "browse/state.h"

enum {
	ID_WIDTH = 9,
	NAME_WIDTH = 32,
};

static const char *name_of(const struct skid_share *share)
{
	return share->binary_name ?: share->task.comm;
}

static bool is_wanted(struct skid_browser *browser, const struct skid_share *share)
{
	uint64_t id;
	return skid_browser_matches(browser, name_of(share)) ||
	       (!share->binary_name && skid_parse_u64(skid_buf_string(&browser->search), &id) &&
		(id == share->task.pid || id == share->task.tid));
}

static skid_shares *update(struct skid_browser *browser)
{
	bool of_tasks = browser->page == SKID_PAGE_THREADS;
	struct skid_share_page *page = of_tasks ? &browser->threads : &browser->binaries;
	if (page->is_current)
		return &page->shares;
	page->is_current = true;
	if (of_tasks)
		skid_focus_tasks(&browser->focus, browser->options.unit, &page->shares);
	else
		skid_focus_binaries(&browser->focus, &page->shares);
	size_t kept = 0;
	page->whole = 0;
	SKID_VEC_EACH(share, &page->shares) {
		page->whole += share->weight.period;
		if (is_wanted(browser, share))
			page->shares.items[kept++] = *share;
	}
	page->shares.count = kept;
	return &page->shares;
}

struct layout {
	int bar, name;
	bool states, counts;
	const char *headings[3]; /* Of the name and of the two numbers after it. */
};

static struct layout lay_out(const struct skid_browser *browser, int width)
{
	static const char *const task_headings[][3] = {
		[SKID_BY_THREAD] = { "Thread", "Tid", "Pid" },
		[SKID_BY_PROCESS] = { "Process", "Pid", "Threads" },
		[SKID_BY_COMMAND] = { "Command", "Threads", "" },
	};
	static const char *const binary_headings[3] = { "Binary", "Functions", "" };
	struct layout layout = { .states = browser->focus.is_wall && width >= 76, .counts = width >= 100 };
	layout.bar = width >= 110 ? 20 : width >= 60 && !layout.states ? 10 : 0;
	layout.name = browser->page == SKID_PAGE_THREADS ? NAME_WIDTH / 2 + 2 : NAME_WIDTH;
	memcpy(layout.headings,
	       browser->page == SKID_PAGE_THREADS ? task_headings[browser->options.unit] : binary_headings,
	       sizeof(layout.headings));
	return layout;
}

static void draw_headings(struct skid_canvas *canvas, const struct layout *layout)
{
	skid_canvas_put(canvas, SKID_INK_ACCENT, -SKID_SHARE_WIDTH, "Share");
	if (layout->states)
		skid_put_states(canvas, NULL, 0);
	skid_put_bar(canvas, layout->bar, NULL, NULL, 0, 0);
	skid_canvas_put(canvas, SKID_INK_DIM, layout->name, layout->headings[0]);
	skid_canvas_put(canvas, SKID_INK_DIM, -ID_WIDTH, layout->headings[1]);
	skid_canvas_put(canvas, SKID_INK_DIM, -ID_WIDTH, layout->headings[2]);
	if (layout->counts)
		skid_canvas_put(canvas, SKID_INK_DIM, -SKID_COUNT_WIDTH, "Samples");
}

static void draw_share(const struct skid_browser *browser, struct skid_canvas *canvas, const struct layout *layout,
		       const struct skid_share *share, uint64_t whole)
{
	enum skid_ink ink = skid_heat_ink(skid_percent(share->weight.period, whole));
	skid_put_share(canvas, ink, SKID_SHARE_WIDTH, share->weight.period, whole);
	if (layout->states)
		skid_put_states(canvas, share->by_state, whole);
	if (browser->focus.is_wall)
		skid_put_bar(canvas, layout->bar, share->by_state, skid_state_inks, SKID_SHOWN_STATES, whole);
	else
		skid_put_bar(canvas, layout->bar, &share->weight.period, &ink, 1, whole);
	skid_canvas_put(canvas, SKID_INK_PLAIN, layout->name, name_of(share));
	const uint32_t numbers[] = { share->task.tid, share->task.pid, share->members };
	size_t first = share->binary_name ? SKID_BY_COMMAND : browser->options.unit;
	for (size_t i = first; i < first + 2; i++) {
		if (i < SKID_COUNT(numbers))
			skid_canvas_printf(canvas, SKID_INK_DIM, -ID_WIDTH, "%d", (int)numbers[i]);
		else
			canvas->x += ID_WIDTH;
	}
	if (layout->counts)
		skid_canvas_put(canvas, SKID_INK_DIM, -SKID_COUNT_WIDTH, skid_figure_count(share->weight.samples).text);
}

static void draw(struct skid_browser *browser, struct skid_canvas *canvas, int top, int end)
{
	const skid_shares *shares = update(browser);
	uint64_t whole = (browser->page == SKID_PAGE_THREADS ? &browser->threads : &browser->binaries)->whole;
	struct skid_scroll *scroll = &browser->scrolls[browser->page];
	struct layout layout = lay_out(browser, canvas->width);
	skid_canvas_line(canvas, top++, false);
	draw_headings(canvas, &layout);
	if (!shares->count)
		skid_put_nothing(browser, canvas, top);
	size_t last = skid_scroll_fit(scroll, shares->count, end - top);
	for (size_t i = scroll->top; i < last; i++) {
		skid_canvas_line(canvas, top++, i == scroll->at && !browser->options.printed);
		draw_share(browser, canvas, &layout, &shares->items[i], whole);
	}
}

static bool press(struct skid_browser *browser, uint32_t key)
{
	const skid_shares *shares = update(browser);
	struct skid_scroll *scroll = &browser->scrolls[browser->page];
	if (key == 's' && browser->page == SKID_PAGE_THREADS) {
		browser->options.unit = (browser->options.unit + 1) % (SKID_BY_COMMAND + 1);
		browser->threads.is_current = false;
		scroll->at = 0;
		return true;
	}
	if (key != SKID_KEY_ENTER || scroll->at >= shares->count)
		return skid_scroll_press(scroll, key);
	struct skid_share share = shares->items[scroll->at];
	skid_browser_turn_to(browser, SKID_PAGE_FUNCTIONS);
	browser->functions.cursor_key = 0;
	if (share.binary_name) {
		skid_browser_zoom_to_binary(browser, share.binary_name);
	} else {
		browser->zoom.on_task = true;
		browser->zoom.unit = browser->options.unit;
		browser->zoom.task = share.task;
		skid_browser_refocus(browser);
	}
	return true;
}

const struct skid_page skid_threads_page = { "Threads", "Enter\tzoom\ts\tthread, process or command\t/\tsearch", draw,
					     .press = press };
const struct skid_page skid_binaries_page = { "Binaries", "Enter\tzoom\t/\tsearch", draw, .press = press };
