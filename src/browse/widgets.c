/* The pieces that several pages draw with. */
#include <inttypes.h>
#include <stdio.h>

#include "browse/state.h"

enum {
	MIN_ASIDE_WIDTH = 9
};

const char *const skid_state_names[SKID_SHOWN_STATES] = { "Running", "Blocked", "Waiting" };
const enum skid_ink skid_state_inks[SKID_SHOWN_STATES] = { SKID_INK_WARM, SKID_INK_BLOCKED, SKID_INK_WAITING };

size_t skid_scroll_fit(struct skid_scroll *scroll, size_t count, int height)
{
	size_t lines = SKID_MAX(height, 1);
	scroll->count = count;
	scroll->height = (int)lines;
	scroll->at = SKID_MIN(scroll->at, count ? count - 1 : 0);
	scroll->top = SKID_MIN(scroll->top, SKID_MIN(scroll->at, count > lines ? count - lines : 0));
	if (scroll->at >= scroll->top + lines)
		scroll->top = scroll->at + 1 - lines;
	return SKID_MIN(count, scroll->top + SKID_MAX(height, 0));
}

bool skid_scroll_press(struct skid_scroll *scroll, uint32_t key)
{
	size_t page = scroll->height;
	switch (key) {
	case SKID_KEY_UP:
		scroll->at -= scroll->at > 0;
		break;
	case SKID_KEY_DOWN:
		scroll->at++;
		break;
	case SKID_KEY_PAGE_UP:
		scroll->at -= SKID_MIN(scroll->at, page);
		scroll->top -= SKID_MIN(scroll->top, page);
		break;
	case SKID_KEY_PAGE_DOWN:
		scroll->at += page;
		scroll->top += page;
		break;
	case SKID_KEY_HOME:
		scroll->at = 0;
		break;
	case SKID_KEY_END:
		scroll->at = SIZE_MAX;
		break;
	default:
		return false;
	}
	skid_scroll_fit(scroll, scroll->count, scroll->height);
	return true;
}

struct skid_figure_text skid_figure_count(uint64_t count)
{
	struct skid_figure_text figure = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	for (int i = 0, size = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			figure.text[size++] = ',';
		figure.text[size++] = digits[i];
	}
	return figure;
}

struct skid_figure_text skid_figure_period(const struct skid_browser *browser, uint64_t period)
{
	const struct skid_sections *sections = browser->subject.sections;
	if (browser->zoom.section >= sections->list.count ||
	    !skid_event_counts_time(sections->list.items[browser->zoom.section].series->events.items[0]))
		return skid_figure_count(period);
	struct skid_figure_text figure;
	double ms = (double)period / 1e6;
	snprintf(figure.text, sizeof(figure.text), ms < 1e3 ? "%.1f ms" : "%.2f s", ms < 1e3 ? ms : ms / 1e3);
	return figure;
}

enum skid_ink skid_heat_ink(double percent)
{
	return percent >= 10 ? SKID_INK_HOT : percent >= 1 ? SKID_INK_WARM : SKID_INK_PLAIN;
}

void skid_put_share(struct skid_canvas *canvas, enum skid_ink ink, int width, uint64_t part, uint64_t whole)
{
	double percent = skid_percent(part, whole);
	if (part)
		skid_canvas_printf(canvas, ink, -width, "%.*f%%", percent < 99.995 ? 2 : 1, percent);
	else
		skid_canvas_put(canvas, SKID_INK_DIM, -width, skid_glyph(canvas, "·", "."));
}

void skid_put_bar(struct skid_canvas *canvas, int width, const uint64_t *parts, const enum skid_ink *inks, size_t count,
		  uint64_t whole)
{
	int start = ++canvas->x;
	uint64_t sum = 0;
	for (size_t i = 0; width && i < count; i++) {
		sum += parts[i];
		int halves = (int)(SKID_MIN(skid_percent(sum, whole), 100) * width / 50 + 0.5);
		skid_canvas_repeat(canvas, inks[i], start + halves / 2 - canvas->x, skid_glyph(canvas, "━", "="));
		if (parts[i] && halves % 2 && count == 1)
			skid_canvas_repeat(canvas, inks[i], 1, skid_glyph(canvas, "╸", "-"));
	}
	canvas->x = start + width + (width > 0);
}

