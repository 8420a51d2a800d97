/* The list of functions, whose rows open into callers or callees, and the call tree. */
#include "browse/state.h"

enum {
	OPENED_LEVELS = 6, /* Below a line that the user opens, calls that dominate their parent open too. */
	MAX_OPENED_DEPTH = 400,
	OPEN_PERCENT = 15, /* In the call tree, calls with this share start open. */
	MAX_INDENT = 63,
	NEAR_LINES = 50,
	PANE_LINES = 5,
	MIN_LINES_FOR_PANE = 22,
};

/* What the user did to a line. */
enum opening {
	UNTOUCHED,
	CLOSED,
	OPEN,
	OPEN_INWARD, /* For a row of the list, which shows callers otherwise. */
	OPEN_TO_THE_END,
};

static struct skid_tree_page *page_of(struct skid_browser *browser)
{
	return browser->page == SKID_PAGE_CALLS ? &browser->calls : &browser->functions;
}

static enum opening opening_of(const struct skid_tree_page *page, uint64_t key)
{
	const struct skid_map_entry *entry = skid_map_find(&page->opened, key, 0);
	return entry ? (enum opening)entry->number : UNTOUCHED;
}

/* The calls under one line. */
struct branch {
	struct skid_lazy_tree *tree;
	uint32_t call;
	int levels; /* How many more may open by themselves. */
	bool follows_heaviest;
};

static bool opens_by_itself(const struct skid_browser *browser, const struct branch *branch, uint64_t total,
			    uint64_t parent_total, bool is_first)
{
	if (branch->levels <= 0)
		return false;
	return (is_first && (branch->follows_heaviest || total >= parent_total - parent_total / 3)) ||
	       (browser->page == SKID_PAGE_CALLS && skid_percent(total, browser->focus.weight.period) >= OPEN_PERCENT);
}

static void add_calls(struct skid_browser *browser, struct branch branch, struct skid_tree_line parent)
{
	struct skid_focus *focus = &browser->focus;
	struct skid_tree_page *page = page_of(browser);
	struct skid_call above = skid_focus_expand(focus, branch.tree, branch.call);
	for (uint32_t i = 0; i < above.child_count && !focus->failed; i++) {
		struct branch inner = { branch.tree, above.first_child + i, branch.levels - 1,
					branch.follows_heaviest && !i };
		struct skid_call call = skid_lazy_tree_call(branch.tree, inner.call);
		/* A lone call goes straight under its parent, so that deep stacks do not run off the screen. */
		struct skid_tree_line line = { .total = call.total.period,
					       .samples = call.total.samples,
					       .class = focus->classes.of_location[call.location],
					       .depth = (uint16_t)(parent.depth + 1),
					       .has_siblings = above.child_count > 1 || !parent.depth,
					       .is_last = i + 1 == above.child_count,
					       .inward = parent.inward };
		line.key = skid_hash_pair(parent.key + parent.inward, skid_focus_key(focus, line.class));
		line.indent = (uint16_t)SKID_MIN(parent.indent + line.has_siblings, MAX_INDENT);
		line.trunks = parent.trunks | (uint64_t)!line.is_last << line.indent;
		enum opening opening = opening_of(page, line.key);
		line.is_open = opening ? opening != CLOSED
				       : opens_by_itself(browser, &branch, line.total, above.total.period, !i);
		if (line.is_open || (line.inward && above.child_count < MAX_OPENED_DEPTH)) {
			call = skid_focus_expand(focus, branch.tree, inner.call);
			line.self = line.inward ? call.self.period : 0;
			line.is_leaf = !call.child_count;
		}
		inner.follows_heaviest |= opening == OPEN_TO_THE_END;
		if (opening)
			inner.levels =
				SKID_MAX(inner.levels, inner.follows_heaviest ? MAX_OPENED_DEPTH : OPENED_LEVELS);
		focus->failed |= !SKID_VEC_PUSH(&page->lines, line);
		if (line.is_open)
			add_calls(browser, inner, line);
	}
}

