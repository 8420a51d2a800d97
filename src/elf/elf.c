#include "elf/elf.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"
#include "elf/build_id.h"
#include "elf/cache.h"
#include "elf/decompress.h"
#include "elf/module.h"
#include "elf/once.h"

struct segment {
	uint32_t type;
	uint64_t offset, vaddr, file_size;
};

struct section {
	struct skid_elf_section_header header; /* First, so that a header leads back to its section. */
	struct skid_once unpacking;
	struct skid_bytes unpacked;
	bool is_cached; /* That is a file of the cache. */
};

struct skid_elf {
	char *path;
	struct skid_bytes bytes;
	bool mapped, is_64, swap;
	uint16_t type, machine;
	uint64_t entry;
	struct skid_build_id build_id;
	struct segment *segments;
	struct section *sections;
	size_t segment_count, section_count;
	char *section_names;
};

/* Where the program or section headers lie. */
struct table {
	uint64_t offset, count;
	uint16_t entry_size;
};

static struct skid_bytes slice(const struct skid_elf *elf, uint64_t offset, uint64_t size)
{
	if (!size || offset > elf->bytes.size || size > elf->bytes.size - offset)
		return (struct skid_bytes){ 0 };
	return (struct skid_bytes){ elf->bytes.data + offset, size };
}

struct skid_cursor skid_elf_cursor(const struct skid_elf *elf, struct skid_bytes bytes)
{
	struct skid_cursor cursor = skid_cursor_over(bytes.data, bytes.size);
	cursor.swap = elf->swap;
	return cursor;
}

static struct skid_cursor table_entry(const struct skid_elf *elf, const struct table *table, size_t index)
{
	return skid_elf_cursor(elf, slice(elf, table->offset + index * table->entry_size, table->entry_size));
}

static bool table_fits(const struct skid_elf *elf, const struct table *table, size_t smallest_entry)
{
	return table->offset && table->count && table->count <= UINT32_MAX && table->entry_size >= smallest_entry &&
	       slice(elf, table->offset, table->count * table->entry_size).size;
}

static bool read_segments(struct skid_elf *elf, const struct table *table)
{
	if (!table_fits(elf, table, sizeof(Elf32_Phdr)))
		return true;
	if (!(elf->segments = calloc(table->count, sizeof(*elf->segments))))
		return false;
	for (; elf->segment_count < table->count; elf->segment_count++) {
		struct segment *segment = &elf->segments[elf->segment_count];
		struct skid_cursor in = table_entry(elf, table, elf->segment_count);
		segment->type = skid_cursor_u32(&in);
		if (elf->is_64)
			skid_cursor_u32(&in); /* Flags. */
		segment->offset = skid_elf_word(&in, elf->is_64);
		segment->vaddr = skid_elf_word(&in, elf->is_64);
		skid_elf_word(&in, elf->is_64); /* The physical address. */
		segment->file_size = skid_elf_word(&in, elf->is_64);
	}
	return true;
}

static struct skid_elf_section_header read_section(const struct skid_elf *elf, const struct table *table, size_t index,
						   uint32_t *name_offset)
{
	struct skid_cursor in = table_entry(elf, table, index);
	struct skid_elf_section_header header = { .name = "" };
	*name_offset = skid_cursor_u32(&in);
	header.type = skid_cursor_u32(&in);
	header.flags = skid_elf_word(&in, elf->is_64);
	header.vaddr = skid_elf_word(&in, elf->is_64);
	header.offset = skid_elf_word(&in, elf->is_64);
	header.size = skid_elf_word(&in, elf->is_64);
	header.link = skid_cursor_u32(&in);
	header.info = skid_cursor_u32(&in);
	header.alignment = skid_elf_word(&in, elf->is_64);
	header.entry_size = skid_elf_word(&in, elf->is_64);
	return header;
}

static bool read_sections(struct skid_elf *elf, struct table *table, uint32_t names_index)
{
	/* Numbers too large for the file header are kept in section 0. */
	uint32_t name;
	struct skid_elf_section_header first = read_section(elf, table, 0, &name);
	if (!table->count)
		table->count = first.size;
	if (names_index == SHN_XINDEX)
		names_index = first.link;
	if (!table_fits(elf, table, sizeof(Elf32_Shdr)))
		return true;

	struct skid_elf_section_header names_header = read_section(elf, table, names_index, &name);
	struct skid_bytes names = slice(elf, names_header.offset, names_header.size);
	elf->section_names = calloc(names.size + 1, 1);
	elf->sections = calloc(table->count, sizeof(*elf->sections));
	if (!elf->section_names || !elf->sections)
		return false;
	if (names.size)
		memcpy(elf->section_names, names.data, names.size);
	for (; elf->section_count < table->count; elf->section_count++) {
		struct skid_elf_section_header *header = &elf->sections[elf->section_count].header;
		*header = read_section(elf, table, elf->section_count, &name);
		header->name = elf->section_names + SKID_MIN(name, names.size);
	}
	return true;
}

