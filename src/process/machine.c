#include "process/machine.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"

#define NO_PID UINT32_MAX

/* A thread is sampled for a little while after its EXIT record, so this many of the latest are remembered. */
enum {
	EXITED_THREADS_KEPT = 4096
};

enum {
	RECENT_THREADS = 256
};

struct process {
	struct skid_maps *maps;
	size_t threads;
};

struct thread {
	uint32_t pid, tid;
	const char *comm; /* NULL until a record names it. */
	struct skid_namespace cgroup_namespace;
	struct process *process;
	struct skid_task *task; /* The latest snapshot, which may be stale. */
	uint64_t exit_number; /* 0 while it lives. */
};

struct skid_machine {
	struct skid_binaries *binaries;
	struct skid_map threads; /* By tid. */
	struct thread *recent[RECENT_THREADS]; /* By the low bits of a tid, in which a program's threads differ. */
	struct skid_map cgroups; /* By id. */
	struct skid_intern comms; /* Also the paths of cgroups. */
	struct skid_maps *kernel_maps;
	uint64_t last_serial, last_maps_serial, exits;
	uint32_t exited[EXITED_THREADS_KEPT];
};

void skid_task_unref(struct skid_task *task)
{
	if (!task || --task->references)
		return;
	skid_maps_unref(task->maps);
	skid_maps_unref(task->kernel_maps);
	free(task);
}

static void leave_process(struct process *process)
{
	if (--process->threads)
		return;
	skid_maps_unref(process->maps);
	free(process);
}

static void thread_free(struct skid_machine *machine, struct thread *thread)
{
	machine->recent[thread->tid % RECENT_THREADS] = NULL;
	skid_task_unref(thread->task);
	leave_process(thread->process);
	free(thread);
}

struct skid_machine *skid_machine_new(struct skid_binaries *binaries)
{
	struct skid_machine *machine = calloc(1, sizeof(*machine));
	if (machine)
		machine->binaries = binaries;
	return machine;
}

void skid_machine_free(struct skid_machine *machine)
{
	if (!machine)
		return;
	SKID_MAP_EACH(entry, &machine->threads)
		thread_free(machine, entry->pointer);
	skid_map_cleanup(&machine->threads);
	skid_map_cleanup(&machine->cgroups);
	skid_intern_cleanup(&machine->comms);
	skid_maps_unref(machine->kernel_maps);
	free(machine);
}

static struct thread *thread_of(struct skid_machine *machine, uint32_t pid, uint32_t tid);

/* The process that a thread belongs to, counting it as a member. */
static struct process *join_process(struct skid_machine *machine, uint32_t pid, uint32_t tid)
{
	struct process *process;
	if (pid == tid || pid == NO_PID) {
		process = calloc(1, sizeof(*process));
	} else {
		const struct thread *leader = thread_of(machine, pid, pid);
		process = leader ? leader->process : NULL;
	}
	if (process)
		process->threads++;
	return process;
}

/* Replaces any thread that had this id. */
static struct thread *new_thread(struct skid_machine *machine, uint32_t pid, uint32_t tid)
{
	struct process *process = join_process(machine, pid, tid);
	if (!process)
		return NULL;
	SKID_AUTO(skid_heap) struct thread *thread = malloc(sizeof(*thread));
	struct skid_map_entry *entry = thread ? skid_map_insert(&machine->threads, tid, 0) : NULL;
	if (!entry) {
		leave_process(process);
		return NULL;
	}
	if (entry->pointer)
		thread_free(machine, entry->pointer);
	*thread = (struct thread){ .pid = pid, .tid = tid, .process = process };
	entry->pointer = SKID_TAKE(thread);
	return entry->pointer;
}

static struct thread *thread_of(struct skid_machine *machine, uint32_t pid, uint32_t tid)
{
	struct thread *thread = skid_map_get(&machine->threads, tid, 0);
	return thread ? thread : new_thread(machine, pid, tid);
}