static int compare_totals(const void *left, const void *right, void *functions)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct skid_function *all = functions;
	return SKID_COMPARE(all[b].total.period, all[a].total.period);
}

static void add_function(struct skid_browser *browser, uint32_t class)
{
	struct skid_focus *focus = &browser->focus;
	const struct skid_function *function = &focus->functions[class];
	struct skid_weight weight = browser->options.by_total ? function->total : function->self;
	if (!skid_browser_in_binary(browser, class) || (browser->options.printed && !weight.samples) ||
	    skid_percent(weight.period, focus->weight.period) < browser->options.min_percent ||
	    (browser->search.size && !skid_browser_matches(browser, skid_focus_label(focus, class))))
		return;
	struct skid_tree_line line = { skid_focus_key(focus, class), .self = function->self.period,
				       .total = function->total.period, .samples = weight.samples, .class = class };
	enum opening opening = opening_of(&browser->functions, line.key);
	line.is_leaf = !skid_focus_has_stacks(focus) || browser->options.printed;
	line.is_open = opening > CLOSED && !line.is_leaf;
	line.inward = skid_map_find(&browser->functions.opened, line.key, OPEN_INWARD);
	focus->failed |= !SKID_VEC_PUSH(&browser->functions.lines, line);
	if (line.is_open) {
		bool to_the_end = opening == OPEN_TO_THE_END;
		add_calls(browser,
			  (struct branch){ skid_focus_tree(focus, class, line.inward), 0,
					   to_the_end ? MAX_OPENED_DEPTH : OPENED_LEVELS, to_the_end },
			  line);
	}
}

static void list_functions(struct skid_browser *browser)
{
	struct skid_focus *focus = &browser->focus;
	size_t count = focus->ranked.count;
	SKID_AUTO(skid_heap) uint32_t *order = count ? calloc(count, sizeof(*order)) : NULL;
	focus->failed |= count && !order;
	if (!order)
		return;
	memcpy(order, focus->ranked.items, count * sizeof(*order));
	/* Those with no samples of their own come last in any case. */
	size_t first = browser->options.by_total
			       ? 0
			       : SKID_PARTITION_POINT(i, 0, count, focus->functions[order[i]].self.period);
	qsort_r(order + first, count - first, sizeof(*order), compare_totals, focus->functions);
	for (size_t i = 0; i < count; i++)
		add_function(browser, order[i]);
}

static struct skid_tree_page *update(struct skid_browser *browser)
{
	struct skid_tree_page *page = page_of(browser);
	if (page->is_current)
		return page;
	page->is_current = true;
	page->lines.count = 0;
	if (browser->page == SKID_PAGE_CALLS)
		add_calls(browser,
			  (struct branch){ skid_focus_tree(&browser->focus, SKID_NO_ID, true),
					   .levels = MAX_OPENED_DEPTH },
			  (struct skid_tree_line){ .inward = true });
	else
		list_functions(browser);
	struct skid_scroll *scroll = &browser->scrolls[browser->page];
	scroll->at = 0;
	for (size_t i = 0; i < page->lines.count && !scroll->at; i++)
		scroll->at = page->lines.items[i].key == page->cursor_key ? i : 0;
	return page;
}

/* The widths of the columns, 0 for those that are left out. */
struct layout {
	int self, total, count, bar, name, binary, caller;
	bool states;
	uint64_t bar_whole;
};

