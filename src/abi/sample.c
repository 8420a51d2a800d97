#include "abi/sample.h"

/* The one-word fields that open a sample, and those of a sample_id. */
#define TRAILER_FIELDS \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)
#define FIXED_FIELDS (TRAILER_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD)
#define LAST_FIELDS \
	(PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE | \
	 PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_AUX)
#define TIME_FORMATS (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static uint16_t bytes_for(uint64_t fields)
{
	return (uint16_t)(8 * __builtin_popcountll(fields));
}

struct skid_layout skid_layout_of(const struct skid_attr *attr)
{
	uint64_t type = attr->sample_type;
	const uint64_t before_tid = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP;
	const uint64_t before_id = before_tid | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	struct skid_layout layout = { .sample_fixed_size = 8 + bytes_for(type & FIXED_FIELDS) };
	layout.sample_is_flat = (type & PERF_SAMPLE_IP) && !(type & ~FIXED_FIELDS);
	if (type & PERF_SAMPLE_IP)
		layout.sample_ip = 8 + bytes_for(type & PERF_SAMPLE_IDENTIFIER);
	if (type & PERF_SAMPLE_PERIOD)
		layout.sample_period = layout.sample_fixed_size - 8;
	if (type & PERF_SAMPLE_TID)
		layout.sample_tid = 8 + bytes_for(type & before_tid);
	if (type & PERF_SAMPLE_TIME)
		layout.sample_time = 8 + bytes_for(type & (before_tid | PERF_SAMPLE_TID));
	if (type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID))
		layout.sample_id = type & PERF_SAMPLE_IDENTIFIER ? 8 : 8 + bytes_for(type & before_id);

	type &= attr->flags & SKID_ATTR_SAMPLE_ID_ALL ? TRAILER_FIELDS : 0;
	layout.trailer_size = bytes_for(type);
	if (type & PERF_SAMPLE_TID)
		layout.trailer_tid = layout.trailer_size;
	if (type & PERF_SAMPLE_TIME)
		layout.trailer_time = bytes_for(type & ~PERF_SAMPLE_TID);
	if (type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID))
		layout.trailer_id = type & PERF_SAMPLE_IDENTIFIER ? 8 : bytes_for(type & ~before_id);
	return layout;
}

void skid_sample_init(struct skid_sample *sample, const struct skid_attr *attr)
{
	*sample = (struct skid_sample){
		.id = UINT64_MAX,
		.stream_id = UINT64_MAX,
		.period = attr->sample_period,
		.pid = UINT32_MAX,
		.tid = UINT32_MAX,
		.cpu = UINT32_MAX,
	};
}

/* Copies the first @size bytes of the next word, if the field is @present. False if the record ends first. */
SKID_INLINE bool take_word(struct skid_cursor *body, bool present, void *field, size_t size)
{
	if (!present)
		return true;
	if (SKID_UNLIKELY(skid_cursor_left(body) < 8))
		return false;
	memcpy(field, body->at, size);
	body->at += 8;
	return true;
}

#define TAKE(body, present, field) take_word(body, present, &(field), sizeof(field))

_Static_assert(offsetof(struct skid_sample, tid) == offsetof(struct skid_sample, pid) + 4, "they are copied as one");

SKID_INLINE bool take_pid_and_tid(struct skid_cursor *body, uint64_t type, struct skid_sample *sample)
{
	return take_word(body, type & PERF_SAMPLE_TID, (char *)sample + offsetof(struct skid_sample, pid), 8);
}

