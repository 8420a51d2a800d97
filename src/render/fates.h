/* fates.h: the table of `skid report --insn`, as text or JSON. */
#pragma once

#include "analyse/fates.h"

struct skid_fate_style {
	bool json, quiet, full_paths;
};

SKID_MUST_USE struct skid_error *skid_fate_table_print(const struct skid_fate_table *table,
						       const struct skid_fate_style *style, int fd);
