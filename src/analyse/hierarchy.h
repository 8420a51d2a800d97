/* hierarchy.h: a table for each sort key, whose rows divide those of the key before. */
#pragma once

#include "analyse/table.h"

struct skid_level {
	struct skid_columns columns; /* It has the keys of the levels above too, but does not show them. */
	struct skid_ranking table;
	/* The rows under row N of the level above are rows_by_parent[child_starts[N]...], in order. NULL at the top. */
	uint32_t *child_starts, *rows_by_parent;
};

/** Zero-initialise. */
struct skid_hierarchy {
	struct skid_level *levels;
	size_t count;
};

/** @whole is set up for skid_ranking_build(), without children. Only the last level gets its link_nodes. */
SKID_MUST_USE struct skid_error *skid_hierarchy_build(struct skid_hierarchy *hierarchy,
						      const struct skid_ranking *whole);
void skid_hierarchy_cleanup(struct skid_hierarchy *hierarchy);