static const char *comm_of(struct skid_machine *machine, const struct thread *thread)
{
	if (thread->comm)
		return thread->comm;
	char placeholder[16];
	snprintf(placeholder, sizeof(placeholder), ":%d", (int)thread->tid);
	return skid_intern_string(&machine->comms, thread->tid ? placeholder : "swapper");
}

struct skid_task *skid_machine_task(struct skid_machine *machine, uint32_t pid, uint32_t tid)
{
	struct thread *thread = machine->recent[tid % RECENT_THREADS];
	if (SKID_UNLIKELY(!thread || thread->tid != tid) &&
	    !(thread = machine->recent[tid % RECENT_THREADS] = thread_of(machine, pid, tid)))
		return NULL;
	struct skid_task *task = thread->task;
	if (task && task->maps == thread->process->maps && task->kernel_maps == machine->kernel_maps)
		return task;

	const char *comm = comm_of(machine, thread);
	task = comm ? malloc(sizeof(*task)) : NULL;
	if (!task)
		return NULL;
	*task = (struct skid_task){
		.pid = thread->pid,
		.tid = tid,
		.comm = comm,
		.maps = skid_maps_ref(thread->process->maps),
		.kernel_maps = skid_maps_ref(machine->kernel_maps),
		.maps_serials = { skid_maps_serial(thread->process->maps, &machine->last_maps_serial),
				  skid_maps_serial(machine->kernel_maps, &machine->last_maps_serial) },
		.cgroup_namespace = thread->cgroup_namespace,
		.serial = ++machine->last_serial,
		.references = 1,
	};
	skid_task_unref(thread->task);
	thread->task = task;
	return task;
}

static struct skid_error *apply_comm(struct skid_machine *machine, const struct skid_comm_record *comm, uint16_t misc)
{
	struct thread *thread = thread_of(machine, comm->pid, comm->tid);
	const char *name = skid_intern_string(&machine->comms, comm->name);
	if (!thread || !name)
		return skid_error_nomem();
	thread->comm = name;
	/* When another thread execs, the leader exits and that thread takes over its id. */
	thread->exit_number = 0;
	skid_task_unref(SKID_TAKE(thread->task));
	if (misc & PERF_RECORD_MISC_COMM_EXEC)
		skid_maps_unref(SKID_TAKE(thread->process->maps));
	return NULL;
}

static struct skid_error *apply_fork(struct skid_machine *machine, const struct skid_task_record *fork, uint16_t misc)
{
	/* The parent may be the very thread that the child replaces. */
	const struct thread *parent = skid_map_get(&machine->threads, fork->parent_tid, 0);
	if (parent && parent->pid != fork->parent_pid)
		parent = NULL;
	const char *comm = parent ? parent->comm : NULL;
	/* A tool marks the forks that it makes up for processes that were already running. */
	bool inherits = parent && fork->pid != fork->parent_pid && !(misc & PERF_RECORD_MISC_FORK_EXEC);
	struct skid_maps *maps = inherits ? skid_maps_ref(parent->process->maps) : NULL;

	struct thread *child = new_thread(machine, fork->pid, fork->tid);
	if (child && !child->process->maps)
		child->process->maps = SKID_TAKE(maps);
	skid_maps_unref(maps);
	if (!child)
		return skid_error_nomem();
	child->comm = comm;
	return NULL;
}

static void apply_exit(struct skid_machine *machine, const struct skid_task_record *exit)
{
	struct thread *thread = skid_map_get(&machine->threads, exit->tid, 0);
	if (!thread || thread->exit_number)
		return;
	thread->exit_number = ++machine->exits;
	uint32_t *slot = &machine->exited[machine->exits % EXITED_THREADS_KEPT];
	struct thread *oldest = skid_map_get(&machine->threads, *slot, 0);
	*slot = exit->tid;
	if (!oldest || !oldest->exit_number || oldest->exit_number + EXITED_THREADS_KEPT != machine->exits)
		return;
	/* New threads find their process through its leader, so that stays while any other does. */
	if (oldest->pid == oldest->tid && oldest->process->threads > 1)
		return;
	skid_map_remove(&machine->threads, oldest->tid, 0);
	thread_free(machine, oldest);
}

