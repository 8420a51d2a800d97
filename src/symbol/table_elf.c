/* table_elf.c: filling a table from ELF symbols, or from the function list of the Go runtime. */
#include "elf/symbols.h"
#include "symbol/table.h"

static bool is_code_label(const struct skid_elf_symbol *symbol, const struct skid_elf_section_header *section)
{
	/* "$x" and its like mark the kind of content on Arm and RISC-V. */
	return symbol->type == STT_NOTYPE && section->flags & SHF_EXECINSTR && symbol->visibility != STV_HIDDEN &&
	       symbol->visibility != STV_INTERNAL && symbol->name[0] != '$';
}

static uint8_t binding_of(const struct skid_elf_symbol *symbol)
{
	return symbol->binding == STB_GLOBAL ? SKID_BINDING_GLOBAL
	       : symbol->binding == STB_WEAK ? SKID_BINDING_WEAK
					     : SKID_BINDING_LOCAL;
}

/* A module is not linked. The kernel puts its first code section at its base; the rest depends on the version. */
static const struct skid_elf_section_header *first_code_section(const struct skid_elf *elf)
{
	const struct skid_elf_section_header *section;
	for (size_t i = 0; (section = skid_elf_section_at(elf, i)); i++) {
		if (section->flags & SHF_EXECINSTR && section->size && strncmp(section->name, ".init", 5))
			break;
	}
	return section;
}

bool skid_table_add_elf(struct skid_table *table, const struct skid_elf *elf, const char *section_name)
{
	if (!elf)
		return false;
	struct skid_elf_symbols symbols = skid_elf_symbols_in(elf, skid_elf_find_section(elf, section_name));
	size_t before = table->entries.count;
	if (!SKID_VEC_RESERVE(&table->entries, symbols.count))
		return false;
	bool is_module = skid_elf_type(elf) == ET_REL, has_thumb_bit = skid_elf_machine(elf) == EM_ARM;
	const struct skid_elf_section_header *module_code = is_module ? first_code_section(elf) : NULL;
	for (size_t i = 0; i < symbols.count; i++) {
		struct skid_elf_symbol symbol = skid_elf_symbol_at(&symbols, i);
		const struct skid_elf_section_header *section =
			symbol.section < SHN_LORESERVE ? skid_elf_section_at(elf, symbol.section) : NULL;
		if (!symbol.name || !section || !(section->flags & SHF_ALLOC) || (is_module && section != module_code))
			continue;
		bool is_function = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
		if (!is_function && symbol.type != STT_OBJECT && !is_code_label(&symbol, section))
			continue;
		uint64_t start = symbol.value & ~(uint64_t)(has_thumb_bit && is_function);
		uint64_t room = start - section->vaddr < section->size ? section->vaddr + section->size - start : 0;
		uint64_t size = symbol.size ? symbol.size : room;
		if (size)
			table->entries.items[table->entries.count++] =
				(struct skid_table_entry){ start, symbol.name, (uint32_t)SKID_MIN(size, UINT32_MAX),
							   binding_of(&symbol), !symbol.size };
	}
	return table->entries.count > before;
}

#define GO_1_18_MAGIC 0xfffffff0
#define GO_1_20_MAGIC 0xfffffff1

static struct skid_cursor cursor_at(struct skid_cursor whole, uint64_t offset)
{
	skid_cursor_take(&whole, offset);
	return whole;
}

/* The layout is that of pcHeader in Go's runtime/symtab.go. */
bool skid_table_add_go(struct skid_table *table, const struct skid_elf *elf)
{
	struct skid_bytes bytes = skid_elf_section(elf, ".gopclntab").bytes;
	if (!bytes.size)
		bytes = skid_elf_section(elf, ".data.rel.ro.gopclntab").bytes;
	struct skid_cursor whole = skid_elf_cursor(elf, bytes), in = whole;
	uint32_t magic = skid_cursor_u32(&in);
	skid_cursor_take(&in, 4); /* Padding, and the sizes of an instruction and a pointer. */
	enum {
		FUNCTION_COUNT,
		TEXT_START = 2,
		NAMES,
		FUNCTIONS = 7,
		FIELD_COUNT
	};
	uint64_t fields[FIELD_COUNT];
	for (size_t i = 0; i < FIELD_COUNT; i++)
		fields[i] = skid_elf_word(&in, skid_elf_is_64(elf));
	if (in.failed || (magic != GO_1_18_MAGIC && magic != GO_1_20_MAGIC))
		return false;
	/* Newer linkers leave the start out. It is that of .text unless C code was linked in before it. */
	if (!fields[TEXT_START] && !skid_elf_find_section(elf, ".init"))
		fields[TEXT_START] = skid_elf_section(elf, ".text").vaddr;
	if (!fields[TEXT_START])
		return false;

	size_t before = table->entries.count;
	struct skid_cursor names = cursor_at(whole, fields[NAMES]), functions = cursor_at(whole, fields[FUNCTIONS]);
	in = functions;
	for (uint32_t start = skid_cursor_u32(&in), end; fields[FUNCTION_COUNT]--; start = end) {
		struct skid_cursor function = cursor_at(functions, (uint64_t)skid_cursor_u32(&in) + sizeof(start));
		struct skid_cursor name = cursor_at(names, skid_cursor_u32(&function));
		end = skid_cursor_u32(&in);
		struct skid_table_entry entry = { fields[TEXT_START] + start, skid_cursor_string(&name), end - start,
						  SKID_BINDING_GLOBAL, false };
		if (in.failed || function.failed || name.failed || end < start ||
		    !SKID_VEC_PUSH(&table->entries, entry))
			break;
	}
	return table->entries.count > before;
}
