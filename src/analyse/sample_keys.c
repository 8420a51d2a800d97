/* The sort keys that depend on the sample, and so are the same for all frames of its stack. */
#include <inttypes.h>

#include "analyse/describer.h"
#include "decode/memory.h"
#include "perfdata/wall.h"
#include "profile/datum.h"

enum {
	ID_WIDTH = 7,
	CPU_DIGITS = 3,
	NS_A_US = 1000,
	NS_A_SECOND = 1000000000,
};

#define ANY_WEIGHT (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)

static struct skid_describer_cache *cache_of(const struct skid_key_input *input)
{
	return &input->describer->caches[input->worker];
}

static void print_name(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_name(out, row->value.text);
}

static void print_text(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_puts(out, row->value.text);
}

static void print_decimal(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_decimal(out, row->value.number, 0, ' ');
}

static void print_sum(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_decimal(out, row->value.number * row->samples, 0, ' ');
}

static void print_hex(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_printf(out, "%#" PRIx64, row->value.number);
}

static uint64_t read_comm(const struct skid_key_input *input)
{
	skid_buf_puts(input->text, input->hit->task->comm);
	return 0;
}

/* As in perf, a thread is one row under its last name, whatever it was called before. */
static void note_comm(const struct skid_key_input *input)
{
	const struct skid_task *task = input->hit->task;
	if (cache_of(input)->named_task == task->serial + 1)
		return;
	cache_of(input)->named_task = task->serial + 1;

	struct skid_map *comms = &input->describer->last_comms;
	SKID_LOCKED(&input->describer->lock);
	/* Under its process, the main thread's name outranks any other's. */
	const uint64_t ids[] = { task->tid, (uint64_t)1 << 32 | task->pid };
	const uint64_t ranks[] = { task->serial + 1, (uint64_t)(task->tid == task->pid) << 63 | (task->serial + 1) };
	for (size_t i = 0; i < SKID_COUNT(ids); i++) {
		struct skid_map_entry *entry = skid_map_insert(comms, ids[i], 1);
		if (entry && entry->number < ranks[i]) {
			entry->number = ranks[i];
			entry = skid_map_insert(comms, ids[i], 0);
			if (entry)
				entry->pointer = (char *)task->comm;
		}
		input->text->failed |= !entry;
	}
}

static uint64_t read_thread(const struct skid_key_input *input)
{
	note_comm(input);
	return input->hit->task->tid;
}

static uint64_t read_process(const struct skid_key_input *input)
{
	note_comm(input);
	return (uint64_t)1 << 32 | input->hit->task->pid;
}

static void print_task(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_printf(out, "%*d:", ID_WIDTH, (int32_t)row->value.number);
	skid_buf_name(out, skid_map_get(&row->describer->last_comms, row->value.number, 0) ?: "");
}

static uint64_t read_cpu(const struct skid_key_input *input)
{
	return input->hit->sample.cpu;
}

static uint64_t read_socket(const struct skid_key_input *input)
{
	const struct skid_topology *topology = &input->describer->input->header->topology;
	uint32_t cpu = input->hit->sample.cpu;
	return cpu < topology->cpus.count ? (uint32_t)topology->cpus.items[cpu].socket : UINT32_MAX;
}

static void print_cpu(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_printf(out, "%.*d", CPU_DIGITS, (int32_t)row->value.number);
}

static uint64_t read_time(const struct skid_key_input *input)
{
	uint64_t time = input->hit->sample.time;
	return time - time % input->describer->options.time_quantum_ns;
}

static void print_time(struct skid_buf *out, const struct skid_key_output *row)
{
	uint64_t seconds = row->value.number / NS_A_SECOND, rest = row->value.number % NS_A_SECOND;
	if (row->describer->options.nanoseconds)
		skid_buf_printf(out, "%" PRIu64 ".%09" PRIu64, seconds, rest);
	else
		skid_buf_printf(out, "%" PRIu64 ".%06" PRIu64, seconds, rest / NS_A_US);
}

