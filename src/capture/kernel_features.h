/* kernel_features.h: which newer bits of perf_event_attr this kernel knows, learnt on a software event. */
#pragma once

#include "event/event.h"

/** Zero-initialise. Each feature is probed once, and only after an event that uses it was refused. */
struct skid_features {
	uint32_t probed, missing;
};

/** Clears the untyped bits of @event that the kernel lacks. Gives whether it cleared any. */
bool skid_features_drop_missing(struct skid_features *features, struct skid_event_list *list, struct skid_event *event);

/** The name of a feature that @event uses and the kernel lacks, or NULL. */
const char *skid_features_find_missing(struct skid_features *features, struct skid_host *host,
				       const struct skid_event *event);

/** Opens and closes @attr on this process, disabled and in user space only. Gives 0 or an errno. */
int skid_try_attr(struct skid_host *host, struct skid_attr attr);
