/* module.h: kernel modules, which are not linked and may be compressed. */
#pragma once

#include "elf/elf.h"

/** Opens a module, unpacking it if @path ends in .xz, .zst or .gz. NULL on any failure. */
struct skid_elf *skid_module_open(const char *path);

/** The index of the section that the kernel puts at a module's base, or 0. The rest depends on the version. */
size_t skid_module_first_code(const struct skid_elf *elf);

/** Where a section appears to be in relocated debug information. */
static inline uint64_t skid_module_section_address(size_t index)
{
	return (uint64_t)index << 32;
}

/** Whether debug information of this machine can be relocated. */
bool skid_module_can_relocate(const struct skid_elf *elf);

/** Applies the file's @relocations to @content, a copy of the debug section that they are for. */
void skid_module_relocate(const struct skid_elf *elf, const struct skid_elf_section_header *relocations,
			  uint8_t *content, size_t size);
