#include "perfdata/header.h"

#include "perfdata/event_name.h"

void skid_header_cleanup(struct skid_header *header)
{
	SKID_VEC_EACH(event, &header->events)
		SKID_VEC_FREE(&(*event)->ids);
	SKID_VEC_FREE(&header->events);
	SKID_VEC_EACH(pmu, &header->pmus)
		SKID_VEC_FREE(&pmu->caps);
	SKID_VEC_FREE(&header->pmus);
	SKID_VEC_FREE(&header->command_line);
	SKID_VEC_FREE(&header->build_ids);
	skid_topology_cleanup(&header->topology);
	skid_intern_cleanup(&header->pmu_names);
	skid_map_cleanup(&header->event_by_id);
	skid_arena_cleanup(&header->arena);
	*header = (struct skid_header){ 0 };
}

struct skid_recorded_event *skid_header_add_event(struct skid_header *header, const struct skid_attr *attr,
						  const char *name)
{
	struct skid_recorded_event *event = skid_arena_alloc(&header->arena, sizeof(*event));
	if (!event)
		return NULL;
	SKID_AUTO(skid_buf) struct skid_buf made_name = { 0 };
	if (!name)
		skid_name_from_attr(&made_name, attr);
	event->index = event->leader = (uint32_t)header->events.count;
	event->name = skid_arena_strdup(&header->arena, name ? name : skid_buf_string(&made_name));
	event->name_is_made = !name;
	event->attr = *attr;
	event->layout = skid_layout_of(attr);
	return event->name && SKID_VEC_PUSH(&header->events, event) ? event : NULL;
}

bool skid_header_add_id(struct skid_header *header, struct skid_recorded_event *event, uint64_t id)
{
	struct skid_map_entry *entry = skid_map_insert(&header->event_by_id, id, 0);
	if (!entry)
		return false;
	if (entry->pointer == event)
		return true;
	entry->pointer = event;
	return SKID_VEC_PUSH(&event->ids, id);
}

uint32_t skid_header_group_size(const struct skid_header *header, uint32_t index)
{
	uint32_t end = index + 1;
	while (end < header->events.count && header->events.items[end]->leader == index)
		end++;
	return end - index;
}

struct skid_recorded_pmu *skid_header_add_pmu(struct skid_header *header, const char *name)
{
	if (!SKID_VEC_RESERVE(&header->pmus, 1))
		return NULL;
	uint32_t index = skid_intern_add(&header->pmu_names, name, strlen(name));
	if (index == SKID_NO_ID)
		return NULL;
	if (index == header->pmus.count)
		header->pmus.items[header->pmus.count++] = (struct skid_recorded_pmu){
			.name = header->pmu_names.by_id.items[index].text,
			.type = SKID_PMU_TYPE_UNKNOWN,
		};
	return &header->pmus.items[index];
}

const struct skid_recorded_pmu *skid_header_pmu_of_type(const struct skid_header *header, uint32_t type)
{
	SKID_VEC_EACH(pmu, &header->pmus)
		if (pmu->type == type)
			return pmu;
	return NULL;
}

const char *skid_recorded_pmu_cap(const struct skid_recorded_pmu *pmu, const char *name)
{
	for (size_t i = 0; pmu && i < pmu->caps.count; i++)
		if (!strcmp(pmu->caps.items[i].name, name))
			return pmu->caps.items[i].value;
	return NULL;
}
