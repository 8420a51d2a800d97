/* columns.h: what a table shows and how it is ordered, from perf's --sort and --fields. */
#pragma once

#include "analyse/describer.h"

enum {
	SKID_WEIGHT_PARTS = 3
};

/** What few columns read of a row's own samples. */
struct skid_cell_parts {
	uint64_t kernel, guest_kernel, guest_user; /* Of the period. */
	uint64_t weights[SKID_WEIGHT_PARTS]; /* Sums, if a column shows their mean. */
};

/** The weights of one row in one series. */
struct skid_cell {
	struct skid_weight self;
	struct skid_weight total; /* With callees; a sample counts once, however often the row is in its stack. */
	struct skid_cell_parts parts[]; /* One, if a metric of the table `reads_parts`. */
};

/** A column of figures. Rows with more come first. */
struct skid_quantity {
	const char *name, *heading;
	uint64_t (*of)(const struct skid_cell *cell);
	unsigned weight_part; /* From 1, if it reads one of a cell's weights. */
	bool is_share; /* Shown as a percentage of the whole period. */
	bool reads_parts;
};

/** One of the two is set. */
struct skid_column {
	const struct skid_quantity *metric;
	const struct skid_key *key;
};

enum {
	SKID_MAX_COLUMNS = 128
};

struct skid_column_list {
	struct skid_column items[SKID_MAX_COLUMNS];
	size_t count;
};

struct skid_columns_options {
	const char *sort, *fields; /* As typed, or NULL. A leading '+' adds to the default. */
	enum skid_view view;
	bool memory; /* As in `perf mem report`: a sample's period is its latency, or else 1. */
	bool children, samples, period, cpu_modes, parent;
	bool needs_parent; /* Rows are hidden by it. */
	bool one_comm, one_binary, one_function; /* The selection leaves one, so its column says nothing. */
};

/** Zero-initialise. */
struct skid_columns {
	struct skid_column_list shown, order;
	const struct skid_key *keys[SKID_MAX_COLUMNS]; /* Each key of the two lists, once. */
	bool shares_level[SKID_MAX_COLUMNS]; /* By key: it was in braces with the one before. */
	size_t key_count;
	const struct skid_key *summed[SKID_WEIGHT_PARTS]; /* What fills the weights of cells. Any may be NULL. */
	bool memory;
	enum skid_view view;
	struct skid_arena arena;
};

SKID_MUST_USE struct skid_error *skid_columns_parse(struct skid_columns *columns,
						    const struct skid_columns_options *options,
						    struct skid_describer *describer);
void skid_columns_cleanup(struct skid_columns *columns);

/** Whether the key or metric of this name is in @list. */
bool skid_columns_have(const struct skid_column_list *list, const char *name);

/** Visits every sort key and metric that any recording may have. */
void skid_columns_each_name(void (*visit)(void *context, const char *name, const char *help), void *context);
