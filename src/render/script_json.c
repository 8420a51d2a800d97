/* script_json.c: a sample as one JSON object. Addresses are strings, since doubles cannot hold them. */
#include <inttypes.h>

#include "decode/hardware_errors.h"
#include "render/script_worker.h"

#define MEMBER(name) \
	static void name(SKID_UNUSED struct skid_script_worker *worker, struct skid_buf *out, \
			 const struct skid_hit *hit)

static char escape_letter(char character)
{
	return (char)(character == '"' || character == '\\' ? character
		      : character == '\n'		    ? 'n'
		      : character == '\t'		    ? 't'
							    : 0);
}

void skid_script_quote(struct skid_buf *out, size_t start)
{
	size_t end = out->size, extra = 2;
	for (size_t i = start; i < end; i++)
		extra += escape_letter(out->data[i]) != 0;
	skid_buf_fill(out, '"', extra);
	if (out->failed)
		return;
	char *to = out->data + out->size - 1;
	while (end > start) {
		char character = out->data[--end], letter = escape_letter(character);
		*--to = (char)(letter ? letter : character);
		if (letter)
			*--to = '\\';
	}
	*--to = '"';
}

void skid_script_quote_name(struct skid_buf *out, const char *name)
{
	size_t start = out->size;
	skid_buf_name(out, name);
	skid_script_quote(out, start);
}

static void add_key(struct skid_buf *out, const char *key)
{
	skid_buf_puts(out, ",\"");
	skid_buf_puts(out, key);
	skid_buf_puts(out, "\":");
}

static void add_address(struct skid_buf *out, uint64_t address)
{
	skid_buf_puts(out, "\"0x");
	skid_buf_hex(out, address, 16, '0');
	skid_buf_putc(out, '"');
}

static void add_signed(struct skid_buf *out, int64_t value)
{
	skid_buf_puts(out, value < 0 ? "-" : "");
	skid_buf_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, ' ');
}

/* Items are written with a comma before each. This turns the first comma into the opening bracket. */
static void enclose(struct skid_buf *out, size_t start, const char brackets[2])
{
	if (out->size > start)
		out->data[start] = brackets[0];
	else
		skid_buf_putc(out, brackets[0]);
	skid_buf_putc(out, brackets[1]);
}

static void add_registers(const struct skid_script_worker *worker, struct skid_buf *out, const struct skid_regs *regs)
{
	size_t start = out->size;
	const skid_u64 *value = regs->values;
	for (uint64_t mask = regs->abi ? regs->mask : 0; mask; mask &= mask - 1) {
		add_key(out, skid_script_register_name(worker, mask));
		add_address(out, *value++);
	}
	enclose(out, start, "{}");
}

MEMBER(trace_fields)
{
	const struct skid_trace_format *format = worker->plan->format;
	if (!format)
		return;
	add_key(out, "fields");
	size_t start = out->size;
	for (const struct skid_trace_field *field = format->fields; field < format->fields + format->field_count;
	     field++) {
		if (field->is_common)
			continue;
		skid_buf_putc(out, ',');
		skid_script_quote_name(out, field->name);
		skid_buf_putc(out, ':');
		size_t value = out->size;
		skid_trace_field_print(out, field, skid_trace_field_bytes(field, hit->sample.raw));
		if (field->kind != SKID_FIELD_NUMBER || field->is_pointer || (field->is_long && !field->is_signed))
			skid_script_quote(out, value);
	}
	enclose(out, start, "{}");
	if (skid_is_hardware_error(format)) {
		add_key(out, "decoded");
		start = out->size;
		skid_hardware_error_describe(out, format, hit->sample.raw);
		skid_script_quote(out, start);
	}
}

MEMBER(code)
{
	struct skid_frame frame = skid_resolve_ip(worker->resolver, hit);
	skid_script_place(worker, out, &frame, worker->plan->fields);
	if (!worker->plan->stacks)
		return;
	add_key(out, "callchain");
	size_t start = out->size;
	skid_script_stack(worker, out, hit);
	enclose(out, start, "[]");
}

static void add_branch_end(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit,
			   uint64_t address)
{
	uint64_t how = worker->plan->fields & (SKID_F(DSO) | SKID_F(DSOFF));
	how |= worker->plan->fields & SKID_F(BRSTACKSYM) ? SKID_F(SYM) | SKID_F(SYMOFF) : 0;
	how |= worker->plan->fields & SKID_F(BRSTACKOFF) ? SKID_F(DSOFF) : 0;
	struct skid_frame frame = skid_script_locate(worker, hit, address);
	size_t start = out->size;
	skid_script_place(worker, out, &frame, how | SKID_F(IP));
	enclose(out, start, "{}");
}

MEMBER(branches)
{
	size_t start = out->size;
	for (size_t i = 0; i < hit->sample.branch_count; i++) {
		uint64_t flags = hit->sample.branches[i].flags;
		skid_buf_puts(out, ",{\"from\":");
		add_branch_end(worker, out, hit, hit->sample.branches[i].from);
		add_key(out, "to");
		add_branch_end(worker, out, hit, hit->sample.branches[i].to);
		skid_buf_printf(out, ",\"mispredicted\":%s,\"cycles\":%" PRIu64 "}",
				flags & 1   ? "true"
				: flags & 2 ? "false"
					    : "null",
				flags >> 4 & 0xffff);
	}
	enclose(out, start, "[]");
}

