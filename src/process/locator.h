/* locator.h: one thread's cache in front of skid_maps_find(). Zero-initialise. */
#pragma once

#include "process/task.h"

enum {
	SKID_LOCATOR_SLOTS = 1024
};

struct skid_locator_slot {
	uint64_t space; /* Its serial. */
	struct skid_maps_stretch stretch; /* Gaps too: a chain of frame pointers is mostly stray numbers. */
	/* The mapping's, if it has a binary that is not anonymous. They spare the usual case two dependent loads. */
	struct skid_binary *lasting_binary;
	uint64_t bias;
};

struct skid_locator {
	struct skid_locator_slot slots[SKID_LOCATOR_SLOTS];
};

/** What is at @address in the task's user or kernel space. It is valid until the next call. */
SKID_INLINE const struct skid_locator_slot *skid_locate_slot(struct skid_locator *locator, const struct skid_task *task,
							     bool in_kernel, uint64_t address)
{
	uint64_t space = task->maps_serials[in_kernel];
	struct skid_locator_slot *slot = &locator->slots[((address >> 18) + space * 37) % SKID_LOCATOR_SLOTS];
	if (SKID_UNLIKELY(slot->space != space || address - slot->stretch.start >= slot->stretch.size)) {
		slot->space = space;
		slot->stretch = skid_maps_stretch_at(in_kernel ? task->kernel_maps : task->maps, address);
		const struct skid_mapping *mapping = slot->stretch.mapping;
		bool lasts = mapping && mapping->binary && mapping->binary->identity.kind != SKID_BINARY_ANONYMOUS;
		slot->lasting_binary = lasts ? mapping->binary : NULL;
		slot->bias = lasts ? mapping->bias : 0;
	}
	return slot;
}

/** The mapping there, or NULL. It lives as long as the task. */
SKID_INLINE const struct skid_mapping *skid_locate(struct skid_locator *locator, const struct skid_task *task,
						   bool in_kernel, uint64_t address)
{
	return skid_locate_slot(locator, task, in_kernel, address)->stretch.mapping;
}
