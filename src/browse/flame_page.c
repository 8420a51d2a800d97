/* The flame graph, with callers on top. Only the calls that are a column wide, and near the screen, are looked at. */
#include "browse/state.h"

enum {
	KERNEL_SHADES = SKID_INK_BOX_USER - SKID_INK_BOX_KERNEL,
	USER_SHADES = SKID_INK_COUNT - SKID_INK_BOX_USER,
	FOOT_LINES = 2,
	TRUNK_PERCENT = 90,
	LONGEST_TRUNK = 200,
};

struct span {
	double x, width;
};

struct placer {
	struct skid_browser *browser;
	struct skid_lazy_tree *tree;
	int last_depth;
};

static void place(struct placer *placer, uint32_t index, uint32_t parent, struct span span)
{
	struct skid_focus *focus = &placer->browser->focus;
	struct skid_flame_page *page = &placer->browser->flame;
	struct skid_call call = skid_focus_expand(focus, placer->tree, index);
	uint32_t own = (uint32_t)page->boxes.count;
	struct skid_box box = { own ? focus->classes.of_location[call.location] : SKID_NO_ID,
				parent,
				own ? page->boxes.items[parent].depth + 1 : 0,
				(int)(span.x + 0.5),
				.total = call.total,
				.self = call.self };
	box.width = SKID_MAX((int)(span.x + span.width + 0.5) - box.x, 1);
	size_t depth = box.depth;
	if (own && page->selected == parent && depth <= page->path.count &&
	    page->path.items[depth - 1] == skid_focus_key(focus, box.class))
		page->selected = own;
	focus->failed |= !SKID_VEC_PUSH(&page->boxes, box);

	for (uint32_t i = 0; i < call.child_count && box.depth < placer->last_depth && !focus->failed; i++) {
		struct skid_call child = skid_lazy_tree_call(placer->tree, call.first_child + i);
		struct span part = { span.x, span.width * skid_percent(child.total.period, call.total.period) / 100 };
		if (depth < page->zoomed) {
			if (page->path.items[depth] ==
			    skid_focus_key(focus, focus->classes.of_location[child.location]))
				place(placer, call.first_child + i, own, span);
		} else if (part.width >= 1) {
			place(placer, call.first_child + i, own, part);
			span.x += part.width;
		}
	}
}

static void lay_out(struct skid_browser *browser, int width, int height)
{
	struct skid_flame_page *page = &browser->flame;
	struct placer placer = { browser, skid_focus_tree(&browser->focus, SKID_NO_ID, true),
				 (int)page->path.count + height };
	for (bool is_done = false; !is_done && !browser->focus.failed;) {
		page->boxes.count = page->selected = 0;
		place(&placer, 0, 0, (struct span){ 0, width });
		/* What was zoomed to may have left the profile. */
		size_t reached = page->boxes.count ? page->boxes.items[page->selected].depth : 0;
		is_done = page->zoomed <= reached;
		page->zoomed = SKID_MIN(page->zoomed, reached);
	}
}

static void select_box(struct skid_browser *browser, uint32_t index)
{
	struct skid_flame_page *page = &browser->flame;
	size_t depth = page->boxes.items[index].depth;
	page->path.count = 0;
	if (!SKID_VEC_RESERVE(&page->path, depth)) {
		browser->focus.failed = true;
		depth = 0;
	}
	page->path.count = depth;
	page->zoomed = SKID_MIN(page->zoomed, depth);
	for (; depth--; index = page->boxes.items[index].parent)
		page->path.items[depth] = skid_focus_key(&browser->focus, page->boxes.items[index].class);
}

/* A trunk that would fill half the screen says little, so the selection starts where it forks. */
static void skip_trunk(struct skid_browser *browser, int width, int height)
{
	struct skid_flame_page *page = &browser->flame;
	for (size_t depth = 0; depth < LONGEST_TRUNK; depth = page->path.count) {
		lay_out(browser, width, height);
		const struct skid_box *boxes = page->boxes.items;
		uint32_t end = page->selected;
		while (end + 1 < page->boxes.count && boxes[end + 1].parent == end &&
		       skid_percent(boxes[end + 1].total.period, boxes->total.period) >= TRUNK_PERCENT)
			end++;
		if (end == page->selected || boxes[end].depth < height / 2)
			break;
		select_box(browser, end);
	}
	page->top = (int)page->path.count;
	page->has_opened = true;
}

static bool is_match(struct skid_browser *browser, uint32_t class)
{
	return browser->search.size && class != SKID_NO_ID &&
	       skid_browser_matches(browser, skid_focus_label(&browser->focus, class));
}

static enum skid_ink ink_of(struct skid_browser *browser, const struct skid_box *box)
{
	if (is_match(browser, box->class))
		return SKID_INK_BOX_MATCH;
	if (box->class == SKID_NO_ID || box->depth < (int)browser->flame.zoomed ||
	    !skid_browser_in_binary(browser, box->class))
		return SKID_INK_BOX_FAINT;
	const struct skid_location *location = skid_focus_location(&browser->focus, box->class);
	unsigned state = skid_focus_state(&browser->focus, location);
	if (state || location->truncated)
		return state == 1 ? SKID_INK_BOX_BLOCKED : state ? SKID_INK_BOX_WAITING : SKID_INK_BOX_FAINT;
	uint64_t shade = skid_focus_key(&browser->focus, box->class) >> 32;
	return location->cpumode == PERF_RECORD_MISC_KERNEL ? SKID_INK_BOX_KERNEL + shade % KERNEL_SHADES
							    : SKID_INK_BOX_USER + shade % USER_SHADES;
}

