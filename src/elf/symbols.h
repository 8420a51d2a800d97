/* symbols.h: the entries of an ELF symbol section. */
#pragma once

#include <elf.h>

#include "elf/elf.h"

struct skid_elf_symbols {
	struct skid_cursor entries;
	struct skid_bytes names; /* Ends with a NUL. */
	size_t count;
	bool is_64;
};

struct skid_elf_symbol {
	const char *name; /* NULL if it has none. */
	uint64_t value, size;
	uint16_t section;
	uint8_t type, binding, visibility;
};

/** Empty if @section is NULL or unusable. */
static inline struct skid_elf_symbols skid_elf_symbols_in(const struct skid_elf *elf,
							  const struct skid_elf_section_header *section)
{
	struct skid_elf_symbols symbols = { .is_64 = skid_elf_is_64(elf) };
	if (section)
		symbols.names = skid_elf_content(elf, skid_elf_section_at(elf, section->link));
	if (!symbols.names.size || symbols.names.data[symbols.names.size - 1])
		return symbols;
	symbols.entries = skid_elf_cursor(elf, skid_elf_content(elf, section));
	symbols.count = skid_cursor_left(&symbols.entries) / (symbols.is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	return symbols;
}

/** All zero if @index is past the last. */
SKID_INLINE struct skid_elf_symbol skid_elf_symbol_at(const struct skid_elf_symbols *symbols, size_t index)
{
	struct skid_cursor in = symbols->entries;
	struct skid_elf_symbol symbol = { 0 };
	skid_cursor_array(&in, index, symbols->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	uint32_t name = skid_cursor_u32(&in);
	if (!symbols->is_64) {
		symbol.value = skid_cursor_u32(&in);
		symbol.size = skid_cursor_u32(&in);
	}
	uint8_t info = skid_cursor_u8(&in);
	symbol.type = ELF64_ST_TYPE(info);
	symbol.binding = ELF64_ST_BIND(info);
	symbol.visibility = ELF64_ST_VISIBILITY(skid_cursor_u8(&in));
	symbol.section = skid_cursor_u16(&in);
	if (symbols->is_64) {
		symbol.value = skid_cursor_u64(&in);
		symbol.size = skid_cursor_u64(&in);
	}
	if (name && name < symbols->names.size)
		symbol.name = (const char *)symbols->names.data + name;
	return symbol;
}
