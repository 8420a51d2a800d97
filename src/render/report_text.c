#include <inttypes.h>

#include "render/report.h"

enum {
	SHARE_WIDTH = 8,
	COUNT_WIDTH = 12,
	FLUSH_SIZE = 1 << 16
};

struct printer {
	const struct skid_report *report;
	const struct skid_section *section;
	size_t widths[SKID_MAX_COLUMNS];
	struct skid_buf out, cell, share;
	double last_percent;
};

static void printer_cleanup(struct printer *printer)
{
	skid_buf_cleanup(&printer->out);
	skid_buf_cleanup(&printer->cell);
	skid_buf_cleanup(&printer->share);
}

static const char *heading_of(const struct skid_ranking *table, const struct skid_column *column)
{
	static const char *const for_blocks[][2] = {
		{ "overhead", "Sampled Cycles%" }, { "period", "Sampled Cycles" }, { "avg_period", "Avg Cycles" },
		{ "addr_from", "Block Start" },	   { "addr_to", "Block End" },
	};
	for (size_t i = 0; table->columns->view == SKID_VIEW_BLOCKS && i < SKID_COUNT(for_blocks); i++) {
		if (!strcmp(for_blocks[i][0], column->key ? column->key->name : column->metric->name))
			return for_blocks[i][1];
	}
	if (column->key)
		return column->key->heading;
	return table->options.children && !strcmp(column->metric->name, "overhead") ? "Self" : column->metric->heading;
}

/* Most rows of a long table have the share of the row before, and printf is slow. */
static void format_share(struct printer *printer, double percent, size_t width)
{
	if (!printer->share.size || percent != printer->last_percent) {
		printer->share.size = 0;
		printer->last_percent = percent;
		skid_buf_printf(&printer->share, "%.2f%%", percent);
	}
	skid_buf_fill(&printer->cell, ' ', SKID_MAX(width, printer->share.size + 1) - printer->share.size);
	skid_buf_add(&printer->cell, printer->share.data, printer->share.size);
	printer->cell.failed |= printer->share.failed;
}

static void format_cell(struct printer *printer, const struct skid_row *row, size_t index)
{
	const struct skid_report *report = printer->report;
	const struct skid_column *column = &report->table->columns->shown.items[index];
	struct skid_buf *cell = &printer->cell;
	cell->size = 0;
	if (column->key) {
		skid_row_print_key(cell, report->table, row, column->key, report->names, report->style->full_paths);
		/* As in perf, a separator inside a name becomes a dot. */
		for (size_t i = 0; report->style->separator && i < cell->size; i++)
			cell->data[i] = cell->data[i] == *report->style->separator ? '.' : cell->data[i];
		return;
	}
	size_t width = report->style->separator ? 1 : printer->widths[index] / printer->section->series_count;
	for (size_t i = 0; i < printer->section->series_count; i++) {
		uint64_t figure = column->metric->of(skid_row_cell(report->table, row, i));
		if (column->metric->is_share) {
			format_share(printer, skid_percent(figure, printer->section->series[i].whole.period), width);
		} else {
			skid_buf_putc(cell, ' ');
			skid_buf_decimal(cell, figure, width - 1, ' ');
		}
	}
}

static void measure_columns(struct printer *printer, size_t first_row, size_t end_row)
{
	const struct skid_ranking *table = printer->report->table;
	for (size_t i = 0; i < table->columns->shown.count; i++) {
		const struct skid_column *column = &table->columns->shown.items[i];
		size_t asked = printer->report->style->widths[i], width = strlen(heading_of(table, column));
		if (column->metric) {
			size_t usual = SKID_MAX(width, (size_t)(column->metric->is_share ? SHARE_WIDTH : COUNT_WIDTH));
			printer->widths[i] = (asked ?: usual) * printer->section->series_count;
			continue;
		}
		printer->widths[i] = asked ?: SKID_MAX(width, column->key->min_width);
	}
	for (size_t row = first_row; row < end_row; row++) {
		for (size_t i = 0; i < table->columns->shown.count; i++) {
			if (table->columns->shown.items[i].metric || printer->report->style->widths[i])
				continue;
			format_cell(printer, &table->rows.items[row], i);
			printer->widths[i] = SKID_MAX(printer->widths[i], printer->cell.size);
		}
	}
}

static void print_title(struct printer *printer)
{
	struct skid_weight whole = skid_section_whole(printer->section);
	const char *unit = " KMG";
	for (; whole.samples > 1000 && unit[1]; unit++)
		whole.samples /= 1000;
	skid_buf_printf(&printer->out, "# Samples: %" PRIu64 "%c of event%s '", whole.samples, *unit,
			printer->section->series_count > 1 ? "s" : "");
	skid_buf_name(&printer->out, printer->section->name);
	skid_buf_printf(&printer->out, "'\n# %s: %" PRIu64 "\n#\n# ",
			printer->report->table->columns->memory ? "Total weight " : "Event count (approx.)",
			whole.period);
}

