#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "render/annotate.h"
#include "render/colours.h"

enum {
	SHARE_WIDTH = 8,
	COUNT_WIDTH = 9,
	PERIOD_WIDTH = 14,
	MNEMONIC_WIDTH = 7,
	MAX_HOT_LINES = 10,
	MAX_SIGNATURE = 400,
	MAX_INDENT = 12,
	FOLD_CONTEXT = 4, /* Instructions kept on each side of a sampled one. */
	HOT_PERCENT = 5,
};

struct page {
	struct skid_buf *out;
	const struct skid_annotation *annotation;
	const struct skid_annotate_style *style;
	size_t figures_width, branch_width, address_width, bytes_width;
};

static void paint(const struct page *page, const char *colour)
{
	skid_buf_puts(page->out, page->style->colour ? colour : "");
}

static void end_line(const struct page *page)
{
	struct skid_buf *out = page->out;
	while (out->size && out->data[out->size - 1] == ' ')
		out->size--;
	skid_buf_putc(out, '\n');
}

static void print_precision(struct skid_buf *out, const struct skid_annotation_event *event)
{
	const struct skid_event_share *tally = event->here.weight.samples ? &event->here : event->whole;
	if (tally->exact == tally->weight.samples)
		skid_buf_puts(out, "precise");
	else if (tally->exact)
		skid_buf_printf(out, "%" PRIu64 " precise, the rest may skid", tally->exact);
	else
		skid_buf_puts(out, "may skid: the cause is often an instruction before");
}

static void print_title(const struct page *page)
{
	const struct skid_annotation *annotation = page->annotation;
	struct skid_buf *out = page->out;
	paint(page, SKID_BOLD);
	skid_buf_name(out, annotation->name);
	paint(page, SKID_PLAIN);
	skid_buf_puts(out, " in ");
	skid_buf_name(out, annotation->function->binary->long_name);
	if (strcmp(annotation->name, annotation->full_name) != 0) {
		skid_buf_puts(out, "\n  ");
		char start[MAX_SIGNATURE + 1];
		bool is_cut = snprintf(start, sizeof(start), "%s", annotation->full_name) > MAX_SIGNATURE;
		skid_buf_name(out, start);
		skid_buf_puts(out, is_cut ? "..." : "");
	}
	SKID_VEC_EACH(event, &annotation->events) {
		skid_buf_puts(out, "\n  ");
		if (annotation->events.count > 1)
			skid_buf_printf(out, "[%zu] ", (size_t)(event - annotation->events.items) + 1);
		skid_buf_name(out, event->recorded->name);
		skid_buf_printf(out, ": %" PRIu64 " sample%s, %.2f%% of the event; ", event->here.weight.samples,
				event->here.weight.samples == 1 ? "" : "s",
				skid_percent(event->here.weight.period, event->whole->weight.period));
		print_precision(out, event);
	}
	skid_buf_putc(out, '\n');
}

/* Gives their width. */
static size_t print_figure_headings(const struct page *page)
{
	struct skid_buf *out = page->out;
	size_t start = out->size;
	for (size_t i = 0; i < page->annotation->events.count; i++) {
		if (page->annotation->events.count > 1) {
			skid_buf_fill(out, ' ', SHARE_WIDTH - 4 - (i >= 9));
			skid_buf_printf(out, "[%zu]%%", i + 1);
		} else {
			skid_buf_printf(out, "%*s", SHARE_WIDTH, "Percent");
		}
		if (page->style->samples)
			skid_buf_printf(out, "%*s", COUNT_WIDTH, "Samples");
		if (page->style->periods)
			skid_buf_printf(out, "%*s", PERIOD_WIDTH, "Period");
		const struct skid_fate_totals *all = page->annotation->events.items[i].whole->fate;
		if (all)
			skid_fate_print_headings(out, skid_fate_columns_of(all));
	}
	return out->size - start;
}

static void print_figures(const struct page *page, const struct skid_event_share *tallies)
{
	struct skid_buf *out = page->out;
	if (!tallies || !skid_annotation_is_sampled(page->annotation, tallies)) {
		skid_buf_fill(out, ' ', page->figures_width);
		return;
	}
	for (size_t i = 0; i < page->annotation->events.count; i++) {
		const struct skid_annotation_event *event = &page->annotation->events.items[i];
		bool is_hot = skid_annotation_percent(page->annotation, tallies, i) >= HOT_PERCENT;
		paint(page, is_hot ? SKID_HOT : "");
		if (tallies[i].weight.samples) {
			skid_buf_printf(out, "%*.2f", SHARE_WIDTH,
					skid_annotate_share(page->style, event, &tallies[i]));
		} else {
			skid_buf_fill(out, ' ', SHARE_WIDTH - 1);
			skid_buf_putc(out, '.');
		}
		paint(page, is_hot ? SKID_PLAIN : "");
		if (page->style->samples)
			skid_buf_printf(out, " %*" PRIu64, COUNT_WIDTH - 1, tallies[i].weight.samples);
		if (page->style->periods)
			skid_buf_printf(out, " %*" PRIu64, PERIOD_WIDTH - 1, tallies[i].weight.period);
		if (event->whole->fate)
			skid_fate_print_cells(out, skid_fate_columns_of(event->whole->fate),
					      tallies[i].fate ?: &(struct skid_fate_totals){ 0 });
	}
}

