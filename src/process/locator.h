/* locator.h: one thread's cache in front of skid_maps_find(). Zero-initialise. */
#pragma once

#include "process/task.h"

enum {
	SKID_LOCATOR_SLOTS = 1024
};

struct skid_locator {
	struct skid_locator_slot {
		uint64_t space; /* A task's serial, and which of its two spaces. */
		const struct skid_mapping *mapping;
	} slots[SKID_LOCATOR_SLOTS];
};

/** The mapping of @address in the task's user or kernel space, or NULL. It lives as long as the task. */
SKID_INLINE const struct skid_mapping *skid_locate(struct skid_locator *locator, const struct skid_task *task,
						   bool in_kernel, uint64_t address)
{
	uint64_t space = task->serial << 1 | in_kernel;
	struct skid_locator_slot *slot = &locator->slots[((address >> 18) + space * 37) % SKID_LOCATOR_SLOTS];
	if (SKID_LIKELY(slot->space == space && address >= slot->mapping->start && address < slot->mapping->end))
		return slot->mapping;
	const struct skid_mapping *mapping = skid_maps_find(in_kernel ? task->kernel_maps : task->maps, address);
	if (mapping)
		*slot = (struct skid_locator_slot){ space, mapping };
	return mapping;
}
