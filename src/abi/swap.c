#include "abi/swap.h"

/*
 * A layout has one character a field: '2', '4' or '8' for an integer of that many bytes, '-' for 8 bytes to leave
 * alone, and '*' for 8-byte integers up to the end.
 */
static const char *const record_layouts[] = {
	[PERF_RECORD_MMAP] = "44888",
	[PERF_RECORD_LOST] = "88",
	[PERF_RECORD_COMM] = "44",
	[PERF_RECORD_EXIT] = "44448",
	[PERF_RECORD_THROTTLE] = "888",
	[PERF_RECORD_UNTHROTTLE] = "888",
	[PERF_RECORD_FORK] = "44448",
	[PERF_RECORD_READ] = "44*",
	[PERF_RECORD_MMAP2] = "44888448844",
	[PERF_RECORD_AUX] = "888",
	[PERF_RECORD_ITRACE_START] = "44",
	[PERF_RECORD_LOST_SAMPLES] = "8",
	[PERF_RECORD_SWITCH_CPU_WIDE] = "44",
	[PERF_RECORD_NAMESPACES] = "44*",
	[PERF_RECORD_KSYMBOL] = "8422",
	[PERF_RECORD_BPF_EVENT] = "224",
	[PERF_RECORD_CGROUP] = "8",
	[PERF_RECORD_TEXT_POKE] = "822",
	[PERF_RECORD_AUX_OUTPUT_HW_ID] = "8",
	[SKID_RECORD_CALLCHAIN_DEFERRED] = "*",
	[SKID_RECORD_TRACING_DATA] = "4",
	[SKID_RECORD_BUILD_ID] = "4",
	[SKID_RECORD_ID_INDEX] = "*",
	[SKID_RECORD_AUXTRACE_INFO] = "44*",
	[SKID_RECORD_AUXTRACE] = "8884444",
	[SKID_RECORD_AUXTRACE_ERROR] = "44444488",
	[SKID_RECORD_STAT_CONFIG] = "*",
	[SKID_RECORD_STAT] = "844888",
	[SKID_RECORD_STAT_ROUND] = "88",
	[SKID_RECORD_EVENT_UPDATE] = "88",
	[SKID_RECORD_TIME_CONV] = "88888",
	[SKID_RECORD_FEATURE] = "8",
	[SKID_RECORD_COMPRESSED2] = "8",
};
static const char mmap2_with_build_id_layout[] = "44888---44";
static const char attr_layout[] = "448888-44888844842244888";

/* Gives the swapped value, or 0 past the end. The cursor must be over writable bytes. */
static uint64_t swap_integer(struct skid_cursor *cursor, size_t size)
{
	void *field = (void *)skid_cursor_take(cursor, size);
	if (!field)
		return 0;
	if (size == 2)
		return *(skid_u16 *)field = __builtin_bswap16(*(skid_u16 *)field);
	if (size == 4)
		return *(skid_u32 *)field = __builtin_bswap32(*(skid_u32 *)field);
	return *(skid_u64 *)field = __builtin_bswap64(*(skid_u64 *)field);
}

static void swap_words(struct skid_cursor *cursor, uint64_t count)
{
	for (; count && !cursor->failed; count--)
		swap_integer(cursor, 8);
}

static void swap_layout(struct skid_cursor *cursor, const char *layout)
{
	for (; *layout; layout++) {
		if (*layout == '*')
			swap_words(cursor, UINT64_MAX);
		else if (*layout == '-')
			skid_cursor_take(cursor, 8);
		else
			swap_integer(cursor, *layout - '0');
	}
}

static void swap_if(struct skid_cursor *cursor, bool present, const char *layout)
{
	if (present)
		swap_layout(cursor, layout);
}

/* A big-endian compiler hands out bit-fields from the top of the word down. @widths ends with 0. */
static uint64_t reorder_bit_fields(uint64_t word, const uint8_t *widths)
{
	uint64_t result = 0;
	for (unsigned used = 0; *widths; used += *widths++)
		result |= (word >> (64 - used - *widths) & ((1ULL << *widths) - 1)) << used;
	return result;
}

void skid_attr_swap(struct skid_attr *attr)
{
	struct skid_cursor fields = skid_cursor_over(attr, sizeof(*attr));
	swap_layout(&fields, attr_layout);

	/* The flags are single bits, apart from precise_ip, whose two keep their order. */
	uint8_t widths[64] = { 0 };
	memset(widths, 1, 63);
	widths[SKID_ATTR_PRECISE_SHIFT] = 2;
	attr->flags = reorder_bit_fields(__builtin_bswap64(attr->flags), widths);
}

