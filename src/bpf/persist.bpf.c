// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Writes each hit of a persistent entry's events into its ring. persist_layout.h describes the result. */
#include "bpf/persist_mappings.bpf.h"

enum {
	HEADER_WORDS = sizeof(struct skid_persist_record) / 8,
	STACK_WORDS = SKID_PERSIST_MAX_FRAMES,
	DEEPEST_NESTING = 33, /* Of pid namespaces, and of the cgroups that are followed. */
	LONGEST_ARGUMENT = 256,
	SAMPLE_ADDR = 1 << 3,
	SAMPLE_WEIGHTS = 1 << 14 | 1 << 24,
	SAMPLE_DATA_SOURCE = 1 << 15,
};

/* Every tracepoint starts with these. For a program, the kernel puts the address of the registers in their place. */
struct common_fields {
	__u16 type;
	__u8 flags, preempt_count;
	__u32 pid;
};

/* A task's number in the namespace that the entry was armed from, or 0 if it has none there. */
SEPARATE int number_in_namespace(__u64 task)
{
	const struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
	const struct upid *level = (void *)pid + bpf_core_field_offset(pid->numbers);
	__u32 last = BPF_CORE_READ(pid, level);
	for (__u32 i = 0; i < DEEPEST_NESTING && i <= last; i++, level = (void *)level + bpf_core_type_size(*level)) {
		if (BPF_CORE_READ(level, ns, ns.inum) == setup.pid_namespace)
			return BPF_CORE_READ(level, nr);
	}
	return 0;
}

static __always_inline __u64 current_pid_and_tid(void)
{
	if (!setup.pid_namespace)
		return bpf_get_current_pid_tgid();
	const struct task_struct *task = (void *)bpf_get_current_task();
	return (__u64)number_in_namespace((__u64)BPF_CORE_READ(task, group_leader)) << 32 |
	       (__u32)number_in_namespace((__u64)task);
}

/* The cgroup that perf events go by, in either version of the hierarchy. */
static __always_inline const struct cgroup_subsys_state *current_cgroup(void)
{
	const struct css_set *set = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), cgroups);
	const struct cgroup_subsys_state *state = 0;
	bpf_probe_read_kernel(&state, sizeof(state),
			      (void *)set + bpf_core_field_offset(set->subsys) +
				      sizeof(state) * bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id));
	return state;
}

SEPARATE int is_below_cgroup(__u64 id)
{
	if (!setup.cgroup)
		return true; /* So the verifier skips what a kernel without cgroups lacks. */
	const struct cgroup_subsys_state *state = current_cgroup();
	for (int i = 0; i < DEEPEST_NESTING && state; i++, state = BPF_CORE_READ(state, parent)) {
		if (BPF_CORE_READ(state, cgroup, kn, id) == id)
			return true;
	}
	return false;
}

static __always_inline __u64 *member_word(__u32 pid)
{
	__u64 *bits = setup.members_only ? element(&members, 0) : 0;
	return bits ? &bits[AT_MOST(pid, SKID_PERSIST_MAX_PID - 1) / 64] : 0;
}

static __always_inline bool is_member(__u32 pid)
{
	const __u64 *word = member_word(pid);
	return word && *word >> pid % 64 & 1;
}

/* Every new process takes its parent's bit, which also clears that of an earlier owner of its number. */
SEC("raw_tp")
int at_fork(struct bpf_raw_tracepoint_args *context)
{
	const struct task_struct *child = (void *)context->args[1];
	__u32 pid = BPF_CORE_READ(child, pid);
	if (pid != (__u32)BPF_CORE_READ(child, tgid))
		return 0;
	pid = setup.pid_namespace ? (__u32)number_in_namespace((__u64)child) : pid;
	__u64 *word = pid ? member_word(pid) : 0;
	if (word && is_member(current_pid_and_tid() >> 32))
		__sync_fetch_and_or(word, 1ULL << pid % 64);
	else if (word)
		__sync_fetch_and_and(word, ~(1ULL << pid % 64));
	return 0;
}

static __always_inline void *payload_at(struct skid_persist_scratch *scratch, __u64 offset)
{
	return (char *)record_in(scratch)->body + AT_MOST(offset, SKID_PERSIST_MAX_PAYLOAD);
}