static void read_build_id(struct skid_elf *elf)
{
	/* Sections first: the program headers of a debug file describe the file that it came from. */
	for (size_t i = 0; i < elf->section_count && !elf->build_id.size; i++) {
		const struct skid_elf_section_header *header = &elf->sections[i].header;
		if (header->type == SHT_NOTE)
			elf->build_id =
				skid_build_id_in_notes(skid_elf_cursor(elf, slice(elf, header->offset, header->size)));
	}
	for (size_t i = 0; i < elf->segment_count && !elf->build_id.size; i++) {
		const struct segment *segment = &elf->segments[i];
		if (segment->type == PT_NOTE)
			elf->build_id = skid_build_id_in_notes(
				skid_elf_cursor(elf, slice(elf, segment->offset, segment->file_size)));
	}
}

static struct skid_error *not_elf(const char *path)
{
	return skid_error_new("'%s' is not an ELF file", path);
}

static struct skid_error *parse(struct skid_elf *elf)
{
	const uint8_t *ident = elf->bytes.data;
	if (elf->bytes.size < sizeof(Elf64_Ehdr) || memcmp(ident, ELFMAG, SELFMAG))
		return not_elf(elf->path);
	elf->is_64 = ident[EI_CLASS] == ELFCLASS64;
	elf->swap = (ident[EI_DATA] == ELFDATA2MSB) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);

	struct skid_cursor in = skid_elf_cursor(elf, elf->bytes);
	struct table segments, sections;
	skid_cursor_take(&in, EI_NIDENT);
	elf->type = skid_cursor_u16(&in);
	elf->machine = skid_cursor_u16(&in);
	skid_cursor_u32(&in); /* The version. */
	elf->entry = skid_elf_word(&in, elf->is_64);
	segments.offset = skid_elf_word(&in, elf->is_64);
	sections.offset = skid_elf_word(&in, elf->is_64);
	skid_cursor_take(&in, 6); /* Flags, and the size of this header. */
	segments.entry_size = skid_cursor_u16(&in);
	segments.count = skid_cursor_u16(&in);
	sections.entry_size = skid_cursor_u16(&in);
	sections.count = skid_cursor_u16(&in);
	if (!read_segments(elf, &segments) || !read_sections(elf, &sections, skid_cursor_u16(&in)))
		return skid_error_nomem();
	read_build_id(elf);
	return NULL;
}

/* A page of zeros follows a mapping, so a string that loses its NUL when the file is rewritten still ends. */
static size_t guarded_size(size_t size)
{
	return size + (size_t)getpagesize();
}

static void release_bytes(struct skid_bytes bytes, bool mapped)
{
	if (mapped)
		munmap((void *)bytes.data, guarded_size(bytes.size));
	else
		free((void *)bytes.data);
}

static struct skid_error *take_bytes(struct skid_bytes bytes, bool mapped, const char *path, struct skid_elf **out)
{
	SKID_AUTO(skid_elf) struct skid_elf *elf = calloc(1, sizeof(*elf));
	if (!elf) {
		release_bytes(bytes, mapped);
		return skid_error_nomem();
	}
	elf->bytes = bytes;
	elf->mapped = mapped;
	if (!(elf->path = strdup(path)))
		return skid_error_nomem();
	SKID_TRY(parse(elf));
	*out = SKID_TAKE(elf);
	return NULL;
}

struct skid_error *skid_elf_adopt(struct skid_bytes bytes, const char *path, struct skid_elf **out)
{
	return take_bytes(bytes, false, path, out);
}