/* What is unknown is left out. */
MEMBER(instruction_fate)
{
	struct skid_fate fate;
	skid_fate_decode(&worker->plan->fates, &hit->sample, &fate);
	size_t start = out->size;
	for (uint32_t rest = fate.known; rest; rest &= rest - 1) {
		add_key(out, skid_facts[__builtin_ctz(rest)].name);
		skid_buf_puts(out, fate.facts & rest & -rest ? "true" : "false");
	}
	for (uint32_t rest = fate.measured; rest; rest &= rest - 1) {
		add_key(out, skid_measures[__builtin_ctz(rest)].name);
		skid_buf_decimal(out, skid_fate_measure(&fate, __builtin_ctz(rest)), 0, ' ');
	}
	if (fate.facts >> SKID_FACT_TRAPPED & 1) {
		add_key(out, "trap");
		skid_script_quote_name(out, skid_trap_names[fate.trap]);
	}
	if (fate.has_data_address || fate.has_pal_pc) {
		add_key(out, fate.has_pal_pc ? "palcode" : "address");
		add_address(out, fate.has_pal_pc ? fate.pal_pc : fate.data_address);
	}
	if (skid_fate_served_by(&fate)) {
		add_key(out, "source");
		skid_script_quote_name(out, skid_fate_served_by(&fate));
	}
	skid_buf_puts(out, fate.misplaced ? ",\"ip_invalid\":true" : "");
	enclose(out, start, "{}");
}

/* The text column without its padding and label. */
static void add_column(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit,
		       enum skid_script_field field, bool quoted)
{
	size_t start = out->size;
	skid_script_column(worker, out, hit, field);
	const char *text = skid_buf_string(out) + start;
	if (out->failed)
		return;
	const char *label = field == SKID_F_INSN || field == SKID_F_INSNLEN ? strchr(text, ':') : NULL;
	text = label ? label + 1 : text;
	text += strspn(text, " \t\n");
	size_t length = strlen(text);
	while (length && text[length - 1] == ' ')
		length--;
	memmove(out->data + start, text, length);
	out->size = start + length;
	if (quoted)
		skid_script_quote(out, start);
}

static void add_value(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit,
		      enum skid_script_field field)
{
	const struct skid_sample *sample = &hit->sample;
	switch (field) {
	case SKID_F_COMM:
		skid_script_quote_name(out, hit->task ? hit->task->comm : "");
		break;
	case SKID_F_EVENT:
		skid_script_quote_name(out, hit->event->name);
		break;
	case SKID_F_PID:
	case SKID_F_TID:
	case SKID_F_CPU:
		add_signed(out, (int32_t)(field == SKID_F_PID	? sample->pid
					  : field == SKID_F_TID ? sample->tid
								: sample->cpu));
		break;
	case SKID_F_TIME:
		skid_buf_decimal(out, skid_script_time(worker, hit), 0, ' ');
		break;
	case SKID_F_ADDR:
	case SKID_F_PHYS_ADDR:
		add_address(out, field == SKID_F_ADDR ? sample->addr : sample->physical_address);
		break;
	case SKID_F_DATA_PAGE_SIZE:
	case SKID_F_CODE_PAGE_SIZE:
		skid_buf_decimal(out, field == SKID_F_DATA_PAGE_SIZE ? sample->data_page_size : sample->code_page_size,
				 0, ' ');
		break;
	case SKID_F_IREGS:
	case SKID_F_UREGS:
		add_registers(worker, out, field == SKID_F_IREGS ? &sample->interrupt_regs : &sample->user_regs);
		break;
	case SKID_F_SRCCODE: {
		size_t start = out->size;
		skid_script_source_code(worker, out, hit);
		skid_script_quote(out, start);
		break;
	}
	case SKID_F_INSN_FATE:
		instruction_fate(worker, out, hit);
		break;
	case SKID_F_BRSTACK:
		branches(worker, out, hit);
		break;
	default:
		add_column(worker, out, hit, field,
			   !(1ULL << field & (SKID_F(PERIOD) | SKID_F(WEIGHT) | SKID_F(INS_LAT) | SKID_F(RETIRE_LAT) |
					      SKID_F(INSNLEN))));
	}
}

static void add_members(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit,
			uint64_t fields)
{
	const char *type = skid_record_type_name(hit->record->type);
	skid_buf_puts(out, "{\"record\":");
	skid_script_quote_name(out, type ? type : "");
	for (; fields; fields &= fields - 1) {
		enum skid_script_field field = (enum skid_script_field)__builtin_ctzll(fields);
		add_key(out, skid_script_field_name(field));
		add_value(worker, out, hit, field);
	}
}

void skid_script_json_head(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	add_members(worker, out, hit, worker->plan->fields & (SKID_F(PERIOD) - 1));
}

void skid_script_json(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	uint64_t fields = worker->plan->fields, branch_forms = SKID_F(BRSTACKSYM) | SKID_F(BRSTACKOFF);
	fields |= fields & branch_forms ? SKID_F(BRSTACK) : 0;
	fields &= ~(worker->plan->format ? 0 : SKID_F(TRACE));
	add_members(worker, out, hit, fields & ~(SKID_PLACE_FIELDS | branch_forms));
	trace_fields(worker, out, hit);
	if (fields & SKID_F(IP))
		code(worker, out, hit);
	skid_buf_puts(out, "}\n");
}
