/* overview.h: one screen for each event: who ran, the hot functions, and the call paths that lead to them. */
#pragma once

#include "analyse/analysis.h"

struct skid_overview_style {
	size_t width;
	bool colour, unicode;
};

/** @analysis must have the key "comm", and no groups. Widths of characters follow the current locale. */
SKID_MUST_USE struct skid_error *skid_overview_print(struct skid_buf *out, struct skid_analysis *analysis,
						     const struct skid_overview_style *style);
