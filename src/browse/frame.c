/* What surrounds every page: the title, the tabs, the account in brief, and the keys. */
#include "browse/state.h"

enum {
	MIN_LINES_FOR_FRAME = 6,
	MIN_LINES_FOR_ACCOUNT = 12,
};

static const char *dot(const struct skid_canvas *canvas)
{
	return skid_glyph(canvas, " · ", ", ");
}

static void describe_event(const struct skid_browser *browser, const struct skid_canvas *canvas, struct skid_buf *out)
{
	const struct skid_sections *sections = browser->subject.sections;
	struct skid_weight weight = browser->focus.weight;
	if (browser->zoom.section >= sections->list.count)
		return;
	skid_buf_puts(out, sections->list.items[browser->zoom.section].name);
	if (sections->list.count > 1)
		skid_buf_printf(out, " (%u of %zu)", browser->zoom.section + 1, sections->list.count);
	if (canvas->width >= 60)
		skid_buf_printf(out, "%s%s sample%s", dot(canvas), skid_figure_count(weight.samples).text,
				weight.samples == 1 ? "" : "s");
	if (canvas->width >= 76 && !browser->options.live)
		skid_buf_printf(out, "%s%s", dot(canvas), skid_figure_period(browser, weight.period).text);
}

static void draw_title(const struct skid_browser *browser, struct skid_canvas *canvas)
{
	SKID_AUTO(skid_buf) struct skid_buf event = { 0 };
	describe_event(browser, canvas, &event);
	skid_canvas_line(canvas, 0, false);
	if (browser->options.printed) {
		skid_canvas_printf(canvas, SKID_INK_BOLD, 0, "%s%s%s", skid_buf_string(&event), dot(canvas),
				   browser->subject.title);
		return;
	}
	skid_canvas_put(canvas, SKID_INK_BADGE, 0, browser->options.live ? " skid top " : " skid ");
	int room = ++canvas->x, width = skid_canvas_measure(canvas, skid_buf_string(&event)) + 2;
	room = canvas->width - room - SKID_MIN(width, canvas->width * 2 / 3);
	skid_canvas_put(canvas, SKID_INK_BOLD, SKID_MAX(room, 1), browser->subject.title);
	skid_canvas_put(canvas, SKID_INK_PLAIN, -SKID_MAX(canvas->width - canvas->x - 1, 1), skid_buf_string(&event));
}

static size_t count_notes(const struct skid_browser *browser)
{
	size_t count = 0;
	for (const struct skid_error *note = browser->subject.notes->first; note; note = note->next)
		count++;
	return count;
}

static void draw_tabs(const struct skid_browser *browser, struct skid_canvas *canvas)
{
	skid_canvas_line(canvas, 1, false);
	for (enum skid_page_id id = 0; id < SKID_PAGE_COUNT; id++) {
		const char *name = skid_pages[id]->name;
		canvas->selected = id == browser->page;
		if (id < SKID_TAB_COUNT)
			skid_canvas_printf(canvas, SKID_INK_DIM, 0, " %d", id + 1);
		if (canvas->selected || (id < SKID_TAB_COUNT && canvas->width >= 80))
			skid_canvas_printf(canvas, canvas->selected ? SKID_INK_BOLD : SKID_INK_PLAIN, 0, " %s ", name);
		else
			canvas->x += id < SKID_TAB_COUNT;
		if (id == SKID_PAGE_ACCOUNT && count_notes(browser))
			skid_canvas_printf(canvas, SKID_INK_WARNING, 0, "(%zu) ", count_notes(browser));
	}
	canvas->selected = false;
	const char *status = browser->subject.status;
	if (status && canvas->x + skid_canvas_measure(canvas, status) + 2 < canvas->width)
		skid_canvas_put(canvas, SKID_INK_ACCENT, canvas->x + 1 - canvas->width, status);
}

static void put_chip(struct skid_canvas *canvas, const char *kind, const char *name)
{
	skid_canvas_printf(canvas, SKID_INK_CHIP, 0, " %s %s ", kind, name);
	canvas->x++;
}

static void put_zoom(struct skid_browser *browser, struct skid_canvas *canvas)
{
	static const char *const units[] = { "thread", "process", "command" };
	const struct skid_zoom *zoom = &browser->zoom;
	if (zoom->on_task) {
		SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
		skid_buf_puts(&name, zoom->task.comm);
		if (zoom->unit != SKID_BY_COMMAND)
			skid_buf_printf(&name, " %d",
					(int)(zoom->unit == SKID_BY_THREAD ? zoom->task.tid : zoom->task.pid));
		put_chip(canvas, units[zoom->unit], skid_buf_string(&name));
	}
	if (zoom->on_state)
		put_chip(canvas, "only", skid_state_names[zoom->state]);
	if (browser->binary)
		put_chip(canvas, "binary", browser->binary);
	if (skid_browser_search(browser)->size)
		put_chip(canvas, "search", skid_buf_string(skid_browser_search(browser)));
}