static void print_source_text(struct skid_buf *out, const char *text)
{
	SKID_AUTO(skid_heap) char *copy = strdup(text);
	for (char *tab = copy; tab && (tab = strchr(tab, '\t'));)
		*tab = ' ';
	skid_buf_name(out, copy ? skid_trim(copy) : text);
}

static void print_place(const struct page *page, const struct skid_annotation_place *place)
{
	struct skid_buf *out = page->out;
	skid_buf_name(out, !place->file ? "??" : page->style->full_paths ? place->file : skid_basename(place->file));
	skid_buf_putc(out, ':');
	skid_buf_decimal(out, place->line, 0, ' ');
	if (place->inlined) {
		skid_buf_puts(out, " (");
		skid_buf_name(out, place->function ?: "inlined");
		skid_buf_putc(out, ')');
	}
	if (place->text) {
		skid_buf_puts(out, "  ");
		print_source_text(out, place->text);
	}
}

static void print_hot_lines(const struct page *page, bool inlined, const char *heading)
{
	size_t count = 0;
	SKID_VEC_EACH(place, &page->annotation->hot_places) {
		if ((*place)->inlined != inlined || count++ >= MAX_HOT_LINES)
			continue;
		if (count == 1) {
			skid_buf_putc(page->out, '\n');
			print_figure_headings(page);
			skid_buf_printf(page->out, "  %s\n", heading);
		}
		print_figures(page, (*place)->tallies);
		skid_buf_puts(page->out, "  ");
		print_place(page, *place);
		end_line(page);
	}
	if (count > MAX_HOT_LINES) {
		print_figures(page, NULL);
		skid_buf_printf(page->out, "  and %zu more\n", count - MAX_HOT_LINES);
	}
}

static void print_rate(struct skid_buf *out, double scale, uint64_t part, uint64_t whole)
{
	if (whole)
		skid_buf_printf(out, " %7.1f", scale * (double)part / (double)whole);
	else
		skid_buf_fill(out, ' ', SHARE_WIDTH);
}

static void print_branch_rates(const struct page *page, const struct skid_annotation_row *row)
{
	const struct skid_branch_site *site = &row->site;
	uint64_t reached = site->taken + site->fell_through;
	if (reached)
		skid_buf_printf(page->out, " %*" PRIu64, COUNT_WIDTH - 1, reached);
	else
		skid_buf_fill(page->out, ' ', COUNT_WIDTH);
	print_rate(page->out, 100, site->taken, row->code->flow == SKID_FLOW_CONDITIONAL ? reached : 0);
	print_rate(page->out, 100, site->mispredicted, site->judged);
	print_rate(page->out, 1, site->cycles, site->timed);
}

enum stroke {
	BLANK,
	ACROSS,
	UPRIGHT,
	TOP,
	BOTTOM,
	BRANCH,
	HEAD,
	UP,
	DOWN,
};

static void draw(const struct page *page, enum stroke stroke)
{
	static const char *const strokes[][2] = {
		[BLANK] = { " ", " " }, [ACROSS] = { "-", "─" }, [UPRIGHT] = { "|", "│" },
		[TOP] = { ",", "┌" },	[BOTTOM] = { "`", "└" }, [BRANCH] = { "+", "├" },
		[HEAD] = { ">", ">" },	[UP] = { "^", "↑" },	 [DOWN] = { "v", "↓" },
	};
	skid_buf_puts(page->out, strokes[stroke][page->style->unicode]);
}

/* Gives whether a stroke runs on to the right. */
static bool draw_lanes(const struct page *page, struct skid_arrows arrows)
{
	bool across = false;
	for (unsigned lane = page->annotation->lanes; lane--;) {
		bool above = arrows.above >> lane & 1, below = arrows.below >> lane & 1,
		     joined = arrows.joined >> lane & 1;
		if (joined)
			draw(page, above && below ? BRANCH : above ? BOTTOM : TOP);
		else
			draw(page, above ? UPRIGHT : across ? ACROSS : BLANK);
		across |= joined;
	}
	return across;
}

/* Starts a line that comes between @row and the one before. */
static void start_gap(const struct page *page, const struct skid_annotation_row *row)
{
	skid_buf_fill(page->out, ' ', page->figures_width + page->branch_width + 2 + page->address_width + 1);
	draw_lanes(page, (struct skid_arrows){ row->arrows.above, row->arrows.above, 0 });
	skid_buf_puts(page->out, "   ");
}

