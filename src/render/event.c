#include "render/event.h"

#include <inttypes.h>
#include <jansson.h>

#include "event/field.h"
#include "event/pmu.h"
#include "event/traits.h"

static const char *reason_for(const struct skid_event *event, const struct skid_field *field)
{
	for (const struct skid_reason *reason = event->reasons; reason; reason = reason->next) {
		if (reason->word == field->word && reason->bits & field->bits)
			return reason->why;
	}
	return NULL;
}

static void add_detail(struct skid_buf *out, const char *label, const char *text)
{
	if (!text || !*text)
		return;
	skid_buf_printf(out, "  %-25s", label);
	skid_buf_name(out, text);
	skid_buf_putc(out, '\n');
}

static void add_fields(struct skid_buf *out, const struct skid_event *event)
{
	for (const struct skid_field *field = skid_fields; field->name; field++) {
		uint64_t value = skid_field_value(field, &event->attr);
		const char *why = reason_for(event, field);
		if (!value && !why && !skid_field_value(field, &event->typed) && field->word > SKID_WORD_CONFIG)
			continue;
		if (!value && !strcmp(field->name, "size"))
			continue;
		size_t start = out->size;
		skid_buf_printf(out, field->hex ? "  %-25s%#" PRIx64 : "  %-25s%" PRIu64, field->name, value);
		if (why)
			skid_buf_printf(out, "%*s  # %s", (int)(38 - SKID_MIN(out->size - start, 38)), "", why);
		skid_buf_putc(out, '\n');
	}
}

void skid_render_events(struct skid_buf *out, const struct skid_event_list *list, bool tried)
{
	SKID_VEC_EACH(item, &list->events) {
		const struct skid_event *event = *item;
		skid_buf_fill(out, '\n', item > list->events.items);
		skid_buf_name(out, event->name);
		skid_buf_putc(out, '\n');
		if (event->tool && !(event->persistent && event->pmu)) {
			add_detail(out, "source",
				   event->persistent ? "a pinned entry; see 'skid persist list'"
						     : "computed by skid stat; there is no kernel event");
			continue;
		}
		add_detail(out, "PMU", event->pmu ? event->pmu->name : "none on this machine");
		add_detail(out, "kind of PMU", event->pmu ? skid_traits_of(event)->name : NULL);
		add_detail(out, "group leader", event->leader != event ? event->leader->name : NULL);
		add_detail(out, "probe", event->probe);
		add_detail(out, "unit", event->unit);
		if (event->scale != 1)
			skid_buf_printf(out, "  %-25s%g\n", "scale", event->scale);
		add_fields(out, event);
		add_detail(out, "result", !tried ? NULL : event->refusal ? "refused" : "opens");
	}
}

/* Takes @value. */
static void add_json(struct skid_buf *out, json_t *value, size_t flags)
{
	SKID_AUTO(skid_heap) char *text = json_dumps(value, JSON_ENCODE_ANY | flags);
	json_decref(value);
	out->failed |= !text;
	skid_buf_puts(out, text ?: "");
}

static json_t *json_name(const char *text)
{
	SKID_AUTO(skid_buf) struct skid_buf safe = { 0 };
	skid_buf_name(&safe, text ?: "");
	return text ? json_string(skid_buf_string(&safe)) : NULL;
}

void skid_render_events_json(struct skid_buf *out, const struct skid_event_list *list, bool tried)
{
	skid_buf_putc(out, '[');
	SKID_VEC_EACH(item, &list->events) {
		const struct skid_event *event = *item;
		json_t *reasons = json_object();
		skid_buf_puts(out, item > list->events.items ? ",\n{\"attr\": {" : "\n{\"attr\": {");
		/* Written out here, as jansson's integers are signed. */
		for (const struct skid_field *field = skid_fields; field->name; field++) {
			uint64_t value = skid_field_value(field, &event->attr);
			if (!strcmp(field->name, "size"))
				value = skid_attr_smallest_size(&event->attr);
			skid_buf_printf(out, "%s\"%s\": %" PRIu64, field == skid_fields ? "" : ", ", field->name,
					value);
			for (size_t i = 0; i < SKID_COUNT(field->other_names) && field->other_names[i]; i++)
				skid_buf_printf(out, ", \"%s\": %" PRIu64, field->other_names[i], value);
			if (reason_for(event, field))
				json_object_set_new(reasons, field->name, json_string(reason_for(event, field)));
		}
		skid_buf_puts(out, "}, ");
		add_json(out,
			 json_pack("{so so* so* so so* so*}", "name", json_name(event->name), "pmu",
				   json_name(event->pmu ? event->pmu->name : NULL), "leader",
				   json_name(event->leader != event ? event->leader->name : NULL), "reasons", reasons,
				   "opens", tried ? json_boolean(!event->refusal) : NULL, "refusal",
				   json_name(event->refusal ? event->refusal->cause : NULL)),
			 JSON_EMBED);
		skid_buf_putc(out, '}');
	}
	skid_buf_puts(out, "\n]\n");
}

void skid_render_entry_brief(void *context, const struct skid_inventory_entry *entry)
{
	struct skid_buf *out = context;
	size_t start = out->size;
	skid_buf_puts(out, "  ");
	skid_buf_name(out, entry->name);
	if (entry->other_name) {
		skid_buf_puts(out, " OR ");
		skid_buf_name(out, entry->other_name);
	}
	skid_buf_fill(out, ' ', 52 - SKID_MIN(out->size - start, 52));
	skid_buf_printf(out, " [%s]\n", entry->kind);
}

void skid_render_entry(void *out, const struct skid_inventory_entry *entry)
{
	skid_render_entry_brief(out, entry);
	const char *text = entry->description && *entry->description ? entry->description : entry->encoding;
	if (text) {
		skid_buf_puts(out, "       [");
		skid_buf_name(out, text);
		skid_buf_puts(out, "]\n");
	}
}

void skid_render_entry_name(void *out, const struct skid_inventory_entry *entry)
{
	skid_buf_name(out, entry->name);
	skid_buf_putc(out, ' ');
}

void skid_render_entry_json(void *out, const struct skid_inventory_entry *entry)
{
	skid_buf_puts(out, ",\n");
	add_json(out,
		 json_pack("{so so* ss so* so* so* so*}", entry->is_metric ? "MetricName" : "EventName",
			   json_name(entry->name), "EventAlias", json_name(entry->other_name), "EventType", entry->kind,
			   "Unit", json_name(entry->pmu), entry->is_metric ? "MetricGroup" : "Topic",
			   json_name(entry->topic), "BriefDescription", json_name(entry->description),
			   entry->is_metric ? "MetricExpr" : "Encoding", json_name(entry->encoding)),
		 0);
}
