/*
 * bursts.h: branch records where the processor keeps none.
 *
 * Each sample wakes a drainer that is tied to the sample's CPU, and so takes that CPU from the sampled thread. While
 * the thread waits its turn, its memory still matches the sample's registers, and it can be followed.
 */
#pragma once

#include "event/event.h"
#include "perfdata/account.h"

/** Once its stacks are chosen: if @event asks for branches that no hardware can give, has it followed instead. */
SKID_MUST_USE struct skid_error *skid_bursts_plan(struct skid_event_list *list, struct skid_event *event);

bool skid_bursts_planned(const struct skid_event_list *list);

/** The attributes of @event's samples once bursts are added, if they are. */
struct skid_attr skid_bursts_attr(const struct skid_event *event);

/** For one CPU's samples; one thread at a time. */
struct skid_bursts;

/** @list and the @live header must outlive it. On failure too, the caller frees *@out. */
SKID_MUST_USE struct skid_error *skid_bursts_new(const struct skid_event_list *list, const struct skid_header *live,
						 int cpu, struct skid_bursts **out);
void skid_bursts_free(struct skid_bursts *bursts);

/** @record as the live header describes it, valid until the next call. NULL when out of memory. */
const struct skid_record *skid_bursts_add(struct skid_bursts *bursts, const struct skid_record *record);

const struct skid_account *skid_bursts_account(const struct skid_bursts *bursts);
