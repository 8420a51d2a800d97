/* filter.h: --filter for a persistent entry. The kernel's own filters do not apply to programs, so ours does it all. */
#pragma once

#include "bpf/persist.h"
#include "decode/tracepoints.h"
#include "event/event.h"

/** Puts @event's filter into @setup. With a @format, the tracepoint's fields are terms too, and come first. */
SKID_MUST_USE struct skid_error *skid_persist_filter_compile(struct skid_host *host, const struct skid_event *event,
							     const struct skid_trace_format *format,
							     struct skid_persist_setup *setup);

static inline uint8_t skid_persist_place_of(const struct skid_trace_field *field)
{
	return field->relative ? SKID_PLACE_RELATIVE : field->dynamic ? SKID_PLACE_DYNAMIC : SKID_PLACE_FIXED;
}
