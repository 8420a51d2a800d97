/* script_records.c: records other than samples, in perf's words, and the dump of any record. */
#include <inttypes.h>
#include <sys/mman.h>

#include "render/script_worker.h"

enum {
	DUMP_ROW = 16
};

static void add_mmap(struct skid_buf *out, const struct skid_record *record)
{
	struct skid_mmap_record map;
	if (!skid_mmap_decode(record, &map))
		return;
	skid_buf_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, (int)map.pid, (int)map.tid, map.start,
			map.length, map.file_offset);
	if (record->type == PERF_RECORD_MMAP) {
		skid_buf_puts(out, record->misc & PERF_RECORD_MISC_MMAP_DATA ? "]: r " : "]: x ");
		skid_buf_name(out, map.path);
		return;
	}
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		skid_buf_puts(out, " <");
		for (size_t i = 0; i < map.build_id.size; i++)
			skid_buf_hex(out, map.build_id.bytes[i], 2, '0');
		skid_buf_putc(out, '>');
	} else {
		skid_buf_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, map.major, map.minor, map.inode,
				map.inode_generation);
	}
	skid_buf_printf(out, "]: %c%c%c%c ", map.protection & PROT_READ ? 'r' : '-',
			map.protection & PROT_WRITE ? 'w' : '-', map.protection & PROT_EXEC ? 'x' : '-',
			map.flags & MAP_SHARED ? 's' : 'p');
	skid_buf_name(out, map.path);
}

