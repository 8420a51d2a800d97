#include "render/report_section.h"

#include <inttypes.h>

enum {
	SHARE_WIDTH = 8,
	COUNT_WIDTH = 12,
	ROWS_A_JOB = 1024,
};

void skid_section_layout_cleanup(struct skid_section_layout *layout)
{
	for (unsigned i = 0; layout->writers && i < layout->report.names->threads; i++)
		skid_row_writer_cleanup(&layout->writers[i]);
	free(layout->writers);
}

const char *skid_column_heading(const struct skid_ranking *table, const struct skid_column *column)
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

static void set_least_widths(struct skid_section_layout *layout)
{
	const struct skid_ranking *table = layout->report.table;
	for (size_t i = 0; i < table->columns->shown.count; i++) {
		const struct skid_column *column = &table->columns->shown.items[i];
		size_t asked = layout->report.style->widths[i], width = strlen(skid_column_heading(table, column));
		if (column->metric) {
			size_t usual = SKID_MAX(width, (size_t)(column->metric->is_share ? SHARE_WIDTH : COUNT_WIDTH));
			layout->widths[i] = (asked ?: usual) * layout->section->series_count;
			continue;
		}
		layout->widths[i] = asked ?: SKID_MAX(width, column->key->min_width);
	}
}

void skid_section_layout_title(const struct skid_section_layout *layout, struct skid_buf *out)
{
	struct skid_weight whole = skid_section_whole(layout->section);
	const char *unit = " KMG";
	for (; whole.samples > 1000 && unit[1]; unit++)
		whole.samples /= 1000;
	skid_buf_printf(out, "# Samples: %" PRIu64 "%c of event%s '", whole.samples, *unit,
			layout->section->series_count > 1 ? "s" : "");
	skid_buf_name(out, layout->section->name);
	skid_buf_printf(out, "'\n# %s: %" PRIu64 "\n#\n# ",
			layout->report.table->columns->memory ? "Total weight " : "Event count (approx.)",
			whole.period);
}

static void measure_some_rows(void *context, size_t job, unsigned worker)
{
	struct skid_section_layout *layout = context;
	size_t first = layout->first_row + job * ROWS_A_JOB;
	for (size_t row = first; row < SKID_MIN(first + ROWS_A_JOB, layout->end_row); row++)
		skid_row_writer_measure(&layout->writers[worker], row);
}

static bool start_writers(struct skid_section_layout *layout)
{
	size_t size = layout->report.names->threads * sizeof(*layout->writers);
	if (!layout->writers && (layout->writers = aligned_alloc(_Alignof(struct skid_row_writer), size)))
		memset(layout->writers, 0, size);
	for (unsigned i = 0; layout->writers && i < layout->threads; i++) {
		layout->writers[i].nesting = layout->nesting;
		if (!skid_row_writer_start(&layout->writers[i], &layout->report, layout->section, layout->widths))
			return false;
	}
	return layout->writers;
}

bool skid_section_layout_fit(struct skid_section_layout *layout, size_t index)
{
	const struct skid_ranking *table = layout->report.table;
	layout->section = &table->sections->list.items[index];
	layout->first_row = table->section_starts[index];
	layout->end_row = table->section_starts[index + 1];
	size_t jobs = (layout->end_row - layout->first_row) / ROWS_A_JOB + 1;
	layout->threads = (unsigned)SKID_MIN(layout->report.names->threads, jobs);
	set_least_widths(layout);
	if (!start_writers(layout))
		return false;
	skid_parallel_for(layout->threads, jobs, measure_some_rows, layout);
	for (size_t column = 0; column < table->columns->shown.count; column++) {
		for (unsigned i = 0; i < layout->threads; i++)
			layout->widths[column] = SKID_MAX(layout->widths[column], layout->writers[i].widths[column]);
	}
	return start_writers(layout);
}

void skid_section_layout_print(struct skid_section_layout *layout, struct skid_buf *out, size_t index, unsigned worker)
{
	skid_row_writer_print(&layout->writers[worker], out, index);
	if (layout->report.trees->count && !skid_report_calls(out, &layout->report, index))
		out->failed = true;
}

void skid_report_preamble(const struct skid_report *report, struct skid_buf *out)
{
	if (!report->style->quiet)
		skid_buf_printf(out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
				report->table->describer->input->counts.lost_samples);
}