/* Prints the levels of inlining, outermost first, from the first that differs from those of @previous. */
static void print_places(const struct page *page, const struct skid_annotation_row *row,
			 const struct skid_annotation_row *previous)
{
	size_t level = 0;
	while (previous && level < SKID_MIN(row->depth, previous->depth) &&
	       row->places[row->depth - 1 - level] == previous->places[previous->depth - 1 - level])
		level++;
	if (level && level == row->depth && level < previous->depth)
		level--;
	for (; level < row->depth; level++) {
		start_gap(page, row);
		paint(page, SKID_DIM);
		skid_buf_puts(page->out, "; ");
		skid_buf_fill(page->out, ' ', 2 * SKID_MIN(level, (size_t)MAX_INDENT));
		print_place(page, row->places[row->depth - 1 - level]);
		paint(page, SKID_PLAIN);
		end_line(page);
	}
}

static void print_traps(const struct page *page, const struct skid_annotation_row *row)
{
	SKID_AUTO(skid_buf) struct skid_buf traps = { 0 };
	for (size_t i = 0; i < page->annotation->events.count; i++) {
		traps.size = 0;
		if (row->tallies[i].fate)
			skid_fate_print_traps(&traps, row->tallies[i].fate);
		if (traps.size)
			skid_buf_printf(page->out, "  [traps %s]", skid_buf_string(&traps));
	}
}

static void print_row(const struct page *page, const struct skid_annotation_row *row)
{
	struct skid_buf *out = page->out;
	const struct skid_code_line *code = row->code;
	print_figures(page, row->tallies);
	if (page->branch_width)
		print_branch_rates(page, row);
	skid_buf_puts(out, "  ");
	skid_buf_hex(out, code->address, page->address_width, ' ');
	skid_buf_putc(out, ' ');
	bool across = draw_lanes(page, row->arrows);
	draw(page, row->is_target ? HEAD : across ? ACROSS : BLANK);
	draw(page, row->target_row == SIZE_MAX ? BLANK : code->target > code->address ? DOWN : UP);
	skid_buf_putc(out, ' ');
	for (size_t i = 0; i < page->bytes_width; i++) {
		if (i < code->bytes.size)
			skid_buf_hex(out, code->bytes.data[i], 2, '0');
		skid_buf_fill(out, ' ', i < code->bytes.size ? 1 : 3);
	}
	skid_buf_name(out, code->mnemonic);
	skid_buf_fill(out, ' ', MNEMONIC_WIDTH + 1 - SKID_MIN(strlen(code->mnemonic), (size_t)MNEMONIC_WIDTH));
	skid_buf_name(out, code->operands);
	if (row->target_name) {
		skid_buf_puts(out, " <");
		skid_buf_name(out, row->target_name);
		if (row->target_offset)
			skid_buf_printf(out, "+%#" PRIx64, row->target_offset);
		skid_buf_putc(out, '>');
	}
	print_traps(page, row);
	end_line(page);
}

/* How many rows from @first on are far from every sample. @since counts the rows since the last sampled one. */
static size_t cold_run(const struct skid_annotation *annotation, size_t first, size_t since)
{
	size_t end = first;
	while (since >= FOLD_CONTEXT && end < annotation->row_count &&
	       !skid_annotation_is_sampled(annotation, annotation->rows[end].tallies))
		end++;
	size_t kept = end < annotation->row_count ? FOLD_CONTEXT : 0;
	return end - first > kept + FOLD_CONTEXT ? end - first - kept : 0;
}

static void print_code(struct page *page)
{
	const struct skid_annotation *annotation = page->annotation;
	struct skid_buf *out = page->out;
	skid_buf_putc(out, '\n');
	print_figure_headings(page);
	size_t start = out->size;
	if (annotation->has_branches)
		skid_buf_printf(out, "%*s  Taken%% Mispre%%  Cycles", COUNT_WIDTH, "Runs");
	page->branch_width = out->size - start;
	skid_buf_printf(out, "  %*s\n", (int)page->address_width, "Address");

	const struct skid_annotation_row *previous = NULL;
	for (size_t i = 0, since = FOLD_CONTEXT; i < annotation->row_count;) {
		const struct skid_annotation_row *row = &annotation->rows[i];
		size_t folded = page->style->fold ? cold_run(annotation, i, since) : 0;
		if (folded) {
			start_gap(page, row);
			skid_buf_printf(out, "... %zu instructions with no samples\n", folded);
		} else {
			print_places(page, row, previous);
			print_row(page, row);
		}
		previous = folded ? NULL : row;
		since = skid_annotation_is_sampled(annotation, row->tallies) ? 0 : since + 1;
		i += folded ?: 1;
	}
}

void skid_annotate_text(struct skid_buf *out, const struct skid_annotation *annotation,
			const struct skid_annotate_style *style)
{
	uint64_t last = annotation->rows[annotation->row_count - 1].code->address;
	struct page page = { out, annotation, style,
			     .address_width = (size_t)(67 - __builtin_clzll(last | 1 << 24)) / 4 };
	for (size_t i = 0; style->bytes && i < annotation->row_count; i++)
		page.bytes_width = SKID_MAX(page.bytes_width, annotation->rows[i].code->bytes.size);
	page.figures_width = print_figure_headings(&page);
	out->size -= page.figures_width;

	print_title(&page);
	print_hot_lines(&page, false, "Line, with what is inlined there");
	print_hot_lines(&page, true, "Inlined line");
	print_code(&page);
}
