/* dwarf_unit.h: DWARF's files, units and entries, for the dwarf_*.c files. */
#pragma once

#include <dwarf.h>

#include "base/arena.h"
#include "base/map.h"
#include "elf/once.h"
#include "symbol/table.h"

enum dwarf_section {
	DWARF_INFO,
	DWARF_LINE,
	DWARF_STR,
	DWARF_ABBREV,
	DWARF_RNGLISTS,
	DWARF_RANGES,
	DWARF_STR_OFFSETS,
	DWARF_LINE_STR,
	DWARF_ADDR,
	DWARF_SECTION_COUNT,
};

struct dwarf_range {
	uint64_t start, end;
	uint64_t owner; /* What it belongs to; each list of ranges says how. */
};

typedef SKID_VEC(struct dwarf_range) dwarf_ranges;

struct dwarf_file {
	const struct skid_elf *elf;
	struct skid_elf *owned_elf;
	struct skid_bytes sections[DWARF_SECTION_COUNT];
	SKID_VEC(struct dwarf_unit) units;
	struct dwarf_file *supplement; /* What dwz moved out. */
	uint64_t lowest_code; /* Linkers leave the ranges of discarded functions near 0. */

	pthread_mutex_t lock; /* Guards the rest. */
	struct skid_map abbrevs_by_offset;
};

struct dwarf_format {
	uint16_t version;
	uint8_t address_size, offset_size;
};

struct dwarf_value {
	uint16_t form; /* 0 if the attribute is absent. */
	uint64_t number;
};

enum dwarf_field {
	FIELD_IGNORED,
	FIELD_NAME,
	FIELD_LINKAGE_NAME,
	FIELD_ORIGIN,
	FIELD_SPECIFICATION,
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	FIELD_LINES,
	FIELD_FOLDER,
	FIELD_ADDR_BASE,
	FIELD_STR_BASE,
	FIELD_RNGLISTS_BASE,
	FIELD_SPLIT_RANGES_BASE,
	FIELD_SPLIT_NAME,
	FIELD_SPLIT_ID,
	FIELD_COUNT,
};

struct dwarf_spec {
	int64_t constant;
	uint16_t form;
	uint8_t field;
};

/** The shape of an entry. */
struct dwarf_abbrev {
	uint64_t code;
	uint32_t first_spec, spec_count;
	uint32_t fixed_size; /* Of its attributes, or UINT32_MAX if that varies. */
	uint16_t tag;
	bool has_children, has_code;
};

struct dwarf_abbrevs {
	SKID_VEC(struct dwarf_abbrev) by_code;
	SKID_VEC(struct dwarf_spec) specs;
};

struct dwarf_entry {
	struct dwarf_value fields[FIELD_COUNT];
};

struct dwarf_unit {
	uint64_t offset, first_entry, end, abbrev_offset, split_id;
	struct dwarf_file *file;
	struct dwarf_format format;

	struct skid_once opening; /* Fills the next group. */
	const struct dwarf_abbrevs *abbrevs;
	struct dwarf_entry root;
	uint64_t base_address, addr_base, str_base, rnglists_base, ranges_base;

	struct skid_once indexing;
	struct dwarf_unit_index *index;
};

/** Reads the sections of @elf, whose names end in @suffix. NULL when out of memory. */
struct dwarf_file *skid_dwarf_file_new(const struct skid_elf *elf, const char *suffix);
/** Lists the units, once the sections are final. */
void skid_dwarf_list_units(struct dwarf_file *file);
/** The units' indexes must have been freed. */
void skid_dwarf_file_free(struct dwarf_file *file);

/** From @offset to the end of a section. */
struct skid_cursor skid_dwarf_cursor(const struct dwarf_file *file, enum dwarf_section section, uint64_t offset);
/** Splits off something that begins with its length, which also tells the size of its offsets. */
struct skid_cursor skid_dwarf_split(struct skid_cursor *in, uint8_t *offset_size);
uint64_t skid_dwarf_sized(struct skid_cursor *in, unsigned size);

struct dwarf_unit *skid_dwarf_unit_at(struct dwarf_file *file, uint64_t offset);
/** Reads the unit's own entry, once. All below need this to have given true. */
bool skid_dwarf_unit_open(struct dwarf_unit *unit);
/** From an entry to the end of its unit. */
struct skid_cursor skid_dwarf_entries(const struct dwarf_unit *unit, uint64_t offset);

/** Starts an entry. NULL at the end of a list of children, and on failure. */
SKID_INLINE const struct dwarf_abbrev *skid_dwarf_next(const struct dwarf_unit *unit, struct skid_cursor *in)
{
	uint64_t code = skid_cursor_uleb(in);
	const struct dwarf_abbrev *abbrevs = unit->abbrevs->by_code.items;
	if (SKID_LIKELY(code - 1 < unit->abbrevs->by_code.count && abbrevs[code - 1].code == code))
		return &abbrevs[code - 1];
	size_t after = code ? SKID_VEC_COUNT_UP_TO(&unit->abbrevs->by_code, code) : 0;
	if (after && abbrevs[after - 1].code == code)
		return &abbrevs[after - 1];
	if (code)
		skid_cursor_fail(in);
	return NULL;
}

/* One of these two finishes it. */
void skid_dwarf_read(const struct dwarf_unit *unit, const struct dwarf_abbrev *abbrev, struct skid_cursor *in,
		     struct dwarf_entry *out);
void skid_dwarf_skip(const struct dwarf_unit *unit, const struct dwarf_abbrev *abbrev, struct skid_cursor *in);

/** The number of an inline string is its address. */
struct dwarf_value skid_dwarf_value(struct skid_cursor *in, uint64_t form, struct dwarf_format format);
/** NULL if @value is not a string. */
const char *skid_dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value);
/** The linkage name of the entry at @offset or of one that it refers to, or else the plain name, or NULL. */
const char *skid_dwarf_name(struct dwarf_unit *unit, uint64_t offset);

/** Appends the code ranges of an entry. */
void skid_dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, uint64_t owner,
			   dwarf_ranges *out);
void skid_dwarf_add_range(const struct dwarf_file *file, struct dwarf_range range, dwarf_ranges *out);

/** The file that holds the entries of a skeleton unit, from @package or from a .dwo; the caller owns it. */
struct dwarf_file *skid_dwarf_open_split(const struct dwarf_unit *skeleton, const struct skid_elf *package,
					 const char *root);
/** The file that .gnu_debugaltlink names; the caller owns it. */
struct dwarf_file *skid_dwarf_open_supplement(const struct skid_elf *elf, const char *root);

struct dwarf_lines;

/** NULL if the unit has no line table. */
struct dwarf_lines *skid_dwarf_lines_new(const struct dwarf_unit *unit);
void skid_dwarf_lines_free(struct dwarf_lines *lines);
/** The answer holds for the addresses from @vaddr up to *@end. */
bool skid_dwarf_lines_find(const struct dwarf_lines *lines, uint64_t vaddr, uint64_t *file, uint32_t *line,
			   uint64_t *end);
/** The full path of a file, or NULL. One thread at a time. */
const char *skid_dwarf_lines_path(struct dwarf_lines *lines, uint64_t file, struct skid_arena *arena);
