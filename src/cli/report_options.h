/* report_options.h: the flags of `skid report` and `skid mem report`. */
#pragma once

#include "analyse/analysis.h"
#include "cli/input_options.h"
#include "cli/memory_commands.h"
#include "cli/terminal.h"
#include "render/report.h"

/* Any change to these asks for perf's table rather than the overview. */
struct cli_table_settings {
	struct skid_columns_options columns;
	struct skid_ranking_options table;
	struct skid_report_style style;
	const char *parent;
	enum skid_grouping grouping;
	const char *view_option; /* The flag that chose columns.view. */
	bool stdio, json, stats, verbose, hierarchy, raw_trace;
	bool no_children, children_given, graph_given, order_given, threshold_given;
};

struct cli_report_settings {
	struct cli_input input;
	struct cli_table_settings layout;
	struct skid_selection_options filter;
	struct skid_memory_request types;
	bool wants_table, fates, memory;
	bool overview, tui;
	bool header, header_only, full_header;
	bool inline_frames, split_hybrid, relative, raw_names, nanoseconds, no_branches;
	unsigned max_frames, quantum_ms;
};

/** They fill a cli_report_settings. Only `skid mem report` has the first group, whose letters win. */
extern const struct cli_group cli_report_groups[];
extern const struct cli_missing_option cli_report_missing[];

/** The error for two flags that cannot both be honoured. */
struct skid_error *cli_report_conflict(const char *first, const char *second);