/* A dynamic field holds the size of its data above its offset. */
static __always_inline __u32 data_offset(__u32 location, __u32 field_offset, __u8 place)
{
	return (location & 0xffff) + (place == SKID_PLACE_RELATIVE ? field_offset + 4 : 0);
}

struct matching {
	const volatile struct skid_persist_pattern *pattern;
	const unsigned char *words;
	__u64 start, state;
};

static long match_character(__u32 index, struct matching *matching)
{
	unsigned char character = matching->words[AT_MOST(matching->start + index, SKID_PERSIST_MAX_WORDS * 8 - 1)];
	if (!character)
		return 1;
	__u64 state = matching->state;
	matching->state = (state & matching->pattern->advances[character]) << 1 | (state & matching->pattern->stays);
	return !matching->state;
}

SEPARATE int matches(__u32 index)
{
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	if (!scratch)
		return false;
	const volatile struct skid_persist_pattern *pattern =
		&setup.patterns[AT_MOST(index, SKID_PERSIST_MAX_PATTERNS - 1)];
	__u32 offset = pattern->offset, size = pattern->size;
	if (pattern->place == SKID_PLACE_DYNAMIC || pattern->place == SKID_PLACE_RELATIVE) {
		__u32 location = *(__u32 *)payload_at(scratch, offset);
		offset = data_offset(location, offset, pattern->place);
		size = location >> 16;
	}
	offset += pattern->place == SKID_PLACE_COMM ? __builtin_offsetof(struct skid_persist_record, comm)
						    : HEADER_WORDS * 8;
	/* Bit 63 is never set. Hiding that keeps the verifier from following the automaton. */
	struct matching matching = { pattern, (void *)scratch->words, offset, 1 | (scratch->hit >> 63) * ~0ULL };
	bpf_loop(size, match_character, &matching, 0);
	return (matching.state & pattern->done) != 0;
}

static __always_inline __u64 load_number(struct skid_persist_scratch *scratch,
					 const volatile struct skid_persist_number *number)
{
	const void *at = payload_at(scratch, number->offset);
	__u32 spare_bits = 64 - 8 * number->size;
	__u64 high = (number->size == 1	  ? *(__u8 *)at
		      : number->size == 2 ? *(__u16 *)at
		      : number->size == 4 ? *(__u32 *)at
					  : *(__u64 *)at)
		     << spare_bits;
	return (number->is_signed ? (__u64)((__s64)high >> spare_bits) : high >> spare_bits) + number->bias;
}

#define LOAD(field, value) inputs[field] = setup.filter.fields & 1U << (field) ? (value) : 0

SEPARATE int passes_filter(void)
{
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	struct skid_persist_about *entry = element(&about, 0);
	if (!scratch || !entry)
		return false;
	const struct skid_persist_record *record = record_in(scratch);
	const struct skid_persist_sample *sample = (void *)record->body;
	uint64_t *inputs = scratch->inputs;
	LOAD(SKID_INPUT_IP, record->ip);
	LOAD(SKID_INPUT_PID, record->pid);
	LOAD(SKID_INPUT_TID, record->tid);
	LOAD(SKID_INPUT_CPU, record->cpu);
	LOAD(SKID_INPUT_TIME, bpf_ktime_get_ns());
	LOAD(SKID_INPUT_UID, (__u32)bpf_get_current_uid_gid());
	LOAD(SKID_INPUT_GID, bpf_get_current_uid_gid() >> 32);
	LOAD(SKID_INPUT_CGROUP, ({
		     const struct cgroup_subsys_state *state = current_cgroup();
		     BPF_CORE_READ(state, cgroup, kn, id);
	     }));
	LOAD(SKID_INPUT_PERIOD, sample->period);
	LOAD(SKID_INPUT_ADDR, sample->addr);
	LOAD(SKID_INPUT_WEIGHT, sample->weight);
	inputs[SKID_INPUT_DATA_SOURCE] = sample->data_source;
	for (__u32 i = 0; i < SKID_PERSIST_MAX_NUMBERS && i < setup.number_count; i++)
		inputs[AT_MOST(setup.numbers[i].input, SKID_INPUT_COUNT - 1)] = load_number(scratch, &setup.numbers[i]);
	inputs[SKID_INPUT_NAMES] = 0;
	for (__u32 i = 0; i < SKID_PERSIST_MAX_PATTERNS && i < setup.pattern_count; i++)
		inputs[SKID_INPUT_NAMES] |= (__u64)matches(i) << setup.patterns[i].comparison;
	if (skid_filter_evaluate(&setup.filter, inputs, &scratch->tally))
		return true;
	__sync_fetch_and_add(&entry->counters.filtered, 1);
	return false;
}