void skid_machine_forget_name(struct skid_machine *machine, uint32_t tid)
{
	struct thread *thread = skid_map_get(&machine->threads, tid, 0);
	if (thread) {
		thread->comm = NULL;
		skid_task_unref(SKID_TAKE(thread->task));
	}
}

static struct skid_error *map_range(struct skid_maps **maps, struct skid_mapping mapping, uint64_t length)
{
	if (__builtin_add_overflow(mapping.start, length, &mapping.end))
		mapping.end = UINT64_MAX;
	return skid_maps_set(maps, &mapping) ? NULL : skid_error_nomem();
}

static struct skid_error *map_in_kernel(struct skid_machine *machine, const struct skid_binary_identity *identity)
{
	struct skid_mapping mapping = { .start = identity->start, .executable = true };
	mapping.binary = skid_binaries_intern(machine->binaries, identity);
	return mapping.binary ? map_range(&machine->kernel_maps, mapping, identity->length) : skid_error_nomem();
}

static struct skid_error *apply_mmap(struct skid_machine *machine, const struct skid_mmap_record *mmap, uint16_t misc)
{
	/* A guest's addresses mean nothing in the host's spaces. */
	unsigned cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (cpumode == PERF_RECORD_MISC_GUEST_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	if (cpumode == PERF_RECORD_MISC_KERNEL) {
		struct skid_binary_identity identity = {
			.kind = skid_starts_with(mmap->path, "[kernel.kallsyms") ? SKID_BINARY_KERNEL
										 : SKID_BINARY_MODULE,
			.path = mmap->path,
			.build_id = mmap->build_id,
			.start = mmap->start,
			.length = mmap->length,
			.file_offset = mmap->file_offset,
		};
		/* A recorder that may not see kernel addresses writes zeros, and they place no module. */
		if (!mmap->start && identity.kind == SKID_BINARY_MODULE)
			return NULL;
		if (!mmap->start && !mmap->length)
			identity.length = UINT64_MAX;
		return map_in_kernel(machine, &identity);
	}

	struct thread *thread = thread_of(machine, mmap->pid, mmap->tid);
	struct skid_mapping mapping = { .start = mmap->start, .executable = mmap->protection & PROT_EXEC };
	mapping.binary = skid_binaries_of_mmap(machine->binaries, mmap);
	if (!thread || !mapping.binary)
		return skid_error_nomem();
	if (mapping.binary->identity.kind == SKID_BINARY_FILE)
		mapping.bias = mmap->start - mmap->file_offset;
	else if (mapping.binary->identity.kind == SKID_BINARY_VDSO)
		mapping.bias = mmap->start;
	if (mmap->flags & MAP_SHARED) {
		uint64_t device = (uint64_t)mmap->major << 32 | mmap->minor;
		mapping.shared_object =
			skid_hash_pair(skid_hash_pair(device, mmap->inode), mapping.binary->id) | 1ULL << 63;
		mapping.shared_bias = mmap->start - mmap->file_offset;
	}
	return map_range(&thread->process->maps, mapping, mmap->length);
}

static struct skid_error *apply_ksymbol(struct skid_machine *machine, const struct skid_ksymbol_record *ksymbol)
{
	if (ksymbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return map_range(&machine->kernel_maps, (struct skid_mapping){ .start = ksymbol->address },
				 ksymbol->length);
	struct skid_binary_identity identity = {
		.kind = SKID_BINARY_KSYMBOL,
		.path = ksymbol->name,
		.start = ksymbol->address,
		.length = ksymbol->length,
	};
	return map_in_kernel(machine, &identity);
}

static struct skid_error *apply_cgroup(struct skid_machine *machine, struct skid_cursor *body)
{
	struct skid_map_entry *entry = skid_map_insert(&machine->cgroups, skid_cursor_u64(body), 0);
	if (entry)
		entry->pointer = (void *)skid_intern_string(&machine->comms, skid_cursor_string(body));
	return entry && entry->pointer ? NULL : skid_error_nomem();
}

static struct skid_error *apply_namespaces(struct skid_machine *machine, struct skid_cursor *body)
{
	uint32_t pid = skid_cursor_u32(body), tid = skid_cursor_u32(body);
	if (skid_cursor_u64(body) <= CGROUP_NS_INDEX)
		return NULL;
	skid_cursor_take(body, CGROUP_NS_INDEX * sizeof(struct perf_ns_link_info));
	uint64_t device = skid_cursor_u64(body), inode = skid_cursor_u64(body);
	if (body->failed)
		return NULL;
	struct thread *thread = thread_of(machine, pid, tid);
	if (!thread)
		return skid_error_nomem();
	thread->cgroup_namespace = (struct skid_namespace){ device, inode };
	skid_task_unref(SKID_TAKE(thread->task));
	return NULL;
}

const char *skid_machine_cgroup(const struct skid_machine *machine, uint64_t id)
{
	return skid_map_get(&machine->cgroups, id, 0);
}

const struct skid_map *skid_machine_cgroups(const struct skid_machine *machine)
{
	return &machine->cgroups;
}

const struct skid_maps *skid_machine_kernel_maps(const struct skid_machine *machine)
{
	return machine->kernel_maps;
}

bool skid_machine_each_task(struct skid_machine *machine, void (*visit)(void *context, const struct skid_task *task),
			    void *context)
{
	const uint64_t just_exited = 16;
	SKID_MAP_EACH(entry, &machine->threads) {
		const struct thread *thread = entry->pointer;
		if ((!thread->comm && !thread->process->maps) ||
		    (thread->exit_number && thread->exit_number + just_exited <= machine->exits))
			continue;
		const struct skid_task *task = skid_machine_task(machine, thread->pid, thread->tid);
		if (!task)
			return false;
		visit(context, task);
	}
	return true;
}

struct skid_error *skid_machine_apply(struct skid_machine *machine, const struct skid_record *record, uint32_t *pid,
				      uint32_t *tid)
{
	struct skid_mmap_record mmap;
	struct skid_comm_record comm;
	struct skid_task_record task;
	struct skid_ksymbol_record ksymbol;
	struct skid_cursor body = skid_record_body(record);
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if (!skid_mmap_decode(record, &mmap))
			break;
		*pid = mmap.pid, *tid = mmap.tid;
		return apply_mmap(machine, &mmap, record->misc);
	case PERF_RECORD_COMM:
		if (!skid_comm_decode(record, &comm))
			break;
		*pid = comm.pid, *tid = comm.tid;
		return apply_comm(machine, &comm, record->misc);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		if (!skid_task_decode(record, &task))
			break;
		*pid = task.pid, *tid = task.tid;
		if (record->type == PERF_RECORD_FORK)
			return apply_fork(machine, &task, record->misc);
		apply_exit(machine, &task);
		return NULL;
	case PERF_RECORD_CGROUP:
		SKID_TRY(apply_cgroup(machine, &body));
		if (body.failed)
			break;
		return NULL;
	case PERF_RECORD_NAMESPACES:
		SKID_TRY(apply_namespaces(machine, &body));
		if (body.failed)
			break;
		return NULL;
	case PERF_RECORD_KSYMBOL:
		if (!skid_ksymbol_decode(record, &ksymbol))
			break;
		return apply_ksymbol(machine, &ksymbol);
	default:
		return NULL;
	}
	return skid_error_new("its fields do not fit its %u bytes", record->size);
}
