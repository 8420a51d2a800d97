/* The layouts are those of pcHeader and _func in Go's runtime. */
#include "elf/go_table.h"

#include "base/vec.h"

#define GO_1_18_MAGIC 0xfffffff0
#define GO_1_20_MAGIC 0xfffffff1

enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
	ENTRY_SIZE = 8, /* A function's start, and the offset of the rest. */
};

static struct skid_cursor cursor_at(struct skid_cursor whole, uint64_t offset)
{
	skid_cursor_take(&whole, offset);
	return whole;
}

/* Newer linkers leave the start out of the header. The runtime's own record has it, after a pointer to that header. */
static uint64_t text_start_in_module_data(const struct skid_elf *elf, uint64_t header_vaddr)
{
	enum {
		WORDS_BEFORE_TEXT = 22
	};
	struct skid_cursor in = skid_elf_cursor(elf, skid_elf_section(elf, ".go.module").bytes);
	bool is_64 = skid_elf_is_64(elf), is_ours = skid_elf_word(&in, is_64) == header_vaddr;
	skid_cursor_array(&in, WORDS_BEFORE_TEXT - 1, is_64 ? 8 : 4);
	return is_ours ? skid_elf_word(&in, is_64) : 0;
}

bool skid_go_table_open(const struct skid_elf *elf, struct skid_go_table *out)
{
	struct skid_elf_region region = skid_elf_section(elf, ".gopclntab");
	if (!region.bytes.size)
		region = skid_elf_section(elf, ".data.rel.ro.gopclntab");
	struct skid_cursor whole = skid_elf_cursor(elf, region.bytes), in = whole;
	uint32_t magic = skid_cursor_u32(&in);
	skid_cursor_take(&in, 4); /* Padding, and the sizes of an instruction and a pointer. */
	enum {
		FUNCTION_COUNT,
		TEXT_START = 2,
		NAMES,
		VALUES = 6,
		FUNCTIONS,
		FIELD_COUNT
	};
	uint64_t fields[FIELD_COUNT];
	for (size_t i = 0; i < FIELD_COUNT; i++)
		fields[i] = skid_elf_word(&in, skid_elf_is_64(elf));
	if (in.failed || (magic != GO_1_18_MAGIC && magic != GO_1_20_MAGIC))
		return false;
	*out = (struct skid_go_table){ fields[FUNCTION_COUNT],
				       fields[TEXT_START] ?: text_start_in_module_data(elf, region.vaddr),
				       cursor_at(whole, fields[NAMES]),
				       cursor_at(whole, fields[VALUES]),
				       cursor_at(whole, fields[FUNCTIONS]),
				       magic == GO_1_20_MAGIC };
	/* It is that of .text unless C code was linked in before it. */
	if (!out->text_start && !skid_elf_find_section(elf, ".init"))
		out->text_start = skid_elf_section(elf, ".text").vaddr;
	return out->text_start && fields[FUNCTION_COUNT] < skid_cursor_left(&out->functions) / ENTRY_SIZE;
}

static uint64_t start_of(const struct skid_go_table *table, size_t index)
{
	struct skid_cursor entry = cursor_at(table->functions, index * ENTRY_SIZE);
	return table->text_start + skid_cursor_u32(&entry);
}

bool skid_go_function_at(const struct skid_go_table *table, size_t index, struct skid_go_function *out)
{
	struct skid_cursor entry = cursor_at(table->functions, index * ENTRY_SIZE + 4);
	struct skid_cursor in = cursor_at(table->functions, (uint64_t)skid_cursor_u32(&entry) + 4);
	struct skid_cursor name = cursor_at(table->names, skid_cursor_u32(&in));
	skid_cursor_take(&in, 8); /* Its arguments and deferred calls. */
	uint32_t frame_sizes = skid_cursor_u32(&in);
	skid_cursor_take(&in, table->has_start_lines ? 21 : 17); /* Its other tables, and its kind. */
	uint8_t flags = skid_cursor_u8(&in);
	*out = (struct skid_go_function){
		start_of(table, index), start_of(table, index + 1), skid_cursor_string(&name),
		flags & FLAG_TOP_FRAME, flags & FLAG_WRITES_SP,	    cursor_at(table->values, frame_sizes ?: UINT64_MAX)
	};
	return index < table->count && !in.failed && !name.failed && out->start <= out->end;
}

bool skid_go_function_covering(const struct skid_go_table *table, uint64_t vaddr, struct skid_go_function *out)
{
	size_t after = SKID_PARTITION_POINT(i, 0, table->count, start_of(table, i) <= vaddr);
	return after && skid_go_function_at(table, after - 1, out) && vaddr < out->end;
}

/* Pairs of a change in the value, which starts at -1, and the length of code for which it then holds. */
bool skid_go_frame_size(const struct skid_go_function *function, uint64_t vaddr, int32_t *out)
{
	struct skid_cursor in = function->frame_sizes;
	uint64_t size = UINT64_MAX;
	for (uint64_t pc = function->start, change; pc <= vaddr; pc += skid_cursor_uleb(&in)) {
		if (!(change = skid_cursor_uleb(&in)))
			return false;
		size += (change >> 1) ^ -(change & 1);
	}
	*out = (int32_t)size;
	return size < INT32_MAX / 2;
}
