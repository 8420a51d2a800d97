#include <inttypes.h>

#include "base/parallel_text.h"
#include "render/report_rows.h"

enum {
	SHARE_WIDTH = 8,
	COUNT_WIDTH = 12,
	ROWS_A_JOB = 1024,
	TREES_A_JOB = 64,
};

struct printer {
	const struct skid_report *report;
	const struct skid_section *section;
	size_t first_row, end_row;
	size_t widths[SKID_MAX_COLUMNS];
	struct skid_buf out;
	struct skid_row_writer *writers; /* One a thread. */
};

static void printer_cleanup(struct printer *printer)
{
	skid_buf_cleanup(&printer->out);
	for (unsigned i = 0; printer->writers && i < printer->report->names->threads; i++)
		skid_row_writer_cleanup(&printer->writers[i]);
	free(printer->writers);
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

static void measure_some_rows(void *context, size_t job, unsigned worker)
{
	struct printer *printer = context;
	size_t first = printer->first_row + job * ROWS_A_JOB;
	for (size_t row = first; row < SKID_MIN(first + ROWS_A_JOB, printer->end_row); row++)
		skid_row_writer_measure(&printer->writers[worker], row);
}

static bool measure_columns(struct printer *printer, unsigned threads)
{
	set_least_widths(printer);
	for (unsigned i = 0; i < threads; i++) {
		if (!skid_row_writer_start(&printer->writers[i], printer->report, printer->section, printer->widths))
			return false;
	}
	size_t jobs = (printer->end_row - printer->first_row + ROWS_A_JOB - 1) / ROWS_A_JOB;
	skid_parallel_for(threads, jobs, measure_some_rows, printer);
	for (size_t column = 0; column < printer->report->table->columns->shown.count; column++) {
		for (unsigned i = 0; i < threads; i++)
			printer->widths[column] = SKID_MAX(printer->widths[column], printer->writers[i].widths[column]);
	}
	for (unsigned i = 0; i < threads; i++) {
		if (!skid_row_writer_start(&printer->writers[i], printer->report, printer->section, printer->widths))
			return false;
	}
	return true;
}

static void print_row(void *context, struct skid_buf *out, size_t index, unsigned worker)
{
	struct printer *printer = context;
	skid_row_writer_print(&printer->writers[worker], out, printer->first_row + index);
	if (printer->report->trees->count && !skid_report_calls(out, printer->report, printer->first_row + index))
		out->failed = true;
}

static struct skid_error *print_section(struct printer *printer, int fd)
{
	size_t count = printer->end_row - printer->first_row;
	unsigned threads = (unsigned)SKID_MIN(printer->report->names->threads, count / ROWS_A_JOB + 1);
	if (!measure_columns(printer, threads))
		return skid_error_nomem();
	if (!printer->report->style->quiet) {
		print_title(printer);
		print_headings(printer);
	}
	SKID_TRY(skid_buf_flush(&printer->out, fd, "standard output"));
	struct skid_parallel_text text = { printer, print_row, count,
					   printer->report->trees->count ? TREES_A_JOB : ROWS_A_JOB, threads };
	SKID_TRY(skid_parallel_text_write(&text, fd, "standard output"));
	skid_buf_puts(&printer->out, "\n\n");
	return NULL;
}

struct skid_error *skid_report_text(const struct skid_report *report, int fd)
{
	const struct skid_ranking *table = report->table;
	const struct skid_record_counts *counts = &table->describer->input->counts;
	SKID_AUTO(printer) struct printer printer = { .report = report };
	size_t size = report->names->threads * sizeof(*printer.writers);
	printer.writers = aligned_alloc(_Alignof(struct skid_row_writer), size);
	if (!printer.writers)
		return skid_error_nomem();
	memset(printer.writers, 0, size);
	if (!report->style->quiet)
		skid_buf_printf(&printer.out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", counts->lost_samples);
	for (size_t i = 0; i < table->sections->list.count; i++) {
		printer.section = &table->sections->list.items[i];
		if (!skid_section_whole(printer.section).samples)
			continue;
		printer.first_row = table->section_starts[i];
		printer.end_row = table->section_starts[i + 1];
		SKID_TRY(print_section(&printer, fd));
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
