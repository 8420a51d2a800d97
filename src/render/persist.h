/* persist.h: the persistent entries of this machine, as a table or JSON, and as events. */
#pragma once

#include "event/inventory.h"
#include "persist/entry.h"

/** An entry that cannot be read becomes a note. */
SKID_MUST_USE struct skid_error *skid_render_persist_list(struct skid_host *host, bool json, int fd,
							  struct skid_notes *notes);

/** Gives @query the pinned entries that this user may read. They live in @arena. */
void skid_render_persist_inventory(struct skid_host *host, struct skid_arena *arena,
				   struct skid_inventory_query *query);
