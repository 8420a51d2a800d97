/*
 * kernel_pmu.h: events that a kernel keeps itself, as the PMU `persistent`. Each has a ring on every CPU, which all
 * readers share and none may write. Its samples hold a tracepoint's payload and nothing else.
 */
#pragma once

#include "bpf/persist_layout.h"
#include "event/event.h"

struct skid_kernel_event;

bool skid_kernel_pmu_has(struct skid_host *host, const char *name);
void skid_kernel_pmu_list(struct skid_host *host, struct skid_listing *out);

/** Opens @event, of that PMU, on every CPU. The host must outlive the result. */
SKID_MUST_USE struct skid_error *skid_kernel_event_open(struct skid_host *host, const struct skid_event *event,
							struct skid_kernel_event **out);
void skid_kernel_event_free(struct skid_kernel_event *event);

/** Describes it as an entry of one event. */
const struct skid_persist_about *skid_kernel_event_about(const struct skid_kernel_event *event);

/** Appends what is new, as skid_persist_ring_read() does, timed as of now. Gives the next record's number. */
uint64_t skid_kernel_event_read(struct skid_kernel_event *event, struct skid_buf *out);
