#include "api/events.h"

struct skid_error *skid_events_new(struct skid_events **out)
{
	SKID_AUTO(skid_events) struct skid_events *events = calloc(1, sizeof(*events));
	if (!events)
		return skid_error_nomem();
	skid_host_init(&events->host);
	events->host.keeps_limits = true;
	SKID_TRY(skid_event_list_new(&events->host, NULL, &events->list));
	*out = SKID_TAKE(events);
	return NULL;
}

struct skid_error *skid_events_parse(const char *text, struct skid_events **out)
{
	SKID_IN_C_LOCALE();
	SKID_TRY(skid_check_given(text, "events"));
	SKID_AUTO(skid_events) struct skid_events *events = NULL;
	struct skid_error *err = skid_events_new(&events);
	if (!events)
		return err;
	SKID_TRY(skid_event_list_parse(events->list, text));
	*out = SKID_TAKE(events);
	return NULL;
}

size_t skid_events_count(const struct skid_events *events)
{
	return events->list->events.count;
}

const char *skid_events_name(const struct skid_events *events, size_t index)
{
	return index < skid_events_count(events) ? events->list->events.items[index]->name : NULL;
}

struct skid_error *skid_events_attr(const struct skid_events *events, size_t index, struct perf_event_attr *attr,
				    size_t size)
{
	if (index >= skid_events_count(events))
		return skid_error_new("there is no event %zu among %zu", index, skid_events_count(events));
	const struct skid_event *event = events->list->events.items[index];
	if (event->tool || event->probe || event->unavailable)
		return skid_error_cause(skid_error_new("no attr alone stands for '%s'", event->name), "%s",
					event->unavailable
						?: event->tool ? "skid stat computes it"
							       : "it is a probe");
	struct skid_attr own = event->attr;
	own.size = skid_attr_smallest_size(&own);
	if (size < own.size)
		return skid_error_new("'%s' needs an attr of %u bytes, not %zu", event->name, own.size, size);
	memset(attr, 0, size);
	memcpy(attr, &own, own.size);
	return NULL;
}

void skid_events_free(struct skid_events *events)
{
	if (!events)
		return;
	skid_event_list_free(events->list);
	skid_host_cleanup(&events->host);
	free(events);
}
