/* A function's annotation: the text of `skid annotate`, with a cursor. */
#include "browse/state.h"
#include "render/annotate.h"
#include "render/colours.h"

enum {
	SHIFT_STEP = 16,
	MAX_SHIFT = 4096,
};

/* Makes @spots of the one function at @wanted, from the offsets in the profile. False when out of memory. */
static bool spots_of_profile(const struct skid_browser *browser, const struct skid_location *wanted,
			     struct skid_spots *spots)
{
	const struct skid_profile *profile = &browser->focus.profile;
	struct skid_input *input = spots->input = browser->subject.input;
	bool has_bounds = wanted->size || wanted->function;
	struct skid_hot_function function = {
		wanted->binary,
		.symbol = has_bounds ? skid_symbolizer_function(input->symbolizer, wanted->binary, wanted->start) : NULL
	};
	while (spots->events.count < input->header->events.count) {
		if (!SKID_VEC_PUSH(&spots->events, (struct skid_event_share){ 0 }))
			return false;
	}
	if (!spots->events.count)
		return true;
	SKID_VEC_EACH(context, &profile->contexts) {
		skid_weight_add(&spots->events.items[context->event].weight, skid_node_total(profile, context->root));
		for (uint32_t node = context->root + 1; node < profile->nodes[context->root].end; node++) {
			const struct skid_location *location = &profile->locations.items[profile->nodes[node].location];
			struct skid_spot spot = { { location->offset, context->event },
						  skid_node_self(profile, node),
						  .next = function.spots };
			if (spot.weight.samples &&
			    skid_location_is_in(location, wanted->binary, wanted->start, has_bounds) &&
			    !(function.spots = skid_arena_copy(&spots->arena, &spot, sizeof(spot))))
				return false;
		}
	}
	return !function.spots || SKID_VEC_PUSH(&spots->functions, function);
}

static struct skid_error *print(struct skid_browser *browser, const struct skid_spots *spots,
				const struct skid_hot_function *function)
{
	SKID_AUTO(skid_notes) struct skid_notes notes = { 0 };
	struct skid_annotation_options options = { .raw_names = browser->options.name_style == SKID_NAME_RAW };
	SKID_AUTO(skid_annotation_texts) struct skid_annotation_texts texts = { 0 };
	SKID_AUTO(skid_annotator) struct skid_annotator annotator = { spots, &options, &texts, .notes = &notes };
	SKID_AUTO(skid_annotation) struct skid_annotation annotation = { 0 };
	SKID_TRY(skid_annotation_build(&annotation, &annotator, function));
	skid_annotate_text(&browser->code.text, &annotation,
			   &(struct skid_annotate_style){ .colour = true,
							  .unicode = browser->unicode,
							  .samples = browser->options.counts,
							  .fold = !browser->code.unfolded });
	if (notes.first && browser->code.wants_hottest)
		skid_buf_puts(&browser->message, notes.first->message);
	return NULL;
}

static struct skid_error *annotate(struct skid_browser *browser, uint32_t class)
{
	const struct skid_subject *subject = &browser->subject;
	const struct skid_location *wanted = skid_focus_location(&browser->focus, class);
	const char *label = skid_focus_label(&browser->focus, class);
	if (skid_focus_state(&browser->focus, wanted) || wanted->truncated)
		return skid_error_hint(skid_error_new("%s is not code", label), "c opens its callers");
	if (!wanted->binary)
		return skid_error_new("the code of %s is not at hand", label);
	SKID_AUTO(skid_spots) struct skid_spots own = { 0 };
	const struct skid_spots *spots = &own;
	if (subject->scout)
		SKID_TRY(skid_scout_spots(subject->scout, &browser->zoom, &spots));
	else if (!spots_of_profile(browser, wanted, &own))
		return skid_error_nomem();
	const struct skid_hot_function *function = skid_spots_function_at(spots, wanted);
	if (function)
		return print(browser, spots, function);
	return skid_error_hint(skid_error_new("%s has no samples of its own", label), "C opens its callees");
}