static size_t counter_size(uint64_t read_format)
{
	return 8 + bytes_for(read_format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
}

static struct skid_bytes take_counters(struct skid_cursor *body, uint64_t read_format)
{
	const uint8_t *start = body->at;
	uint64_t count = read_format & PERF_FORMAT_GROUP ? skid_cursor_u64(body) : 1;
	skid_cursor_take(body, bytes_for(read_format & TIME_FORMATS));
	skid_cursor_array(body, count, counter_size(read_format));
	return (struct skid_bytes){ start, body->at - start };
}

SKID_INLINE struct skid_bytes take_bytes(struct skid_cursor *body, uint64_t size)
{
	return (struct skid_bytes){ skid_cursor_take(body, size), size };
}

SKID_INLINE void take_regs(struct skid_cursor *body, uint64_t mask, struct skid_regs *regs)
{
	regs->abi = skid_cursor_u64(body);
	regs->mask = regs->abi ? mask : 0;
	regs->values = regs->abi ? (const void *)skid_cursor_take(body, bytes_for(mask)) : NULL;
}

/* All that follows the branch stack. Gives how many bytes are left over, or -1 if there are too few. */
SKID_INLINE ptrdiff_t decode_tail(const struct skid_attr *attr, struct skid_cursor body, struct skid_sample *sample)
{
	uint64_t type = attr->sample_type;
	if (type & PERF_SAMPLE_REGS_USER)
		take_regs(&body, attr->sample_regs_user, &sample->user_regs);
	if (type & PERF_SAMPLE_STACK_USER) {
		sample->user_stack = take_bytes(&body, skid_cursor_u64(&body));
		uint64_t copied = sample->user_stack.size ? skid_cursor_u64(&body) : 0;
		if (copied > sample->user_stack.size)
			return -1;
		sample->user_stack.size = copied;
	}
	if (!TAKE(&body, type & PERF_SAMPLE_WEIGHT_TYPE, sample->weight) ||
	    !TAKE(&body, type & PERF_SAMPLE_DATA_SRC, sample->data_source) ||
	    !TAKE(&body, type & PERF_SAMPLE_TRANSACTION, sample->transaction))
		return -1;
	if (!(type & LAST_FIELDS))
		return body.failed ? -1 : (ptrdiff_t)skid_cursor_left(&body);
	if (type & PERF_SAMPLE_REGS_INTR)
		take_regs(&body, attr->sample_regs_intr, &sample->interrupt_regs);
	if (!TAKE(&body, type & PERF_SAMPLE_PHYS_ADDR, sample->physical_address) ||
	    !TAKE(&body, type & PERF_SAMPLE_CGROUP, sample->cgroup) ||
	    !TAKE(&body, type & PERF_SAMPLE_DATA_PAGE_SIZE, sample->data_page_size) ||
	    !TAKE(&body, type & PERF_SAMPLE_CODE_PAGE_SIZE, sample->code_page_size))
		return -1;
	if (type & PERF_SAMPLE_AUX)
		sample->aux = take_bytes(&body, skid_cursor_u64(&body));
	return body.failed ? -1 : (ptrdiff_t)skid_cursor_left(&body);
}

static bool decode_branches_and_tail(const struct skid_attr *attr, struct skid_cursor body, struct skid_sample *sample)
{
	uint64_t count = skid_cursor_u64(&body);
	sample->branch_count = count;
	sample->branch_hw_index = 0;
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) {
		/* When a driver supplies no branch stack, the kernel leaves out the index too. Only the size tells. */
		if (!count && !decode_tail(attr, body, sample))
			return true;
		sample->branch_hw_index = skid_cursor_u64(&body);
	}
	sample->branches = skid_cursor_array(&body, count, sizeof(struct skid_branch));
	if (attr->branch_sample_type & SKID_SAMPLE_BRANCH_COUNTERS)
		sample->branch_counters = skid_cursor_array(&body, count, sizeof(uint64_t));
	return decode_tail(attr, body, sample) >= 0;
}

/* Kept out of line so that a flat sample pays for none of its registers or stack. */
__attribute__((noinline)) static bool decode_variable_fields(const struct skid_attr *attr, const uint8_t *start,
							     const uint8_t *end, struct skid_sample *sample)
{
	struct skid_cursor body = { .at = start, .end = end };
	uint64_t type = attr->sample_type;
	if (type & PERF_SAMPLE_READ)
		sample->read = take_counters(&body, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		sample->callchain_count = skid_cursor_u64(&body);
		sample->callchain = skid_cursor_array(&body, sample->callchain_count, sizeof(uint64_t));
	}
	if (type & PERF_SAMPLE_RAW)
		sample->raw = take_bytes(&body, skid_cursor_u32(&body));
	if (!(type & ~(FIXED_FIELDS | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW)))
		return !body.failed;
	if (type & PERF_SAMPLE_BRANCH_STACK)
		return decode_branches_and_tail(attr, body, sample);
	return decode_tail(attr, body, sample) >= 0;
}