static bool is_zoomed(struct skid_browser *browser)
{
	return browser->zoom.on_task || browser->zoom.on_state || browser->binary || skid_browser_search(browser)->size;
}

static void draw_account(struct skid_browser *browser, struct skid_canvas *canvas, int y)
{
	const struct skid_account *account = browser->subject.account;
	const struct skid_focus *focus = &browser->focus;
	skid_canvas_line(canvas, y, false);
	canvas->x = !browser->options.printed;
	put_zoom(browser, canvas);
	for (size_t i = 0; focus->is_wall && !browser->zoom.on_state && i < SKID_SHOWN_STATES; i++)
		skid_canvas_printf(canvas, skid_state_inks[i], 0, "%s %.1f%%  ", skid_state_names[i],
				   skid_percent(focus->by_state[i], focus->weight.period));
	if (account && skid_account_unwound(account))
		skid_canvas_printf(canvas, SKID_INK_DIM, 0, "%.1f%% of stacks complete%s",
				   skid_account_completeness(account), dot(canvas));
	if (!account && focus->truncated)
		skid_canvas_printf(canvas, SKID_INK_WARNING, 0, "%.1f%% of stacks cut  ",
				   skid_percent(focus->truncated, focus->weight.samples));
	if (account)
		skid_canvas_printf(canvas, account->lost_samples ? SKID_INK_WARNING : SKID_INK_DIM, 0, "%s lost  ",
				   skid_figure_count(account->lost_samples).text);
	if (browser->subject.notes->first)
		skid_canvas_printf(canvas, SKID_INK_WARNING, 0, "! %s", browser->subject.notes->first->message);
}

/* Leaves out those that would pass @end. */
static void put_hints(struct skid_canvas *canvas, const char *hints, int end)
{
	while (*hints) {
		int key = (int)strcspn(hints, "\t"), meaning = (int)strcspn(hints + key + 1, "\t");
		if (canvas->x + key + meaning + 2 > end)
			return;
		skid_canvas_printf(canvas, SKID_INK_ACCENT, 0, " %.*s", key, hints);
		skid_canvas_printf(canvas, SKID_INK_DIM, 0, " %.*s", meaning, hints + key + 1);
		canvas->x++;
		hints += key + 1 + meaning;
		hints += *hints == '\t';
	}
}

static void draw_foot(struct skid_browser *browser, struct skid_canvas *canvas)
{
	static const char last_hints[] = "?\tkeys\tq\tquit";
	skid_canvas_line(canvas, canvas->height - 1, false);
	if (browser->is_typing) {
		skid_canvas_put(canvas, SKID_INK_ACCENT, 0, " /");
		skid_canvas_put(canvas, SKID_INK_BOLD, 0, skid_buf_string(skid_browser_search(browser)));
		skid_canvas_put(canvas, SKID_INK_CHIP, 0, " ");
	} else if (browser->message.size) {
		canvas->x++;
		skid_canvas_put(canvas, SKID_INK_WARNING, 0, skid_buf_string(&browser->message));
	} else {
		int end = canvas->width - (int)sizeof(last_hints) - 3;
		bool is_tab = browser->page < SKID_TAB_COUNT;
		put_hints(canvas, is_zoomed(browser) && is_tab ? "Esc\tzoom out" : "", end);
		put_hints(canvas, skid_pages[browser->page]->hints, end);
		put_hints(canvas, browser->subject.sections->list.count > 1 && is_tab ? "e\tevent" : "", end);
		put_hints(canvas, browser->focus.is_wall && is_tab ? "w\tstate" : "", end);
		put_hints(canvas, browser->options.live ? "p\tpause" : "", end);
		canvas->x = SKID_MAX(end + 1, 0);
		put_hints(canvas, is_tab ? last_hints : "?\tkeys\tq\tback", canvas->width);
	}
}

struct skid_error *skid_browser_draw(struct skid_browser *browser, struct skid_canvas *canvas)
{
	bool printed = browser->options.printed, has_frame = canvas->height >= MIN_LINES_FOR_FRAME;
	int top = 0;
	browser->unicode = canvas->unicode;
	if (has_frame || printed) {
		draw_title(browser, canvas);
		top++;
	}
	if (has_frame && !printed) {
		draw_tabs(browser, canvas);
		top++;
	}
	if (canvas->height >= MIN_LINES_FOR_ACCOUNT || printed || (has_frame && is_zoomed(browser)))
		draw_account(browser, canvas, top++);
	if (!browser->focus.failed)
		skid_pages[browser->page]->draw(browser, canvas, top, canvas->height - !printed);
	if (!printed)
		draw_foot(browser, canvas);
	return browser->focus.failed || canvas->text.failed ? skid_error_nomem() : NULL;
}