void skid_record_header_swap(struct skid_record *record)
{
	struct skid_cursor fields = skid_cursor_over(record, sizeof(*record));
	swap_layout(&fields, "422");
}

static void swap_counters(struct skid_cursor *body, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? swap_integer(body, 8) : 1;
	swap_if(body, format & PERF_FORMAT_TOTAL_TIME_ENABLED, "8");
	swap_if(body, format & PERF_FORMAT_TOTAL_TIME_RUNNING, "8");
	for (; count && !body->failed; count--)
		swap_words(body, 1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST));
}

static void swap_branches(struct skid_cursor *body, uint64_t branch_type)
{
	/* mispred, predicted, in_tx, abort, cycles, type, spec, new_type, priv, reserved */
	static const uint8_t flag_widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3, 31, 0 };
	uint64_t count = swap_integer(body, 8);
	swap_if(body, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX, "8");
	for (uint64_t i = 0; i < count && !body->failed; i++) {
		struct skid_branch *branch = (void *)body->at;
		swap_layout(body, "888");
		if (!body->failed)
			branch->flags = reorder_bit_fields(branch->flags, flag_widths);
	}
	if (branch_type & SKID_SAMPLE_BRANCH_COUNTERS)
		swap_words(body, count);
}

static void swap_regs(struct skid_cursor *body, bool present, uint64_t mask)
{
	if (present && swap_integer(body, 8))
		swap_words(body, __builtin_popcountll(mask));
}

static void swap_sample(const struct skid_attr *attr, struct skid_cursor *body)
{
	uint64_t type = attr->sample_type;
	swap_words(body, __builtin_popcountll(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)));
	swap_if(body, type & PERF_SAMPLE_TID, "44");
	swap_words(body, __builtin_popcountll(type & (PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
						      PERF_SAMPLE_STREAM_ID)));
	swap_if(body, type & PERF_SAMPLE_CPU, "44");
	swap_if(body, type & PERF_SAMPLE_PERIOD, "8");
	if (type & PERF_SAMPLE_READ)
		swap_counters(body, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		swap_words(body, swap_integer(body, 8));
	if (type & PERF_SAMPLE_RAW)
		skid_cursor_take(body, swap_integer(body, 4));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		swap_branches(body, attr->branch_sample_type);
	swap_regs(body, type & PERF_SAMPLE_REGS_USER, attr->sample_regs_user);
	if (type & PERF_SAMPLE_STACK_USER) {
		uint64_t size = swap_integer(body, 8);
		skid_cursor_take(body, size);
		swap_if(body, size, "8");
	}
	swap_if(body, type & PERF_SAMPLE_WEIGHT_TYPE, "8");
	swap_words(body, __builtin_popcountll(type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)));
	swap_regs(body, type & PERF_SAMPLE_REGS_INTR, attr->sample_regs_intr);
	swap_words(body, __builtin_popcountll(type & (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_AUX |
						      PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)));
}

/* Swaps the sample_id and takes it off the end of @body. */
static void swap_trailer(const struct skid_attr *attr, struct skid_cursor *body)
{
	size_t size = skid_layout_of(attr).trailer_size;
	if (!size || size > skid_cursor_left(body))
		return;
	body->end -= size;
	struct skid_cursor trailer = skid_cursor_over(body->end, size);
	uint64_t type = attr->sample_type;
	swap_if(&trailer, type & PERF_SAMPLE_TID, "44");
	swap_words(&trailer, __builtin_popcountll(type & (PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	swap_if(&trailer, type & PERF_SAMPLE_CPU, "44");
	swap_if(&trailer, type & PERF_SAMPLE_IDENTIFIER, "8");
}

void skid_record_body_swap(const struct skid_attr *attr, struct skid_record *record)
{
	struct skid_cursor body = skid_record_body(record);
	if (attr && record->type == PERF_RECORD_SAMPLE) {
		swap_sample(attr, &body);
		return;
	}
	if (attr)
		swap_trailer(attr, &body);
	if (record->type == PERF_RECORD_MMAP2 && (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		swap_layout(&body, mmap2_with_build_id_layout);
	else if (record->type < SKID_COUNT(record_layouts) && record_layouts[record->type])
		swap_layout(&body, record_layouts[record->type]);
}