bool skid_sample_decode(const struct skid_attr *attr, const struct skid_record *record, struct skid_sample *sample)
{
	struct skid_cursor body = skid_record_body(record);
	uint64_t type = attr->sample_type;
	sample->misc = record->misc;
	if (!TAKE(&body, type & PERF_SAMPLE_IDENTIFIER, sample->id) ||
	    !TAKE(&body, type & PERF_SAMPLE_IP, sample->ip) || !take_pid_and_tid(&body, type, sample) ||
	    !TAKE(&body, type & PERF_SAMPLE_TIME, sample->time) ||
	    !TAKE(&body, type & PERF_SAMPLE_ADDR, sample->addr) || !TAKE(&body, type & PERF_SAMPLE_ID, sample->id) ||
	    !TAKE(&body, type & PERF_SAMPLE_STREAM_ID, sample->stream_id) ||
	    !TAKE(&body, type & PERF_SAMPLE_CPU, sample->cpu) ||
	    !TAKE(&body, type & PERF_SAMPLE_PERIOD, sample->period))
		return false;
	return !(type & ~FIXED_FIELDS) || decode_variable_fields(attr, body.at, body.end, sample);
}

bool skid_sample_id_decode(const struct skid_attr *attr, const struct skid_record *record, struct skid_sample *sample)
{
	if (!(attr->flags & SKID_ATTR_SAMPLE_ID_ALL))
		return true;
	struct skid_cursor body = skid_record_body(record);
	uint64_t type = attr->sample_type;
	size_t size = bytes_for(type & TRAILER_FIELDS);
	if (size > skid_cursor_left(&body))
		return false;
	body.at = body.end - size;
	sample->misc = record->misc;
	return take_pid_and_tid(&body, type, sample) && TAKE(&body, type & PERF_SAMPLE_TIME, sample->time) &&
	       TAKE(&body, type & PERF_SAMPLE_ID, sample->id) &&
	       TAKE(&body, type & PERF_SAMPLE_STREAM_ID, sample->stream_id) &&
	       TAKE(&body, type & PERF_SAMPLE_CPU, sample->cpu) &&
	       TAKE(&body, type & PERF_SAMPLE_IDENTIFIER, sample->id);
}

size_t skid_sample_counter_count(const struct skid_attr *attr, const struct skid_sample *sample)
{
	if (!sample->read.size)
		return 0;
	return attr->read_format & PERF_FORMAT_GROUP ? *(const skid_u64 *)sample->read.data : 1;
}

struct skid_counter_value skid_sample_counter(const struct skid_attr *attr, const struct skid_sample *sample,
					      size_t index)
{
	uint64_t format = attr->read_format;
	struct skid_cursor read = skid_cursor_over(sample->read.data, sample->read.size);
	struct skid_counter_value counter = { .value = skid_cursor_u64(&read) };
	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		counter.time_enabled = skid_cursor_u64(&read);
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		counter.time_running = skid_cursor_u64(&read);
	if (format & PERF_FORMAT_GROUP) {
		skid_cursor_array(&read, index, counter_size(format));
		counter.value = skid_cursor_u64(&read);
	}
	if (format & PERF_FORMAT_ID)
		counter.id = skid_cursor_u64(&read);
	if (format & PERF_FORMAT_LOST)
		counter.lost = skid_cursor_u64(&read);
	return counter;
}

SKID_INLINE void put_word(struct skid_buf *out, bool present, uint64_t value)
{
	if (present)
		skid_buf_u64(out, value);
}

SKID_INLINE void put_pair(struct skid_buf *out, bool present, uint32_t first, uint32_t second)
{
	if (present)
		skid_buf_add(out, (uint32_t[]){ first, second }, 8);
}

static void put_padded(struct skid_buf *out, struct skid_bytes bytes, size_t padded_size)
{
	skid_buf_add(out, bytes.data, bytes.size);
	skid_buf_fill(out, 0, padded_size - bytes.size);
}

static void put_sized(struct skid_buf *out, struct skid_bytes bytes)
{
	skid_buf_u64(out, SKID_ALIGN_UP(bytes.size, 8));
	put_padded(out, bytes, SKID_ALIGN_UP(bytes.size, 8));
}

static void put_regs(struct skid_buf *out, const struct skid_regs *regs, uint64_t mask)
{
	skid_buf_u64(out, regs->abi);
	const skid_u64 *value = regs->values;
	for (uint64_t left = regs->abi ? mask | regs->mask : 0; left; left &= left - 1) {
		uint64_t bit = left & -left;
		put_word(out, mask & bit, regs->mask & bit ? *value : 0);
		value += !!(regs->mask & bit);
	}
}

