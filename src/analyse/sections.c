#include "analyse/sections.h"

#include "base/text.h"
#include "profile/collect.h"

/* What is known of each event while the sections are planned. */
struct plan {
	const char *name; /* Interned; without its PMU if it is merged. */
	uint32_t twin; /* The first event of its series. */
	uint32_t head; /* The first event of its section. */
};

/* The length of a leading "cpu_core/" or the like, or 0. Only the core PMUs of a hybrid processor list CPUs. */
static size_t core_pmu_prefix(const struct skid_header *header, const char *name)
{
	size_t length = strcspn(name, "/");
	if (!name[length])
		return 0;
	uint32_t pmu = skid_intern_find(&header->pmu_names, name, length);
	bool is_core = (pmu != SKID_NO_ID && header->pmus.items[pmu].cpus) || skid_starts_with(name, "cpu_") ||
		       skid_starts_with(name, "armv8_") || skid_starts_with(name, "armv9_") ||
		       skid_starts_with(name, "apple_");
	return is_core ? length + 1 : 0;
}

/* Turns "cycles/P" into "cycles:P", and "cycles:P/" and "cycles/" likewise. */
static const char *name_without_pmu(struct skid_intern *strings, const char *terms)
{
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	size_t length = strcspn(terms, "/");
	skid_buf_add(&name, terms, length);
	if (terms[length] && terms[length + 1])
		skid_buf_printf(&name, ":%s", terms + length + 1);
	const char *text = skid_buf_string(&name);
	return name.failed ? NULL : skid_intern_string(strings, text);
}

/* Raw codes mean different things on each kind of core, so only named events are twins. */
static bool find_twins(struct skid_sections *sections, const struct skid_header *header, struct plan *plans)
{
	SKID_AUTO(skid_map) struct skid_map first_by_name = { 0 };
	for (uint32_t i = 0; i < header->events.count; i++) {
		const char *name = header->events.items[i]->name;
		size_t prefix = core_pmu_prefix(header, name);
		if (!prefix || strstr(name, "event=") || strstr(name, "config="))
			continue;
		const char *merged = name_without_pmu(&sections->strings, name + prefix);
		struct skid_map_entry *first = skid_map_insert(&first_by_name, (uintptr_t)merged, 0);
		if (!merged || !first)
			return false;
		if (first->number && strncmp(name, header->events.items[first->number - 1]->name, prefix) != 0) {
			plans[i].twin = (uint32_t)first->number - 1;
			plans[plans[i].twin].name = merged;
		} else {
			first->number = i + 1;
		}
	}
	return true;
}

static void find_heads(const struct skid_header *header, enum skid_grouping grouping, struct plan *plans)
{
	bool has_groups = false;
	SKID_VEC_EACH(event, &header->events)
		has_groups |= (*event)->leader != (*event)->index;

	for (uint32_t i = 0; i < header->events.count; i++) {
		uint32_t leader = header->events.items[i]->leader;
		if (plans[i].twin != i)
			plans[i].head = plans[plans[i].twin].head;
		else if (grouping == SKID_GROUP_ALL && !has_groups)
			plans[i].head = 0;
		else
			plans[i].head = grouping != SKID_GROUP_NONE && leader < i ? plans[leader].head : i;
	}
}

static bool assign_places(struct skid_sections *sections, const struct skid_header *header, const struct plan *plans)
{
	for (uint32_t i = 0; i < header->events.count; i++) {
		struct skid_event_place *place = &sections->by_event[i];
		if (plans[i].head == i) {
			place->section = (uint32_t)sections->list.count;
			struct skid_section section = { .name = header->events.items[i]->group_name,
							.has_stacks = skid_event_has_stacks(header->events.items[i]) };
			if (!SKID_VEC_PUSH(&sections->list, section))
				return false;
		}
		place->section = sections->by_event[plans[i].head].section;
		place->series = plans[i].twin == i ? (uint32_t)sections->list.items[place->section].series_count++
						   : sections->by_event[plans[i].twin].series;
	}
	SKID_VEC_EACH(section, &sections->list) {
		section->series = sections->all_series + sections->series_count;
		sections->series_count += section->series_count;
	}
	return true;
}

static bool name_section(struct skid_intern *strings, struct skid_section *section)
{
	if (section->series_count == 1) {
		section->name = section->series->name;
		return true;
	}
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	bool anonymous = !section->name || !strcmp(section->name, "{anon_group}");
	skid_buf_puts(&name, anonymous ? "anon group" : section->name);
	for (size_t i = 0; i < section->series_count; i++)
		skid_buf_printf(&name, "%s%s", i ? ", " : " { ", section->series[i].name);
	skid_buf_puts(&name, " }");
	section->name = skid_intern_string(strings, skid_buf_string(&name));
	return section->name && !name.failed;
}

struct skid_error *skid_sections_build(struct skid_sections *sections, const struct skid_input *input,
				       const struct skid_profile *profile, const struct skid_sections_options *options)
{
	const struct skid_header *header = input->header;
	size_t count = header->events.count;
	SKID_AUTO(skid_heap) struct plan *plans = calloc(count + 1, sizeof(*plans));
	sections->by_event = calloc(count + 1, sizeof(*sections->by_event));
	sections->all_series = calloc(count + 1, sizeof(*sections->all_series));
	if (!plans || !sections->by_event || !sections->all_series)
		return skid_error_nomem();

	for (uint32_t i = 0; i < count; i++)
		plans[i] = (struct plan){ .name = header->events.items[i]->name, .twin = i };
	if (!options->split_hybrid && !find_twins(sections, header, plans))
		return skid_error_nomem();
	find_heads(header, options->grouping, plans);
	if (!assign_places(sections, header, plans))
		return skid_error_nomem();

	SKID_VEC_EACH(context, &profile->contexts)
		skid_weight_add(&sections->by_event[context->event].kept, skid_node_total(profile, context->root));
	for (uint32_t i = 0; i < count; i++) {
		const struct skid_event_place *place = &sections->by_event[i];
		struct skid_series *series = &sections->list.items[place->section].series[place->series];
		series->name = plans[plans[i].twin].name;
		skid_weight_add(&series->kept, place->kept);
		skid_weight_add(&series->whole, place->kept);
		const struct skid_map_entry *samples = skid_map_find(&profile->dropped, i, 0);
		const struct skid_map_entry *period = skid_map_find(&profile->dropped, i, 1);
		if (samples && period && !options->relative)
			skid_weight_add(&series->whole, (struct skid_weight){ samples->number, period->number });
		if (!SKID_VEC_PUSH(&series->events, header->events.items[i]))
			return skid_error_nomem();
	}
	SKID_VEC_EACH(section, &sections->list) {
		if (!name_section(&sections->strings, section))
			return skid_error_nomem();
	}
	return NULL;
}

void skid_sections_cleanup(struct skid_sections *sections)
{
	for (size_t i = 0; i < sections->series_count; i++)
		SKID_VEC_FREE(&sections->all_series[i].events);
	free(sections->all_series);
	free(sections->by_event);
	SKID_VEC_FREE(&sections->list);
	skid_intern_cleanup(&sections->strings);
}

struct skid_weight skid_section_whole(const struct skid_section *section)
{
	struct skid_weight sum = { 0 };
	for (size_t i = 0; i < section->series_count; i++)
		skid_weight_add(&sum, section->series[i].whole);
	return sum;
}
