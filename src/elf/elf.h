/* elf.h: a mapped ELF file. Its content is untrusted. Every function is safe from any thread. */
#pragma once

#include "abi/record.h"
#include "base/cursor.h"

struct skid_elf;

/** Bytes of the file, with the link-time address of the first. Empty if absent. They live as long as the file. */
struct skid_elf_region {
	struct skid_bytes bytes;
	uint64_t vaddr;
};

/** Opens a path that a recording names, which must not reach a device or block on a pipe. -1 and errno on failure. */
int skid_open_regular(const char *path);

SKID_MUST_USE struct skid_error *skid_elf_open(const char *path, struct skid_elf **out);
/** Maps @fd, which stays the caller's; @path is for messages and for finding files that lie beside it. */
SKID_MUST_USE struct skid_error *skid_elf_map(int fd, const char *path, struct skid_elf **out);
/** Takes @bytes, which came from malloc(), even on failure. */
SKID_MUST_USE struct skid_error *skid_elf_adopt(struct skid_bytes bytes, const char *path, struct skid_elf **out);
void skid_elf_free(struct skid_elf *elf);
SKID_DEFINE_AUTO(skid_elf);

/** For a program to call once: from then on, a mapped file that is cut short reads as zeros and raises no SIGBUS. */
void skid_elf_survive_truncation(void);

const char *skid_elf_path(const struct skid_elf *elf);
struct skid_bytes skid_elf_bytes(const struct skid_elf *elf);
bool skid_elf_is_64(const struct skid_elf *elf);
uint16_t skid_elf_type(const struct skid_elf *elf);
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
/** The reverse. */
bool skid_elf_offset_of(const struct skid_elf *elf, uint64_t vaddr, uint64_t *file_offset);

struct skid_elf_section_header {
	const char *name;
	uint32_t type, link, info;
	uint64_t flags, vaddr, offset, size, alignment, entry_size;
};

/** NULL past the last. */
const struct skid_elf_section_header *skid_elf_section_at(const struct skid_elf *elf, size_t index);
/** NULL if it is absent or has no content in this file. Decompresses nothing. */
const struct skid_elf_section_header *skid_elf_find_section(const struct skid_elf *elf, const char *name);
/** The content of a section of this file, decompressed, and a module's DWARF relocated, on first use. @section may be
 * NULL. */
struct skid_bytes skid_elf_content(const struct skid_elf *elf, const struct skid_elf_section_header *section);

/** The file that MiniDebugInfo packs into @elf, which the caller owns; or NULL. */
struct skid_elf *skid_elf_open_embedded(const struct skid_elf *elf);

/** A cursor that reads in the file's byte order. */
struct skid_cursor skid_elf_cursor(const struct skid_elf *elf, struct skid_bytes bytes);

/** Reads an address or offset of the file's class. */
SKID_INLINE uint64_t skid_elf_word(struct skid_cursor *cursor, bool is_64)
{
	return is_64 ? skid_cursor_u64(cursor) : skid_cursor_u32(cursor);
}
