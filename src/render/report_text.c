#include <inttypes.h>

#include "render/report.h"

enum {
	SHARE_WIDTH = 8,
	COUNT_WIDTH = 12,
	FLUSH_SIZE = 1 << 16,
	ROWS_A_PIECE = 1024,
	MOST_PIECES = 16,
	ROWS_AHEAD = 8,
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

static void set_least_widths(struct printer *printer)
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

/* A long table is measured, then printed, in pieces that threads share. */
struct pieces {
	size_t first_row, end_row;
	struct printer printers[MOST_PIECES];
};

static void pieces_cleanup(struct pieces *pieces)
{
	for (size_t i = 0; i < MOST_PIECES; i++)
		printer_cleanup(&pieces->printers[i]);
}

/* Sorted rows point all over memory. */
static const struct skid_row *row_with_prefetch(const struct skid_ranking *table, size_t index)
{
	const struct skid_row *later = &table->rows.items[SKID_MIN(index + ROWS_AHEAD, table->rows.count - 1)];
	__builtin_prefetch(skid_row_cell(table, later, 0));
	for (size_t key = 0; key < table->columns->key_count; key += 3)
		__builtin_prefetch(&table->values.items[later->values + key]);
	return &table->rows.items[index];
}

static void measure_piece(void *context, size_t piece, SKID_UNUSED unsigned worker)
{
	struct pieces *pieces = context;
	struct printer *printer = &pieces->printers[piece];
	const struct skid_ranking *table = printer->report->table;
	size_t share = (pieces->end_row - pieces->first_row) / MOST_PIECES + 1,
	       first = pieces->first_row + piece * share;
	for (size_t index = first; index < SKID_MIN(first + share, pieces->end_row); index++) {
		const struct skid_row *row = row_with_prefetch(table, index);
		for (size_t i = 0; i < table->columns->shown.count; i++) {
			if (table->columns->shown.items[i].metric || printer->report->style->widths[i])
				continue;
			format_cell(printer, row, i);
			printer->widths[i] = SKID_MAX(printer->widths[i], printer->cell.size);
		}
	}
}

static void print_piece(void *context, size_t piece, SKID_UNUSED unsigned worker)
{
	struct pieces *pieces = context;
	struct printer *printer = &pieces->printers[piece];
	size_t first = pieces->first_row + piece * ROWS_A_PIECE;
	for (size_t index = first; index < SKID_MIN(first + ROWS_A_PIECE, pieces->end_row); index++)
		print_row(printer, row_with_prefetch(printer->report->table, index));
	printer->out.failed |= printer->cell.failed;
}

static unsigned threads_for(const struct printer *printer, const struct pieces *pieces)
{
	return pieces->end_row - pieces->first_row > ROWS_A_PIECE ? printer->report->names->threads : 1;
}

static void measure_columns(struct printer *printer, struct pieces *pieces)
{
	set_least_widths(printer);
	for (size_t i = 0; i < MOST_PIECES; i++) {
		pieces->printers[i].report = printer->report;
		pieces->printers[i].section = printer->section;
	}
	skid_parallel_for(threads_for(printer, pieces), MOST_PIECES, measure_piece, pieces);
	for (size_t column = 0; column < printer->report->table->columns->shown.count; column++) {
		for (size_t i = 0; i < MOST_PIECES; i++)
			printer->widths[column] = SKID_MAX(printer->widths[column], pieces->printers[i].widths[column]);
		for (size_t i = 0; i < MOST_PIECES; i++)
			pieces->printers[i].widths[column] = printer->widths[column];
	}
}

static struct skid_error *print_plain_rows(struct printer *printer, struct pieces *pieces, int fd)
{
	SKID_TRY(skid_buf_flush(&printer->out, fd, "standard output"));
	for (; pieces->first_row < pieces->end_row; pieces->first_row += MOST_PIECES * ROWS_A_PIECE) {
		skid_parallel_for(threads_for(printer, pieces), MOST_PIECES, print_piece, pieces);
		for (size_t i = 0; i < MOST_PIECES; i++)
			SKID_TRY(skid_buf_flush(&pieces->printers[i].out, fd, "standard output"));
	}
	return NULL;
}

static struct skid_error *print_rows_with_calls(struct printer *printer, struct pieces *pieces, int fd)
{
	for (size_t row = pieces->first_row; row < pieces->end_row; row++) {
		print_row(printer, row_with_prefetch(printer->report->table, row));
		if (printer->cell.failed || !skid_report_calls(&printer->out, printer->report, row))
			return skid_error_nomem();
		if (printer->out.size >= FLUSH_SIZE)
			SKID_TRY(skid_buf_flush(&printer->out, fd, "standard output"));
	}
	return NULL;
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
		SKID_AUTO(pieces)
		struct pieces pieces = { table->section_starts[i], .end_row = table->section_starts[i + 1] };
		measure_columns(&printer, &pieces);
		if (!report->style->quiet) {
			print_title(&printer);
			print_headings(&printer);
		}
		SKID_TRY((report->trees->count ? print_rows_with_calls : print_plain_rows)(&printer, &pieces, fd));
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
