/*
 * The program runs on a hit's CPU just before its sample is written, so a sample's snapshot is that CPU's last one
 * not later than it. Unless one went missing in between, which the serial numbers show.
 */
#include "bpf/snapshots.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/vec.h"
#include "base/workers.h"

static const unsigned char snapshot_object[] = {
#include "bpf/snapshot_object.h"
};

enum {
	KERNEL_MINOR_BITS = 20,
	ATTEMPTS = 3, /* To see a snapshot that another CPU's, still being written, holds up in the ring. */
};

typedef SKID_VEC(struct skid_snapshot) snapshot_list;

struct skid_snapshots {
	struct bpf_object *object;
	struct bpf_program *program;
	struct ring_buffer *ring;
	pthread_mutex_t lock; /* For the ring, and what follows. */
	unsigned cpu_count;
	snapshot_list *by_cpu;
	struct skid_snapshot *latest; /* Room for a value of that map. */
	int last_answer;
};

void skid_snapshots_free(struct skid_snapshots *snapshots)
{
	if (!snapshots)
		return;
	ring_buffer__free(snapshots->ring);
	bpf_object__close(snapshots->object);
	for (unsigned cpu = 0; snapshots->by_cpu && cpu < snapshots->cpu_count; cpu++)
		SKID_VEC_FREE(&snapshots->by_cpu[cpu]);
	free(snapshots->by_cpu);
	free(snapshots->latest);
	pthread_mutex_destroy(&snapshots->lock);
	free(snapshots);
}

/* One that cannot be kept is missed like any other. */
static int keep(void *context, void *data, size_t size)
{
	struct skid_snapshots *snapshots = context;
	struct skid_snapshot snapshot = { 0 };
	memcpy(&snapshot, data, SKID_MIN(size, sizeof(snapshot)));
	snapshots->last_answer = snapshot.size;
	if (snapshot.cpu < snapshots->cpu_count && snapshot.size > 0)
		(void)SKID_VEC_PUSH(&snapshots->by_cpu[snapshot.cpu], snapshot);
	return 0;
}

static int64_t per_cpu_offset(const struct btf *btf, const char *name)
{
	int section = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *type = section > 0 ? btf__type_by_id(btf, section) : NULL;
	for (unsigned i = 0; type && i < btf_vlen(type); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(type)[i];
		if (!strcmp(btf__name_by_offset(btf, btf__type_by_id(btf, variable->type)->name_off), name))
			return variable->offset;
	}
	return -1;
}

static int find_setup(struct skid_snapshot_setup *setup)
{
	struct stat file = { 0 };
	stat("/proc/self/ns/pid", &file);
	struct btf *btf = btf__load_vmlinux_btf();
	if (!btf)
		return -errno;
	int64_t queue = per_cpu_offset(btf, "runqueues"), driver = per_cpu_offset(btf, "cpu_hw_events");
	btf__free(btf);
	*setup = (struct skid_snapshot_setup){ major(file.st_dev) << KERNEL_MINOR_BITS | minor(file.st_dev),
					       file.st_ino, driver - queue };
	return queue < 0 || driver < 0 ? -ENOENT : 0;
}

static int load(struct skid_snapshots *snapshots, bool for_tracepoint)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "skid");
	struct bpf_object *object = bpf_object__open_mem(snapshot_object, sizeof(snapshot_object), &options);
	if (!(snapshots->object = object))
		return -errno;
	const char *const names[] = { "at_sample", "at_tracepoint" };
	snapshots->program = bpf_object__find_program_by_name(object, names[for_tracepoint]);
	bpf_program__set_autoload(bpf_object__find_program_by_name(object, names[!for_tracepoint]), false);

	struct skid_snapshot_setup setup;
	struct bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata");
	int result = find_setup(&setup) ?: bpf_map__set_initial_value(constants, &setup, sizeof(setup));
	if (result || (result = bpf_object__load(object)))
		return result;
	snapshots->ring = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "snapshots"), keep, snapshots, NULL);
	if (!snapshots->ring)
		return -errno;
	LIBBPF_OPTS(bpf_test_run_opts, trial);
	result = bpf_prog_test_run_opts(bpf_program__fd(bpf_object__find_program_by_name(object, "on_trial")), &trial);
	return result ?: SKID_MIN(ring_buffer__consume(snapshots->ring), 0);
}

struct skid_error *skid_snapshots_load(bool for_tracepoint, struct skid_snapshots **out)
{
	int cpus = libbpf_num_possible_cpus();
	if (cpus <= 0)
		return skid_error_os(-cpus, "cannot count the possible CPUs");
	SKID_AUTO(skid_snapshots) struct skid_snapshots *snapshots = calloc(1, sizeof(*snapshots));
	if (!snapshots)
		return skid_error_nomem();
	*snapshots = (struct skid_snapshots){ .lock = PTHREAD_MUTEX_INITIALIZER, .cpu_count = cpus };
	snapshots->by_cpu = calloc(cpus, sizeof(*snapshots->by_cpu));
	snapshots->latest = calloc(cpus, sizeof(*snapshots->latest));
	if (!snapshots->by_cpu || !snapshots->latest)
		return skid_error_nomem();

