/* derived.h: the usual figure beside a count: GHz, instructions per cycle, a miss rate. */
#pragma once

#include "count/counts.h"

struct skid_figure {
	double value;
	const char *unit; /* NULL if there is no figure. */
	int decimals;
	bool percent;
};

struct skid_figure skid_derived_figure(const struct skid_counts *counts, size_t row, size_t unit);