struct skid_error *skid_elf_map(int fd, const char *path, struct skid_elf **out)
{
	struct stat status;
	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return not_elf(path);
	size_t size = (size_t)status.st_size;
	void *place = mmap(NULL, guarded_size(size), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (place == MAP_FAILED)
		return skid_error_os(errno, "cannot map '%s'", path);
	struct skid_bytes bytes = { place, size };
	if (mmap(place, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
		struct skid_error *err = skid_error_os(errno, "cannot map '%s'", path);
		release_bytes(bytes, true);
		return err;
	}
	return take_bytes(bytes, true, path, out);
}

struct skid_error *skid_elf_open(const char *path, struct skid_elf **out)
{
	SKID_AUTO(skid_fd) int fd = skid_open_regular(path);
	return fd < 0 ? skid_error_os(errno, "cannot open '%s'", path) : skid_elf_map(fd, path, out);
}

int skid_open_regular(const char *path)
{
	struct stat status;
	if (stat(path, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
		return -1;
	}
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static void replace_lost_page(int number, siginfo_t *info, SKID_UNUSED void *context)
{
	char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % getpagesize();
	if (info->si_code != BUS_ADRERR ||
	    mmap(page, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		signal(number, SIG_DFL);
}

void skid_elf_survive_truncation(void)
{
	sigaction(SIGBUS, &(struct sigaction){ .sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO }, NULL);
}

struct skid_elf *skid_elf_open_embedded(const struct skid_elf *elf)
{
	struct skid_bytes packed = skid_elf_section(elf, ".gnu_debugdata").bytes;
	struct skid_elf *embedded = NULL;
	if (packed.size)
		skid_error_free(skid_elf_adopt(skid_decompress_xz(packed), elf->path, &embedded));
	return embedded;
}

void skid_elf_free(struct skid_elf *elf)
{
	if (!elf)
		return;
	for (size_t i = 0; i < elf->section_count; i++) {
		if (elf->sections[i].is_cached)
			skid_cache_unmap(elf->sections[i].unpacked);
		else
			free((void *)elf->sections[i].unpacked.data);
	}
	release_bytes(elf->bytes, elf->mapped);
	free(elf->sections);
	free(elf->section_names);
	free(elf->segments);
	free(elf->path);
	free(elf);
}

const char *skid_elf_path(const struct skid_elf *elf)
{
	return elf->path;
}

struct skid_bytes skid_elf_bytes(const struct skid_elf *elf)
{
	return elf->bytes;
}

bool skid_elf_is_64(const struct skid_elf *elf)
{
	return elf->is_64;
}

uint16_t skid_elf_type(const struct skid_elf *elf)
{
	return elf->type;
}

uint16_t skid_elf_machine(const struct skid_elf *elf)
{
	return elf->machine;
}

uint64_t skid_elf_entry(const struct skid_elf *elf)
{
	return elf->entry;
}

struct skid_build_id skid_elf_build_id(const struct skid_elf *elf)
{
	return elf->build_id;
}

const struct skid_elf_section_header *skid_elf_section_at(const struct skid_elf *elf, size_t index)
{
	return index < elf->section_count ? &elf->sections[index].header : NULL;
}

/* Before SHF_COMPRESSED, a packed .debug_info was renamed .zdebug_info. */
static bool is_renamed(const struct skid_elf_section_header *section)
{
	return skid_starts_with(section->name, ".zdebug");
}

const struct skid_elf_section_header *skid_elf_find_section(const struct skid_elf *elf, const char *name)
{
	for (size_t i = 0; i < elf->section_count; i++) {
		const struct skid_elf_section_header *section = &elf->sections[i].header;
		if (section->type != SHT_NOBITS && section->size &&
		    (is_renamed(section) ? !strcmp(section->name + 2, name + 1) : !strcmp(section->name, name)))
			return section;
	}
	return NULL;
}

/* With @is_cached, the result may be a read-only file of the cache, and that says so. */
static struct skid_bytes unpack(const struct skid_elf *elf, const struct skid_elf_section_header *section,
				bool *is_cached)
{
	struct skid_cursor in = skid_elf_cursor(elf, slice(elf, section->offset, section->size));
	uint32_t method = ELFCOMPRESS_ZLIB;
	uint64_t size;
	if (section->flags & SHF_COMPRESSED) {
		method = skid_cursor_u32(&in);
		if (elf->is_64)
			skid_cursor_u32(&in);
		size = skid_elf_word(&in, elf->is_64);
		skid_elf_word(&in, elf->is_64); /* The alignment. */
	} else {
		skid_cursor_take(&in, strlen("ZLIB"));
		in.swap = __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__;
		size = skid_cursor_u64(&in);
	}
	struct skid_bytes packed = { in.at, skid_cursor_left(&in) };
	return is_cached ? skid_decompress_through_cache(method, packed, size, is_cached)
			 : skid_decompress_section(method, packed, size);
}

/* Only debug sections are relocated, and none of those is a table that relocating reads, so it cannot recurse. */
static const struct skid_elf_section_header *relocations_for(const struct skid_elf *elf,
							     const struct skid_elf_section_header *section)
{
	if (elf->type != ET_REL || section->type != SHT_PROGBITS || !strstr(section->name, "debug_"))
		return NULL;
	for (size_t i = 0; i < elf->section_count; i++) {
		const struct skid_elf_section_header *other = &elf->sections[i].header, *symbols;
		if (other->type == SHT_RELA && skid_elf_section_at(elf, other->info) == section &&
		    (symbols = skid_elf_section_at(elf, other->link)) && symbols->type == SHT_SYMTAB &&
		    symbols->link < elf->section_count && elf->sections[symbols->link].header.type == SHT_STRTAB)
			return other;
	}
	return NULL;
}

static struct skid_bytes copy_of(struct skid_bytes bytes)
{
	uint8_t *copy = bytes.size ? malloc(bytes.size) : NULL;
	return copy ? (struct skid_bytes){ memcpy(copy, bytes.data, bytes.size), bytes.size }
		    : (struct skid_bytes){ 0 };
}

struct skid_bytes skid_elf_content(const struct skid_elf *elf, const struct skid_elf_section_header *section)
{
	if (!section || section->type == SHT_NOBITS)
		return (struct skid_bytes){ 0 };
	bool is_packed = section->flags & SHF_COMPRESSED || is_renamed(section);
	const struct skid_elf_section_header *relocations = relocations_for(elf, section);
	if (!is_packed && !relocations)
		return slice(elf, section->offset, section->size);
	struct section *packed = (struct section *)section;
	if (skid_once_begin(&packed->unpacking)) {
		packed->unpacked = is_packed ? unpack(elf, section, relocations ? NULL : &packed->is_cached)
					     : copy_of(slice(elf, section->offset, section->size));
		if (relocations)
			skid_module_relocate(elf, relocations, (uint8_t *)packed->unpacked.data, packed->unpacked.size);
		skid_once_end(&packed->unpacking);
	}
	return packed->unpacked;
}

struct skid_elf_region skid_elf_section(const struct skid_elf *elf, const char *name)
{
	const struct skid_elf_section_header *section = skid_elf_find_section(elf, name);
	return (struct skid_elf_region){ skid_elf_content(elf, section), section ? section->vaddr : 0 };
}

struct skid_elf_region skid_elf_segment(const struct skid_elf *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->segment_count; i++) {
		const struct segment *segment = &elf->segments[i];
		if (segment->type == type)
			return (struct skid_elf_region){ slice(elf, segment->offset, segment->file_size),
							 segment->vaddr };
	}
	return (struct skid_elf_region){ 0 };
}

static const struct segment *loaded_segment(const struct skid_elf *elf, uint64_t vaddr)
{
	for (size_t i = 0; i < elf->segment_count; i++) {
		const struct segment *segment = &elf->segments[i];
		if (segment->type == PT_LOAD && vaddr - segment->vaddr < segment->file_size)
			return segment;
	}
	return NULL;
}

struct skid_elf_region skid_elf_loaded_at(const struct skid_elf *elf, uint64_t vaddr)
{
	const struct segment *segment = loaded_segment(elf, vaddr);
	if (!segment)
		return (struct skid_elf_region){ 0 };
	uint64_t skipped = vaddr - segment->vaddr;
	return (struct skid_elf_region){ slice(elf, segment->offset + skipped, segment->file_size - skipped), vaddr };
}

bool skid_elf_offset_of(const struct skid_elf *elf, uint64_t vaddr, uint64_t *file_offset)
{
	const struct segment *segment = loaded_segment(elf, vaddr);
	if (segment)
		*file_offset = vaddr - segment->vaddr + segment->offset;
	return segment;
}

bool skid_elf_vaddr_of(const struct skid_elf *elf, uint64_t file_offset, uint64_t *vaddr)
{
	for (size_t i = 0; i < elf->segment_count; i++) {
		const struct segment *segment = &elf->segments[i];
		if (segment->type == PT_LOAD && file_offset - segment->offset < segment->file_size) {
			*vaddr = file_offset - segment->offset + segment->vaddr;
			return true;
		}
	}
	return false;
}
