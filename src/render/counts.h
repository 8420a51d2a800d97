/* counts.h: a table of counts in the layouts of perf stat: text, separated values, or a JSON object a line. */
#pragma once

#include "count/metrics.h"

struct skid_counts_layout {
	const char *separator; /* For -x, or NULL. */
	bool json;
	bool big_numbers; /* Thousands are separated, in text. */
	bool metrics_only;
	const char *subject; /* What was counted, for the heading of a summary. */
	double interval_end; /* Seconds since the start; 0 for a summary. */
	bool interval_heading;
};

void skid_render_counts(struct skid_buf *out, const struct skid_counts *counts, const struct skid_metrics *metrics,
			const struct skid_counts_layout *layout);
