/* metrics.h: chosen metrics, bound to the events that they need. */
#pragma once

#include "count/counts.h"
#include "count/expression.h"
#include "event/vendor.h"

struct skid_chosen_metric {
	const struct skid_metric *metric;
	struct skid_expression *expression;
};

/** Zero-initialise. */
struct skid_metrics {
	SKID_VEC(struct skid_chosen_metric) chosen;
	struct skid_map logical_of_text; /* So that metrics share events. */
	struct skid_arena arena;
};

/** The vendor's metrics; without any, level 1 of top-down where the PMU computes it. */
SKID_MUST_USE struct skid_error *skid_metrics_known(struct skid_catalog *catalog, const struct skid_metric **out,
						    size_t *count);

/** @names lists metrics and groups of them. Appends their events to @list. */
SKID_MUST_USE struct skid_error *skid_metrics_choose(struct skid_metrics *metrics, struct skid_event_list *list,
						     const char *names, bool system_wide);
void skid_metrics_cleanup(struct skid_metrics *metrics);

/** In the metric's unit; NAN if a count is missing. */
double skid_metric_value(const struct skid_chosen_metric *chosen, const struct skid_counts *counts, size_t unit);