	libbpf_print_fn_t previous = libbpf_set_print(NULL);
	int errnum = -load(snapshots, for_tracepoint);
	libbpf_set_print(previous);
	if (errnum == EPERM)
		return skid_error_new("taking them with BPF needs root, or CAP_BPF and CAP_PERFMON");
	if (errnum)
		return skid_error_new("taking them with BPF needs x86, BTF and Linux %s or later (%s)",
				      for_tracepoint ? "5.16" : "6.3", strerror(errnum));
	if (snapshots->last_answer <= 0)
		return skid_error_new("bpf_get_branch_snapshot needs Intel's LBR or AMD's LbrExtV2 (%s)",
				      strerror(-snapshots->last_answer));
	skid_snapshots_forget(snapshots, UINT64_MAX);
	*out = SKID_TAKE(snapshots);
	return NULL;
}

int skid_snapshots_fd(const struct skid_snapshots *snapshots)
{
	return bpf_program__fd(snapshots->program);
}

static size_t count_until(const snapshot_list *list, uint64_t time)
{
	return SKID_PARTITION_POINT(i, 0, list->count, list->items[i].time <= time);
}

/* Whether no hit of that CPU came between this snapshot and the next that we have, or the present. */
static bool none_missed_after(struct skid_snapshots *snapshots, const snapshot_list *list, size_t index)
{
	const struct skid_snapshot *snapshot = &list->items[index];
	if (index + 1 < list->count)
		return snapshot[1].serial == snapshot->serial + 1;
	int map = bpf_object__find_map_fd_by_name(snapshots->object, "latest");
	return !bpf_map_lookup_elem(map, &(uint32_t){ 0 }, snapshots->latest) &&
	       snapshots->latest[snapshot->cpu].serial == snapshot->serial;
}

/* At a system call the task may be preempted between the program and the sample, and other tasks' hits intervene. */
static const struct skid_snapshot *own_snapshot(const snapshot_list *list, size_t index, uint32_t tid)
{
	const struct skid_snapshot *snapshot = &list->items[index];
	for (; snapshot->tid && snapshot->tid != tid; snapshot--) {
		if (snapshot == list->items || snapshot[-1].serial + 1 != snapshot->serial || !snapshot[-1].tid)
			return NULL;
	}
	return snapshot;
}

/* It may even have moved to this CPU meanwhile, and then @found is of an earlier hit. */
static bool has_later_hit(const struct skid_snapshots *snapshots, const struct skid_snapshot *found,
			  const struct skid_sample *sample)
{
	for (const snapshot_list *list = snapshots->by_cpu; list < snapshots->by_cpu + snapshots->cpu_count; list++) {
		for (size_t i = count_until(list, sample->time); i && list->items[i - 1].time > found->time; i--) {
			if (list->items[i - 1].tid == sample->tid)
				return true;
		}
	}
	return false;
}

int skid_snapshots_find(struct skid_snapshots *snapshots, const struct skid_sample *sample,
			struct skid_branch out[SKID_SNAPSHOT_DEPTH])
{
	SKID_LOCKED(&snapshots->lock);
	for (int attempt = 0; attempt < ATTEMPTS && sample->cpu < snapshots->cpu_count; attempt++) {
		const snapshot_list *list = &snapshots->by_cpu[sample->cpu];
		ring_buffer__consume(snapshots->ring);
		size_t count = count_until(list, sample->time);
		if (!count || !none_missed_after(snapshots, list, count - 1))
			continue;
		const struct skid_snapshot *snapshot = own_snapshot(list, count - 1, sample->tid);
		if (!snapshot || has_later_hit(snapshots, snapshot, sample))
			break;
		size_t valid = SKID_MIN(snapshot->valid, snapshot->size / sizeof(*out));
		memcpy(out, snapshot->entries, valid * sizeof(*out));
		while (valid && !out[valid - 1].from && !out[valid - 1].to)
			valid--;
		return (int)valid;
	}
	return -1;
}

void skid_snapshots_forget(struct skid_snapshots *snapshots, uint64_t time)
{
	SKID_LOCKED(&snapshots->lock);
	ring_buffer__consume(snapshots->ring);
	for (snapshot_list *list = snapshots->by_cpu; list < snapshots->by_cpu + snapshots->cpu_count; list++) {
		size_t old = count_until(list, time);
		list->count -= old;
		if (old)
			memmove(list->items, list->items + old, list->count * sizeof(*list->items));
	}
}
