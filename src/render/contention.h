/* contention.h: the output of `skid c2c report`. */
#pragma once

#include "analyse/contention.h"

struct skid_contention_style {
	bool json, only_totals, no_source;
	enum skid_name_style names;
};

SKID_MUST_USE struct skid_error *skid_contention_print(const struct skid_contention *contention,
						       struct skid_symbolizer *symbolizer,
						       const struct skid_contention_style *style, int fd);