static const char *line_at(const struct skid_code_page *page, size_t index)
{
	return page->text.data + page->starts.items[index];
}

/* The code is the last paragraph. */
static bool split_lines(struct skid_code_page *page)
{
	for (size_t start = 0; start < page->text.size;) {
		char *end = memchr(page->text.data + start, '\n', page->text.size - start);
		if (!end || !SKID_VEC_PUSH(&page->starts, start))
			return false;
		*end = '\0';
		if (end == page->text.data + start)
			page->first_instruction = page->starts.count + 1;
		start = end + 1 - page->text.data;
	}
	return !page->text.failed;
}

/* Keeps the cursor on its instruction. On failure the page is empty, and the message says why. */
static bool rebuild(struct skid_browser *browser, uint32_t class)
{
	struct skid_code_page *page = &browser->code;
	struct skid_scroll *scroll = &browser->scrolls[SKID_PAGE_CODE];
	size_t first_before = page->first_instruction;
	page->text.size = page->starts.count = 0;
	page->is_current = true;
	SKID_AUTO(skid_error)
	struct skid_error *err =
		class == SKID_NO_ID ? skid_error_new("this function has no samples here") : annotate(browser, class);
	if (err) {
		browser->message.size = 0;
		skid_buf_printf(&browser->message, "%s%s%s", err->message, err->cause || err->hint ? ": " : "",
				err->cause ?: err->hint ?: "");
		return false;
	}
	browser->focus.failed |= !split_lines(page);
	if (scroll->at >= first_before) {
		scroll->at += page->first_instruction - first_before;
		scroll->top += scroll->top >= first_before ? page->first_instruction - first_before : 0;
	}
	return true;
}

void skid_browser_annotate(struct skid_browser *browser, uint32_t class)
{
	if (browser->subject.is_preview) {
		skid_buf_puts(&browser->message, SKID_STILL_READING);
		return;
	}
	browser->code.function = skid_focus_key(&browser->focus, class);
	browser->code.wants_hottest = true;
	browser->code.shift = 0;
	browser->code_search.size = 0;
	if (rebuild(browser, class))
		skid_browser_turn_to(browser, SKID_PAGE_CODE);
}

static void update(struct skid_browser *browser)
{
	if (browser->code.is_current)
		return;
	uint32_t found = SKID_NO_ID;
	SKID_VEC_EACH(class, &browser->focus.ranked) {
		if (skid_focus_key(&browser->focus, *class) == browser->code.function)
			found = *class;
	}
	rebuild(browser, found);
}

/* Leaves the window alone if the line is in it, and else puts the line in its middle. */
static void go_to(struct skid_scroll *scroll, size_t line)
{
	scroll->at = line;
	if (line < scroll->top || line + 2 >= scroll->top + scroll->height)
		scroll->top = line - SKID_MIN(line, (size_t)scroll->height / 2);
}

static void go_to_hottest(struct skid_browser *browser)
{
	const struct skid_code_page *page = &browser->code;
	double most = 0;
	size_t hottest = 0;
	for (size_t i = page->first_instruction; i < page->starts.count; i++) {
		const char *line = line_at(page, i), *hot = strstr(line, SKID_HOT);
		double share = hot		       ? strtod(hot + strlen(SKID_HOT), NULL)
			       : strspn(line, " ") < 8 ? strtod(line, NULL)
						       : 0;
		if (share > most) {
			most = share;
			hottest = i;
		}
	}
	go_to(&browser->scrolls[SKID_PAGE_CODE], hottest);
}

static bool is_stop(struct skid_browser *browser, size_t index)
{
	const char *line = line_at(&browser->code, index);
	return browser->code_search.size ? skid_browser_matches(browser, line)
					 : index >= browser->code.first_instruction && strstr(line, SKID_HOT);
}

