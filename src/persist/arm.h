/* arm.h: making a persistent entry, which goes on recording when no process is left. */
#pragma once

#include "persist/folder.h"
#include "persist/plan.h"

/** Arms the events of @list, or the default one. On failure nothing is left. Notes go to the list. */
SKID_MUST_USE struct skid_error *skid_persist_arm(const struct skid_persist_name *name, struct skid_event_list *list,
						  const struct skid_persist_options *options);
