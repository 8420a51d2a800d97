/* traits.h: what each kind of PMU demands and refuses, known before anything is opened. */
#pragma once

#include "event/event.h"

/** What exclude_guest must be when neither G nor H was typed. */
enum skid_guest_default {
	SKID_GUEST_INCLUDED,
	SKID_GUEST_EXCLUDED_IF_PRECISE,
	SKID_GUEST_EXCLUDED,
};

enum skid_rule_kind {
	SKID_RULE_PLAIN,
	SKID_RULE_GUESTS, /* About G and H. It has no hint: that is built from the event's modifiers. */
	SKID_RULE_MODES, /* About u, k and h, which a lack of permission may have forced. */
	SKID_RULE_GUESS, /* The likeliest cause, if no other is found. */
};

/** One request that a kind of PMU refuses. Rules explain a refusal; they never prevent an attempt. */
struct skid_rule {
	long errnum;
	bool (*broken_by)(const struct skid_event *event);
	const char *cause, *hint;
	enum skid_rule_kind kind;
};

struct skid_traits {
	const char *name;
	bool (*recognises)(const struct skid_pmu *pmu); /* From sysfs alone. NULL in the row for unknown PMUs. */
	enum skid_guest_default guest_default;
	const char *guest_reason;
	unsigned max_precise; /* caps/max_precise overrides it if `precise_cap`. */
	bool precise_cap;
	bool follows_tasks; /* Even with a cpumask file. */
	bool slots_lead_topdown; /* Its topdown-* events open only in a group that `slots` leads. */
	const struct skid_rule *rules; /* Ends with a zeroed row; may be NULL. */
};

const struct skid_traits *skid_traits_recognise(const struct skid_pmu *pmu);

/** Those of the PMU that will serve @event: IBS for AMD's cycles:p. */
const struct skid_traits *skid_traits_of(const struct skid_event *event);

/** The highest precise_ip that sysfs allows @event. */
unsigned skid_traits_max_precise(const struct skid_event *event);

/** Sets or clears exclude_guest for the event's PMU and precision, unless G or H was typed. */
void skid_traits_choose_guest(struct skid_event_list *list, struct skid_event *event);

/** The first rule for @errnum that @event breaks, or NULL. */
const struct skid_rule *skid_traits_broken_rule(const struct skid_event *event, int errnum);

static inline bool skid_event_guest_typed(const struct skid_event *event)
{
	return event->typed.flags & (SKID_ATTR_EXCLUDE_GUEST | SKID_ATTR_EXCLUDE_HOST);
}
