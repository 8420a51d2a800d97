/* report_section.h: what perf's flat and hierarchical tables share. */
#pragma once

#include "render/report_rows.h"

/** Lays out one section of a table at a time. Set the first two and zero the rest. */
struct skid_section_layout {
	struct skid_report report;
	struct skid_nesting nesting;

	const struct skid_section *section;
	size_t first_row, end_row;
	size_t widths[SKID_MAX_COLUMNS];
	unsigned threads; /* How many writers are ready. */
	struct skid_row_writer *writers;
};

/** Fits the columns to the section at @index. False when out of memory. */
SKID_MUST_USE bool skid_section_layout_fit(struct skid_section_layout *layout, size_t index);
void skid_section_layout_cleanup(struct skid_section_layout *layout);

/** Appends the row at @index in the table, and its call tree. */
void skid_section_layout_print(struct skid_section_layout *layout, struct skid_buf *out, size_t index, unsigned worker);

/** Appends the lines that name the section, up to where its headings start. */
void skid_section_layout_title(const struct skid_section_layout *layout, struct skid_buf *out);

const char *skid_column_heading(const struct skid_ranking *table, const struct skid_column *column);

/** Appends the lines before the first section. */
void skid_report_preamble(const struct skid_report *report, struct skid_buf *out);
