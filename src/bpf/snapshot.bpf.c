// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Sends the processor's branch records at each hit of an event. Giving anything but 1 would hide the hit from all. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/snapshot.h"

/* The members that we read of the kernel's own structs. The loader finds their real offsets in its BTF. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct perf_branch_stack {
	__u64 nr;
};

struct cpu_hw_events {
	int lbr_users;
	struct perf_branch_stack lbr_stack;
};

struct rq {
	int cpu;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};

struct task_struct {
	struct sched_entity se;
};

struct perf_sample_data {
	__u64 time;
};

struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
};
#pragma clang attribute pop

extern void *bpf_cast_to_kern_ctx(void *context) __ksym __weak;

const volatile struct skid_snapshot_setup setup = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct skid_snapshot);
} latest SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 16 << 20);
} snapshots SEC(".maps");

static __always_inline void send_snapshot(__u64 time, int even_if_idle)
{
	__u32 key = 0;
	struct skid_snapshot *snapshot = bpf_map_lookup_elem(&latest, &key);
	if (!snapshot)
		return;
	long size = bpf_get_branch_snapshot(snapshot->entries, sizeof(snapshot->entries), 0);
	/* Naming the driver's per-CPU state would need KALLSYMS_ALL, but it lies at a known distance from the queue. */
	const struct rq *queue = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), se.cfs_rq, rq);
	const struct cpu_hw_events *hardware = (const void *)((const char *)queue + setup.queue_to_driver);
	if (!queue || BPF_CORE_READ(queue, cpu) != (int)bpf_get_smp_processor_id())
		size = -SKID_SNAPSHOT_ASTRAY;
	/* A tracepoint runs this for every task on the machine. Ours have the companion event running. */
	if (size > 0 && !BPF_CORE_READ(hardware, lbr_users) && !even_if_idle)
		return;

	struct bpf_pidns_info ids = { 0 };
	bpf_get_ns_current_pid_tgid(setup.namespace_device, setup.namespace_inode, &ids, sizeof(ids));
	__u64 valid = size > 0 ? BPF_CORE_READ(hardware, lbr_stack.nr) : 0;
	valid = valid < SKID_SNAPSHOT_DEPTH ? valid : SKID_SNAPSHOT_DEPTH;
	snapshot->serial++;
	snapshot->time = time;
	snapshot->cpu = bpf_get_smp_processor_id();
	snapshot->tid = ids.pid;
	snapshot->size = (__s32)size;
	snapshot->valid = (__u32)valid;
	__u64 length = __builtin_offsetof(struct skid_snapshot, entries) + valid * sizeof(*snapshot->entries);
	bpf_ringbuf_output(&snapshots, snapshot, length, BPF_RB_NO_WAKEUP);
}

SEC("tracepoint")
int at_tracepoint(__attribute__((unused)) void *context)
{
	send_snapshot(bpf_ktime_get_ns(), 0);
	return 1;
}

/* Here the sample has been given its time already. */
SEC("perf_event")
int at_sample(void *context)
{
	send_snapshot(((struct bpf_perf_event_data_kern *)bpf_cast_to_kern_ctx(context))->data->time, 0);
	return 1;
}

/* The recorder runs this once, to learn whether the kernel can answer. */
SEC("raw_tp")
int on_trial(__attribute__((unused)) void *context)
{
	send_snapshot(0, 1);
	return 1;
}

char licence[] SEC("license") = "Dual MIT/GPL";