static uint64_t read_state(const struct skid_key_input *input)
{
	skid_buf_puts(input->text, skid_state_name(skid_state_at(input->hit->sample.ip)));
	return 0;
}

static uint64_t read_cgroup(const struct skid_key_input *input)
{
	skid_buf_puts(input->text, input->hit->cgroup ?: input->hit->sample.cgroup ? "unknown" : "N/A");
	return 0;
}

static uint64_t read_cgroup_namespace(const struct skid_key_input *input)
{
	const struct skid_namespace *namespace = &input->hit->task->cgroup_namespace;
	skid_buf_printf(input->text, "%" PRIu64 "/0x%" PRIx64, namespace->device, namespace->inode);
	return 0;
}

static bool append_function(const struct skid_key_input *input, const struct skid_frame *frame, struct skid_buf *out)
{
	struct skid_symbolizer *symbolizer = input->describer->input->symbolizer;
	const struct skid_symbol *symbol =
		frame->binary ? skid_symbolizer_function(symbolizer, frame->binary, frame->offset) : NULL;
	if (symbol && symbol->linkage_name)
		skid_demangle(out, symbol->linkage_name, SKID_NAME_PERF);
	return symbol && symbol->linkage_name;
}

/* The function's name if it matches the pattern, else "". */
static const char *parent_at(const struct skid_key_input *input, const struct skid_frame *frame)
{
	struct skid_describer_cache *cache = cache_of(input);
	struct skid_map_entry *entry = skid_map_insert(&cache->parents, frame->binary->id, frame->offset);
	if (entry && !entry->pointer) {
		SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
		bool matches = append_function(input, frame, &name) &&
			       !regexec(&input->describer->parent_regex, skid_buf_string(&name), 0, NULL, 0);
		entry->pointer =
			(char *)skid_intern_string(&cache->parent_names, matches ? skid_buf_string(&name) : "");
	}
	input->text->failed |= !entry || !entry->pointer;
	return input->text->failed ? "" : entry->pointer;
}

static uint64_t read_parent(const struct skid_key_input *input)
{
	struct skid_stack stack = skid_resolve_stack(input->resolver, input->hit, SKID_MAX_STACK_FRAMES);
	const char *parent = "";
	for (size_t i = 0; i < stack.count && !*parent; i++)
		parent = stack.frames[i].binary ? parent_at(input, &stack.frames[i]) : "";
	skid_buf_puts(input->text, *parent ? parent : "[other]");
	return 0;
}

static bool has_weight_struct(const struct skid_key_input *input)
{
	return input->hit->event->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT;
}

static uint64_t read_weight(const struct skid_key_input *input)
{
	return skid_hit_latency(input->hit);
}

static uint64_t read_second_weight(const struct skid_key_input *input)
{
	return has_weight_struct(input) ? (uint16_t)(input->hit->sample.weight >> 32) : 0;
}

static uint64_t read_third_weight(const struct skid_key_input *input)
{
	return has_weight_struct(input) ? input->hit->sample.weight >> 48 : 0;
}

static uint64_t read_transaction(const struct skid_key_input *input)
{
	return input->hit->sample.transaction;
}

static void print_transaction(struct skid_buf *out, const struct skid_key_output *row)
{
	static const char *const bit_names[] = { "EL", "TX", "SYNC", "ASYNC", "RETRY", "CON", "CAP-WRITE", "CAP-READ" };
	uint64_t flags = row->value.number;
	for (size_t bit = 0; bit < SKID_COUNT(bit_names); bit++) {
		if (flags >> bit & 1)
			skid_buf_printf(out, "%s ", bit_names[bit]);
	}
	if (flags && !(flags & (PERF_TXN_SYNC | PERF_TXN_ASYNC)))
		skid_buf_puts(out, "NEITHER ");
	if (flags & PERF_TXN_ABORT_MASK)
		skid_buf_printf(out, ":%" PRIx64, flags >> PERF_TXN_ABORT_SHIFT);
}

