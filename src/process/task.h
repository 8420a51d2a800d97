/* task.h: a thread as it was at one moment. Immutable, so any thread may read it. */
#pragma once

#include "process/maps.h"

struct skid_namespace {
	uint64_t device, inode;
};

struct skid_task {
	uint32_t pid, tid;
	const char *comm; /* Interned: equal names have equal addresses, and they outlive the task. */
	struct skid_maps *maps, *kernel_maps;
	uint64_t maps_serials[2]; /* Of those two. Threads share the first, and all tasks the second. */
	struct skid_namespace cgroup_namespace; /* Zeros until a record gives it. */
	uint64_t serial; /* Unlike its address, never reused; a key for caches. */
	/* Counted for each sample, so it gets a cache line that workers do not read. */
	char gap_before[56];
	size_t references;
	char gap_after[56];
};

/* Only the thread that drives the machine may call these. */
static inline struct skid_task *skid_task_ref(struct skid_task *task)
{
	task->references++;
	return task;
}

void skid_task_unref(struct skid_task *task);
