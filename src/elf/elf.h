/* elf.h: a mapped ELF file. Its content is untrusted. Every function is safe from any thread. */
#pragma once

#include "abi/record.h"

struct skid_elf;

/** Bytes of the file, with the link-time address of the first. Empty if absent. They live as long as the file. */
struct skid_elf_region {
	struct skid_bytes bytes;
	uint64_t vaddr;
};

SKID_MUST_USE struct skid_error *skid_elf_open(const char *path, struct skid_elf **out);
void skid_elf_free(struct skid_elf *elf);
SKID_DEFINE_AUTO(skid_elf);

uint16_t skid_elf_machine(const struct skid_elf *elf);
uint64_t skid_elf_entry(const struct skid_elf *elf);
struct skid_build_id skid_elf_build_id(const struct skid_elf *elf);

/** A section by name, decompressed on first use. */
struct skid_elf_region skid_elf_section(const struct skid_elf *elf, const char *name);
/** The first program header of a type, such as PT_GNU_EH_FRAME. */
struct skid_elf_region skid_elf_segment(const struct skid_elf *elf, uint32_t type);
/** From @vaddr to the end of the loadable segment that holds it. */
struct skid_elf_region skid_elf_loaded_at(const struct skid_elf *elf, uint64_t vaddr);

/** The link-time address of a file offset; false if no loadable segment holds it. */
bool skid_elf_vaddr_of(const struct skid_elf *elf, uint64_t file_offset, uint64_t *vaddr);
