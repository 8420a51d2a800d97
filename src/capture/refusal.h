/* refusal.h: why the kernel said no, and what would work. */
#pragma once

#include "capture/capture.h"

/** One failed perf_event_open(). */
struct skid_refusal {
	const struct skid_event *event;
	int errnum;
	int cpu;
	pid_t thread; /* -1 for all, 0 for this process. */
	bool attached; /* To a task that skid did not start. */
	bool grouped; /* Behind a leader that did open. */
	uint32_t kernel_attr_size; /* With E2BIG. */
	size_t descriptors_needed;
};

SKID_MUST_USE struct skid_error *skid_refusal_explain(struct skid_event_list *list, const struct skid_refusal *refusal);

SKID_MUST_USE struct skid_error *skid_refusal_explain_filter(struct skid_host *host, const struct skid_event *event,
							     int errnum);

/** For a ring of @size bytes that could not be mapped. Names the locked-memory limits if they are the cause. */
SKID_MUST_USE struct skid_error *skid_refusal_explain_ring(struct skid_host *host, size_t size, int errnum);

/** Gives @err the cause and remedy for a lack of access to the kernel's side of events. */
struct skid_error *skid_refusal_no_kernel_access(struct skid_host *host, struct skid_error *err);
