/* resolve.h: the steps from a parsed event to attributes. Private to the event module. */
#pragma once

#include "event/catalog.h"
#include "event/event.h"
#include "event/syntax.h"

/** One call of skid_event_list_parse(), at one event of its text. */
struct skid_event_resolver {
	struct skid_event_list *list;
	const char *text;
	const struct skid_spec *spec;
	struct skid_word modifiers; /* The event's own, once they are told from its words. */
};

/* resolve.c */

/** Appends the events that resolver->spec stands for, without their modifiers. */
SKID_MUST_USE struct skid_error *skid_resolve(struct skid_event_resolver *resolver);

/** Appends one event on @pmu, named by the spec's text before its modifiers. */
SKID_MUST_USE struct skid_error *skid_resolver_add(struct skid_event_resolver *resolver, struct skid_pmu *pmu,
						   uint32_t type, uint64_t config, struct skid_event **out);

/** Takes the word after the first @count as the modifiers, if it is there. Any further word is an error. */
SKID_MUST_USE struct skid_error *skid_resolver_use_words(struct skid_event_resolver *resolver, size_t count);

/** Formats into the list's arena. NULL when out of memory. */
const char *skid_event_list_printf(struct skid_event_list *list, const char *format, ...) SKID_PRINTF(2);

/** Points @err at @word of the text. */
__attribute__((returns_nonnull)) static inline struct skid_error *
skid_resolver_blame(const struct skid_event_resolver *resolver, struct skid_word word, struct skid_error *err)
{
	return skid_error_at(err, resolver->text, word);
}

/* terms.c */

/** Applies @alias, if it is not NULL, and the spec's terms. Formats count only @with_formats. */
SKID_MUST_USE struct skid_error *skid_terms_apply(struct skid_event_resolver *resolver, struct skid_event *event,
						  const struct skid_alias *alias, bool with_formats);

/** Makes @event a generic hardware or cache event on its PMU. */
void skid_event_set_generic(struct skid_event_list *list, struct skid_event *event, uint32_t type, uint64_t config);

/** Reads rHEX or r0xHEX. */
bool skid_parse_raw(const char *text, uint64_t *config);

/* modifiers.c */

/** Whether @text has only modifier letters. */
bool skid_modifiers_plausible(const char *text);

/** Applies the event's modifiers and its group's. Call it once the event has its leader. */
SKID_MUST_USE struct skid_error *skid_modifiers_apply(struct skid_event_resolver *resolver, struct skid_event *event,
						      const struct skid_item *item);

/* group.c */

/** Splits the group that runs from @start to the list's end into one for each PMU that its wildcards chose. */
SKID_MUST_USE struct skid_error *skid_group_split_by_pmu(struct skid_event_list *list, size_t start);

/** Puts each top-down event from @start on under a `slots` leader, where its PMU demands that. */
SKID_MUST_USE struct skid_error *skid_group_topdown(struct skid_event_list *list, size_t start);

/* tracepoint.c and probe.c */

/** Appends the tracepoints that match. If none does, gives the error in *@miss instead. */
SKID_MUST_USE struct skid_error *skid_resolve_tracepoints(struct skid_event_resolver *resolver,
							  struct skid_error **miss);
SKID_MUST_USE struct skid_error *skid_resolve_uprobe(struct skid_event_resolver *resolver);
SKID_MUST_USE struct skid_error *skid_resolve_kprobe(struct skid_event_resolver *resolver);
