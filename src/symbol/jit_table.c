#include "symbol/jit_table.h"

#include "base/map.h"
#include "elf/binary.h"
#include "symbol/lines.h"

enum {
	UNKNOWN_TENANT = 0xffff,
	MAX_LOOK_BACK = 1 << 16,

	DUMP_MAGIC = 0x4a695444,
	DUMP_COUNTS_CYCLES = 1,
	DUMP_CODE_LOAD = 0,
	DUMP_CODE_MOVE = 1,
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
void skid_jit_read_dump(struct skid_jit_table *table, struct skid_bytes dump, bool is_monotonic)
{
	struct skid_cursor in = skid_cursor_over(dump.data, dump.size), header = in;
	uint32_t magic = skid_cursor_u32(&header);
	in.swap = header.swap = magic != DUMP_MAGIC;
	if (in.swap && __builtin_bswap32(magic) != DUMP_MAGIC)
		return;
	skid_cursor_u32(&header); /* The version. */
	skid_cursor_take(&in, skid_cursor_u32(&header));
	skid_cursor_take(&header, 20); /* The machine, the process and the time. */
	bool is_dated = is_monotonic && !(skid_cursor_u64(&header) & DUMP_COUNTS_CYCLES);

	SKID_AUTO(skid_map) struct skid_map name_by_index = { 0 };
	uint32_t type;
	for (struct skid_cursor record; next_record(&in, &type, &record);) {
		uint64_t time = skid_cursor_u64(&record);
		if (type != DUMP_CODE_LOAD && type != DUMP_CODE_MOVE)
			continue;
		skid_cursor_take(&record, type == DUMP_CODE_MOVE ? 24 : 16); /* The thread, and other addresses. */
		struct skid_jit_code code = { .start = skid_cursor_u64(&record),
					      .earliest = is_dated ? time : 0,
					      .latest = is_dated ? time : UINT64_MAX };
		code.end = code.start + skid_cursor_u64(&record);
		struct skid_map_entry *entry = skid_map_insert(&name_by_index, skid_cursor_u64(&record), 0);
		if (entry && type == DUMP_CODE_LOAD)
			entry->pointer = (void *)skid_cursor_string(&record);
		if (entry && entry->pointer && !record.failed)
			skid_jit_add(table, code, (struct skid_bytes){ entry->pointer, strlen(entry->pointer) });
	}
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