static void seek(struct skid_browser *browser, size_t first_step, size_t step)
{
	struct skid_scroll *scroll = &browser->scrolls[SKID_PAGE_CODE];
	size_t count = browser->code.starts.count;
	for (size_t i = 0, line = scroll->at + first_step; i < count; i++, line += step) {
		if (is_stop(browser, line %= count)) {
			go_to(scroll, line);
			return;
		}
	}
}

void skid_browser_find_in_code(struct skid_browser *browser)
{
	if (browser->code_search.size)
		seek(browser, 0, 1);
}

static void draw_line(struct skid_canvas *canvas, const char *line, bool is_match)
{
	static const struct {
		const char *escape;
		enum skid_ink ink;
	} inks[] = { { SKID_BOLD, SKID_INK_BOLD }, { SKID_DIM, SKID_INK_ACCENT }, { SKID_HOT, SKID_INK_HOT } };
	SKID_AUTO(skid_buf) struct skid_buf piece = { 0 };
	for (enum skid_ink ink = SKID_INK_PLAIN; *line; piece.size = 0) {
		size_t size = strcspn(line, "\033");
		skid_buf_add(&piece, line, size);
		skid_canvas_put(canvas, is_match ? SKID_INK_WARNING : ink, 0, skid_buf_string(&piece));
		line += size;
		ink = SKID_INK_PLAIN;
		for (size_t i = 0; i < SKID_COUNT(inks); i++)
			ink = strncmp(line, inks[i].escape, strlen(inks[i].escape)) ? ink : inks[i].ink;
		line += strcspn(line, "m");
		line += *line == 'm';
	}
}

static void draw(struct skid_browser *browser, struct skid_canvas *canvas, int top, int end)
{
	struct skid_code_page *page = &browser->code;
	struct skid_scroll *scroll = &browser->scrolls[SKID_PAGE_CODE];
	update(browser);
	if (!page->starts.count)
		return;
	if (page->wants_hottest) {
		*scroll = (struct skid_scroll){ .height = end - top };
		go_to_hottest(browser);
		page->wants_hottest = false;
	}
	size_t last = skid_scroll_fit(scroll, page->starts.count, end - top);
	for (size_t i = scroll->top; i < last; i++) {
		/* The function's name stays in view, unless the cursor needs its line. */
		size_t shown = i == scroll->top && i != scroll->at ? 0 : i;
		skid_canvas_line(canvas, top++, i == scroll->at);
		canvas->x = 1 - page->shift;
		draw_line(canvas, line_at(page, shown), browser->code_search.size && is_stop(browser, shown));
	}
}

static bool press(struct skid_browser *browser, uint32_t key)
{
	struct skid_code_page *page = &browser->code;
	if (key == 'n' || key == 'N' || key == '\t' || key == SKID_KEY_BACK_TAB) {
		size_t step = key == 'n' || key == '\t' ? 1 : page->starts.count - 1;
		seek(browser, step, step);
	} else if (key == 'H') {
		go_to_hottest(browser);
	} else if (key == 'o' || key == '#') {
		*(key == 'o' ? &page->unfolded : &browser->options.counts) ^= true;
		page->is_current = false;
		page->wants_hottest |= key == 'o';
	} else if (key == SKID_KEY_RIGHT) {
		page->shift = SKID_MIN(page->shift + SHIFT_STEP, MAX_SHIFT);
	} else if (key == SKID_KEY_LEFT && page->shift) {
		page->shift -= SHIFT_STEP;
	} else if (key == SKID_KEY_LEFT) {
		skid_browser_turn_to(browser, browser->tab);
	} else if (key == SKID_KEY_ESCAPE && browser->code_search.size) {
		browser->code_search.size = 0;
	} else {
		return skid_scroll_press(&browser->scrolls[SKID_PAGE_CODE], key);
	}
	return true;
}

const struct skid_page skid_code_page = { "Code", "n\tnext hot\tH\thottest\to\tfold\t/\tsearch", draw, .press = press };
