/* dwarf_files.c: DWARF that lies in other files: what dwz moved out, and split units. */
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "elf/build_id.h"
#include "elf/debug_file.h"
#include "symbol/dwarf_unit.h"

/* Takes @elf, which may be NULL. */
static struct dwarf_file *file_owning(struct skid_elf *elf, const char *suffix)
{
	struct dwarf_file *file = elf ? skid_dwarf_file_new(elf, suffix) : NULL;
	if (file)
		file->owned_elf = elf;
	else
		skid_elf_free(elf);
	return file;
}

struct dwarf_file *skid_dwarf_open_supplement(const struct skid_elf *elf, const char *root)
{
	struct skid_cursor in = skid_elf_cursor(elf, skid_elf_section(elf, ".gnu_debugaltlink").bytes);
	const char *name = skid_cursor_string(&in);
	if (in.failed)
		return NULL;
	struct skid_build_id id = skid_build_id_from(in.at, skid_cursor_left(&in));
	SKID_AUTO(skid_heap) char *real = realpath(skid_elf_path(elf), NULL);
	struct skid_elf *found = NULL;
	if (name[0] == '/')
		found = skid_elf_open_build(&id, "%s%s", root, name);
	else if (real)
		found = skid_elf_open_build(&id, "%.*s%s", (int)(skid_basename(real) - real), real, name);
	struct dwarf_file *file = file_owning(found ? found : skid_debug_file_by_build_id(&id, root), "");
	if (file)
		skid_dwarf_list_units(file);
	return file;
}

/* The row of a unit in a package's index, from 1; or 0. */
static uint32_t package_row(struct skid_cursor *index, uint32_t slot_count, uint64_t id)
{
	struct skid_cursor ids = skid_cursor_split(index, slot_count * (uint64_t)8);
	struct skid_cursor rows = skid_cursor_split(index, slot_count * (uint64_t)4);
	while (skid_cursor_left(&ids)) {
		uint32_t row = skid_cursor_u32(&rows);
		if (skid_cursor_u64(&ids) == id && row)
			return row;
	}
	return 0;
}

/* Narrows the sections of a .dwp to what one unit contributed. */
static bool select_from_package(struct dwarf_file *file, const struct dwarf_unit *skeleton)
{
	struct skid_cursor in = skid_elf_cursor(file->elf, skid_elf_section(file->elf, ".debug_cu_index").bytes);
	skid_cursor_u32(&in); /* The version. */
	uint64_t row_size = skid_cursor_u32(&in) * (uint64_t)4, unit_count = skid_cursor_u32(&in);
	uint64_t row = package_row(&in, skid_cursor_u32(&in), skeleton->split_id);
	struct skid_cursor kinds = skid_cursor_split(&in, row_size), offsets = in, sizes = in;
	skid_cursor_array(&offsets, row - 1, row_size);
	skid_cursor_array(&sizes, unit_count + row - 1, row_size);
	while (row && skid_cursor_left(&kinds)) {
		uint32_t kind = skid_cursor_u32(&kinds), offset = skid_cursor_u32(&offsets),
			 size = skid_cursor_u32(&sizes);
		enum dwarf_section section = kind == DW_SECT_INFO	   ? DWARF_INFO
					     : kind == DW_SECT_ABBREV	   ? DWARF_ABBREV
					     : kind == DW_SECT_STR_OFFSETS ? DWARF_STR_OFFSETS
					     : kind == DW_SECT_RNGLISTS	   ? DWARF_RNGLISTS
									   : DWARF_LINE;
		struct skid_cursor part = skid_dwarf_cursor(file, section, offset);
		const uint8_t *start = skid_cursor_take(&part, size);
		file->sections[section] = (struct skid_bytes){ start, start ? size : 0 };
	}
	return row && !sizes.failed;
}

/* Takes @file. A .dwo that was built again has another id, and is refused. */
static struct dwarf_file *attach(struct dwarf_file *file, const struct dwarf_unit *skeleton)
{
	if (!file)
		return NULL;
	file->sections[DWARF_ADDR] = skeleton->file->sections[DWARF_ADDR];
	file->sections[DWARF_RANGES] = skeleton->file->sections[DWARF_RANGES];
	file->lowest_code = skeleton->file->lowest_code;
	skid_dwarf_list_units(file);
	struct dwarf_unit *unit = file->units.items;
	if (!file->units.count || !skid_dwarf_unit_open(unit) || unit->split_id != skeleton->split_id) {
		skid_dwarf_file_free(file);
		return NULL;
	}
	unit->addr_base = skeleton->addr_base;
	unit->base_address = skeleton->base_address;
	unit->ranges_base = skeleton->root.fields[FIELD_SPLIT_RANGES_BASE].number;
	if (unit->format.version >= 5) {
		/* Each base is implied: it follows its section's header. */
		unit->str_base = unit->format.offset_size == 8 ? 16 : 8;
		unit->rnglists_base = unit->str_base + 4;
	}
	return file;
}

static struct dwarf_file *open_object(const struct dwarf_unit *skeleton, const char *root, const char *folder,
				      int folder_length, const char *name)
{
	char path[PATH_MAX];
	struct skid_elf *elf = NULL;
	if (snprintf(path, sizeof(path), "%s%.*s/%s", root, folder_length, folder, name) < PATH_MAX)
		skid_error_free(skid_elf_open(path, &elf));
	return attach(file_owning(elf, ".dwo"), skeleton);
}

struct dwarf_file *skid_dwarf_open_split(const struct dwarf_unit *skeleton, const struct skid_elf *package,
					 const char *root)
{
	struct dwarf_file *file = package ? skid_dwarf_file_new(package, ".dwo") : NULL;
	if (file && select_from_package(file, skeleton))
		return attach(file, skeleton);
	skid_dwarf_file_free(file);

	const char *name = skid_dwarf_string(skeleton, skeleton->root.fields[FIELD_SPLIT_NAME]);
	const char *folder = skid_dwarf_string(skeleton, skeleton->root.fields[FIELD_FOLDER]);
	const char *binary = skid_elf_path(skeleton->file->elf);
	if (!name)
		return NULL;
	file = open_object(skeleton, root, folder && name[0] != '/' ? folder : "", PATH_MAX, name);
	return file ? file
		    : open_object(skeleton, root, binary, (int)(skid_basename(binary) - binary), skid_basename(name));
}
