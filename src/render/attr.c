#include <inttypes.h>

#include "render/header.h"

/* Lists of names have one for each bit or value, from 0, with spaces between. */
static const char sample_types[] = "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER "
				   "STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "
				   "DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT";
static const char read_formats[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
static const char branch_types[] =
	"USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK "
	"IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";
static const char flag_names[] =
	"disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm freq "
	"inherit_stat enable_on_exec task watermark precise_ip - mmap_data sample_id_all exclude_host exclude_guest "
	"exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid context_switch write_backward "
	"namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap "
	"defer_callchain defer_output";
static const char types[] = "HARDWARE SOFTWARE TRACEPOINT HW_CACHE RAW BREAKPOINT";
static const char hardware[] =
	"CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS BRANCH_MISSES "
	"BUS_CYCLES STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES";
static const char software[] = "CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS_MIN "
			       "PAGE_FAULTS_MAJ ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT CGROUP_SWITCHES";

/* Appends name number @index between @before and @after, if the list has one. */
static bool add_name(struct skid_buf *out, const char *names, uint64_t index, const char *before, const char *after)
{
	for (; index && names; index--)
		if ((names = strchr(names, ' ')))
			names++;
	if (names)
		skid_buf_printf(out, "%s%.*s%s", before, (int)strcspn(names, " "), names, after);
	return names;
}

static void add_bits(struct skid_buf *out, const char *names, uint64_t bits)
{
	for (const char *before = ""; bits; bits &= bits - 1, before = "|")
		if (!add_name(out, names, __builtin_ctzll(bits), before, ""))
			skid_buf_printf(out, "%s%#" PRIx64, before, bits & -bits);
}

struct field {
	const char *name;
	uint64_t value;
	bool hex;
	const char *bit_names;
};

static void add_fields(struct skid_buf *out, const struct field *field, const char *separator)
{
	for (; field->name; field++) {
		if (!field->value)
			continue;
		skid_buf_printf(out, ", %s%s", field->name, separator);
		if (field->bit_names)
			add_bits(out, field->bit_names, field->value);
		else
			skid_buf_printf(out, field->hex ? "%#" PRIx64 : "%" PRIu64, field->value);
	}
}

static void add_identity(struct skid_buf *out, const struct skid_header *header, const struct skid_attr *attr,
			 const char *separator)
{
	skid_buf_printf(out, "type%s%" PRIu32, separator, attr->type);
	const struct skid_recorded_pmu *pmu = skid_header_pmu_of_type(header, attr->type);
	if (pmu) {
		skid_buf_puts(out, " (");
		skid_buf_name(out, pmu->name);
		skid_buf_putc(out, ')');
	} else {
		add_name(out, types, attr->type, " (PERF_TYPE_", ")");
	}
	skid_buf_printf(out, ", size%s%" PRIu32 ", config%s%#" PRIx64, separator, attr->size, separator, attr->config);
	if (attr->type == PERF_TYPE_HARDWARE)
		add_name(out, hardware, attr->config, " (PERF_COUNT_HW_", ")");
	else if (attr->type == PERF_TYPE_SOFTWARE)
		add_name(out, software, attr->config, " (PERF_COUNT_SW_", ")");
}

void skid_attr_print(struct skid_buf *out, const struct skid_header *header, const struct skid_attr *attr,
		     const char *separator)
{
	const struct field before_flags[] = {
		{ "{ sample_period, sample_freq }", .value = attr->sample_period },
		{ "sample_type", attr->sample_type, .bit_names = sample_types },
		{ "read_format", attr->read_format, .bit_names = read_formats },
		{ 0 },
	};
	const struct field after_flags[] = {
		{ "{ wakeup_events, wakeup_watermark }", .value = attr->wakeup_events },
		{ "bp_type", .value = attr->bp_type },
		{ "{ bp_addr, config1 }", attr->config1, .hex = true },
		{ "{ bp_len, config2 }", attr->config2, .hex = true },
		{ "branch_sample_type", attr->branch_sample_type, .bit_names = branch_types },
		{ "sample_regs_user", attr->sample_regs_user, .hex = true },
		{ "sample_stack_user", .value = attr->sample_stack_user },
		{ "clockid", .value = (uint32_t)attr->clockid },
		{ "sample_regs_intr", attr->sample_regs_intr, .hex = true },
		{ "aux_watermark", .value = attr->aux_watermark },
		{ "sample_max_stack", .value = attr->sample_max_stack },
		{ "aux_sample_size", .value = attr->aux_sample_size },
		{ "aux_action", attr->aux_action, .hex = true },
		{ "sig_data", .value = attr->sig_data },
		{ "config3", attr->config3, .hex = true },
		{ "config4", attr->config4, .hex = true },
		{ 0 },
	};
	add_identity(out, header, attr, separator);
	add_fields(out, before_flags, separator);
	for (unsigned bit = 0, width; bit < 64; bit += width) {
		width = bit == SKID_ATTR_PRECISE_SHIFT ? 2 : 1;
		uint64_t value = attr->flags >> bit & ((1U << width) - 1);
		if (value && add_name(out, flag_names, bit, ", ", separator))
			skid_buf_decimal(out, value, 0, ' ');
	}
	add_fields(out, after_flags, separator);
}
