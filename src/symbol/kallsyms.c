#include "symbol/kallsyms.h"

#include "symbol/lines.h"

enum {
	PAGE = 4096
};

struct line {
	uint64_t address;
	char type;
	struct skid_bytes name, module;
};

static bool next_symbol(struct skid_cursor *lines, struct line *out)
{
	while (skid_cursor_left(lines)) {
		struct skid_cursor line = skid_line_next(lines);
		out->address = skid_line_hex(&line);
		struct skid_bytes type = skid_line_word(&line);
		out->name = skid_line_word(&line);
		out->module = skid_line_word(&line);
		if (type.size == 1 && out->name.size && out->name.data[0] != '$') {
			out->type = (char)(type.data[0] | 0x20);
			return true;
		}
	}
	return false;
}

size_t skid_kallsyms_index(struct skid_bytes text, const char *module, uint64_t base, uint64_t length,
			   struct skid_buf *index)
{
	SKID_AUTO(skid_vec) SKID_VEC(uint64_t) entries = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf names = { 0 };
	bool sorted = true;
	struct line line;
	for (struct skid_cursor lines = skid_lines_of(text); next_symbol(&lines, &line) && names.size < INT32_MAX;) {
		/* A module's data lies at a distance from its code that differs from one load to the next. */
		if (line.address - base >= SKID_MIN(length, UINT32_MAX) || !strchr(module ? "tw" : "twdb", line.type) ||
		    !skid_word_is(line.module, module ? module : ""))
			continue;
		uint64_t entry = (line.address - base) << 32 | names.size;
		sorted &= !entries.count || entries.items[entries.count - 1] < entry;
		if (!SKID_VEC_PUSH(&entries, entry))
			return 0;
		skid_buf_add(&names, line.name.data, line.name.size);
		skid_buf_putc(&names, '\0');
	}
	if (!sorted)
		SKID_VEC_SORT(&entries, skid_compare_leading_u64);
	skid_buf_u64(index, entries.count);
	skid_buf_add(index, entries.items, entries.count * sizeof(*entries.items));
	skid_buf_add(index, names.data, names.size);
	return index->failed || names.failed ? 0 : entries.count;
}

uint64_t skid_kallsyms_address(struct skid_bytes text, const char *name)
{
	struct line line;
	for (struct skid_cursor lines = skid_lines_of(text); next_symbol(&lines, &line);) {
		if (!line.module.size && skid_word_is(line.name, name))
			return line.address;
	}
	return 0;
}

uint64_t skid_kallsyms_module_start(struct skid_bytes text, const char *module)
{
	uint64_t lowest = 0;
	struct line line;
	for (struct skid_cursor lines = skid_lines_of(text); next_symbol(&lines, &line);) {
		if (line.type == 't' && skid_word_is(line.module, module) && (!lowest || line.address < lowest))
			lowest = line.address;
	}
	return lowest;
}

/* A count; that many sorted words, each an offset from the base above the place of a name; and the names. */
struct index {
	const skid_u64 *entries;
	size_t count;
	struct skid_bytes names;
};

static struct index open_index(struct skid_bytes bytes)
{
	struct skid_cursor in = skid_cursor_over(bytes.data, bytes.size);
	uint64_t count = skid_cursor_u64(&in);
	const skid_u64 *entries = skid_cursor_array(&in, count, sizeof(*entries));
	if (!skid_cursor_left(&in) || in.end[-1])
		return (struct index){ 0 };
	return (struct index){ entries, count, { in.at, skid_cursor_left(&in) } };
}

static const char *name_at(const struct index *index, size_t position)
{
	uint32_t offset = (uint32_t)index->entries[position];
	return offset < index->names.size ? (const char *)index->names.data + offset : "";
}

bool skid_kallsyms_find(struct skid_bytes bytes, uint64_t relative, struct skid_table_match *out)
{
	struct index index = open_index(bytes);
	size_t after = skid_count_up_to(index.entries, index.count, sizeof(uint64_t), relative << 32 | UINT32_MAX);
	if (!after || relative > UINT32_MAX)
		return false;
	out->start = index.entries[after - 1] >> 32;
	out->end = after < index.count ? index.entries[after] >> 32 : SKID_ALIGN_UP(out->start + PAGE, PAGE);
	out->name = name_at(&index, after - 1);
	out->is_label = out->is_whole = true;
	return relative < out->end;
}

bool skid_kallsyms_named(struct skid_bytes bytes, const char *name, uint64_t *relative)
{
	struct index index = open_index(bytes);
	for (size_t i = 0; i < index.count; i++) {
		if (!strcmp(name_at(&index, i), name)) {
			*relative = index.entries[i] >> 32;
			return true;
		}
	}
	return false;
}
