/* fates.h: what happened to the sampled instructions of a recording, summed by place. */
#pragma once

#include "analyse/keys.h"
#include "base/rows.h"
#include "decode/fate.h"

enum {
	SKID_MAX_FATE_KEYS = 8
};

struct skid_fate_row {
	uint32_t event; /* Its index in the header. */
	const struct skid_location *location; /* One of those that it sums. */
	uint64_t address; /* The lowest at which it ran; by function, that of the function's start. */
	uint64_t period;
	struct skid_fate_part *parts;
};

struct skid_fate_section {
	const struct skid_recorded_event *event;
	enum skid_fate_source source;
	uint64_t period;
	struct skid_fate_totals totals;
	const struct skid_fate_row *rows; /* Heaviest first. */
	size_t row_count;
};

/** Quickest when rows are asked for in order. Safe from any thread. */
struct skid_fate_totals skid_fate_row_totals(const struct skid_fate_section *section, size_t index);

struct skid_fate_table_options {
	const char *sort; /* Keys of places; NULL for instructions. */
	double min_percent;
	enum skid_name_style name_style;
};

/** Zero-initialise. */
struct skid_fate_table {
	const struct skid_key *keys[SKID_MAX_FATE_KEYS];
	size_t key_count;
	SKID_VEC(struct skid_fate_section) sections; /* One for each event that told a fate. */
	struct skid_names names;
	struct skid_error *damage; /* Of a corrupt file, to be taken and reported after what precedes it is shown. */

	struct skid_profile *profile; /* It has locations, and no stacks. */
	SKID_VEC(struct skid_fate_row) rows;
	SKID_VEC(struct skid_rows) parts; /* From each thread. */
	SKID_VEC(struct skid_arena) arenas;
};

/** Runs @input, which must outlive the table. Fails if no event of the recording can tell a fate. */
SKID_MUST_USE struct skid_error *skid_fate_table_build(struct skid_fate_table *table, struct skid_input *input,
						       const struct skid_fate_table_options *options,
						       struct skid_notes *notes);
void skid_fate_table_cleanup(struct skid_fate_table *table);
