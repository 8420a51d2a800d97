/* group.c: regroups events where the kernel would refuse the group as it was written. */
#include "base/text.h"
#include "event/resolve.h"
#include "event/traits.h"

#define LEADER_BITS (SKID_ATTR_PINNED | SKID_ATTR_EXCLUSIVE)

static bool chosen_by_wildcard(struct skid_event *const *members, size_t count, const struct skid_pmu *pmu)
{
	for (size_t i = 0; i < count; i++) {
		if (members[i]->pmu_stem && members[i]->pmu == pmu)
			return true;
	}
	return false;
}

static struct skid_error *join(struct skid_event_list *list, struct skid_event *event, struct skid_event **leader,
			       uint64_t leader_bits)
{
	if (list->events.count >= SKID_MAX_EVENTS)
		return skid_error_new("more than %d events", SKID_MAX_EVENTS);
	if (!event || !SKID_VEC_PUSH(&list->events, event))
		return skid_error_nomem();
	event->attr.flags = (event->attr.flags & ~LEADER_BITS) | (*leader ? 0 : leader_bits);
	event->leader = *leader = *leader ?: event;
	return NULL;
}

struct skid_error *skid_group_split_by_pmu(struct skid_event_list *list, size_t start)
{
	size_t count = list->events.count - start;
	struct skid_event **members =
		skid_arena_copy(&list->arena, list->events.items + start, count * sizeof(*members));
	if (!members)
		return skid_error_nomem();
	uint64_t leader_bits = members[0]->attr.flags & LEADER_BITS;
	bool first_group = true;
	for (size_t i = 0; i < count; i++) {
		const struct skid_pmu *pmu = members[i]->pmu;
		if (!members[i]->pmu_stem || chosen_by_wildcard(members, i, pmu))
			continue;
		if (first_group)
			list->events.count = start;
		struct skid_event *leader = NULL;
		for (size_t j = 0; j < count; j++) {
			struct skid_event *member = members[j];
			bool elsewhere = member->pmu != pmu && chosen_by_wildcard(members, count, member->pmu);
			if (member->pmu == pmu || (!elsewhere && first_group))
				SKID_TRY(join(list, member, &leader, leader_bits));
			/* A group runs only on its kind of core, so a software member must be in every kind's group. */
			else if (!elsewhere && pmu->core && !member->tool)
				SKID_TRY(join(list, skid_arena_copy(&list->arena, member, sizeof(*member)), &leader,
					      leader_bits));
		}
		first_group = false;
	}
	return NULL;
}

/* The kernel's pseudo-encodings: event 0 with umask 4 is slots, and umasks from 0x80 are its parts. */
static bool uses_slots(const struct skid_event *event)
{
	return event->pmu && event->pmu->traits->slots_lead_topdown && event->attr.type == event->pmu->type;
}

static bool is_slots(const struct skid_event *event)
{
	return uses_slots(event) && event->attr.config == 0x400;
}

static bool is_topdown(const struct skid_event *event)
{
	return uses_slots(event) && (event->attr.config & ~0x700ULL) == 0x8000;
}

static void move(struct skid_event_list *list, size_t from, size_t to)
{
	struct skid_event **events = list->events.items, *moved = events[from];
	memmove(&events[to + 1], &events[to], (from - to) * sizeof(*events));
	events[to] = moved;
}

/* Gives the group at @index a slots leader: one of its members, or a new event. */
static struct skid_error *lead_with_slots(struct skid_event_list *list, size_t index, const struct skid_event *topdown)
{
	size_t size = skid_event_list_group_size(list, index), slots = index;
	while (slots < index + size && !is_slots(list->events.items[slots]))
		slots++;
	if (slots == index + size) {
		struct skid_event *added = skid_arena_copy(&list->arena, topdown, sizeof(*topdown));
		if (!added || !SKID_VEC_PUSH(&list->events, added))
			return skid_error_nomem();
		added->attr.config = 0x400;
		added->stem = skid_event_list_printf(list, "%s/slots/", topdown->pmu->name);
		added->pmu_stem = NULL;
		added->named = false;
		added->implicit = true;
		added->logical = list->logical_count++;
		SKID_TRY(skid_event_rename(list, added));
		slots = list->events.count - 1;
		size++;
	}
	uint64_t leader_bits = list->events.items[index]->attr.flags & LEADER_BITS;
	list->events.items[index]->attr.flags &= ~LEADER_BITS;
	move(list, slots, index);
	list->events.items[index]->attr.flags |= leader_bits;
	for (size_t i = index; i < index + size; i++)
		list->events.items[i]->leader = list->events.items[index];
	return NULL;
}

struct skid_error *skid_group_topdown(struct skid_event_list *list, size_t start)
{
	for (size_t i = start; i < list->events.count; i++) {
		struct skid_event *event = list->events.items[i];
		if (!is_topdown(event) || is_slots(event->leader) || strchr(event->modifiers, 'X'))
			continue;
		bool alone = event->leader == event && skid_event_list_group_size(list, i) == 1;
		size_t host = 0;
		for (; host < i; host++) {
			const struct skid_event *other = list->events.items[host];
			if (alone ? is_slots(other) && other->leader == other && other->pmu == event->pmu
				  : other == event->leader)
				break;
		}
		if (alone && host < i) {
			move(list, i, host + skid_event_list_group_size(list, host));
			event->leader = list->events.items[host];
		} else {
			SKID_TRY(lead_with_slots(list, host, event));
		}
	}
	return NULL;
}
