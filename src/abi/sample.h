/* sample.h: sample records, and the sample_id that ends the kernel's other records. */
#pragma once

#include "abi/record.h"

struct skid_branch {
	skid_u64 from, to, flags;
};

struct skid_regs {
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_NONE when there are no values. */
	uint64_t mask;
	const skid_u64 *values; /* One for each bit of the mask, lowest first. */
};

/** Pointers lead into the record. */
struct skid_sample {
	uint64_t ip, time, addr, id, stream_id, period;
	uint32_t pid, tid, cpu;
	uint16_t misc;
	struct skid_bytes read; /* Laid out by the attr's read_format. */
	const skid_u64 *callchain;
	size_t callchain_count;
	struct skid_bytes raw;
	const struct skid_branch *branches;
	size_t branch_count;
	uint64_t branch_hw_index;
	const skid_u64 *branch_counters;
	struct skid_regs user_regs, interrupt_regs;
	struct skid_bytes user_stack; /* Only the bytes that were really copied. */
	uint64_t weight, data_source, transaction, physical_address, cgroup, data_page_size, code_page_size;
	struct skid_bytes aux;
};

/** Gives each field the value that it has when @attr does not record it: the attr's period, -1 for ids, else 0. */
void skid_sample_init(struct skid_sample *sample, const struct skid_attr *attr);

/**
 * Decodes a SAMPLE record. Only the fields that @attr records are written, so call skid_sample_init() once for
 * each change of attr. False if the record is too short for them.
 */
bool skid_sample_decode(const struct skid_attr *attr, const struct skid_record *record, struct skid_sample *sample);

/** The same for the sample_id of any other kernel record. With no sample_id_all, it writes nothing. */
bool skid_sample_id_decode(const struct skid_attr *attr, const struct skid_record *record, struct skid_sample *sample);

/** Appends a whole SAMPLE record with the fields that @attr asks for. False if it would exceed 65,535 bytes. */
bool skid_sample_encode(struct skid_buf *out, const struct skid_attr *attr, const struct skid_sample *sample);
void skid_sample_id_encode(struct skid_buf *out, const struct skid_attr *attr, const struct skid_sample *sample);

/** One counter of a sample's `read` field. What the read_format lacks is 0. */
struct skid_counter_value {
	uint64_t value, id, lost, time_enabled, time_running;
};

/** How many counters a decoded sample holds. */
size_t skid_sample_counter_count(const struct skid_attr *attr, const struct skid_sample *sample);
struct skid_counter_value skid_sample_counter(const struct skid_attr *attr, const struct skid_sample *sample,
					      size_t index);

/** Where the fields that order and route a record lie, in bytes; 0 for one that is absent. */
struct skid_layout {
	uint16_t sample_tid, sample_time, sample_id; /* From the start of a SAMPLE record; the pid comes first. */
	uint16_t sample_ip, sample_period;
	bool sample_is_flat; /* It has an ip, and no field after the period. */
	uint16_t sample_fixed_size; /* Up to and including the period: no valid sample is shorter. */
	uint16_t trailer_tid, trailer_time, trailer_id; /* Back from the end of any other kernel record. */
	uint16_t trailer_size;
};

struct skid_layout skid_layout_of(const struct skid_attr *attr);

/** Of a flat sample that is long enough, decodes only the misc, ip, time and period. */
SKID_INLINE void skid_sample_decode_brief(struct skid_layout layout, const struct skid_record *record,
					  struct skid_sample *sample)
{
	const uint8_t *start = (const uint8_t *)record;
	sample->misc = record->misc;
	sample->ip = *(const skid_u64 *)(start + layout.sample_ip);
	if (layout.sample_time)
		sample->time = *(const skid_u64 *)(start + layout.sample_time);
	if (layout.sample_period)
		sample->period = *(const skid_u64 *)(start + layout.sample_period);
}

/** How many words of the callchain precede its user part, or all if it has none. */
static inline size_t skid_sample_kernel_chain(const struct skid_sample *sample)
{
	size_t count = 0;
	while (count < sample->callchain_count && sample->callchain[count] != (uint64_t)PERF_CONTEXT_USER)
		count++;
	return count;
}
