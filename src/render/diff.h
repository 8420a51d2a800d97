/* diff.h: a comparison of two recordings as text, as JSON, and as a page. */
#pragma once

#include "analyse/diff.h"
#include "render/view.h"

enum skid_diff_table {
	SKID_DIFF_COST,
	/* The rest are perf's. The first two compare shares of the whole. */
	SKID_DIFF_DELTA,
	SKID_DIFF_DELTA_ABS,
	SKID_DIFF_RATIO,
};

struct skid_diff_style {
	const char *paths[2];
	enum skid_diff_table table;
	double min_percent; /* Of either recording. A lighter row is shown only if its change is real. */
	size_t max_noise; /* How many rows that are within noise the table of costs shows. */
	bool baseline_only, by_binary, colour;
};

SKID_MUST_USE struct skid_error *skid_diff_text_write(const struct skid_diff *diff, const struct skid_diff_style *style,
						      struct skid_view_output *out);

SKID_MUST_USE struct skid_error *skid_diff_json_write(const struct skid_diff *diff, const struct skid_diff_style *style,
						      struct skid_view_output *out);

/** @stacks are the diff's. It may rename their lightest frames. */
SKID_MUST_USE __attribute__((nonnull)) struct skid_error *
skid_diff_page_write(struct skid_stacks *stacks, const struct skid_diff *diff, struct skid_view_output *out);

/** Appends "+12.5%", "new" or "gone". */
void skid_print_change(struct skid_buf *out, const struct skid_change *change);