static void draw_box(struct skid_browser *browser, struct skid_canvas *canvas, const struct skid_box *box)
{
	enum skid_ink ink = ink_of(browser, box);
	const char *edge = canvas->selected	       ? skid_glyph(canvas, "▸", ">")
			   : ink == SKID_INK_BOX_MATCH ? "*"
						       : skid_glyph(canvas, "▏", "|");
	canvas->x = box->x;
	skid_canvas_repeat(canvas, ink, 1, edge);
	if (box->width > 3)
		skid_canvas_put(canvas, ink, box->width - 1,
				box->class == SKID_NO_ID ? "all" : skid_focus_label(&browser->focus, box->class));
	else
		skid_canvas_repeat(canvas, ink, box->width - 1, " ");
}

static void draw_foot(struct skid_browser *browser, struct skid_canvas *canvas, int y, const struct skid_box *box)
{
	uint64_t whole = browser->focus.weight.period;
	skid_canvas_line(canvas, y, false);
	if (box->class == SKID_NO_ID)
		skid_put_rule(canvas);
	else
		skid_put_signature(browser, canvas, y, box->class);
	skid_canvas_line(canvas, y + 1, false);
	skid_canvas_printf(canvas, SKID_INK_BOLD, 0, "  %.2f%%", skid_percent(box->total.period, whole));
	skid_canvas_printf(canvas, SKID_INK_PLAIN, 0, " here, %.2f%% its own", skid_percent(box->self.period, whole));
	skid_canvas_printf(canvas, SKID_INK_DIM, 0, "   %s samples, %s, depth %d",
			   skid_figure_count(box->total.samples).text,
			   skid_figure_period(browser, box->total.period).text, box->depth);
}

static void draw(struct skid_browser *browser, struct skid_canvas *canvas, int top, int end)
{
	struct skid_flame_page *page = &browser->flame;
	bool has_foot = end - top > 2 * FOOT_LINES;
	int height = SKID_MAX(end - top - (has_foot ? FOOT_LINES : 0), 1);
	browser->scrolls[SKID_PAGE_FLAME].height = height;
	if (!page->has_opened && browser->focus.weight.samples && !browser->subject.is_preview)
		skip_trunk(browser, canvas->width, height);
	lay_out(browser, canvas->width, height);
	if (!browser->focus.weight.samples || !page->boxes.count) {
		skid_put_nothing(browser, canvas, top);
		return;
	}
	const struct skid_box *chosen = &page->boxes.items[page->selected];
	int deepest = 0;
	SKID_VEC_EACH(box, &page->boxes)
		deepest = SKID_MAX(deepest, box->depth);
	/* The selection stays in the upper half while there is more below. */
	page->top = SKID_MAX(SKID_MIN(page->top, chosen->depth - 1), chosen->depth - height / 2);
	page->top = SKID_MAX(SKID_MIN(page->top, deepest + 1 - height), SKID_MAX(chosen->depth + 1 - height, 0));
	SKID_VEC_EACH(box, &page->boxes) {
		if (box->depth < page->top || box->depth >= page->top + height)
			continue;
		skid_canvas_line(canvas, top + box->depth - page->top, false);
		canvas->selected = box == chosen;
		draw_box(browser, canvas, box);
	}
	if (has_foot)
		draw_foot(browser, canvas, end - FOOT_LINES, chosen);
}

/* The box that a key leads to from the selected one. */
static uint32_t neighbour(struct skid_browser *browser, uint32_t key)
{
	const struct skid_flame_page *page = &browser->flame;
	const struct skid_box *boxes = page->boxes.items;
	uint32_t at = page->selected, count = (uint32_t)page->boxes.count;
	int steps = key == SKID_KEY_UP || key == SKID_KEY_DOWN ? 1 : browser->scrolls[SKID_PAGE_FLAME].height;
	if (key == SKID_KEY_UP || key == SKID_KEY_PAGE_UP) {
		while (steps--)
			at = boxes[at].parent;
	} else if (key == SKID_KEY_DOWN || key == SKID_KEY_PAGE_DOWN) {
		while (steps-- && at + 1 < count && boxes[at + 1].parent == at)
			at++;
	} else if (key == SKID_KEY_LEFT || key == SKID_KEY_RIGHT) {
		uint32_t step = key == SKID_KEY_LEFT ? UINT32_MAX : 1;
		for (uint32_t i = at + step; i < count; i += step) {
			if (boxes[i].depth == boxes[at].depth)
				return i;
		}
	} else if (key == 'n') {
		for (uint32_t i = (at + 1) % count; i != at; i = (i + 1) % count) {
			if (is_match(browser, boxes[i].class))
				return i;
		}
	} else {
		return key == SKID_KEY_HOME ? 0 : SKID_NO_ID;
	}
	return at;
}

static bool press(struct skid_browser *browser, uint32_t key)
{
	struct skid_flame_page *page = &browser->flame;
	if (!page->boxes.count)
		return false;
	if (key == SKID_KEY_ENTER || key == '+') {
		select_box(browser, page->selected);
		page->zoomed = page->zoomed == page->path.count ? 0 : page->path.count;
		page->top = (int)page->path.count - 1;
		return true;
	}
	if ((key == SKID_KEY_ESCAPE || key == '-') && page->zoomed) {
		page->zoomed = 0;
		return true;
	}
	uint32_t next = neighbour(browser, key);
	if (next != SKID_NO_ID)
		select_box(browser, next);
	return next != SKID_NO_ID;
}

static uint32_t selected(const struct skid_browser *browser)
{
	return browser->flame.boxes.count ? browser->flame.boxes.items[browser->flame.selected].class : SKID_NO_ID;
}

const struct skid_page skid_flame_page = {
	"Flame", "arrows\tmove\tEnter\tzoom\tEsc\tback\ta\tannotate\t/\tsearch\tn\tnext", draw, press, selected,
};