static void add_comm(struct skid_buf *out, const struct skid_record *record)
{
	struct skid_comm_record comm;
	if (!skid_comm_decode(record, &comm))
		return;
	skid_buf_puts(out, record->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec: " : ": ");
	skid_buf_name(out, comm.name);
	skid_buf_printf(out, ":%d/%d", (int)comm.pid, (int)comm.tid);
}

static void add_task(struct skid_buf *out, const struct skid_record *record)
{
	struct skid_task_record task;
	if (skid_task_decode(record, &task))
		skid_buf_printf(out, "(%d:%d):(%d:%d)", (int)task.pid, (int)task.tid, (int)task.parent_pid,
				(int)task.parent_tid);
}

static void add_switch(struct skid_buf *out, const struct skid_record *record)
{
	bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	skid_buf_printf(out, " %-11s", !leaves ? "IN" : preempted ? "OUT preempt" : "OUT");
	struct skid_cursor body = skid_record_body(record);
	int pid = (int)skid_cursor_u32(&body), tid = (int)skid_cursor_u32(&body);
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		skid_buf_printf(out, "  %s pid/tid: %5d/%-5d", leaves ? "next" : "prev", pid, tid);
}

static void add_namespaces(struct skid_buf *out, const struct skid_record *record)
{
	static const char *const names[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	struct skid_cursor body = skid_record_body(record);
	int pid = (int)skid_cursor_u32(&body), tid = (int)skid_cursor_u32(&body);
	uint64_t count = skid_cursor_u64(&body);
	skid_buf_printf(out, " %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", pid, tid, count);
	for (size_t i = 0; i < count && !body.failed; i++) {
		uint64_t device = skid_cursor_u64(&body), inode = skid_cursor_u64(&body);
		skid_buf_printf(out, "%s%s%zu/%s: %" PRIu64 "/%#" PRIx64, i ? ", " : "",
				i && i % 4 == 0 ? "\n\t\t " : "", i, i < SKID_COUNT(names) ? names[i] : "UNKNOWN",
				device, inode);
	}
	skid_buf_putc(out, ']');
}

static void add_cgroup(struct skid_buf *out, const struct skid_record *record)
{
	struct skid_cursor body = skid_record_body(record);
	skid_buf_printf(out, " cgroup: %" PRIu64 " ", skid_cursor_u64(&body));
	skid_buf_name(out, skid_cursor_string(&body));
}

static void add_lost(struct skid_buf *out, const struct skid_record *record)
{
	struct skid_cursor body = skid_record_body(record);
	skid_cursor_take(&body, record->type == PERF_RECORD_LOST ? sizeof(uint64_t) : 0);
	skid_buf_printf(out, " lost %" PRIu64, skid_cursor_u64(&body));
}

static void add_ksymbol(struct skid_buf *out, const struct skid_record *record)
{
	struct skid_ksymbol_record symbol;
	if (!skid_ksymbol_decode(record, &symbol))
		return;
	skid_buf_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ", symbol.address, symbol.length,
			symbol.type, symbol.flags);
	skid_buf_name(out, symbol.name);
}

static void add_bpf_event(struct skid_buf *out, const struct skid_record *record)
{
	struct skid_cursor body = skid_record_body(record);
	unsigned type = skid_cursor_u16(&body), flags = skid_cursor_u16(&body);
	skid_buf_printf(out, " type %u, flags %u, id %u", type, flags, skid_cursor_u32(&body));
}

static void add_text_poke(struct skid_buf *out, const struct skid_record *record)
{
	struct skid_cursor body = skid_record_body(record);
	uint64_t address = skid_cursor_u64(&body);
	unsigned old_length = skid_cursor_u16(&body);
	skid_buf_printf(out, " %" PRIx64 " old len %u new len %u", address, old_length, skid_cursor_u16(&body));
}

void skid_script_record(struct skid_buf *out, const struct skid_record *record)
{
	static void (*const describers[])(struct skid_buf *, const struct skid_record *) = {
		[PERF_RECORD_MMAP] = add_mmap,
		[PERF_RECORD_MMAP2] = add_mmap,
		[PERF_RECORD_COMM] = add_comm,
		[PERF_RECORD_FORK] = add_task,
		[PERF_RECORD_EXIT] = add_task,
		[PERF_RECORD_SWITCH] = add_switch,
		[PERF_RECORD_SWITCH_CPU_WIDE] = add_switch,
		[PERF_RECORD_NAMESPACES] = add_namespaces,
		[PERF_RECORD_CGROUP] = add_cgroup,
		[PERF_RECORD_LOST] = add_lost,
		[PERF_RECORD_LOST_SAMPLES] = add_lost,
		[PERF_RECORD_KSYMBOL] = add_ksymbol,
		[PERF_RECORD_BPF_EVENT] = add_bpf_event,
		[PERF_RECORD_TEXT_POKE] = add_text_poke,
	};
	const char *name = skid_record_type_name(record->type);
	skid_buf_puts(out, "PERF_RECORD_");
	skid_buf_puts(out, name ? name : "UNKNOWN");
	if (record->type < SKID_COUNT(describers) && describers[record->type])
		describers[record->type](out, record);
}

/* Writes two digits of each three of @numbers. */
SKID_INLINE void put_eight(char *numbers, char *characters, const uint8_t *bytes)
{
	typedef uint8_t eight __attribute__((vector_size(8)));
	typedef uint8_t sixteen __attribute__((vector_size(16)));
	eight values;
	memcpy(&values, bytes, sizeof(values));
	sixteen nibbles =
		__builtin_shufflevector(values >> 4, values & 15, 0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
	sixteen digits = nibbles + '0' + ((sixteen)(nibbles > 9) & ('a' - '9' - 1));
#pragma GCC unroll 8
	for (size_t i = 0; i < 8; i++)
		memcpy(numbers + 3 * i, (char *)&digits + 2 * i, 2);
	eight printable = (eight)(values - ' ' <= '~' - ' '), shown = (values & printable) | (~printable & '.');
	memcpy(characters, &shown, sizeof(shown));
}

void skid_script_hex_row(struct skid_buf *out, struct skid_bytes bytes, size_t offset, size_t width)
{
	size_t count = SKID_MIN(width, bytes.size - offset);
	skid_buf_putc(out, ' ');
	skid_buf_hex(out, offset, 4, '0');
	skid_buf_puts(out, width == DUMP_ROW ? ": " : ":");
	skid_buf_fill(out, ' ', 4 * width + 2);
	if (out->failed)
		return;
	char *characters = out->data + out->size - width, *numbers = characters - 3 * width - 1;
	size_t done = 0;
	for (; done + 8 <= count; done += 8)
		put_eight(numbers + 3 * done, characters + done, bytes.data + offset + done);
	if (done < count) {
		uint8_t last[8] = { 0 };
		char last_numbers[3 * 8], last_characters[8];
		memset(last_numbers, ' ', sizeof(last_numbers));
		put_eight(last_numbers, last_characters, memcpy(last, bytes.data + offset + done, count - done));
		memcpy(numbers + 3 * done, last_numbers, 3 * (count - done));
		memcpy(characters + done, last_characters, count - done);
	}
}

/* As printf's %#x. */
SKID_INLINE void add_hex(struct skid_buf *out, const char *before, uint64_t value)
{
	skid_buf_puts(out, before);
	skid_buf_add(out, "0x", value ? 2 : 0);
	skid_buf_hex(out, value, 0, ' ');
}

SKID_INLINE void add_hex_line(struct skid_buf *out, const char *before, uint64_t value)
{
	skid_buf_puts(out, before);
	skid_buf_hex(out, value, 0, ' ');
	skid_buf_putc(out, '\n');
}

SKID_INLINE void add_decimal(struct skid_buf *out, const char *before, uint64_t value)
{
	skid_buf_puts(out, before);
	skid_buf_decimal(out, value, 0, ' ');
}

SKID_INLINE void add_id(struct skid_buf *out, const char *before, uint32_t id)
{
	skid_buf_puts(out, before);
	add_decimal(out, (int32_t)id < 0 ? "-" : "", (int32_t)id < 0 ? 0U - id : id);
}

static void dump_registers(const struct skid_script_worker *worker, struct skid_buf *out, const char *kind,
			   const struct skid_regs *regs)
{
	if (!regs->abi)
		return;
	skid_buf_printf(out, "... %s regs: mask 0x%" PRIx64 " ABI %d-bit\n", kind, regs->mask,
			regs->abi == PERF_SAMPLE_REGS_ABI_32 ? 32 : 64);
	const skid_u64 *value = regs->values;
	for (uint64_t mask = regs->mask; mask; mask &= mask - 1)
		skid_buf_printf(out, ".... %-5s 0x%016" PRIx64 "\n", skid_script_register_name(worker, mask), *value++);
}

static void dump_lists(struct skid_buf *out, const struct skid_sample *sample, uint64_t type)
{
	if (type & PERF_SAMPLE_CALLCHAIN)
		skid_buf_printf(out, "... FP chain: nr:%zu\n", sample->callchain_count);
	for (size_t i = 0; i < sample->callchain_count; i++) {
		skid_buf_puts(out, "..... ");
		skid_buf_decimal(out, i, 2, ' ');
		skid_buf_puts(out, ": ");
		skid_buf_hex(out, sample->callchain[i], 16, '0');
		skid_buf_putc(out, '\n');
	}
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skid_buf_printf(out, "... branch stack: nr:%zu\n", sample->branch_count);
	for (size_t i = 0; i < sample->branch_count; i++) {
		uint64_t flags = sample->branches[i].flags;
		skid_buf_printf(out, "..... %2zu: %016" PRIx64 " -> %016" PRIx64 " %" PRIu64 " cycles %c%c%c%c 0  \n",
				i, sample->branches[i].from, sample->branches[i].to, flags >> 4 & 0xffff,
				flags & 1 ? 'M' : ' ', flags & 2 ? 'P' : ' ', flags & 8 ? 'A' : ' ',
				flags & 4 ? 'T' : ' ');
	}
}

static void dump_sample(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	const struct skid_sample *sample = &hit->sample;
	uint64_t type = hit->event->attr.sample_type;
	skid_buf_puts(out, "(IP, 0x");
	skid_buf_hex(out, hit->record->misc, 0, ' ');
	add_id(out, "): ", sample->pid);
	add_id(out, "/", sample->tid);
	add_hex(out, ": ", sample->ip);
	add_decimal(out, " period: ", sample->period);
	add_hex(out, " addr: ", sample->addr);
	skid_buf_putc(out, '\n');
	dump_lists(out, sample, type);
	dump_registers(worker, out, "user", &sample->user_regs);
	dump_registers(worker, out, "intr", &sample->interrupt_regs);
	if (type & PERF_SAMPLE_STACK_USER)
		skid_buf_printf(out, "... ustack: size %zu\n", sample->user_stack.size);
	if (type & PERF_SAMPLE_WEIGHT_STRUCT) {
		add_decimal(out, "... weight: ", (uint32_t)sample->weight);
		skid_buf_puts(out, ",0x");
		skid_buf_hex(out, (uint16_t)(sample->weight >> 32), 0, ' ');
		add_hex_line(out, ",0x", sample->weight >> 48);
	} else if (type & PERF_SAMPLE_WEIGHT) {
		add_decimal(out, "... weight: ", sample->weight);
		skid_buf_putc(out, '\n');
	}
	if (type & PERF_SAMPLE_DATA_SRC)
		add_hex_line(out, " . data_src: 0x", sample->data_source);
	if (type & PERF_SAMPLE_PHYS_ADDR)
		add_hex_line(out, " .. phys_addr: 0x", sample->physical_address);
	if (type & PERF_SAMPLE_TRANSACTION)
		skid_buf_printf(out, "... transaction: %" PRIx64 "\n", sample->transaction);
	struct skid_fate fate;
	if (skid_fate_decode(&worker->plan->fates, sample, &fate)) {
		skid_buf_puts(out, "... fate: ");
		skid_fate_print(out, &fate);
		skid_buf_putc(out, '\n');
	}
	skid_buf_puts(out, " ... thread: ");
	skid_buf_name(out, hit->task->comm);
	add_id(out, ":", hit->task->tid);
	skid_buf_puts(out, "\n ...... dso: ");
	struct skid_frame frame = skid_resolve_ip(worker->resolver, hit);
	skid_buf_name(out, frame.binary ? frame.binary->long_name : "<not found>");
}

void skid_script_dump(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	const struct skid_record *record = hit->record;
	struct skid_bytes bytes = { (const uint8_t *)record, record->size };
	add_hex(out, "\n", hit->file_offset);
	add_hex(out, " [", record->size);
	add_decimal(out, "]: event: ", record->type);
	add_decimal(out, "\n.\n. ... raw event: size ", record->size);
	skid_buf_puts(out, " bytes\n");
	for (size_t offset = 0; offset < bytes.size; offset += DUMP_ROW) {
		skid_buf_puts(out, ". ");
		skid_script_hex_row(out, bytes, offset, DUMP_ROW);
		skid_buf_putc(out, '\n');
	}
	skid_buf_putc(out, '\n');
	if (record->type == PERF_RECORD_SAMPLE && hit->event)
		skid_fate_print_payload(out, &worker->plan->fates, &hit->sample);
	if (hit->event && (hit->event->attr.sample_type & PERF_SAMPLE_CPU)) {
		add_id(out, "", hit->sample.cpu);
		skid_buf_putc(out, ' ');
	}
	add_decimal(out, "", hit->event ? hit->sample.time : 0);
	add_hex(out, " ", hit->file_offset);
	add_hex(out, " [", record->size);
	skid_buf_puts(out, "]: ");
	skid_script_record(out, record);
	if (record->type == PERF_RECORD_SAMPLE && hit->event)
		dump_sample(worker, out, hit);
	skid_buf_putc(out, '\n');
}