static void print_headings(struct printer *printer)
{
	const struct skid_ranking *table = printer->report->table;
	const struct skid_column_list *columns = &table->columns->shown;
	const char *separator = printer->report->style->separator;
	struct skid_buf *out = &printer->out;
	for (size_t i = 0; i < columns->count; i++) {
		const struct skid_column *column = &columns->items[i];
		int width = (int)printer->widths[i];
		skid_buf_printf(out, "%s%*.*s", i ? separator ?: "  " : "",
				column->metric || column->key->right_aligned ? width : -width, width,
				heading_of(table, column));
	}
	for (size_t i = 0; !separator && i < columns->count; i++) {
		skid_buf_puts(out, i ? "  " : "\n# ");
		skid_buf_fill(out, '.', printer->widths[i]);
	}
	skid_buf_puts(out, separator ? "\n" : "\n#\n");
}

static void print_row(struct printer *printer, const struct skid_row *row)
{
	const struct skid_column_list *columns = &printer->report->table->columns->shown;
	const char *separator = printer->report->style->separator;
	for (size_t i = 0; i < columns->count; i++) {
		const struct skid_key *key = columns->items[i].key;
		format_cell(printer, row, i);
		size_t size = key ? SKID_MIN(printer->cell.size, printer->widths[i]) : printer->cell.size;
		size_t padding = printer->widths[i] - SKID_MIN(size, printer->widths[i]);
		bool right = key && key->right_aligned;
		skid_buf_puts(&printer->out, !separator ? "  " : i ? separator : "");
		skid_buf_fill(&printer->out, ' ', right ? padding : 0);
		skid_buf_add(&printer->out, printer->cell.data, size);
		skid_buf_fill(&printer->out, ' ', right || i + 1 == columns->count ? 0 : padding);
	}
	skid_buf_putc(&printer->out, '\n');
}

struct skid_error *skid_report_text(const struct skid_report *report, int fd)
{
	const struct skid_ranking *table = report->table;
	const struct skid_record_counts *counts = &table->describer->input->counts;
	SKID_AUTO(printer) struct printer printer = { .report = report };
	if (!report->style->quiet)
		skid_buf_printf(&printer.out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", counts->lost_samples);
	for (size_t i = 0; i < table->sections->list.count; i++) {
		printer.section = &table->sections->list.items[i];
		if (!skid_section_whole(printer.section).samples)
			continue;
		measure_columns(&printer, table->section_starts[i], table->section_starts[i + 1]);
		if (!report->style->quiet) {
			print_title(&printer);
			print_headings(&printer);
		}
		for (size_t row = table->section_starts[i]; row < table->section_starts[i + 1]; row++) {
			__builtin_prefetch(
				skid_row_cell(table, &table->rows.items[SKID_MIN(row + 8, table->rows.count - 1)], 0));
			print_row(&printer, &table->rows.items[row]);
			if (printer.cell.failed || !skid_report_calls(&printer.out, report, row))
				return skid_error_nomem();
			if (printer.out.size >= FLUSH_SIZE)
				SKID_TRY(skid_buf_flush(&printer.out, fd, "standard output"));
		}
		skid_buf_puts(&printer.out, "\n\n");
	}
	return skid_buf_flush(&printer.out, fd, "standard output");
}

void skid_report_stats(struct skid_buf *out, const struct skid_input *input, const struct skid_sections *sections)
{
	const uint64_t *by_type = input->counts.by_type;
	uint64_t total = 0;
	for (uint32_t type = 0; type < SKID_RECORD_TYPE_LIMIT; type++)
		total += by_type[type];
	skid_buf_printf(out, "\nAggregated stats:\n%20s events: %10" PRIu64 "\n", "TOTAL", total);
	for (uint32_t type = 0; type < SKID_RECORD_TYPE_LIMIT; type++) {
		if (by_type[type])
			skid_buf_printf(out, "%20s events: %10" PRIu64 "  (%4.1f%%)\n",
					skid_record_type_name(type) ?: "UNKNOWN", by_type[type],
					skid_percent(by_type[type], total));
	}
	SKID_VEC_EACH(event, &input->header->events) {
		uint64_t samples = sections->by_event[(*event)->index].kept.samples;
		if (samples) {
			skid_buf_name(out, (*event)->name);
			skid_buf_printf(out, " stats:\n%20s events: %10" PRIu64 "\n", "SAMPLE", samples);
		}
	}
	const struct skid_record_counts *counts = &input->counts;
	skid_buf_printf(out, "\nsamples: kept %" PRIu64 ", filtered %" PRIu64 ", lost %" PRIu64 "\n",
			by_type[PERF_RECORD_SAMPLE] - SKID_MIN(input->filtered_on_reading, by_type[PERF_RECORD_SAMPLE]),
			counts->filtered_samples + input->filtered_on_reading,
			SKID_MAX(counts->lost_in_ring, counts->lost_samples));
}
