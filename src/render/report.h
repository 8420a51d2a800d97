/* report.h: a table and its call trees as perf's text or as JSON. */
#pragma once

#include "analyse/calls.h"
#include "analyse/hierarchy.h"
#include "analyse/sample_counts.h"

enum skid_graph_style {
	SKID_GRAPH_NONE,
	SKID_GRAPH_ABSOLUTE,
	SKID_GRAPH_FRACTAL,
	SKID_GRAPH_FLAT,
	SKID_GRAPH_FOLDED,
};

enum skid_graph_value {
	SKID_GRAPH_PERCENT,
	SKID_GRAPH_PERIOD,
	SKID_GRAPH_COUNT,
};

struct skid_report_style {
	enum skid_graph_style graph;
	enum skid_graph_value value;
	struct skid_calls_options calls;
	unsigned max_branches; /* Under one call; 0 for all. */
	const char *separator; /* NULL for aligned columns. */
	unsigned widths[SKID_MAX_COLUMNS]; /* 0 fits the content. */
	bool quiet, full_paths;
};

struct skid_report {
	const struct skid_ranking *table;
	const struct skid_call_trees *trees; /* Empty with SKID_GRAPH_NONE. */
	const struct skid_names *names;
	const struct skid_report_style *style;
};

SKID_MUST_USE struct skid_error *skid_report_text(const struct skid_report *report, int fd);
SKID_MUST_USE struct skid_error *skid_report_json(const struct skid_report *report, int fd);
/** The report's table is the last level of @hierarchy. */
SKID_MUST_USE struct skid_error *skid_report_hierarchy(const struct skid_report *report,
						       const struct skid_hierarchy *hierarchy, int fd);

/** Appends the call tree of one row. False when out of memory. */
bool skid_report_calls(struct skid_buf *out, const struct skid_report *report, size_t row);

/** Appends perf's `--stats`. */
void skid_report_stats(struct skid_buf *out, const struct skid_input *input, const struct skid_sample_counts *samples);
