/* table_elf.c: filling a table from ELF symbols, or from the function list of the Go runtime. */
#include "elf/go_table.h"
#include "elf/module.h"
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

bool skid_table_add_elf(struct skid_table *table, const struct skid_elf *elf, const char *section_name)
{
	if (!elf)
		return false;
	struct skid_elf_symbols symbols = skid_elf_symbols_in(elf, skid_elf_find_section(elf, section_name));
	size_t before = table->entries.count;
	if (!SKID_VEC_RESERVE(&table->entries, symbols.count))
		return false;
	bool is_module = skid_elf_type(elf) == ET_REL, has_thumb_bit = skid_elf_machine(elf) == EM_ARM;
	const struct skid_elf_section_header *module_code =
		is_module ? skid_elf_section_at(elf, skid_module_first_code(elf)) : NULL;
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

bool skid_table_add_go(struct skid_table *table, const struct skid_elf *elf)
{
	struct skid_go_table go;
	struct skid_go_function function;
	size_t before = table->entries.count;
	if (!skid_go_table_open(elf, &go) || !SKID_VEC_RESERVE(&table->entries, go.count))
		return false;
	for (size_t i = 0; skid_go_function_at(&go, i, &function); i++)
		table->entries.items[table->entries.count++] =
			(struct skid_table_entry){ function.start, function.name,
						   (uint32_t)(function.end - function.start), SKID_BINDING_GLOBAL,
						   false };
	return table->entries.count > before;
}