/*
 * Nothing waits and nothing is locked, so any context may write. A writer that stalls for a whole lap would spoil a
 * newer record, which is why readers go by the check and not by the head.
 */
SEPARATE int publish(void)
{
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	struct skid_persist_about *entry = element(&about, 0);
	__u64 *words = element(&ring, 0);
	if (!scratch || !entry || !words)
		return 0;
	struct skid_persist_record *record = record_in(scratch);
	const __u64 mask = setup.ring_mask, count = AT_MOST(record->words, SKID_PERSIST_MAX_WORDS);
	record->time = bpf_ktime_get_ns();
	__u64 stamp = __sync_fetch_and_add(&entry->counters.head, SKID_PERSIST_ONE_RECORD + count);
	__u64 changed = stamp ^ (stamp + SKID_PERSIST_ONE_RECORD + count);
	if (changed & (1ULL << 63 | 1ULL << 31)) {
		__sync_fetch_and_add(&entry->counters.flips[0], changed >> 31 & 1);
		__sync_fetch_and_add(&entry->counters.flips[1], changed >> 63);
	}
	__u64 check = skid_persist_mix(setup.secret, stamp);
#pragma clang loop unroll(disable)
	for (__u64 i = 2; i < count; i++) {
		__u64 word = scratch->words[i];
		words[(stamp + i) & mask] = word;
		check = skid_persist_mix(check, word);
	}
	words[(stamp + 1) & mask] = check;
	words[stamp & mask] = stamp;
	return 0;
}

static __always_inline struct skid_persist_record *begin_record(struct skid_persist_scratch *scratch, __u32 event,
								__u64 ids, const void *registers)
{
	struct skid_persist_record *record = record_in(scratch);
	const struct pt_regs___x86 *x86 = registers;
	const struct pt_regs___arm64 *arm64 = registers;
	record->ip = bpf_core_field_exists(x86->ip) ? BPF_CORE_READ(x86, ip) : BPF_CORE_READ(arm64, pc);
	record->event = event;
	record->cpu = bpf_get_smp_processor_id();
	record->kernel_frames = record->user_frames = record->mappings = 0;
	record->flags = record->ip >> 63 ? 0 : SKID_PERSIST_IN_USER;
	record->pid = ids >> 32;
	record->tid = ids;
	bpf_get_current_comm(record->comm, sizeof(record->comm));
	return record;
}

static __always_inline __u8 add_frames(void *context, struct skid_persist_scratch *scratch, __u64 flags)
{
	struct skid_persist_record *record = record_in(scratch);
	void *end = &scratch->words[AT_MOST(record->words, SKID_PERSIST_MAX_WORDS - STACK_WORDS)];
	long size = bpf_get_stack(context, end, STACK_WORDS * 8, flags);
	__u8 count = (size & ~(size >> 63)) / 8;
	record->words += count;
	return count;
}

/* The frames from the first one that is not code stay in the record, marked as bad. */
SEPARATE int map_user_frames(void)
{
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	if (!scratch)
		return 0;
	struct skid_persist_record *record = record_in(scratch);
	__u32 count = record->user_frames, first = record->words - count;
	for (__u32 i = 0; i < SKID_PERSIST_MAX_FRAMES && i < count; i++) {
		if (!add_mapping(scratch->words[AT_MOST(first + i, SKID_PERSIST_MAX_WORDS - 1)], i)) {
			record->bad_frames = count - i;
			break;
		}
	}
	return 0;
}

static __always_inline void finish_record(void *context, struct skid_persist_scratch *scratch)
{
	struct skid_persist_record *record = record_in(scratch);
	record->words = HEADER_WORDS + (record->payload_size + 7) / 8;
	record->bad_frames = 0;
	if (setup.stacks & SKID_PERSIST_KERNEL_STACK)
		record->kernel_frames = add_frames(context, scratch, 0);
	if (setup.stacks & SKID_PERSIST_USER_STACK)
		record->user_frames = add_frames(context, scratch, BPF_F_USER_STACK);
	if (setup.file_slots && (record->user_frames || record->flags & SKID_PERSIST_IN_USER)) {
		begin_mappings(scratch);
		if (record->user_frames)
			map_user_frames();
		else
			add_mapping(record->ip, 0);
		if (scratch->wants_build_ids)
			fetch_build_ids(context, scratch);
	}
	publish();
}

