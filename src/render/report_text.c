#include <inttypes.h>

#include "base/parallel_text.h"
#include "render/report_section.h"

enum {
	ROWS_A_JOB = 1024,
	TREES_A_JOB = 64,
};

static void print_headings(const struct skid_section_layout *layout, struct skid_buf *out)
{
	const struct skid_ranking *table = layout->report.table;
	const struct skid_column_list *columns = &table->columns->shown;
	const char *separator = layout->report.style->separator;
	for (size_t i = 0; i < columns->count; i++) {
		const struct skid_column *column = &columns->items[i];
		int width = (int)layout->widths[i];
		skid_buf_printf(out, "%s%*.*s", i ? separator ?: "  " : "",
				column->metric || column->key->right_aligned ? width : -width, width,
				skid_column_heading(table, column));
	}
	for (size_t i = 0; !separator && i < columns->count; i++) {
		skid_buf_puts(out, i ? "  " : "\n# ");
		skid_buf_fill(out, '.', layout->widths[i]);
	}
	skid_buf_puts(out, separator ? "\n" : "\n#\n");
}

static void print_row(void *context, struct skid_buf *out, size_t index, unsigned worker)
{
	struct skid_section_layout *layout = context;
	skid_section_layout_print(layout, out, layout->first_row + index, worker);
}

struct skid_error *skid_report_text(const struct skid_report *report, int fd)
{
	SKID_AUTO(skid_section_layout) struct skid_section_layout layout = { .report = *report };
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_report_preamble(report, &out);
	for (size_t i = 0; i < report->table->sections->list.count; i++) {
		if (!skid_section_whole(&report->table->sections->list.items[i]).samples)
			continue;
		if (!skid_section_layout_fit(&layout, i))
			return skid_error_nomem();
		if (!report->style->quiet) {
			skid_section_layout_title(&layout, &out);
			print_headings(&layout, &out);
		}
		SKID_TRY(skid_buf_flush(&out, fd, "standard output"));
		struct skid_parallel_text text = { &layout, print_row, layout.end_row - layout.first_row,
						   report->trees->count ? TREES_A_JOB : ROWS_A_JOB, layout.threads };
		SKID_TRY(skid_parallel_text_write(&text, fd, "standard output"));
		skid_buf_puts(&out, "\n\n");
	}
	return skid_buf_flush(&out, fd, "standard output");
}

void skid_report_stats(struct skid_buf *out, const struct skid_input *input, const struct skid_sample_counts *samples)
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
	for (size_t event = 0; event < samples->by_event.count; event++) {
		if (samples->by_event.items[event]) {
			skid_buf_name(out, input->header->events.items[event]->name);
			skid_buf_printf(out, " stats:\n%20s events: %10" PRIu64 "\n", "SAMPLE",
					samples->by_event.items[event]);
		}
	}
	const struct skid_record_counts *counts = &input->counts;
	skid_buf_printf(out, "\nsamples: kept %" PRIu64 ", filtered %" PRIu64 ", lost %" PRIu64 "\n",
			by_type[PERF_RECORD_SAMPLE] - SKID_MIN(input->filtered_on_reading, by_type[PERF_RECORD_SAMPLE]),
			counts->filtered_samples + input->filtered_on_reading,
			SKID_MAX(counts->lost_in_ring, counts->lost_samples));
}
