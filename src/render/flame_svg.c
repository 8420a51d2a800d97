/* A flame graph as a plain picture, with no script. The root is at the top, as in the page. */
#include <inttypes.h>

#include "analyse/costs.h"
#include "render/palette.h"
#include "render/view.h"

enum {
	WIDTH = 1200,
	MARGIN = 12,
	HEADING_HEIGHT = 58,
	ROW_HEIGHT = 17,
	NOTE_HEIGHT = 16,
	CHARACTER_WIDTH = 7, /* With a little to spare, for a monospaced font of 11 pixels. */
	PADDING = 3,
	FINEST_SHARE = 5 * WIDTH, /* Frames narrower than a fifth of a pixel are not drawn. */
	/* One deep sample must not make the picture tall and blank: past MIN_ROWS, it ends with the last wide frame. */
	WIDE_SHARE = 200,
	MIN_ROWS = 40,
	LONGEST_NAME = 1000,
};

struct picture {
	struct skid_view_output *out;
	const struct skid_stacks *stacks;
	struct skid_graph graph;
	struct skid_costs costs;
	struct skid_cost *totals;
	uint32_t rows;
};

static void picture_cleanup(struct picture *picture)
{
	skid_graph_cleanup(&picture->graph);
	skid_costs_cleanup(&picture->costs);
	free(picture->totals);
}

/* Appends text that is safe for a terminal, in at most @columns. All but Latin, Greek and the like count as wide. */
static void put_text(struct skid_buf *out, const char *text, size_t columns)
{
	size_t width = 0;
	for (const char *at = text; *at && width <= columns; at++)
		width += (*at & 0xc0) == 0x80 ? 0 : (*at & 0xe0) == 0xe0 ? 2 : 1;
	bool is_cut = width > columns;
	width = is_cut;
	for (const char *at = text; *at; at++) {
		width += (*at & 0xc0) == 0x80 ? 0 : (*at & 0xe0) == 0xe0 ? 2 : 1;
		if (width > columns)
			break;
		/* XML has no way to write U+FFFE or U+FFFF. */
		if (!strncmp(at, "\xef\xbf\xbe", 3) || !strncmp(at, "\xef\xbf\xbf", 3)) {
			skid_buf_puts(out, "\xef\xbf\xbd");
			at += 2;
		} else if (strchr("<>&", *at)) {
			skid_buf_printf(out, "&#%d;", *at);
		} else {
			skid_buf_putc(out, *at);
		}
	}
	skid_buf_puts(out, is_cut ? "…" : "");
}

static void put_cost(struct picture *picture, const struct skid_cost *cost)
{
	struct skid_buf *out = &picture->out->text;
	skid_view_amount(out, (double)cost->period, skid_side_counts_time(picture->stacks->sides));
	if (!skid_side_is_wall(picture->stacks->sides)) {
		skid_buf_printf(out, ", %" PRIu64 " samples", cost->samples);
		return;
	}
	skid_buf_printf(out, ": %.1f%% running, %.1f%% blocked, %.1f%% waiting to run",
			skid_percent(cost->period - cost->blocked - cost->waiting, cost->period),
			skid_percent(cost->blocked, cost->period), skid_percent(cost->waiting, cost->period));
}

static uint32_t colour_of(const struct skid_label *label, const struct skid_cost *cost)
{
	uint32_t idle =
		skid_colour_mix(skid_kind_styles[SKID_LABEL_BLOCKED].from, skid_kind_styles[SKID_LABEL_WAITING].from,
				skid_percent(cost->waiting, cost->blocked + cost->waiting) / 100);
	return skid_colour_mix(skid_label_colour(label), idle,
			       skid_percent(cost->blocked + cost->waiting, cost->period) / 100);
}

static void put_frame(struct picture *picture, uint32_t id, uint64_t start)
{
	static const struct skid_label all = { "all", "", .kind = SKID_LABEL_THREAD };
	struct skid_buf *out = &picture->out->text;
	const struct skid_graph_node *node = &picture->graph.nodes.items[id];
	const struct skid_label *label = id ? &picture->stacks->labels.items[node->label] : &all;
	const struct skid_cost *cost = &picture->totals[id];
	double scale = (double)(WIDTH - 2 * MARGIN) / 100;
	double x = MARGIN + scale * skid_percent(start, picture->totals->period);
	double width = scale * skid_percent(cost->period, picture->totals->period);
	unsigned y = HEADING_HEIGHT + node->depth * ROW_HEIGHT;
	skid_buf_puts(out, "<g><title>");
	put_text(out, label->name, LONGEST_NAME);
	skid_buf_puts(out, *label->binary ? " in " : "");
	put_text(out, label->binary, LONGEST_NAME);
	skid_buf_printf(out, " (%.2f%%, ", width / scale);
	put_cost(picture, cost);
	skid_buf_printf(out, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"#%06x\"/>", x, y,
			width > 2 ? width - 0.6 : width, ROW_HEIGHT - 1, colour_of(label, cost));
	if (width >= 2 * PADDING + 3 * CHARACTER_WIDTH) {
		skid_buf_printf(out, "<text x=\"%.1f\" y=\"%u\">", x + PADDING, y + ROW_HEIGHT - 5);
		put_text(out, label->name, (size_t)(width - 2 * PADDING) / CHARACTER_WIDTH);
		skid_buf_puts(out, "</text>");
	}
	skid_buf_puts(out, "</g>\n");
}