static struct layout lay_out(const struct skid_browser *browser, const struct skid_tree_page *page, int width)
{
	bool stacks = skid_focus_has_stacks(&browser->focus), is_wall = browser->focus.is_wall;
	bool by_total = browser->options.by_total || browser->page == SKID_PAGE_CALLS;
	struct layout layout = { .states = is_wall && browser->page != SKID_PAGE_CALLS && width >= 76 };
	layout.self = (width >= 44 && !layout.states) || !by_total ? SKID_SHARE_WIDTH : 0;
	layout.total = (stacks && width >= 44) || by_total ? SKID_SHARE_WIDTH + 1 : 0;
	layout.count = browser->options.counts && width >= 56 ? SKID_COUNT_WIDTH : 0;
	layout.bar = width >= 110 ? 12 : width >= 76 && !layout.states ? 8 : 0;
	layout.binary = width >= 100 ? 22 : width >= 64 && !layout.states ? 14 : 0;
	layout.name = width - layout.self - layout.total - layout.count - (layout.bar ? layout.bar + 2 : 1) -
		      (layout.binary ? layout.binary + 2 : 0) -
		      (layout.states ? SKID_SHOWN_STATES * SKID_STATE_WIDTH : 0);
	if (browser->options.printed && stacks && layout.name >= 56) {
		layout.caller = layout.name / 2;
		layout.name -= layout.caller + 2;
	}
	if (page->lines.count)
		layout.bar_whole = by_total ? page->lines.items->total : page->lines.items->self;
	return layout;
}

static void draw_headings(const struct skid_browser *browser, struct skid_canvas *canvas, const struct layout *layout)
{
	bool by_total = browser->options.by_total || browser->page == SKID_PAGE_CALLS;
	if (layout->self)
		skid_canvas_put(canvas, by_total ? SKID_INK_DIM : SKID_INK_ACCENT, -layout->self, "Self");
	if (layout->total)
		skid_canvas_put(canvas, by_total ? SKID_INK_ACCENT : SKID_INK_DIM, -layout->total, "Total");
	if (layout->states)
		skid_put_states(canvas, NULL, 0);
	if (layout->count)
		skid_canvas_put(canvas, SKID_INK_DIM, -layout->count, "Samples");
	skid_put_bar(canvas, layout->bar, NULL, NULL, 0, 0);
	skid_canvas_put(canvas, SKID_INK_DIM, SKID_MAX(layout->name, 1), "  Function");
	if (layout->binary)
		skid_canvas_put(canvas, SKID_INK_DIM, layout->binary + 2, "  Binary");
	if (layout->caller)
		skid_canvas_put(canvas, SKID_INK_DIM, 0, "  Called by");
}

static void draw_figures(const struct skid_browser *browser, struct skid_canvas *canvas, const struct layout *layout,
			 const struct skid_tree_line *line)
{
	const struct skid_focus *focus = &browser->focus;
	uint64_t whole = focus->weight.period;
	bool by_total = browser->options.by_total || line->depth;
	uint64_t figure = by_total ? line->total : line->self;
	bool is_nested = line->depth && browser->page != SKID_PAGE_CALLS;
	enum skid_ink ink = is_nested ? SKID_INK_PLAIN : skid_heat_ink(skid_percent(figure, whole));
	const uint64_t *by_state = focus->functions[line->class].by_state;
	if (layout->self && line->self + !line->depth)
		skid_put_share(canvas, by_total ? SKID_INK_DIM : ink, layout->self, line->self, whole);
	canvas->x = layout->self && (layout->total || !line->depth) ? layout->self : 0;
	if (layout->total || line->depth)
		skid_put_share(canvas, by_total ? ink : SKID_INK_DIM, layout->total ?: layout->self, line->total,
			       whole);
	if (layout->states && line->depth)
		canvas->x += SKID_SHOWN_STATES * SKID_STATE_WIDTH;
	else if (layout->states)
		skid_put_states(canvas, by_state, whole);
	if (layout->count)
		skid_canvas_put(canvas, SKID_INK_DIM, -layout->count, skid_figure_count(line->samples).text);
	if (focus->is_wall && by_total && !line->depth)
		skid_put_bar(canvas, layout->bar, by_state, skid_state_inks, SKID_SHOWN_STATES, layout->bar_whole);
	else
		skid_put_bar(canvas, layout->bar, &figure, &ink, !is_nested, layout->bar_whole);
}