void skid_put_states(struct skid_canvas *canvas, const uint64_t *by_state, uint64_t whole)
{
	for (size_t i = 0; i < SKID_SHOWN_STATES; i++) {
		if (by_state)
			skid_put_share(canvas, skid_state_inks[i], SKID_STATE_WIDTH, by_state[i], whole);
		else
			skid_canvas_put(canvas, skid_state_inks[i], -SKID_STATE_WIDTH, skid_state_names[i]);
	}
}

/* The template arguments or parameters that a short name lacks. */
static void add_difference(struct skid_buf *out, const char *linkage_name, const char *label)
{
	SKID_AUTO(skid_buf) struct skid_buf full = { 0 };
	skid_print_name(&full, linkage_name, SKID_NAME_FULL);
	const char *text = skid_buf_string(&full), *rest = strpbrk(text, "<(");
	if (rest && strcmp(text, label) != 0)
		skid_buf_printf(out, " %s", rest);
}

void skid_put_function(struct skid_browser *browser, struct skid_canvas *canvas, int width, uint32_t class,
		       bool has_namesake)
{
	const struct skid_location *location = skid_focus_location(&browser->focus, class);
	const char *label = skid_focus_label(&browser->focus, class);
	unsigned state = skid_focus_state(&browser->focus, location);
	enum skid_ink ink = state					   ? skid_state_inks[state]
			    : location->truncated			   ? SKID_INK_WARNING
			    : location->cpumode == PERF_RECORD_MISC_KERNEL ? SKID_INK_KERNEL
									   : SKID_INK_PLAIN;
	int end = canvas->x + width, own = skid_canvas_measure(canvas, label);
	if (width > 0)
		skid_canvas_put(canvas, ink, own < width ? 0 : width, label);
	SKID_AUTO(skid_buf) struct skid_buf aside = { 0 };
	if (location->inlined)
		skid_buf_printf(
			&aside, " (inlined in %s)",
			skid_focus_label(&browser->focus, browser->focus.classes.of_location[location->sampled]));
	else if (has_namesake && location->function)
		add_difference(&aside, location->function, label);
	if (aside.size && end - canvas->x >= MIN_ASIDE_WIDTH)
		skid_canvas_put(canvas, SKID_INK_DIM, end - canvas->x, skid_buf_string(&aside));
	canvas->x = SKID_MAX(canvas->x, end);
}

void skid_put_rule(struct skid_canvas *canvas)
{
	skid_canvas_repeat(canvas, SKID_INK_DIM, canvas->width - canvas->x, skid_glyph(canvas, "─", "-"));
}

void skid_put_signature(struct skid_browser *browser, struct skid_canvas *canvas, int y, uint32_t class)
{
	const struct skid_location *location = skid_focus_location(&browser->focus, class);
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	if (location->function && browser->options.name_style != SKID_NAME_RAW)
		skid_print_name(&name, location->function, SKID_NAME_FULL);
	skid_canvas_line(canvas, y, false);
	skid_canvas_put(canvas, SKID_INK_DIM, 0, skid_glyph(canvas, "─ ", "- "));
	skid_canvas_put(canvas, SKID_INK_BOLD, 0,
			name.size ? skid_buf_string(&name) : skid_focus_label(&browser->focus, class));
	skid_canvas_printf(canvas, SKID_INK_DIM, 0, " %sin %s ", location->inlined ? "inlined " : "",
			   location->binary ? location->binary->long_name : location->binary_name);
	skid_put_rule(canvas);
}

void skid_put_nothing(struct skid_browser *browser, struct skid_canvas *canvas, int y)
{
	skid_canvas_line(canvas, y, false);
	skid_canvas_put(canvas, SKID_INK_DIM, 0,
			browser->focus.weight.samples ? "  Nothing matches."
			: browser->options.live	      ? "  No samples lately."
						      : "  No samples.");
}
