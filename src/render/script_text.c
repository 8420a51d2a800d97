/* script_text.c: a sample's columns, in perf's widths. */
#include <inttypes.h>
#include <time.h>

#include "decode/hardware_errors.h"
#include "decode/memory.h"
#include "render/script_worker.h"

#define NS_PER_SECOND 1000000000
#define THREAD_FIELDS (SKID_F(MISC) - 1)
#define HEAD_FIELDS (SKID_F(PERIOD) - 1)
#define COLUMN(name) \
	static void name(SKID_UNUSED struct skid_script_worker *worker, struct skid_buf *out, \
			 SKID_UNUSED const struct skid_hit *hit)

enum {
	COMM_WIDTH = 16,
	ID_WIDTH = 7,
	PERIOD_WIDTH = 10,
	NUMBER_WIDTH = 16,
	MISC_WIDTH = 6,
	FLAGS_WIDTH = 24,
	BPF_ROW = 8,
};

static void pad_to(struct skid_buf *out, size_t end)
{
	skid_buf_fill(out, ' ', end - SKID_MIN(out->size, end));
}

COLUMN(comm)
{
	const char *name = hit->task ? hit->task->comm : ":-1";
	if (worker->options->latency) {
		char cut[9];
		*stpncpy(cut, name, sizeof(cut) - 1) = '\0';
		skid_buf_fill(out, ' ', sizeof(cut) - 1 - strlen(cut));
		skid_buf_name(out, cut);
	} else {
		skid_buf_fill(out, ' ', worker->plan->stacks ? 0 : COMM_WIDTH - strnlen(name, COMM_WIDTH));
		skid_buf_name(out, name);
	}
	skid_buf_putc(out, ' ');
}

static void add_id(struct skid_buf *out, uint32_t id, int width)
{
	if ((int32_t)id < 0)
		skid_buf_printf(out, "%*d", width, (int32_t)id);
	else
		skid_buf_decimal(out, id, width, ' ');
}

COLUMN(pid)
{
	add_id(out, hit->sample.pid, ID_WIDTH);
	skid_buf_putc(out, worker->plan->fields & SKID_F(TID) ? '/' : ' ');
}

COLUMN(tid)
{
	size_t end = out->size + ID_WIDTH;
	add_id(out, hit->sample.tid, worker->plan->fields & SKID_F(PID) ? 0 : ID_WIDTH);
	if (out->size < end)
		pad_to(out, end);
	skid_buf_putc(out, ' ');
}

COLUMN(cpu)
{
	if (worker->options->latency || (int32_t)hit->sample.cpu < 0) {
		skid_buf_printf(out, worker->options->latency ? "%3d " : "[%03d] ", (int32_t)hit->sample.cpu);
		return;
	}
	skid_buf_putc(out, '[');
	skid_buf_decimal(out, hit->sample.cpu, 3, '0');
	skid_buf_puts(out, "] ");
}

