/* event.h: events, as `skid explain` and `skid list` show them. */
#pragma once

#include "event/inventory.h"

/** With @tried, each also says whether it opened. */
void skid_render_events(struct skid_buf *out, const struct skid_event_list *list, bool tried);
void skid_render_events_json(struct skid_buf *out, const struct skid_event_list *list, bool tried);

/** What skid_inventory_walk() visits with; the context is a struct skid_buf. */
void skid_render_entry(void *out, const struct skid_inventory_entry *entry);
void skid_render_entry_brief(void *context, const struct skid_inventory_entry *entry);
void skid_render_entry_name(void *out, const struct skid_inventory_entry *entry);
/** An element of an array, with the keys of `perf list --json`, after a comma. */
void skid_render_entry_json(void *out, const struct skid_inventory_entry *entry);
