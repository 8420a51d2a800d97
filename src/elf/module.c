#include "elf/module.h"

#include "base/file.h"
#include "base/text.h"
#include "elf/decompress.h"
#include "elf/symbols.h"

enum {
	LARGEST_PACKED = 256 << 20
};

struct skid_elf *skid_module_open(const char *path)
{
	static const struct {
		const char *suffix;
		struct skid_bytes (*unpack)(struct skid_bytes packed);
	} packings[] = { { ".xz", skid_decompress_xz },
			 { ".zst", skid_decompress_zstd },
			 { ".gz", skid_decompress_gzip } };
	struct skid_elf *elf = NULL;
	for (size_t i = 0; i < SKID_COUNT(packings); i++) {
		if (!skid_ends_with(path, packings[i].suffix))
			continue;
		SKID_AUTO(skid_fd) int fd = skid_open_regular(path);
		SKID_AUTO(skid_buf) struct skid_buf packed = { 0 };
		if (fd >= 0 && !skid_read_all(fd, LARGEST_PACKED, &packed))
			skid_error_free(skid_elf_adopt(
				packings[i].unpack((struct skid_bytes){ (uint8_t *)packed.data, packed.size }), path,
				&elf));
		return elf;
	}
	skid_error_free(skid_elf_open(path, &elf));
	return elf;
}

size_t skid_module_first_code(const struct skid_elf *elf)
{
	const struct skid_elf_section_header *section;
	for (size_t i = 1; (section = skid_elf_section_at(elf, i)); i++) {
		if (section->flags & SHF_EXECINSTR && section->size && !skid_starts_with(section->name, ".init"))
			return i;
	}
	return 0;
}

static const struct absolute_types {
	uint16_t machine;
	uint32_t of_4_bytes, of_8_bytes;
} absolute_types[] = {
	{ EM_X86_64, R_X86_64_32, R_X86_64_64 },
	{ EM_AARCH64, R_AARCH64_ABS32, R_AARCH64_ABS64 },
};

static const struct absolute_types *types_of(const struct skid_elf *elf)
{
	bool is_usual = skid_elf_is_64(elf) && !skid_elf_cursor(elf, (struct skid_bytes){ 0 }).swap;
	for (size_t i = 0; is_usual && i < SKID_COUNT(absolute_types); i++) {
		if (absolute_types[i].machine == skid_elf_machine(elf))
			return &absolute_types[i];
	}
	return NULL;
}

bool skid_module_can_relocate(const struct skid_elf *elf)
{
	return types_of(elf);
}

void skid_module_relocate(const struct skid_elf *elf, const struct skid_elf_section_header *relocations,
			  uint8_t *content, size_t size)
{
	const struct absolute_types *types = types_of(elf);
	struct skid_elf_symbols symbols = skid_elf_symbols_in(elf, skid_elf_section_at(elf, relocations->link));
	for (struct skid_cursor in = skid_elf_cursor(elf, skid_elf_content(elf, relocations));
	     types && skid_cursor_left(&in) >= sizeof(Elf64_Rela);) {
		uint64_t offset = skid_cursor_u64(&in), info = skid_cursor_u64(&in), value = skid_cursor_u64(&in);
		struct skid_elf_symbol symbol = skid_elf_symbol_at(&symbols, ELF64_R_SYM(info));
		const struct skid_elf_section_header *section = skid_elf_section_at(elf, symbol.section);
		value += symbol.value +
			 (section && section->flags & SHF_ALLOC ? skid_module_section_address(symbol.section) : 0);
		size_t room = offset < size ? size - offset : 0;
		if (ELF64_R_TYPE(info) == types->of_8_bytes && room >= 8)
			*(skid_u64 *)(content + offset) = value;
		else if (ELF64_R_TYPE(info) == types->of_4_bytes && room >= 4)
			*(skid_u32 *)(content + offset) = (uint32_t)value;
	}
}
