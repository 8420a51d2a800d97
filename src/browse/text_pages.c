/* The pages of prose: the recording's account of what it missed, and the keys. */
#include "browse/state.h"

enum {
	LABEL_WIDTH = 18,
	MAX_TEXT_WIDTH = 110,
};

/* Prose that is laid out in full each time, and clipped to the lines in view. */
struct sheet {
	struct skid_canvas *canvas;
	int top, end;
	int y; /* Where the next line would be on the canvas. */
};

static void start_line(struct sheet *sheet)
{
	skid_canvas_line(sheet->canvas, sheet->y >= sheet->top && sheet->y < sheet->end ? sheet->y : -1, false);
	sheet->y++;
}

static void add_heading(struct sheet *sheet, const char *text)
{
	sheet->y++;
	start_line(sheet);
	skid_canvas_printf(sheet->canvas, SKID_INK_BOLD, 0, " %s", text);
}

/* Wraps @text beside its label. */
static void add_entry(struct sheet *sheet, enum skid_ink ink, const char *label, const char *text)
{
	struct skid_canvas *canvas = sheet->canvas;
	SKID_AUTO(skid_heap) char *copy = text && *text ? strdup(text) : NULL;
	if (!copy)
		return;
	int margin = SKID_MIN(LABEL_WIDTH, canvas->width / 3) + 2;
	start_line(sheet);
	skid_canvas_put(canvas, ink, -SKID_MAX(margin - 2, 1), label);
	canvas->x = margin;
	for (char *rest = copy, *word; (word = strsep(&rest, " ")); canvas->x++) {
		if (canvas->x > margin &&
		    canvas->x + skid_canvas_measure(canvas, word) > SKID_MIN(canvas->width, MAX_TEXT_WIDTH)) {
			start_line(sheet);
			canvas->x = margin;
		}
		skid_canvas_put(canvas, SKID_INK_PLAIN, 0, word);
	}
}

/* With no cursor to show, the scroll counts the lines that can be at the top. A first pass, unseen, finds how many. */
static void draw_sheet(struct skid_browser *browser, struct skid_canvas *canvas, int top, int end,
		       void (*write)(const struct skid_browser *browser, struct sheet *sheet))
{
	struct skid_scroll *scroll = &browser->scrolls[browser->page];
	struct sheet unseen = { canvas, top, top, top - 1 };
	write(browser, &unseen);
	skid_scroll_fit(scroll, SKID_MAX(unseen.y - end, 0) + 1, end - top);
	write(browser, &(struct sheet){ canvas, top, end, top - 1 - (int)scroll->at });
}

static void add_count(struct sheet *sheet, const char *label, uint64_t count)
{
	add_entry(sheet, SKID_INK_DIM, label, skid_figure_count(count).text);
}

static void add_account(struct sheet *sheet, const struct skid_account *account)
{
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	add_heading(sheet, "What was seen");
	add_count(sheet, "Samples", account->samples);
	add_count(sheet, "Lost", account->lost_samples);
	add_count(sheet, "Throttled", account->throttles);
	if (account->filters)
		add_count(sheet, "Filtered out", account->filtered);
	if (skid_account_unwound(account))
		add_count(sheet, "Complete stacks", account->stacks[SKID_STACK_COMPLETE]);
	skid_account_describe_cuts(account, &text);
	add_entry(sheet, SKID_INK_WARNING, "Cut stacks", skid_buf_string(&text));
	text.size = 0;
	if (account->user_time_ns + account->kernel_time_ns)
		skid_buf_printf(&text, "%.2f s in user space, %.2f s in the kernel",
				(double)account->user_time_ns / 1e9, (double)account->kernel_time_ns / 1e9);
	add_entry(sheet, SKID_INK_DIM, "CPU time", skid_buf_string(&text));
}

static void write_account(const struct skid_browser *browser, struct sheet *sheet)
{
	const struct skid_subject *subject = &browser->subject;
	add_heading(sheet, "What could mislead");
	if (!subject->notes->first)
		add_entry(sheet, SKID_INK_DIM, "", "Nothing that skid knows of.");
	for (const struct skid_error *note = subject->notes->first; note; note = note->next) {
		add_entry(sheet, SKID_INK_WARNING, "note", note->message);
		add_entry(sheet, SKID_INK_DIM, "cause", note->cause);
		add_entry(sheet, SKID_INK_ACCENT, "hint", note->hint);
	}
	if (subject->account)
		add_account(sheet, subject->account);
	add_heading(sheet, "Samples by event");
	SKID_VEC_EACH(section, &subject->sections->list)
		add_entry(sheet, SKID_INK_DIM, skid_figure_count(section->series->kept.samples).text, section->name);
}

static void draw_account(struct skid_browser *browser, struct skid_canvas *canvas, int top, int end)
{
	draw_sheet(browser, canvas, top, end, write_account);
}

static const struct {
	const char *keys, *meaning; /* With no keys, a heading. */
	bool is_live;
} help[] = {
	{ .meaning = "Everywhere" },
	{ "1-6, Tab", "turn to a page; also f for the flame graph, t for threads and ! for the account", false },
	{ "arrows, h j k l", "move; also PgUp, PgDn, Space, Home or g, and End or G", false },
	{ "/", "search: narrows a list, and marks calls, boxes or code; n goes to the next", false },
	{ "e, E", "the next or previous event", false },
	{ "w", "of wall-clock time, only what was running, blocked or waiting to run", false },
	{ "Esc", "close this page, end the search, or undo a zoom", false },
	{ "p", "pause, dropping what is sampled meanwhile, or go on", true },
	{ "z", "forget the samples so far", true },
	{ "q, Ctrl-C", "quit; q first closes this page or an annotation", false },
	{ .meaning = "Functions and calls" },
	{ "Enter, a", "annotate the function", false },
	{ "c, C", "open its callers, or its callees", false },
	{ "Right, Left, +", "open or close a line; * opens the hottest path to its end, and - starts afresh", false },
	{ "d", "zoom to its binary, or out again", false },
	{ "s", "sort by self or by total", false },
	{ "#, i", "show or hide counts of samples, and the callers and callees below the list", false },
	{ .meaning = "Flame" },
	{ "Enter, a", "zoom to the box; annotate it", false },
	{ .meaning = "Threads and binaries" },
	{ "Enter, s", "zoom to it; list threads, processes or commands", false },
	{ .meaning = "Annotation" },
	{ "n, N, H", "the next or previous hot instruction or match; the hottest", false },
	{ "o", "show or fold the instructions that have no samples", false },
};

static void write_help(const struct skid_browser *browser, struct sheet *sheet)
{
	for (size_t i = 0; i < SKID_COUNT(help); i++) {
		if (!help[i].keys)
			add_heading(sheet, help[i].meaning);
		else if (browser->options.live || !help[i].is_live)
			add_entry(sheet, SKID_INK_ACCENT, help[i].keys, help[i].meaning);
	}
}

static void draw_help(struct skid_browser *browser, struct skid_canvas *canvas, int top, int end)
{
	draw_sheet(browser, canvas, top, end, write_help);
}

const struct skid_page skid_account_page = { "Account", "arrows\tscroll\tTab\tnext page", .draw = draw_account };
const struct skid_page skid_help_page = { "Keys", "arrows\tscroll\tEsc\tback", .draw = draw_help };