/* @skipped levels of indentation are left out, where the lines in view are too deep for the screen. */
static void draw_branches(struct skid_canvas *canvas, const struct skid_tree_line *line, int skipped)
{
	for (int level = 1 + skipped; level <= line->indent; level++) {
		const char *stroke = line->trunks >> level & 1 ? skid_glyph(canvas, "│ ", "| ") : "  ";
		if (level == line->indent && line->has_siblings)
			stroke = line->is_last ? skid_glyph(canvas, "└─", "`-") : skid_glyph(canvas, "├─", "|-");
		skid_canvas_put(canvas, SKID_INK_DIM, 0, stroke);
	}
	const char *mark = line->is_leaf   ? "  "
			   : line->is_open ? skid_glyph(canvas, "▾ ", "- ")
					   : skid_glyph(canvas, "▸ ", "+ ");
	skid_canvas_put(canvas, line->is_open ? SKID_INK_ACCENT : SKID_INK_DIM, 0, mark);
}

static void draw_heaviest_callers(struct skid_browser *browser, struct skid_canvas *canvas, uint32_t class)
{
	struct skid_focus *focus = &browser->focus;
	struct skid_lazy_tree *tree = skid_focus_tree(focus, class, false);
	const char *joint = "  ";
	for (struct skid_call call = skid_focus_expand(focus, tree, 0);
	     call.child_count && canvas->x < canvas->width;) {
		call = skid_focus_expand(focus, tree, call.first_child);
		skid_canvas_printf(canvas, SKID_INK_DIM, 0, "%s%s", joint,
				   skid_focus_label(focus, focus->classes.of_location[call.location]));
		joint = skid_glyph(canvas, " ‹ ", " < ");
	}
}

static bool has_namesake(struct skid_browser *browser, const struct skid_tree_line *line)
{
	const struct skid_tree_page *page = page_of(browser);
	size_t at = line - page->lines.items;
	const char *label = skid_focus_label(&browser->focus, line->class);
	for (size_t i = at - SKID_MIN(at, (size_t)NEAR_LINES); i < SKID_MIN(at + NEAR_LINES, page->lines.count); i++) {
		uint32_t other = page->lines.items[i].class;
		if (other != line->class && !strcmp(label, skid_focus_label(&browser->focus, other)))
			return true;
	}
	return false;
}

static void draw_line(struct skid_browser *browser, struct skid_canvas *canvas, const struct layout *layout,
		      const struct skid_tree_line *line, int skipped)
{
	draw_figures(browser, canvas, layout, line);
	int end = canvas->x + layout->name, start;
	draw_branches(canvas, line, SKID_MAX(skipped, line->indent - layout->name / 3));
	start = canvas->x;
	skid_put_function(browser, canvas, end - canvas->x, line->class, !line->is_open && has_namesake(browser, line));
	const char *label = skid_focus_label(&browser->focus, line->class);
	const char *tag = line->inward ? "calls" : "is called by";
	bool is_marked = line->depth && browser->search.size && skid_browser_matches(browser, label);
	int spare = end - start - skid_canvas_measure(canvas, label);
	if (is_marked && spare >= 0) {
		canvas->x = start;
		skid_canvas_put(canvas, SKID_INK_BOX_MATCH, 0, label);
	} else if (!line->depth && line->is_open && spare > (int)strlen(tag)) {
		canvas->x = end - spare + 1;
		skid_canvas_put(canvas, SKID_INK_ACCENT, spare - 1, tag);
	}
	canvas->x = end + 2;
	if (layout->binary)
		skid_canvas_put(canvas, SKID_INK_DIM, layout->binary,
				skid_focus_location(&browser->focus, line->class)->binary_name);
	if (layout->caller)
		draw_heaviest_callers(browser, canvas, line->class);
}