static void put_line(struct picture *picture, unsigned y, const char *style, const char *prefix, struct skid_buf *line)
{
	struct skid_buf *out = &picture->out->text;
	skid_buf_printf(out, "<text x=\"%d\" y=\"%u\" font-family=\"sans-serif\" %s>%s", MARGIN, y, style, prefix);
	put_text(out, skid_buf_string(line), WIDTH / CHARACTER_WIDTH);
	out->failed |= line->failed;
	line->size = 0;
}

static void put_surroundings(struct picture *picture)
{
	static const char small[] = "font-size=\"12\" fill=\"#5d6068\"";
	struct skid_buf *out = &picture->out->text;
	unsigned bottom = HEADING_HEIGHT + picture->rows * ROW_HEIGHT, height = bottom + MARGIN;
	for (const struct skid_error *note = picture->out->notes->first; note; note = note->next)
		height += NOTE_HEIGHT;
	skid_buf_printf(out,
			"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" "
			"font-family=\"monospace\" font-size=\"11\" fill=\"#1d1b19\">\n"
			"<rect width=\"%d\" height=\"%u\" fill=\"#fcfbf9\"/>\n",
			WIDTH, height, WIDTH, height, WIDTH, height);
	SKID_AUTO(skid_buf) struct skid_buf line = { 0 };
	skid_view_title(&line, picture->stacks->sides);
	put_line(picture, 26, "font-size=\"16\" font-weight=\"bold\"", "", &line);
	skid_buf_puts(out, "</text>\n");
	skid_buf_name(&line, skid_side_series(picture->stacks->sides)->name);
	put_line(picture, 45, small, "", &line);
	skid_buf_puts(out, ", ");
	put_cost(picture, picture->totals);
	skid_buf_puts(out,
		      skid_side_is_wall(picture->stacks->sides) ? ". Blue is blocked; violet is waiting to run." : "");
	skid_buf_puts(out, "</text>\n");
	for (const struct skid_error *note = picture->out->notes->first; note; note = note->next) {
		skid_buf_name(&line, note->message);
		put_line(picture, bottom += NOTE_HEIGHT, small, "note: ", &line);
		skid_buf_puts(out, "</text>\n");
	}
}

static void choose_rows(struct picture *picture, uint64_t narrowest)
{
	uint32_t needed = 0, wide = MIN_ROWS;
	uint64_t whole = picture->totals->period;
	for (uint32_t id = 0; id < picture->graph.nodes.count; id++) {
		uint32_t rows = picture->graph.nodes.items[id].depth + 1;
		needed = picture->totals[id].period >= narrowest ? SKID_MAX(needed, rows) : needed;
		wide = picture->totals[id].period >= whole / WIDE_SHARE ? SKID_MAX(wide, rows) : wide;
	}
	picture->rows = SKID_MIN(needed, wide);
	if (wide < needed)
		skid_notes_add(picture->out->notes,
			       skid_error_new("the picture ends at depth %u; each deeper frame is under %g%%", wide,
					      100.0 / WIDE_SHARE));
	if (picture->graph.merged.samples)
		skid_notes_add(picture->out->notes,
			       skid_error_new("calls under %.2g%% are too narrow to draw, and are [merged]",
					      skid_percent(narrowest, whole)));
}

struct skid_error *skid_flame_svg_write(struct skid_stacks *stacks, struct skid_view_output *out)
{
	SKID_AUTO(picture) struct picture picture = { out, .stacks = stacks };
	uint64_t narrowest = skid_side_series(stacks->sides)->kept.period / FINEST_SHARE;
	SKID_TRY(skid_stacks_label(stacks, SKID_ROOTS_COMMANDS, SKID_GRAIN_FUNCTION));
	SKID_TRY(skid_graph_build(&picture.graph, stacks, narrowest, SIZE_MAX));
	SKID_TRY(skid_costs_build(&picture.costs, stacks, 0));
	const struct skid_graph_node *nodes = picture.graph.nodes.items;
	picture.totals = skid_costs_of_graph(&picture.costs, &picture.graph);
	SKID_AUTO(skid_heap) uint64_t *next_start = calloc(picture.graph.nodes.count, sizeof(*next_start));
	if (!picture.totals || !next_start)
		return skid_error_nomem();
	choose_rows(&picture, narrowest);
	put_surroundings(&picture);
	for (uint32_t id = 0; id < picture.graph.nodes.count; id++) {
		if (id) {
			next_start[id] = next_start[nodes[id].parent];
			next_start[nodes[id].parent] += picture.totals[id].period;
		}
		if (picture.totals[id].period >= narrowest && nodes[id].depth < picture.rows)
			put_frame(&picture, id, next_start[id]);
		SKID_TRY(skid_view_flush(out, false));
	}
	skid_buf_puts(&out->text, "</svg>\n");
	return skid_view_flush(out, true);
}
