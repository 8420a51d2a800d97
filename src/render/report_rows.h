/* report_rows.h: one thread's means to measure and print the rows of perf's table. Zero-initialise. */
#pragma once

#include "render/report.h"

struct skid_nesting {
	bool is_nested; /* The rows are a level of a hierarchy, where no key starts with spaces. */
	size_t key_indent; /* Extra spaces before the first key. */
};

struct skid_row_writer {
	_Alignas(64) const struct skid_report *report; /* Threads share no cache line. */
	const struct skid_section *section;
	size_t widths[SKID_MAX_COLUMNS];
	struct skid_column_plan {
		struct skid_column column;
		size_t value; /* For a sample key, its position among those. */
		bool ends_alike; /* From here on, the columns are just the remaining sample values. */
	} plans[SKID_MAX_COLUMNS];
	size_t column_count;
	struct skid_nesting nesting; /* For the caller to set. */
	struct skid_known_text *known;
	struct skid_buf text;
};

/** Call it before measuring a section, with the least widths, and again before printing. False when out of memory. */
bool skid_row_writer_start(struct skid_row_writer *writer, const struct skid_report *report,
			   const struct skid_section *section, const size_t *widths);
void skid_row_writer_cleanup(struct skid_row_writer *writer);

/** Widens each column of keys that has no width in the style, to fit the row at @index. */
void skid_row_writer_measure(struct skid_row_writer *writer, size_t index);

/** Appends its line. */
void skid_row_writer_print(struct skid_row_writer *writer, struct skid_buf *out, size_t index);