static void draw_neighbours(struct skid_browser *browser, struct skid_canvas *canvas, int top, uint32_t class,
			    bool inward)
{
	struct skid_focus *focus = &browser->focus;
	struct skid_lazy_tree *tree = skid_focus_tree(focus, class, inward);
	struct skid_call root = skid_focus_expand(focus, tree, 0);
	int left = inward ? canvas->width / 2 : 0, end = left + canvas->width / 2 - 1;
	skid_canvas_line(canvas, top, false);
	canvas->x = left + 2;
	skid_canvas_put(canvas, SKID_INK_ACCENT, 0, inward ? "Calls" : "Called by");
	if (root.child_count > PANE_LINES)
		skid_canvas_printf(canvas, SKID_INK_DIM, 0, "  top %d of %u", PANE_LINES, root.child_count);
	for (uint32_t i = 0; i < SKID_MIN(root.child_count, (uint32_t)PANE_LINES); i++) {
		struct skid_call call = skid_lazy_tree_call(tree, root.first_child + i);
		skid_canvas_line(canvas, top + 1 + (int)i, false);
		canvas->x = left + 1;
		skid_put_share(canvas, SKID_INK_PLAIN, SKID_SHARE_WIDTH, call.total.period, root.total.period);
		skid_put_bar(canvas, canvas->width >= 100 ? 6 : 0, &call.total.period,
			     &(enum skid_ink){ SKID_INK_ACCENT }, 1, root.total.period);
		skid_put_function(browser, canvas, end - canvas->x, focus->classes.of_location[call.location], false);
	}
}

static uint32_t selected(const struct skid_browser *browser)
{
	const struct skid_tree_page *page = browser->page == SKID_PAGE_CALLS ? &browser->calls : &browser->functions;
	size_t at = browser->scrolls[browser->page].at;
	return page->is_current && at < page->lines.count ? page->lines.items[at].class : SKID_NO_ID;
}

static void draw(struct skid_browser *browser, struct skid_canvas *canvas, int top, int end)
{
	struct skid_tree_page *page = update(browser);
	struct skid_scroll *scroll = &browser->scrolls[browser->page];
	bool is_tall = !browser->options.printed && end - top >= PANE_LINES + 2;
	bool has_pane = is_tall && end - top >= MIN_LINES_FOR_PANE && canvas->width >= 72 && !browser->hides_pane &&
			browser->page == SKID_PAGE_FUNCTIONS && skid_focus_has_stacks(&browser->focus);
	end -= has_pane ? PANE_LINES + 2 : is_tall;
	struct layout layout = lay_out(browser, page, canvas->width);
	skid_canvas_line(canvas, top++, false);
	draw_headings(browser, canvas, &layout);
	size_t last = skid_scroll_fit(scroll, page->lines.count, end - top);
	if (!page->lines.count) {
		skid_put_nothing(browser, canvas, top);
		return;
	}
	int skipped = MAX_INDENT;
	for (size_t i = scroll->top; i < last; i++)
		skipped = SKID_MIN(skipped, page->lines.items[i].indent - 1);
	for (size_t i = scroll->top; i < last; i++) {
		skid_canvas_line(canvas, top++, i == scroll->at && !browser->options.printed);
		draw_line(browser, canvas, &layout, &page->lines.items[i], SKID_MAX(skipped, 0));
	}
	if (is_tall)
		skid_put_signature(browser, canvas, end, selected(browser));
	for (int inward = 0; has_pane && inward < 2; inward++)
		draw_neighbours(browser, canvas, end + 1, selected(browser), inward);
}

static void set_opening(struct skid_browser *browser, const struct skid_tree_line *line, enum opening opening)
{
	struct skid_tree_page *page = page_of(browser);
	struct skid_map_entry *entry = skid_map_insert(&page->opened, line->key, 0);
	if (entry)
		entry->number = opening;
	skid_map_remove(&page->opened, line->key, OPEN_INWARD);
	browser->focus.failed |= !entry || (browser->opens_callees && !line->depth &&
					    !skid_map_insert(&page->opened, line->key, OPEN_INWARD));
	page->cursor_key = line->key;
	page->is_current = false;
}

