// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs a sample filter on a perf event, after the sample is prepared and before it, or its stack, is copied out. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "filter/evaluate.h"

/* The members that we read of the kernel's own structs. The loader finds their real offsets in its BTF. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
union perf_sample_weight {
	__u64 full;
};

union perf_mem_data_src {
	__u64 val;
};

struct perf_sample_data {
	__u64 sample_flags, period, ip, time, id, addr, phys_addr, txn, cgroup, data_page_size, code_page_size;
	struct {
		__u32 pid, tid;
	} tid_entry;
	struct {
		__u32 cpu;
	} cpu_entry;
	union perf_sample_weight weight;
	union perf_mem_data_src data_src;
};

struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
};
#pragma clang attribute pop

extern void *bpf_cast_to_kern_ctx(void *context) __ksym;

/* Set before loading and then frozen, so the verifier drops whatever this filter does not use. */
const volatile struct skid_filter_code code = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct skid_filter_tally);
} tally SEC(".maps");

#define LOAD(field, value) fields[field] = code.fields & 1U << (field) ? (value) : 0

SEC("perf_event")
int filter_sample(void *context)
{
	const struct perf_sample_data *data = ((struct bpf_perf_event_data_kern *)bpf_cast_to_kern_ctx(context))->data;
	__u32 key = 0;
	struct skid_filter_tally *own_tally = bpf_map_lookup_elem(&tally, &key);
	if (!own_tally)
		return 1;

	/* Each term has turned its field on, so the kernel has filled it just as it will for the record. */
	uint64_t fields[SKID_INPUT_COUNT] = { 0 };
	LOAD(SKID_INPUT_IP, data->ip);
	LOAD(SKID_INPUT_PID, data->tid_entry.pid);
	LOAD(SKID_INPUT_TID, data->tid_entry.tid);
	LOAD(SKID_INPUT_TIME, data->time);
	LOAD(SKID_INPUT_ID, data->id);
	LOAD(SKID_INPUT_CPU, data->cpu_entry.cpu);
	LOAD(SKID_INPUT_PERIOD, data->period);
	LOAD(SKID_INPUT_ADDR, data->addr);
	LOAD(SKID_INPUT_PHYS_ADDR, data->phys_addr);
	LOAD(SKID_INPUT_TRANSACTION, data->txn);
	LOAD(SKID_INPUT_CODE_PAGE_SIZE, data->code_page_size);
	LOAD(SKID_INPUT_DATA_PAGE_SIZE, data->data_page_size);
	LOAD(SKID_INPUT_WEIGHT, data->weight.full);
	LOAD(SKID_INPUT_CGROUP, data->cgroup);
	LOAD(SKID_INPUT_UID, (__u32)bpf_get_current_uid_gid());
	LOAD(SKID_INPUT_GID, bpf_get_current_uid_gid() >> 32);
	fields[SKID_INPUT_DATA_SOURCE] = data->data_src.val;
	return skid_filter_evaluate(&code, fields, own_tally);
}

char licence[] SEC("license") = "Dual MIT/GPL";