static void put_branches(struct skid_buf *out, const struct skid_attr *attr, const struct skid_sample *sample)
{
	skid_buf_u64(out, sample->branch_count);
	put_word(out, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX, sample->branch_hw_index);
	skid_buf_add(out, sample->branches, sample->branch_count * sizeof(struct skid_branch));
	if (attr->branch_sample_type & SKID_SAMPLE_BRANCH_COUNTERS)
		skid_buf_add(out, sample->branch_counters, sample->branch_count * sizeof(uint64_t));
}

bool skid_sample_encode(struct skid_buf *out, const struct skid_attr *attr, const struct skid_sample *sample)
{
	uint64_t type = attr->sample_type;
	size_t position = skid_record_begin(out, PERF_RECORD_SAMPLE, sample->misc);
	put_word(out, type & PERF_SAMPLE_IDENTIFIER, sample->id);
	put_word(out, type & PERF_SAMPLE_IP, sample->ip);
	put_pair(out, type & PERF_SAMPLE_TID, sample->pid, sample->tid);
	put_word(out, type & PERF_SAMPLE_TIME, sample->time);
	put_word(out, type & PERF_SAMPLE_ADDR, sample->addr);
	put_word(out, type & PERF_SAMPLE_ID, sample->id);
	put_word(out, type & PERF_SAMPLE_STREAM_ID, sample->stream_id);
	put_pair(out, type & PERF_SAMPLE_CPU, sample->cpu, 0);
	put_word(out, type & PERF_SAMPLE_PERIOD, sample->period);
	if (type & PERF_SAMPLE_READ)
		skid_buf_add(out, sample->read.data, sample->read.size);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		skid_buf_u64(out, sample->callchain_count);
		skid_buf_add(out, sample->callchain, sample->callchain_count * sizeof(uint64_t));
	}
	if (type & PERF_SAMPLE_RAW) {
		size_t size = SKID_ALIGN_UP(sample->raw.size + 4, 8) - 4;
		skid_buf_u32(out, (uint32_t)size);
		put_padded(out, sample->raw, size);
	}
	if (type & PERF_SAMPLE_BRANCH_STACK)
		put_branches(out, attr, sample);
	if (type & PERF_SAMPLE_REGS_USER)
		put_regs(out, &sample->user_regs, attr->sample_regs_user);
	if (type & PERF_SAMPLE_STACK_USER) {
		put_sized(out, sample->user_stack);
		put_word(out, sample->user_stack.size, sample->user_stack.size);
	}
	put_word(out, type & PERF_SAMPLE_WEIGHT_TYPE, sample->weight);
	put_word(out, type & PERF_SAMPLE_DATA_SRC, sample->data_source);
	put_word(out, type & PERF_SAMPLE_TRANSACTION, sample->transaction);
	if (type & PERF_SAMPLE_REGS_INTR)
		put_regs(out, &sample->interrupt_regs, attr->sample_regs_intr);
	put_word(out, type & PERF_SAMPLE_PHYS_ADDR, sample->physical_address);
	put_word(out, type & PERF_SAMPLE_CGROUP, sample->cgroup);
	put_word(out, type & PERF_SAMPLE_DATA_PAGE_SIZE, sample->data_page_size);
	put_word(out, type & PERF_SAMPLE_CODE_PAGE_SIZE, sample->code_page_size);
	if (type & PERF_SAMPLE_AUX)
		put_sized(out, sample->aux);
	return skid_record_end(out, position);
}

void skid_sample_id_encode(struct skid_buf *out, const struct skid_attr *attr, const struct skid_sample *sample)
{
	uint64_t type = attr->flags & SKID_ATTR_SAMPLE_ID_ALL ? attr->sample_type : 0;
	put_pair(out, type & PERF_SAMPLE_TID, sample->pid, sample->tid);
	put_word(out, type & PERF_SAMPLE_TIME, sample->time);
	put_word(out, type & PERF_SAMPLE_ID, sample->id);
	put_word(out, type & PERF_SAMPLE_STREAM_ID, sample->stream_id);
	put_pair(out, type & PERF_SAMPLE_CPU, sample->cpu, 0);
	put_word(out, type & PERF_SAMPLE_IDENTIFIER, sample->id);
}