/* Goes to the function's own row in the list, and opens that. */
static void open_row(struct skid_browser *browser, const struct skid_tree_line *line, bool inward)
{
	struct skid_tree_line row = { .key = skid_focus_key(&browser->focus, line->class) };
	if (line->depth) {
		browser->search.size = 0;
		skid_browser_zoom_to_binary(browser, NULL);
		skid_browser_turn_to(browser, SKID_PAGE_FUNCTIONS);
	}
	browser->opens_callees = inward;
	set_opening(browser, &row, !line->depth && line->is_open && line->inward == inward ? CLOSED : OPEN);
}

static void find_next(struct skid_browser *browser, struct skid_tree_page *page, struct skid_scroll *scroll)
{
	for (size_t step = 1; browser->search.size && step <= page->lines.count; step++) {
		size_t at = (scroll->at + step) % page->lines.count;
		if (skid_browser_matches(browser, skid_focus_label(&browser->focus, page->lines.items[at].class))) {
			scroll->at = at;
			return;
		}
	}
}

static bool press_on_line(struct skid_browser *browser, const struct skid_tree_line *line, uint32_t key)
{
	struct skid_tree_page *page = page_of(browser);
	struct skid_scroll *scroll = &browser->scrolls[browser->page];
	bool is_open = line->is_open && !line->is_leaf;
	if ((key == 'c' || key == 'C') && !skid_focus_has_stacks(&browser->focus)) {
		skid_buf_puts(&browser->message, browser->subject.is_preview
							 ? SKID_STILL_READING
							 : "These samples have no stacks; record with -g.");
	} else if (key == 'c' || key == 'C') {
		open_row(browser, line, key == 'C');
	} else if (key == '*') {
		set_opening(browser, line, OPEN_TO_THE_END);
	} else if (key == '+' || key == SKID_KEY_RIGHT || key == SKID_KEY_LEFT) {
		if (is_open && key == SKID_KEY_RIGHT)
			scroll->at++;
		else if (is_open || key != SKID_KEY_LEFT)
			set_opening(browser, line, is_open ? CLOSED : OPEN);
		while (!is_open && key == SKID_KEY_LEFT && line->depth && scroll->at &&
		       page->lines.items[scroll->at].depth >= line->depth)
			scroll->at--;
	} else if (key == 'n') {
		find_next(browser, page, scroll);
	} else {
		return skid_scroll_press(scroll, key);
	}
	return true;
}

static bool press(struct skid_browser *browser, uint32_t key)
{
	struct skid_tree_page *page = update(browser);
	struct skid_scroll *scroll = &browser->scrolls[browser->page];
	if (key == 's' && browser->page == SKID_PAGE_FUNCTIONS) {
		browser->options.by_total = !browser->options.by_total;
		page->cursor_key = 0;
	} else if (key == '-') {
		skid_map_cleanup(&page->opened);
		page->opened = (struct skid_map){ 0 };
	} else if (key == 'i') {
		browser->hides_pane = !browser->hides_pane;
	} else {
		bool is_used =
			scroll->at < page->lines.count && press_on_line(browser, &page->lines.items[scroll->at], key);
		if (is_used && page->is_current && scroll->at < page->lines.count)
			page->cursor_key = scroll->at ? page->lines.items[scroll->at].key : 0;
		return is_used;
	}
	page->is_current = false;
	return true;
}

const struct skid_page skid_functions_page = {
	"Functions", "Enter\tannotate\tc\tcallers\tC\tcallees\t/\tsearch\ts\tsort\td\tbinary", draw, press, selected,
};

const struct skid_page skid_calls_page = {
	"Calls", "Enter\tannotate\t+\topen\t*\thottest path\tc\tcallers\t/\tsearch", draw, press, selected,
};
