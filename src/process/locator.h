/* locator.h: one thread's cache in front of skid_maps_find(). Zero-initialise. */
#pragma once

#include "process/task.h"

enum {
	SKID_LOCATOR_SLOTS = 1024
};

struct skid_locator {
	struct skid_locator_slot {
		uint64_t space; /* A task's serial, and which of its two spaces. */
		struct skid_maps_stretch stretch; /* Gaps too: a chain of frame pointers is mostly stray numbers. */
	} slots[SKID_LOCATOR_SLOTS];
};

/** The mapping of @address in the task's user or kernel space, or NULL. It lives as long as the task. */
SKID_INLINE const struct skid_mapping *skid_locate(struct skid_locator *locator, const struct skid_task *task,
						   bool in_kernel, uint64_t address)
{
	uint64_t space = task->serial << 1 | in_kernel;
	struct skid_locator_slot *slot = &locator->slots[((address >> 18) + space * 37) % SKID_LOCATOR_SLOTS];
	if (SKID_UNLIKELY(slot->space != space || address - slot->stretch.start >= slot->stretch.size)) {
		slot->space = space;
		slot->stretch = skid_maps_stretch_at(in_kernel ? task->kernel_maps : task->maps, address);
	}
	return slot->stretch.mapping;
}
