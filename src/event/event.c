#include "event/event.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "event/field.h"
#include "event/probe_definition.h"
#include "event/resolve.h"
#include "event/traits.h"

struct skid_error *skid_event_list_new(struct skid_host *host, const char *vendor_folder, struct skid_event_list **out)
{
	SKID_AUTO(skid_event_list) struct skid_event_list *list = calloc(1, sizeof(*list));
	if (!list)
		return skid_error_nomem();
	list->host = host;
	SKID_TRY(skid_catalog_new(host, vendor_folder, &list->catalog));
	*out = SKID_TAKE(list);
	return NULL;
}

void skid_event_list_free(struct skid_event_list *list)
{
	if (!list)
		return;
	SKID_VEC_EACH(event, &list->events) {
		skid_error_free((*event)->refusal);
		if ((*event)->probe && (*event)->tracepoint)
			skid_probe_remove(list->host, *event);
	}
	SKID_VEC_FREE(&list->events);
	skid_notes_cleanup(&list->notes);
	skid_catalog_free(list->catalog);
	skid_arena_cleanup(&list->arena);
	free(list);
}

const char *skid_event_list_printf(struct skid_event_list *list, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text;
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return NULL;
	const char *copy = skid_arena_copy(&list->arena, text, length);
	free(text);
	return copy;
}

static const char *with_modifiers(struct skid_event_list *list, const char *stem, const char *modifiers)
{
	return skid_event_list_printf(list, "%s%s%s", stem, !*modifiers || skid_ends_with(stem, "/") ? "" : ":",
				      modifiers);
}

struct skid_error *skid_event_rename(struct skid_event_list *list, struct skid_event *event)
{
	if (!event->stem || !event->modifiers)
		return skid_error_nomem();
	if (event->named)
		return NULL;
	event->logical_name = with_modifiers(list, event->stem, event->modifiers);
	event->name = event->pmu_stem ? with_modifiers(list, event->pmu_stem, event->modifiers) : event->logical_name;
	return event->name && event->logical_name ? NULL : skid_error_nomem();
}

static struct skid_error *add_item(struct skid_event_list *list, const char *text, const struct skid_item *item)
{
	size_t start = list->events.count;
	for (const struct skid_spec *spec = item->members; spec; spec = spec->next) {
		struct skid_event_resolver resolver = { .list = list, .text = text, .spec = spec };
		size_t first = list->events.count;
		list->logical_count++;
		SKID_TRY(skid_resolve(&resolver));
		for (size_t i = first; i < list->events.count; i++) {
			struct skid_event *event = list->events.items[i];
			event->leader = item->braced ? list->events.items[start] : event;
			if (item->name.text && !(event->group_name = skid_arena_strdup(&list->arena, item->name.text)))
				return skid_error_nomem();
			SKID_TRY(skid_modifiers_apply(&resolver, event, item));
			skid_traits_choose_guest(list, event);
			SKID_TRY(skid_event_rename(list, event));
		}
	}
	return item->braced ? skid_group_split_by_pmu(list, start) : NULL;
}

static struct skid_error *add_items(struct skid_event_list *list, const char *text)
{
	if (strlen(text) > SKID_MAX_EVENT_TEXT)
		return skid_error_new("the list of events is longer than %d bytes", SKID_MAX_EVENT_TEXT);
	SKID_AUTO(skid_arena) struct skid_arena syntax = { 0 };
	struct skid_item *items;
	size_t start = list->events.count;
	SKID_TRY(skid_syntax_parse(text, &syntax, &items));
	for (const struct skid_item *item = items; item; item = item->next)
		SKID_TRY(add_item(list, text, item));
	return skid_group_topdown(list, start);
}

struct skid_error *skid_event_list_parse(struct skid_event_list *list, const char *text)
{
	list->last_parse_start = list->events.count;
	struct skid_error *err = add_items(list, text);
	if (err)
		list->events.count = list->last_parse_start;
	return err;
}

struct skid_error *skid_event_list_add_implicit(struct skid_event_list *list, const char *text)
{
	SKID_TRY(skid_event_list_parse(list, text));
	for (size_t i = list->last_parse_start; i < list->events.count; i++)
		list->events.items[i]->implicit = true;
	return NULL;
}

struct skid_error *skid_event_list_filter(struct skid_event_list *list, const char *filter)
{
	if (list->last_parse_start == list->events.count)
		return skid_error_hint(skid_error_new("--filter follows no event"),
				       "put it after the -e that it is for");
	for (size_t i = list->last_parse_start; i < list->events.count; i++) {
		struct skid_event *event = list->events.items[i];
		event->filter = event->filter ? skid_event_list_printf(list, "(%s) && (%s)", event->filter, filter)
					      : skid_arena_strdup(&list->arena, filter);
		if (!event->filter)
			return skid_error_nomem();
	}
	return NULL;
}

size_t skid_event_list_group_size(const struct skid_event_list *list, size_t index)
{
	size_t end = index + 1;
	while (end < list->events.count && list->events.items[end]->leader == list->events.items[index])
		end++;
	return end - index;
}

void skid_event_choose(struct skid_event_list *list, struct skid_event *event, uint64_t *field, uint64_t bits,
		       uint64_t value, const char *why)
{
	unsigned word = (unsigned)(field - event->attr.words);
	bits &= ~event->typed.words[word];
	if (!bits)
		return;
	*field = (*field & ~bits) | (value & bits);
	/* The newest reason comes first, and hides older ones. Without memory only the reason is lost. */
	struct skid_reason reason = { word, bits, why, event->reasons };
	event->reasons = skid_arena_copy(&list->arena, &reason, sizeof(reason)) ?: event->reasons;
}

void skid_event_add_defaults(struct skid_event_list *list, struct skid_event *event, const struct skid_attr *defaults,
			     const char *why)
{
	bool follows_leader = event->sample_read && event->leader != event;
	bool takes_period = defaults->sample_period && !event->typed.sample_period && !follows_leader;
	for (const struct skid_field *field = skid_fields; field->name; field++) {
		uint64_t *word = &event->attr.words[field->word], value = defaults->words[field->word] & field->bits;
		if (field->word == SKID_WORD_PERIOD ||
		    (field->word == SKID_WORD_FLAGS && field->bits == SKID_ATTR_FREQ))
			skid_event_choose(list, event, word, takes_period ? field->bits : 0, value, why);
		else if (skid_word_is_bit_set(field->word))
			skid_event_choose(list, event, word, value, value, why);
		else if (value && !(event->typed.words[field->word] & field->bits))
			skid_event_choose(list, event, word, field->bits, value, why);
	}
}

bool skid_event_needs_kernel(const struct skid_event *event)
{
	if (event->attr.type == PERF_TYPE_TRACEPOINT && !event->probe)
		return !event->tracepoint || !skid_starts_with(event->tracepoint, "syscalls/");
	return (event->pmu && !strcmp(event->pmu->name, "kprobe")) ||
	       skid_event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
	       skid_event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS) ||
	       skid_event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES);
}
