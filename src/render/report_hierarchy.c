/* perf's --hierarchy: each row is followed by those that divide it, a little further in. */
#include "render/report_section.h"

enum {
	INDENT = 3,
	GAP = 2,
	FLUSH_SIZE = 1 << 16
};

struct printer {
	const struct skid_hierarchy *hierarchy;
	const struct skid_report_style *style;
	struct skid_section_layout *layouts; /* By level. */
	size_t figure_columns, figures_width;
	struct skid_buf out;
	int fd;
};

static void printer_cleanup(struct printer *printer)
{
	for (size_t i = 0; printer->layouts && i < printer->hierarchy->count; i++)
		skid_section_layout_cleanup(&printer->layouts[i]);
	free(printer->layouts);
	skid_buf_cleanup(&printer->out);
}

static bool fit_levels(struct printer *printer, size_t section)
{
	for (size_t i = 0; i < printer->hierarchy->count; i++) {
		if (!skid_section_layout_fit(&printer->layouts[i], section))
			return false;
	}
	const struct skid_column *columns = printer->hierarchy->levels->columns.shown.items;
	printer->figures_width = printer->layouts->nesting.key_indent;
	for (printer->figure_columns = 0; columns[printer->figure_columns].metric; printer->figure_columns++)
		printer->figures_width += printer->layouts->widths[printer->figure_columns] + GAP;
	return true;
}

static void print_headings(struct printer *printer)
{
	struct skid_buf *out = &printer->out;
	const char *gap = printer->style->separator ?: "  ";
	skid_section_layout_title(printer->layouts, out);
	skid_buf_fill(out, ' ', printer->layouts->nesting.key_indent);
	size_t keys_width = 0;
	for (size_t depth = 0; depth < printer->hierarchy->count; depth++) {
		const struct skid_level *level = &printer->hierarchy->levels[depth];
		const size_t *widths = printer->layouts[depth].widths;
		size_t width = INDENT * depth;
		for (size_t i = depth ? printer->figure_columns : 0; i < level->columns.shown.count; i++) {
			const char *heading = skid_column_heading(&level->table, &level->columns.shown.items[i]);
			if (i < printer->figure_columns) {
				skid_buf_printf(out, "%*s%s", (int)widths[i], heading, gap);
				continue;
			}
			bool is_first = i == printer->figure_columns;
			skid_buf_puts(out, !is_first ? "+" : depth ? " / " : "");
			skid_buf_puts(out, heading + strspn(heading, " "));
			width += widths[i] + !is_first;
		}
		keys_width = SKID_MAX(keys_width, width);
	}
	skid_buf_puts(out, "\n# ");
	skid_buf_fill(out, '.', SKID_MAX(printer->figures_width, GAP) - GAP);
	skid_buf_puts(out, gap);
	skid_buf_fill(out, '.', keys_width);
	skid_buf_puts(out, "\n#\n");
}

static struct skid_error *print_row(struct printer *printer, size_t depth, size_t row) // NOLINT(misc-no-recursion)
{
	skid_buf_fill(&printer->out, ' ', INDENT * depth);
	skid_section_layout_print(&printer->layouts[depth], &printer->out, row, 0);
	if (printer->out.size >= FLUSH_SIZE)
		SKID_TRY(skid_buf_flush(&printer->out, printer->fd, "standard output"));
	if (++depth == printer->hierarchy->count)
		return NULL;
	const struct skid_level *below = &printer->hierarchy->levels[depth];
	if (below->child_starts[row] == below->child_starts[row + 1] && below->table.options.min_percent > 0) {
		skid_buf_fill(&printer->out, ' ', INDENT * depth + printer->figures_width + GAP);
		skid_buf_printf(&printer->out, "no entry >= %.2f%%\n", below->table.options.min_percent);
	}
	for (uint32_t i = below->child_starts[row]; i < below->child_starts[row + 1]; i++)
		SKID_TRY(print_row(printer, depth, below->rows_by_parent[i]));
	return NULL;
}

struct skid_error *skid_report_hierarchy(const struct skid_report *report, const struct skid_hierarchy *hierarchy,
					 int fd)
{
	static const struct skid_call_trees no_trees;
	SKID_AUTO(printer) struct printer printer = { hierarchy, report->style, .fd = fd };
	printer.layouts = calloc(hierarchy->count, sizeof(*printer.layouts));
	if (!printer.layouts)
		return skid_error_nomem();
	for (size_t i = 0; i < hierarchy->count; i++) {
		const struct skid_call_trees *trees = i + 1 == hierarchy->count ? report->trees : &no_trees;
		printer.layouts[i].report =
			(struct skid_report){ &hierarchy->levels[i].table, trees, report->names, report->style };
		printer.layouts[i].nesting =
			(struct skid_nesting){ true, report->style->separator ? 0 : INDENT * (hierarchy->count - 1) };
	}
	skid_report_preamble(report, &printer.out);
	for (size_t i = 0; i < report->table->sections->list.count; i++) {
		if (!skid_section_whole(&report->table->sections->list.items[i]).samples)
			continue;
		if (!fit_levels(&printer, i))
			return skid_error_nomem();
		if (!report->style->quiet)
			print_headings(&printer);
		for (size_t row = printer.layouts->first_row; row < printer.layouts->end_row; row++)
			SKID_TRY(print_row(&printer, 0, row));
		skid_buf_puts(&printer.out, "\n\n");
	}
	return skid_buf_flush(&printer.out, fd, "standard output");
}