/* Gives the payload's size with the data of one more dynamic field. */
SEPARATE int add_dynamic(__u32 event, __u32 index, __u32 size)
{
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	const struct skid_persist_shape *shape = element(&shapes, event);
	if (!scratch || !shape)
		return (int)size;
	const struct skid_persist_dynamic *field = &shape->dynamic[AT_MOST(index, SKID_PERSIST_MAX_DYNAMIC - 1)];
	__u32 *location = payload_at(scratch, field->offset);
	if (shape->is_system_call) {
		char *text = payload_at(scratch, size);
		long length = 0;
		*text = '\0';
		if (field->pointer)
			length = bpf_probe_read_user_str(text, LONGEST_ARGUMENT,
							 *(void **)payload_at(scratch, field->pointer));
		*location = (length <= 0 ? 1 : (__u32)length) << 16 | size;
	}
	__u32 end = data_offset(*location, field->offset, field->place) + (*location >> 16);
	return (int)(end > size ? end : size);
}

/* The kernel runs this for every task, whichever the event was opened on. */
static __always_inline void keep_tracepoint_hit(void *context)
{
	__u64 ids = current_pid_and_tid();
	if ((setup.members_only && !is_member(ids >> 32)) || (setup.cgroup && !is_below_cgroup(setup.cgroup)))
		return;
	__u32 event = bpf_get_attach_cookie(context);
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	struct skid_persist_shape *shape = element(&shapes, event);
	if (!scratch || !shape)
		return;
	struct skid_persist_record *record = record_in(scratch);
	__u32 size = shape->fixed_size;
	bpf_probe_read_kernel(record->body, AT_MOST(size, SKID_PERSIST_MAX_PAYLOAD), context);
	begin_record(scratch, event, ids, (void *)record->body[0]);
	for (__u32 i = 0; i < SKID_PERSIST_MAX_DYNAMIC && i < shape->dynamic_count; i++)
		size = add_dynamic(event, i, size);
	if (size > shape->fixed_size && !shape->is_system_call)
		bpf_probe_read_kernel(record->body, AT_MOST(size, SKID_PERSIST_MAX_PAYLOAD), context);
	*(__u64 *)payload_at(scratch, size) = 0;
	record->payload_size = AT_MOST(size, SKID_PERSIST_MAX_PAYLOAD);
	*(struct common_fields *)record->body = (struct common_fields){ .type = shape->id, .pid = record->tid };
	if (setup.filter.count && !passes_filter())
		return;
	if (shape->period <= 1 || (__sync_fetch_and_add(&shape->hits, 1) + 1) % shape->period == 0)
		finish_record(context, scratch);
}

/* Anything but 1 would hide the hit from every other perf event. */
SEC("tracepoint")
int at_tracepoint(void *context)
{
	keep_tracepoint_hit(context);
	return 1;
}

/* This belongs to one event, which has no ring of its own to write to. */
SEC("perf_event")
int at_sample(void *context)
{
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	if (!scratch)
		return 0;
	const struct bpf_perf_event_data_kern *overflow = context;
	const struct perf_sample_data *data = BPF_CORE_READ(overflow, data);
	struct skid_persist_record *record =
		begin_record(scratch, setup.event, current_pid_and_tid(), BPF_CORE_READ(overflow, regs));
	struct skid_persist_sample *sample = (void *)record->body;
	sample->period = BPF_CORE_READ(data, period);
	record->payload_size = sizeof(sample->period);
	if (setup.with_data) {
		__u64 filled = BPF_CORE_READ(data, sample_flags);
		sample->addr = filled & SAMPLE_ADDR ? BPF_CORE_READ(data, addr) : 0;
		sample->weight = filled & SAMPLE_WEIGHTS ? BPF_CORE_READ(data, weight.full) : 0;
		sample->data_source = filled & SAMPLE_DATA_SOURCE ? BPF_CORE_READ(data, data_src.val) : 0;
		record->payload_size = sizeof(*sample);
	}
	if (!setup.filter.count || passes_filter())
		finish_record(context, scratch);
	return 0;
}

char licence[] SEC("license") = "Dual MIT/GPL";
