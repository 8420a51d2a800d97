#include "symbol/jit_table.h"

#include "elf/binary.h"
#include "symbol/lines.h"

enum {
	UNKNOWN_TENANT = 0xffff,
	MAX_LOOK_BACK = 1 << 16,

	DUMP_MAGIC = 0x4a695444,
	DUMP_COUNTS_CYCLES = 1,
	DUMP_CODE_LOAD = 0,
	DUMP_CODE_MOVE = 1,
	DUMP_UNWINDING = 4,
	DUMP_TYPE_LIMIT = 256, /* Far above those that are defined. */
	DUMP_MAX_PADDING = 16,
};

void skid_jit_add(struct skid_jit_table *table, struct skid_jit_code code, struct skid_bytes name)
{
	code.sequence = table->codes.count;
	if (code.start < code.end && !(code.end >> SKID_JIT_ADDRESS_BITS) && name.size &&
	    (code.name = skid_arena_copy(&table->arena, name.data, name.size)))
		(void)SKID_VEC_PUSH(&table->codes, code);
}

void skid_jit_read_map(struct skid_jit_table *table, struct skid_bytes text, const struct skid_map_growth *growth,
		       size_t growth_count)
{
	size_t step = 0;
	for (struct skid_cursor lines = skid_lines_of(text); skid_cursor_left(&lines);) {
		struct skid_cursor line = skid_line_next(&lines);
		struct skid_jit_code code = { .start = skid_line_hex(&line), .latest = UINT64_MAX };
		code.end = code.start + skid_line_hex(&line);
		while (step < growth_count && growth[step].size < (size_t)(lines.at - text.data))
			step++;
		if (step < growth_count) {
			code.earliest = growth[step].earliest;
			code.latest = growth[step].latest;
		}
		skid_jit_add(table, code, (struct skid_bytes){ line.at, skid_cursor_left(&line) });
	}
}

/* Whether the name and the code, if that is included, fill a load record. */
static bool is_whole_load(struct skid_cursor record)
{
	skid_cursor_take(&record, 32); /* The time, the thread and two addresses. */
	uint64_t code_size = skid_cursor_u64(&record);
	skid_cursor_u64(&record);
	skid_cursor_string(&record);
	size_t left = skid_cursor_left(&record);
	return !record.failed && (!left || (code_size <= left && left - code_size < DUMP_MAX_PADDING));
}

/*
 * A forked CPython flushes its parent's buffer, which puts part of a record into the parent's dump. Past such damage,
 * reading goes on at the next whole load record.
 */
static bool next_record(struct skid_cursor *in, uint32_t *type, struct skid_cursor *record)
{
	for (bool is_lost = false; skid_cursor_left(in); is_lost = true, skid_cursor_take(in, 1)) {
		struct skid_cursor rest = *in;
		*type = skid_cursor_u32(&rest);
		*record = skid_cursor_split(&rest, skid_cursor_u32(&rest) - (uint64_t)8);
		if (!rest.failed &&
		    (*type == DUMP_CODE_LOAD ? is_whole_load(*record) : !is_lost && *type < DUMP_TYPE_LIMIT)) {
			*in = rest;
			return true;
		}
	}
	return false;
}

/* The format is in the kernel's tools/perf/Documentation/jitdump-specification.txt. */
static bool read_dump_header(struct skid_dump_reader *reader, struct skid_cursor *in)
{
	struct skid_cursor header = *in;
	uint32_t magic = skid_cursor_u32(&header);
	reader->swap = header.swap = magic != DUMP_MAGIC;
	skid_cursor_u32(&header); /* The version. */
	uint32_t size = skid_cursor_u32(&header);
	skid_cursor_take(&header, 20); /* The machine, the process and the time. */
	reader->is_dated = !(skid_cursor_u64(&header) & DUMP_COUNTS_CYCLES) && reader->is_monotonic;
	return (!reader->swap || __builtin_bswap32(magic) == DUMP_MAGIC) && !header.failed && size &&
	       skid_cursor_take(in, size);
}

static struct skid_bytes keep(struct skid_arena *arena, const uint8_t *data, size_t size)
{
	const uint8_t *copy = size ? skid_arena_copy(arena, data, size) : NULL;
	return (struct skid_bytes){ copy, copy ? size : 0 };
}

/* The specification puts .eh_frame_hdr, which starts with a 1, before .eh_frame. Runtimes put it after, as perf wants.
 */
static struct skid_bytes read_frames(struct skid_arena *arena, struct skid_cursor record)
{
	uint64_t size = skid_cursor_u64(&record), index_size = skid_cursor_u64(&record);
	skid_cursor_u64(&record); /* How much of it is mapped. */
	const uint8_t *data = skid_cursor_take(&record, size);
	if (!data || index_size >= size || record.swap)
		return (struct skid_bytes){ 0 };
	return keep(arena, data + (*data == 1 ? index_size : 0), size - index_size);
}

static void read_code(struct skid_jit_table *table, struct skid_dump_reader *reader, bool is_move,
		      struct skid_cursor record)
{
	skid_cursor_take(&record, is_move ? 24 : 16); /* The thread, and other addresses. */
	struct skid_jit_code code = { .start = skid_cursor_u64(&record),
				      .earliest = reader->last_time,
				      .latest = reader->is_dated ? reader->last_time : UINT64_MAX };
	code.end = code.start + skid_cursor_u64(&record);
	struct skid_map_entry *entry = skid_map_insert(&reader->loads, skid_cursor_u64(&record), 0);
	if (!entry || record.failed)
		return;
	if (!is_move) {
		const char *name = skid_cursor_string(&record);
		size_t size = reader->keeps_code ? SKID_MIN(skid_cursor_left(&record), code.end - code.start) : 0;
		struct skid_jit_load load = { keep(&table->arena, (const uint8_t *)name, strlen(name)),
					      keep(&table->arena, record.at, size), reader->frames };
		entry->pointer = skid_arena_copy(&table->arena, &load, sizeof(load));
		reader->frames.size = 0;
	}
	if ((code.load = entry->pointer))
		skid_jit_add(table, code, code.load->name);
}