static uint64_t read_code_page_size(const struct skid_key_input *input)
{
	return input->hit->sample.code_page_size;
}

static uint64_t read_data_page_size(const struct skid_key_input *input)
{
	return input->hit->sample.data_page_size;
}

static void print_page_size(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_page_size_print(out, row->value.number);
}

static uint64_t read_ip(const struct skid_key_input *input)
{
	return input->hit->sample.ip;
}

static uint64_t read_mapping_size(const struct skid_key_input *input)
{
	const struct skid_task *task = input->hit->task;
	uint64_t ip = input->hit->sample.ip;
	const struct skid_mapping *mapping = skid_maps_find(task->maps, ip) ?: skid_maps_find(task->kernel_maps, ip);
	return mapping ? mapping->end - mapping->start : 0;
}

static const struct skid_trace_format *format_of(const struct skid_key_input *input)
{
	return skid_describer_format(input->describer, input->worker, input->hit->event);
}

static uint64_t read_trace(const struct skid_key_input *input)
{
	const struct skid_trace_format *format = format_of(input);
	struct skid_kernel_names kernel = { input->describer->input->symbolizer, .located = cache_of(input)->located };
	if (!format)
		skid_buf_puts(input->text, "N/A");
	else if (input->describer->options.raw_trace)
		skid_trace_print_fields(input->text, format, input->hit->sample.raw);
	else
		skid_trace_print(input->text, format, input->hit->sample.raw, &kernel);
	return 0;
}

static const struct skid_trace_field *field_of(const struct skid_key_input *input)
{
	const struct skid_key *key = input->key;
	const struct skid_recorded_event *event = input->hit->event;
	struct skid_map_entry *entry = skid_map_find(&cache_of(input)->fields, event->index, (uintptr_t)key);
	if (entry)
		return entry->pointer;
	const struct skid_trace_format *format = format_of(input);
	bool applies = format && (!key->trace_event || !strcmp(key->trace_event, event->name));
	const struct skid_trace_field *field = applies ? skid_trace_field_named(format, key->trace_field) : NULL;
	entry = skid_map_insert(&cache_of(input)->fields, event->index, (uintptr_t)key);
	if (entry)
		entry->pointer = (void *)field;
	return field;
}

static uint64_t read_field(const struct skid_key_input *input)
{
	const struct skid_trace_field *field = field_of(input);
	if (!field)
		return 0;
	struct skid_bytes raw = input->hit->sample.raw;
	struct skid_kernel_names kernel = { input->describer->input->symbolizer,
					    .maps = input->hit->task->kernel_maps };
	bool is_number = field->kind != SKID_FIELD_STRING && field->kind != SKID_FIELD_BYTES;
	if (!is_number || input->describer->options.raw_trace ||
	    !skid_trace_print_labelled(input->text, format_of(input), field, raw, &kernel))
		skid_trace_field_print(input->text, field, skid_trace_field_bytes(field, raw));
	return is_number ? skid_trace_field_number(field, raw) : 0; /* Values that print alike stay apart. */
}

struct skid_key skid_key_for_field(const char *heading, const char *event, const struct skid_trace_field *field)
{
	return (struct skid_key){
		.name = heading,
		.heading = field->name,
		.of_sample = read_field,
		.print = print_name,
		.scope = SKID_SCOPE_SAMPLE,
		.right_aligned = true,
		.trace_event = event,
		.trace_field = field->name,
	};
}

#define EACH_SAMPLE(read, show, bits, flag) \
	.of_sample = (read), .print = (show), .needs = (bits), .record_flag = (flag), .scope = SKID_SCOPE_SAMPLE
