/* inventory.h: every event and metric that can be named on this machine. */
#pragma once

#include "event/event.h"
#include "event/vendor.h"

/** Its strings last for one visit. All but `name` and `kind` may be NULL. */
struct skid_inventory_entry {
	const char *name, *kind, *other_name, *description, *pmu, *topic, *encoding;
	bool is_metric;
};

struct skid_inventory_query {
	const char *word; /* A category (hw, sw, cache, pmu, tracepoint, metric...), a glob or a word; NULL for all. */
	const char *pmu; /* Only this PMU's events, or NULL. */
	const struct skid_metric *metrics;
	size_t metric_count;
	const struct skid_inventory_entry *persistent; /* Pinned entries, up to a zeroed one; or NULL. */
	void (*visit)(void *context, const struct skid_inventory_entry *entry);
	void *context;
};

/** Says in the list's notes if tracepoints cannot be read. */
SKID_MUST_USE struct skid_error *skid_inventory_walk(struct skid_event_list *list,
						     const struct skid_inventory_query *query);
