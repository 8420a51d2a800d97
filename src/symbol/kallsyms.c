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

/* Eight lower-case hexadecimal digits, all at once. UINT64_MAX for anything else. */
SKID_INLINE uint64_t eight_digits(const uint8_t *at)
{
	const uint64_t ones = UINT64_MAX / 255, text = be64toh(*(const skid_u64 *)at);
	uint64_t value = ((text & ones * 15) + (text >> 6 & ones) * 9) & ones * 15;
	if (text != value + ones * '0' + ((value + ones * 6) >> 4 & ones) * ('a' - '0' - 10))
		return UINT64_MAX;
	value = (value | value >> 4) & 0x00ff00ff00ff00ff;
	value = (value | value >> 8) & 0x0000ffff0000ffff;
	return (uint32_t)(value | value >> 16);
}

/* A line just as a 64-bit kernel writes it for one of its own symbols. There are over 100,000. */
SKID_INLINE bool take_usual_line(struct skid_cursor *lines, struct line *out)
{
	const size_t head = strlen("ffffffff81000000 T ");
	const uint8_t *at = lines->at;
	if (skid_cursor_left(lines) <= head || at[16] != ' ' || at[17] <= ' ' || at[18] != ' ' || at[head] <= '$')
		return false;
	const uint8_t *end = skid_first_below(at + head, lines->end, ' ' + 1);
	uint64_t high = eight_digits(at), low = eight_digits(at + 8);
	if (end == lines->end || *end != '\n' || (high | low) > UINT32_MAX)
		return false;
	*out = (struct line){ high << 32 | low, (char)(at[17] | 0x20), .name = { at + head, end - at - head } };
	lines->at = end + 1;
	return true;
}

SKID_INLINE bool next_symbol(struct skid_cursor *lines, struct line *out)
{
	while (skid_cursor_left(lines)) {
		if (take_usual_line(lines, out))
			return true;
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

void skid_kallsyms_add(struct skid_kallsyms_indexer *indexer, struct skid_bytes text)
{
	struct skid_buf *names = &indexer->names;
	struct line line;
	for (struct skid_cursor lines = skid_lines_of(text); next_symbol(&lines, &line) && names->size < INT32_MAX;) {
		/* A module's data lies at a distance from its code that differs from one load to the next. */
		bool is_code = line.type == 't' || line.type == 'w', is_data = line.type == 'd' || line.type == 'b';
		bool is_wanted = *indexer->module ? is_code && skid_word_is(line.module, indexer->module)
						  : (is_code || is_data) && !line.module.size;
		if (!is_wanted || line.address - indexer->base >= SKID_MIN(indexer->length, UINT32_MAX))
			continue;
		uint64_t entry = (line.address - indexer->base) << 32 | names->size;
		size_t count = indexer->entries.count;
		indexer->is_unsorted |= count && indexer->entries.items[count - 1] > entry;
		names->failed |= !SKID_VEC_PUSH(&indexer->entries, entry);
		skid_buf_add(names, line.name.data, line.name.size);
		skid_buf_putc(names, '\0');
	}
}

bool skid_kallsyms_finish(struct skid_kallsyms_indexer *indexer, struct skid_buf *index)
{
	size_t count = indexer->entries.count;
	if (indexer->is_unsorted)
		SKID_VEC_SORT(&indexer->entries, skid_compare_leading_u64);
	skid_buf_cleanup(index);
	*index = indexer->names;
	skid_buf_add(index, indexer->entries.items, count * sizeof(uint64_t));
	skid_buf_u64(index, count);
	SKID_VEC_FREE(&indexer->entries);
	indexer->names = (struct skid_buf){ 0 };
	return count && !index->failed;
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

/* The names; sorted words, each an offset from the base above the place of a name; and the count of those. */
struct index {
	const skid_u64 *entries;
	size_t count;
	struct skid_bytes names;
};

static struct index open_index(struct skid_bytes bytes)
{
	size_t words = bytes.size / sizeof(uint64_t);
	uint64_t count = words ? *(const skid_u64 *)(bytes.data + bytes.size - sizeof(uint64_t)) : 0;
	size_t names_size = count < words ? bytes.size - (count + 1) * sizeof(uint64_t) : 0;
	if (!names_size || bytes.data[names_size - 1])
		return (struct index){ 0 };
	return (struct index){ (const void *)(bytes.data + names_size), count, { bytes.data, names_size } };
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
