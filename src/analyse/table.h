/* table.h: a ranking, which is a profile summed into rows, one for each combination of key values, in order. */
#pragma once

#include "analyse/columns.h"
#include "analyse/sections.h"

/** Nodes in preorder, linked through one of the table's arrays. SKID_NO_ID ends the list. */
struct skid_node_list {
	uint32_t first, last;
};

struct skid_row {
	uint32_t section;
	uint32_t values; /* An index in the table's. */
	uint32_t location; /* One of those that it sums. */
	uint32_t source; /* Likewise, for the start of a branch or block. */
	uint32_t cells; /* The first of its own in the table's; it has one for each series of its section. */
	uint32_t depth; /* Of its outermost frame in any stack. */
};

/** For the section's first series: where a row's own samples end, and, with children, all its frames. */
struct skid_row_nodes {
	struct skid_node_list stacks, frames;
	uint32_t counted_until; /* Used while summing. */
};

struct skid_ranking_options {
	bool children; /* Callers get rows too. */
	bool link_nodes; /* Fill in the rows' lists, which call trees need. */
	bool without_depth; /* Faster, but callers no longer come before callees of the same weight. */
	bool hide_unresolved, hide_other_parent;
	double min_percent;
	unsigned first_series; /* The one that orders the rows of a group. */
};

/** Set the first group of fields, whose objects must outlive the table, and zero the rest. */
struct skid_ranking {
	const struct skid_profile *profile;
	const struct skid_describer *describer;
	const struct skid_sections *sections;
	const struct skid_columns *columns;
	struct skid_ranking_options options;

	SKID_VEC(struct skid_row) rows; /* Those that are shown, section by section. */
	size_t *section_starts; /* Indices in `rows`; one more ends the last section. */
	SKID_VEC(uint64_t) cell_words;
	size_t words_a_cell;
	const struct skid_interned *values; /* Of the sample keys, in the columns' order, as description.h has them. */
	struct skid_intern own_values; /* Holds them, unless the profile's descriptions serve. */
	SKID_VEC(struct skid_row_nodes) row_nodes; /* By a row's `cells`; only with children or link_nodes. */
	uint32_t *next_frame; /* By node. */
	uint32_t *next_stack; /* By a node's stacks_before. */
};

SKID_MUST_USE struct skid_error *skid_ranking_build(struct skid_ranking *table);
void skid_ranking_cleanup(struct skid_ranking *table);

static inline const struct skid_cell *skid_row_cell(const struct skid_ranking *table, const struct skid_row *row,
						    size_t series)
{
	return (const struct skid_cell *)&table->cell_words.items[(row->cells + series) * table->words_a_cell];
}

static inline const struct skid_row_nodes *skid_row_nodes(const struct skid_ranking *table, const struct skid_row *row)
{
	return &table->row_nodes.items[row->cells];
}

static inline const struct skid_location *skid_row_location(const struct skid_ranking *table,
							    const struct skid_row *row)
{
	return &table->profile->locations.items[row->location];
}

/** The location that @key describes. */
static inline const struct skid_location *skid_row_key_location(const struct skid_ranking *table,
								const struct skid_row *row, const struct skid_key *key)
{
	return &table->profile->locations.items[key->at_source ? row->source : row->location];
}

/** What the row's call tree divides: its total with children, else its own samples. */
static inline struct skid_weight skid_row_weight(const struct skid_ranking *table, const struct skid_row *row)
{
	return table->options.children ? skid_row_cell(table, row, 0)->total : skid_row_cell(table, row, 0)->self;
}

/** @key must be one of the table's. */
struct skid_value skid_row_value(const struct skid_ranking *table, const struct skid_row *row,
				 const struct skid_key *key);

/** Announces each function that the rows show. */
void skid_ranking_want_names(const struct skid_ranking *table, struct skid_names *names);

/** Makes @output, whose value is set, ready for @key's printer. */
SKID_INLINE void skid_row_output(const struct skid_ranking *table, const struct skid_row *row,
				 const struct skid_key *key, struct skid_key_output *output)
{
	output->location = skid_row_key_location(table, row, key);
	output->describer = table->describer;
	output->samples = key->is_sum ? skid_row_cell(table, row, 0)->self.samples : 0;
}

/** Appends what @key shows for @row. */
void skid_row_print_key(struct skid_buf *out, const struct skid_ranking *table, const struct skid_row *row,
			const struct skid_key *key, const struct skid_names *names, bool full_paths);