COLUMN(misc)
{
	static const char *const modes[] = { "", "K", "U", "H", "G", "g", "", "" };
	size_t end = out->size + MISC_WIDTH;
	uint32_t type = hit->record->type, bits = hit->record->misc;
	if (type == PERF_RECORD_SAMPLE)
		skid_buf_puts(out, modes[bits & PERF_RECORD_MISC_CPUMODE_MASK]);
	else if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
		skid_buf_puts(out, bits & PERF_RECORD_MISC_MMAP_DATA ? "M" : "");
	else if (type == PERF_RECORD_COMM)
		skid_buf_puts(out, bits & PERF_RECORD_MISC_COMM_EXEC ? "E" : "");
	else if ((type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) &&
		 (bits & PERF_RECORD_MISC_SWITCH_OUT))
		skid_buf_puts(out, bits & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S");
	pad_to(out, end);
}

static void add_fraction(const struct skid_script_worker *worker, struct skid_buf *out, uint64_t ns)
{
	bool whole = worker->options->nanoseconds;
	skid_buf_putc(out, '.');
	skid_buf_decimal(out, whole ? ns % NS_PER_SECOND : ns % NS_PER_SECOND / 1000, whole ? 9 : 6, '0');
}

COLUMN(time_of_day)
{
	const struct skid_clock_reference *clock = &worker->input->header->clock;
	uint64_t ns = clock->wall_ns + (hit->sample.time - clock->clock_ns);
	time_t seconds = (time_t)(ns / NS_PER_SECOND);
	struct tm local;
	char date[64];
	if (localtime_r(&seconds, &local))
		skid_buf_add(out, date, strftime(date, sizeof(date), "%F %T", &local));
	add_fraction(worker, out, ns);
	skid_buf_putc(out, ' ');
}

uint64_t skid_script_time(struct skid_script_worker *worker, const struct skid_hit *hit)
{
	uint64_t now = hit->sample.time, base = worker->base_time ? worker->base_time : now;
	if (!worker->options->relative_time && !worker->options->delta_time)
		return now;
	worker->base_time = worker->options->delta_time ? now : base;
	return now - SKID_MIN(base, now);
}

COLUMN(timestamp)
{
	uint64_t ns = skid_script_time(worker, hit);
	skid_buf_decimal(out, ns / NS_PER_SECOND, 5, ' ');
	add_fraction(worker, out, ns);
	skid_buf_puts(out, ": ");
}

COLUMN(period)
{
	skid_buf_decimal(out, hit->sample.period, PERIOD_WIDTH, ' ');
	skid_buf_putc(out, ' ');
}

COLUMN(event)
{
	skid_buf_add(out, worker->plan->label.data, worker->plan->label.size);
}

/* Only samples made from a hardware trace have any. */
COLUMN(flags)
{
	skid_buf_fill(out, ' ', FLAGS_WIDTH);
}

COLUMN(trace)
{
	struct skid_kernel_names kernel = { worker->input->symbolizer, .maps = hit->task->kernel_maps };
	if (!worker->plan->format || !hit->sample.raw.size)
		return;
	skid_trace_print(out, worker->plan->format, hit->sample.raw, &kernel);
	if (skid_is_hardware_error(worker->plan->format)) {
		skid_buf_puts(out, " => ");
		skid_hardware_error_describe(out, worker->plan->format, hit->sample.raw);
	}
}

COLUMN(data_address)
{
	skid_buf_hex(out, hit->sample.addr, NUMBER_WIDTH, ' ');
	if (!skid_attr_counts_page_faults(&hit->event->attr) || worker->options->json)
		return;
	struct skid_frame frame = skid_script_locate(worker, hit, hit->sample.addr);
	skid_script_place(worker, out, &frame, worker->plan->fields & ~(SKID_F(IP) | SKID_F(SRCLINE)));
}

COLUMN(data_source)
{
	size_t start = out->size;
	skid_buf_hex(out, hit->sample.data_source, NUMBER_WIDTH, ' ');
	skid_buf_putc(out, ' ');
	skid_data_source_print(out, hit->sample.data_source);
	worker->data_source_width = SKID_MAX(worker->data_source_width, out->size - start);
	pad_to(out, start + worker->data_source_width);
}

COLUMN(weight)
{
	bool split = hit->event->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT;
	skid_buf_decimal(out, split ? (uint32_t)hit->sample.weight : hit->sample.weight, NUMBER_WIDTH, ' ');
}

COLUMN(instruction_latency)
{
	skid_buf_decimal(out, (uint16_t)(hit->sample.weight >> 32), NUMBER_WIDTH, ' ');
}

COLUMN(retire_latency)
{
	skid_buf_decimal(out, hit->sample.weight >> 48, NUMBER_WIDTH, ' ');
}

COLUMN(instruction_fate)
{
	struct skid_fate fate;
	skid_fate_decode(&worker->plan->fates, &hit->sample, &fate);
	skid_buf_puts(out, " [");
	skid_fate_print(out, &fate);
	skid_buf_putc(out, ']');
}

COLUMN(cgroup)
{
	skid_buf_putc(out, ' ');
	skid_buf_name(out, hit->cgroup ?: "unknown");
}

COLUMN(code)
{
	skid_buf_putc(out, worker->plan->stacks ? '\n' : ' ');
	if (worker->plan->stacks) {
		skid_script_stack(worker, out, hit);
		return;
	}
	struct skid_frame frame = skid_resolve_ip(worker->resolver, hit);
	skid_script_place(worker, out, &frame, worker->plan->fields);
}

const char *skid_script_register_name(const struct skid_script_worker *worker, uint64_t mask)
{
	size_t number = __builtin_ctzll(mask);
	const char *name = number < worker->arch->reg_name_count ? worker->arch->reg_names[number] : NULL;
	return name ? name : "unknown";
}

static void add_registers(const struct skid_script_worker *worker, struct skid_buf *out, const struct skid_regs *regs)
{
	if (!regs->abi)
		return;
	skid_buf_printf(out, " ABI:%" PRIu64 " ", regs->abi);
	const skid_u64 *value = regs->values;
	for (uint64_t mask = regs->mask; mask; mask &= mask - 1) {
		const char *name = skid_script_register_name(worker, mask);
		skid_buf_fill(out, ' ', 5 - strnlen(name, 5));
		skid_buf_puts(out, name);
		skid_buf_puts(out, ":0x");
		skid_buf_hex(out, *value++, 0, ' ');
		skid_buf_putc(out, ' ');
	}
}

COLUMN(interrupt_registers)
{
	add_registers(worker, out, &hit->sample.interrupt_regs);
}

COLUMN(user_registers)
{
	add_registers(worker, out, &hit->sample.user_regs);
}

COLUMN(bpf_output)
{
	struct skid_bytes raw = hit->sample.raw;
	for (size_t offset = 0; offset < raw.size; offset += BPF_ROW) {
		skid_buf_printf(out, "\n%17s", offset ? "" : "BPF output:");
		skid_script_hex_row(out, raw, offset, BPF_ROW);
	}
	skid_buf_puts(out, "\n\n");
}

COLUMN(physical_address)
{
	skid_buf_hex(out, hit->sample.physical_address, NUMBER_WIDTH, ' ');
}

COLUMN(data_page_size)
{
	skid_buf_putc(out, ' ');
	skid_page_size_print(out, hit->sample.data_page_size);
}

COLUMN(code_page_size)
{
	skid_buf_putc(out, ' ');
	skid_page_size_print(out, hit->sample.code_page_size);
}

/* The fields that have none shape another's column. */
static void (*const columns[SKID_F_COUNT])(struct skid_script_worker *, struct skid_buf *, const struct skid_hit *) = {
	[SKID_F_COMM] = comm,
	[SKID_F_PID] = pid,
	[SKID_F_TID] = tid,
	[SKID_F_CPU] = cpu,
	[SKID_F_MISC] = misc,
	[SKID_F_TOD] = time_of_day,
	[SKID_F_TIME] = timestamp,
	[SKID_F_PERIOD] = period,
	[SKID_F_EVENT] = event,
	[SKID_F_FLAGS] = flags,
	[SKID_F_TRACE] = trace,
	[SKID_F_ADDR] = data_address,
	[SKID_F_DATA_SRC] = data_source,
	[SKID_F_WEIGHT] = weight,
	[SKID_F_INS_LAT] = instruction_latency,
	[SKID_F_RETIRE_LAT] = retire_latency,
	[SKID_F_INSN_FATE] = instruction_fate,
	[SKID_F_CGROUP] = cgroup,
	[SKID_F_IP] = code,
	[SKID_F_IREGS] = interrupt_registers,
	[SKID_F_UREGS] = user_registers,
	[SKID_F_BRSTACK] = skid_script_branches,
	[SKID_F_BPF_OUTPUT] = bpf_output,
	[SKID_F_INSNLEN] = skid_script_instruction_length,
	[SKID_F_INSN] = skid_script_instruction_bytes,
	[SKID_F_DISASM] = skid_script_disassembly,
	[SKID_F_PHYS_ADDR] = physical_address,
	[SKID_F_DATA_PAGE_SIZE] = data_page_size,
	[SKID_F_CODE_PAGE_SIZE] = code_page_size,
};

void skid_script_column(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit,
			enum skid_script_field field)
{
	if (columns[field])
		columns[field](worker, out, hit);
}

static void add_columns(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit,
			uint64_t fields)
{
	for (; fields; fields &= fields - 1)
		skid_script_column(worker, out, hit, (enum skid_script_field)__builtin_ctzll(fields));
}

void skid_script_text_head(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	add_columns(worker, out, hit, worker->plan->fields & HEAD_FIELDS);
}

/* Samples come in runs from one thread on each CPU, so those columns are kept. */
static void add_thread_columns(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	struct skid_thread_columns *kept =
		&worker->thread_columns[skid_hash_pair(hit->sample.cpu, hit->sample.tid) % SKID_KEPT_THREAD_COLUMNS];
	uint64_t fields = worker->plan->fields & THREAD_FIELDS;
	uint64_t key[] = { (uintptr_t)hit->task->comm, (uint64_t)hit->sample.pid << 32 | hit->sample.tid,
			   (uint64_t)hit->sample.cpu << 32 | fields << 1 | worker->plan->stacks };
	if (kept->key[0] == key[0] && kept->key[1] == key[1] && kept->key[2] == key[2]) {
		char *room = skid_buf_reserve(out, sizeof(kept->text));
		if (room) {
			memcpy(room, kept->text, sizeof(kept->text));
			out->size += kept->size;
		}
		return;
	}
	size_t start = out->size;
	add_columns(worker, out, hit, fields);
	if (out->size > start && out->size - start <= sizeof(kept->text)) {
		memcpy(kept->key, key, sizeof(key));
		kept->size = out->size - start;
		memcpy(kept->text, out->data + start, kept->size);
	}
}

void skid_script_text(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	uint64_t fields = worker->plan->fields & ~THREAD_FIELDS;
	if (worker->spans[0] && !worker->plan->stacks) { /* That load then overlaps the first columns. */
		struct skid_frame frame = skid_resolve_ip(worker->resolver, hit);
		if (frame.binary)
			skid_span_prefetch(worker->spans[0], frame.binary, frame.offset);
	}
	add_thread_columns(worker, out, hit);
	add_columns(worker, out, hit,
		    fields | (fields & (SKID_F(BRSTACKSYM) | SKID_F(BRSTACKOFF)) ? SKID_F(BRSTACK) : 0));
	skid_buf_putc(out, '\n');
	if (fields & SKID_F(SRCCODE))
		skid_script_source_code(worker, out, hit);
}