void skid_jit_read_dump(struct skid_jit_table *table, struct skid_dump_reader *reader, struct skid_bytes rest)
{
	struct skid_cursor in = skid_cursor_over(rest.data, rest.size);
	if (!rest.size || (!reader->offset && !read_dump_header(reader, &in)))
		return;
	in.swap = reader->swap;
	const uint8_t *done = in.at;
	uint32_t type;
	for (struct skid_cursor record; next_record(&in, &type, &record); done = in.at) {
		if (record.at != done + 8) /* Something was lost, perhaps the code that they were for. */
			reader->frames.size = 0;
		uint64_t time = skid_cursor_u64(&record);
		reader->last_time = reader->is_dated ? time : 0;
		if (type == DUMP_UNWINDING && reader->keeps_code)
			reader->frames = read_frames(&table->arena, record);
		else if (type == DUMP_CODE_LOAD || type == DUMP_CODE_MOVE)
			read_code(table, reader, type == DUMP_CODE_MOVE, record);
	}
	reader->offset += done - rest.data;
}

void skid_dump_reader_cleanup(struct skid_dump_reader *reader)
{
	skid_map_cleanup(&reader->loads);
}

void skid_jit_seal(struct skid_jit_table *table)
{
	SKID_VEC_SORT(&table->codes, skid_compare_leading_u64);
	uint64_t reach = 0;
	for (size_t i = 0; i < table->codes.count; i++) {
		struct skid_jit_code *code = &table->codes.items[i];
		code->is_overlapped = code->start < reach || (i + 1 < table->codes.count && code[1].start < code->end);
		code->reach = reach = SKID_MAX(reach, code->end);
	}
}

void skid_jit_table_cleanup(struct skid_jit_table *table)
{
	SKID_VEC_FREE(&table->codes);
	skid_arena_cleanup(&table->arena);
}

const struct skid_jit_code *skid_jit_next(const struct skid_jit_table *table, uint64_t address,
					  const struct skid_jit_code *previous)
{
	const struct skid_jit_code *codes = table->codes.items;
	size_t after = previous ? (size_t)(previous - codes) : SKID_VEC_COUNT_UP_TO(&table->codes, address);
	for (size_t back = 1; back <= SKID_MIN(after, MAX_LOOK_BACK) && codes[after - back].reach > address; back++) {
		if (address < codes[after - back].end)
			return &codes[after - back];
	}
	return NULL;
}

static uint64_t tenant_bits(const struct skid_jit_code *code)
{
	return code->is_overlapped ? (code->sequence % (UNKNOWN_TENANT - 1) + 1) << SKID_JIT_ADDRESS_BITS : 0;
}

static bool is_newer(const struct skid_jit_code *a, const struct skid_jit_code *b)
{
	return !b || (a->earliest != b->earliest ? a->earliest > b->earliest : a->sequence > b->sequence);
}

uint64_t skid_jit_offset_at(const struct skid_jit_table *table, uint64_t address, uint64_t time)
{
	/* The tenant is the newest that had surely come, or one that may have come since. */
	const struct skid_jit_code *code = NULL, *sure = NULL, *chosen = NULL;
	while ((code = skid_jit_next(table, address, code))) {
		if (!code->is_overlapped)
			return address;
		if (code->latest <= time && is_newer(code, sure))
			chosen = sure = code;
	}
	while ((code = skid_jit_next(table, address, code))) {
		if (code->earliest > time || !is_newer(code, sure))
			continue;
		if (chosen && strcmp(chosen->name, code->name))
			return address | (uint64_t)UNKNOWN_TENANT << SKID_JIT_ADDRESS_BITS;
		chosen = chosen ? chosen : code;
	}
	return address | (chosen ? tenant_bits(chosen) : 0);
}

const struct skid_jit_code *skid_jit_code_at(const struct skid_jit_table *table, uint64_t address, uint64_t time)
{
	const struct skid_jit_code *code = NULL, *newest = NULL;
	while ((code = skid_jit_next(table, address, code))) {
		if (code->earliest <= time && is_newer(code, newest))
			newest = code;
	}
	return newest && (!newest->is_overlapped || newest->latest <= time) ? newest : NULL;
}

bool skid_jit_find(const struct skid_jit_table *table, uint64_t offset, struct skid_table_match *out,
		   bool *is_ambiguous)
{
	uint64_t address = skid_jit_address(offset), tenant = offset - address;
	const struct skid_jit_code *code = NULL, *found = NULL;
	*is_ambiguous = tenant >> SKID_JIT_ADDRESS_BITS == UNKNOWN_TENANT;
	while ((code = skid_jit_next(table, address, code))) {
		if (tenant && tenant != tenant_bits(code))
			continue;
		*is_ambiguous |= found && strcmp(found->name, code->name);
		found = code;
	}
	if (!found || *is_ambiguous)
		return false;
	*out = (struct skid_table_match){ found->start | tenant, found->end | tenant, .name = found->name };
	return true;
}
