/* machine.h: the threads and address spaces of the recorded machine, as side-band records change them. */
#pragma once

#include "base/map.h"
#include "process/task.h"

/** One thread drives it. */
struct skid_machine;

/** NULL when out of memory. */
struct skid_machine *skid_machine_new(struct skid_binaries *binaries);
/** Every task must have been released. */
void skid_machine_free(struct skid_machine *machine);

/** The thread as it is now, made if unknown. Borrowed until the next call. NULL when out of memory. */
struct skid_task *skid_machine_task(struct skid_machine *machine, uint32_t pid, uint32_t tid);

/** The path of a cgroup, which lives as long as the machine; NULL if no record has named it. */
const char *skid_machine_cgroup(const struct skid_machine *machine, uint64_t id);

/** From ids to those paths. */
const struct skid_map *skid_machine_cgroups(const struct skid_machine *machine);

const struct skid_maps *skid_machine_kernel_maps(const struct skid_machine *machine);

/** Visits each thread that may yet be sampled. False when out of memory. */
bool skid_machine_each_task(struct skid_machine *machine, void (*visit)(void *context, const struct skid_task *task),
			    void *context);

/**
 * Applies a record; those that change nothing are ignored. If the record's body names a thread, sets *@pid and
 * *@tid to it. Fails for a malformed record.
 */
SKID_MUST_USE struct skid_error *skid_machine_apply(struct skid_machine *machine, const struct skid_record *record,
						    uint32_t *pid, uint32_t *tid);

/** From now on the thread goes by its number, as ":1234", until a record names it again. */
void skid_machine_forget_name(struct skid_machine *machine, uint32_t tid);
