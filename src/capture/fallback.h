/* fallback.h: opening one event for the first time, changing only what the user left open. Private to capture. */
#pragma once

#include "capture/kernel_features.h"

/** Where an event is opened: the arguments of perf_event_open() beside the attributes. */
struct skid_site {
	pid_t pid; /* Or a cgroup's descriptor, with PERF_FLAG_PID_CGROUP. */
	int cpu, group_fd;
	unsigned long flags;
};

struct skid_opener {
	struct skid_event_list *list;
	bool sampling;
	struct skid_features features;
	uint32_t kernel_attr_size; /* From the latest E2BIG. */
	size_t probes_defined;
	bool descriptors_raised;
};

/** Opens @event as it is. Gives a descriptor or a negative errno. */
int skid_open_exactly(struct skid_opener *opener, struct skid_event *event, const struct skid_site *site);

/** The same with fallbacks. If all fail, the event and the errno are those that explain the refusal best. */
int skid_open_with_fallbacks(struct skid_opener *opener, struct skid_event *event, const struct skid_site *site);