#define WEIGHT(read, show) EACH_SAMPLE(read, show, ANY_WEIGHT, "-W"), .is_number = true, .min_width = 12
#define EACH_CPU(read) \
	.of_sample = (read), .print = print_cpu, .needs = PERF_SAMPLE_CPU, .record_flag = "--sample-cpu", \
	.scope = SKID_SCOPE_CPU, .is_number = true

const struct skid_key skid_sample_keys[] = {
	{ "comm", NULL, "Command", "name of the thread at the time", .of_sample = read_comm, .print = print_name },
	{ "pid", NULL, "    Pid:Command", "thread, as in perf", .of_sample = read_thread, .print = print_task },
	{ "tid", NULL, "    Tid:Command", "thread", .of_sample = read_thread, .print = print_task },
	{ "tgid", NULL, "   Tgid:Command", "process", .of_sample = read_process, .print = print_task },
	{ "cpu", NULL, "CPU", "processor", EACH_CPU(read_cpu) },
	{ "socket", NULL, "Socket", "processor package", EACH_CPU(read_socket), .right_aligned = true },
	{ "time", NULL, "Time", "slice of --time-quantum", EACH_SAMPLE(read_time, print_time, PERF_SAMPLE_TIME, "-T") },
	{ "cgroup", NULL, "Cgroup", "control group",
	  EACH_SAMPLE(read_cgroup, print_name, PERF_SAMPLE_CGROUP, "--all-cgroups") },
	{ "cgroup_id", NULL, "cgroup id (dev/inode)", "cgroup namespace, if recorded with --namespaces",
	  .of_sample = read_cgroup_namespace, .print = print_name },
	{ "state", NULL, "State", "running, blocked or waiting to run, if recorded with --wall",
	  EACH_SAMPLE(read_state, print_name, 0, NULL) },
	{ "parent", NULL, "Parent symbol", "innermost frame that matches --parent",
	  EACH_SAMPLE(read_parent, print_name, PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER, "-g") },
	{ "addr", NULL, "Address", "runtime address of the instruction", EACH_SAMPLE(read_ip, print_hex, 0, NULL) },
	{ "dso_size", NULL, "DSO size", "size of the mapping", EACH_SAMPLE(read_mapping_size, print_decimal, 0, NULL),
	  .is_number = true, .right_aligned = true },
	{ "local_weight", NULL, "Local Weight", "weight of one sample", WEIGHT(read_weight, print_decimal) },
	{ "weight", NULL, "Weight", "the same, shown as the row's sum", WEIGHT(read_weight, print_sum),
	  .is_sum = true },
	{ "local_ins_lat", NULL, "Local INSTR Latency", "instruction latency",
	  WEIGHT(read_second_weight, print_decimal) },
	{ "ins_lat", NULL, "INSTR Latency", "the same, as a sum", WEIGHT(read_second_weight, print_sum),
	  .is_sum = true },
	{ "local_retire_lat", "local_p_stage_cyc", "Local Retire Latency", "retire latency or pipeline stage cycles",
	  WEIGHT(read_third_weight, print_decimal) },
	{ "retire_lat", "p_stage_cyc", "Retire Latency", "the same, as a sum", WEIGHT(read_third_weight, print_sum),
	  .is_sum = true },
	{ "transaction", NULL, "Transaction", "why a transaction aborted",
	  EACH_SAMPLE(read_transaction, print_transaction, PERF_SAMPLE_TRANSACTION, "--transaction") },
	{ "code_page_size", NULL, "Code Page Size", "page size of the code",
	  EACH_SAMPLE(read_code_page_size, print_page_size, PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size") },
	{ "data_page_size", NULL, "Data Page Size", "page size of the data",
	  EACH_SAMPLE(read_data_page_size, print_page_size, PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size") },
	{ "trace", NULL, "Trace output", "text of the tracepoint", .of_sample = read_trace, .print = print_text,
	  .scope = SKID_SCOPE_SAMPLE, .is_costly = true },
	{ 0 },
};
