/* tagging.h: events whose hardware tags one instruction and says what happened to it. */
#pragma once

#include "event/event.h"

/* These append to a list of events in perf's grammar, if @pmu has the event. A @least_latency of 0 is its own. */
void skid_tagging_describe_loads(struct skid_buf *text, struct skid_pmu *pmu, uint64_t least_latency);
void skid_tagging_describe_stores(struct skid_buf *text, struct skid_pmu *pmu);

/** Appends the machine's best such events: IBS, ProfileMe, or PEBS loads and stores. Fails if it has none. */
SKID_MUST_USE struct skid_error *skid_tagging_add_best(struct skid_event_list *list);

/**
 * Has each IBS or ProfileMe event of @list record its payload. With @wanted, for --insn, so does each precise event;
 * periods are randomised, killed instructions are kept, and it is an error if no event can tag.
 */
SKID_MUST_USE struct skid_error *skid_tagging_choose_fields(struct skid_event_list *list, bool wanted);
