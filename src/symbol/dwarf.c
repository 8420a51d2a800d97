#include "symbol/dwarf.h"

#include <elf.h>

#include "elf/module.h"
#include "symbol/dwarf_unit.h"

enum {
	MAX_OVERLAPS = 8 /* Ranges that may lie inside another without hiding the rest of it. */
};

/* A function, or one inlined into it. */
struct scope {
	uint64_t entry;
	const char *name; /* Found on first use. */
	uint32_t parent, call_file, call_line;
};

struct function {
	SKID_VEC(struct scope) scopes; /* The function first, and each scope before those inside it. */
	dwarf_ranges ranges; /* In the order of their owners, which are indexes of scopes. */
};

struct dwarf_unit_index {
	struct dwarf_lines *lines;
	struct dwarf_file *split;
	struct dwarf_unit *entries; /* The unit itself, or its split part. */
	dwarf_ranges functions; /* Sorted, and owned by offsets of entries. */

	pthread_mutex_t lock; /* Guards the rest, the scopes' names and the lines' paths. */
	struct skid_map function_by_entry;
	struct skid_arena arena;
};

struct skid_dwarf {
	struct dwarf_file *file;
	const char *root;
	struct skid_elf *package; /* The .dwp beside it. */
	dwarf_ranges listed; /* From .debug_aranges. Sorted, and owned by offsets of units. */
	struct skid_once searching;
	dwarf_ranges unlisted; /* Likewise, for the units that it leaves out. */
};

static int compare_ranges(const void *left, const void *right)
{
	const struct dwarf_range *a = left, *b = right;
	return a->start != b->start ? SKID_COMPARE(a->start, b->start) : SKID_COMPARE(a->owner, b->owner);
}

/* Every unit that had a copy of an inline function claims it, but linkers keep the first. */
static void sort_ranges(dwarf_ranges *ranges)
{
	SKID_VEC_SORT(ranges, compare_ranges);
	size_t kept = 0;
	SKID_VEC_EACH(range, ranges) {
		if (!kept || range->start != ranges->items[kept - 1].start || range->end > ranges->items[kept - 1].end)
			ranges->items[kept++] = *range;
	}
	ranges->count = kept;
}

static const struct dwarf_range *range_at(const dwarf_ranges *ranges, uint64_t vaddr)
{
	size_t after = SKID_VEC_COUNT_UP_TO(ranges, vaddr);
	for (size_t back = 1; back <= SKID_MIN(after, MAX_OVERLAPS); back++) {
		if (vaddr < ranges->items[after - back].end)
			return &ranges->items[after - back];
	}
	return NULL;
}

static void read_listed_ranges(struct skid_dwarf *dwarf)
{
	const struct skid_elf *elf = dwarf->file->elf;
	for (struct skid_cursor all = skid_elf_cursor(elf, skid_elf_section(elf, ".debug_aranges").bytes);
	     skid_cursor_left(&all);) {
		const uint8_t *start = all.at;
		uint8_t offset_size;
		struct skid_cursor in = skid_dwarf_split(&all, &offset_size);
		skid_cursor_u16(&in); /* The version. */
		uint64_t unit = skid_dwarf_sized(&in, offset_size);
		unsigned size = skid_cursor_u8(&in);
		if (skid_cursor_u8(&in) || in.failed || (size != 4 && size != 8))
			continue;
		skid_cursor_take(&in, (start - in.at) & (2 * size - 1));
		while (skid_cursor_left(&in)) {
			uint64_t address = skid_dwarf_sized(&in, size), length = skid_dwarf_sized(&in, size);
			skid_dwarf_add_range(dwarf->file, (struct dwarf_range){ address, address + length, unit },
					     &dwarf->listed);
		}
	}
}

static void find_unlisted_ranges(struct skid_dwarf *dwarf)
{
	SKID_AUTO(skid_map) struct skid_map listed = { 0 };
	SKID_VEC_EACH(range, &dwarf->listed)
		skid_map_insert(&listed, range->owner, 0);
	SKID_VEC_EACH(unit, &dwarf->file->units) {
		if (!skid_map_find(&listed, unit->offset, 0) && skid_dwarf_unit_open(unit))
			skid_dwarf_add_ranges(unit, &unit->root, unit->offset, &dwarf->unlisted);
	}
	sort_ranges(&dwarf->unlisted);
}

static uint64_t lowest_code_in(const struct skid_elf *elf)
{
	uint64_t lowest = UINT64_MAX;
	const struct skid_elf_section_header *section;
	for (size_t i = 0; (section = skid_elf_section_at(elf, i)); i++) {
		if (section->flags & SHF_EXECINSTR)
			lowest = SKID_MIN(lowest, section->vaddr);
	}
	return lowest;
}

struct skid_dwarf *skid_dwarf_new(const struct skid_elf *elf, const char *root)
{
	if (!elf || !skid_elf_find_section(elf, ".debug_info") ||
	    (skid_elf_type(elf) == ET_REL && !skid_module_can_relocate(elf)))
		return NULL;
	struct skid_dwarf *dwarf = calloc(1, sizeof(*dwarf));
	if (!dwarf || !(dwarf->file = skid_dwarf_file_new(elf, ""))) {
		free(dwarf);
		return NULL;
	}
	dwarf->root = root;
	dwarf->file->lowest_code = lowest_code_in(elf);
	dwarf->file->supplement = skid_dwarf_open_supplement(elf, root);
	SKID_AUTO(skid_buf) struct skid_buf package = { 0 };
	skid_buf_printf(&package, "%s%s.dwp", root, skid_elf_path(elf));
	skid_error_free(skid_elf_open(skid_buf_string(&package), &dwarf->package));
	skid_dwarf_list_units(dwarf->file);
	read_listed_ranges(dwarf);
	sort_ranges(&dwarf->listed);
	return dwarf;
}

static void free_index(struct dwarf_unit_index *index)
{
	if (!index)
		return;
	SKID_MAP_EACH(entry, &index->function_by_entry) {
		struct function *function = entry->pointer;
		if (function) {
			SKID_VEC_FREE(&function->scopes);
			SKID_VEC_FREE(&function->ranges);
		}
	}
	skid_map_cleanup(&index->function_by_entry);
	skid_arena_cleanup(&index->arena);
	SKID_VEC_FREE(&index->functions);
	skid_dwarf_lines_free(index->lines);
	skid_dwarf_file_free(index->split);
	free(index);
}

void skid_dwarf_free(struct skid_dwarf *dwarf)
{
	if (!dwarf)
		return;
	SKID_VEC_EACH(unit, &dwarf->file->units)
		free_index(unit->index);
	skid_dwarf_file_free(dwarf->file->supplement);
	skid_dwarf_file_free(dwarf->file);
	skid_elf_free(dwarf->package);
	SKID_VEC_FREE(&dwarf->listed);
	SKID_VEC_FREE(&dwarf->unlisted);
	free(dwarf);
}

static uint64_t offset_of(const struct dwarf_unit *unit, const struct skid_cursor *in)
{
	return unit->end - skid_cursor_left(in);
}

/* Functions may lie at any depth, inside classes and other functions, so no subtree is skipped. */
static void list_functions(const struct dwarf_unit *unit, dwarf_ranges *out)
{
	for (struct skid_cursor in = skid_dwarf_entries(unit, unit->first_entry); skid_cursor_left(&in);) {
		uint64_t offset = offset_of(unit, &in);
		const struct dwarf_abbrev *abbrev = skid_dwarf_next(unit, &in);
		if (!abbrev)
			continue;
		if (abbrev->tag == DW_TAG_subprogram && abbrev->has_code) {
			struct dwarf_entry entry;
			skid_dwarf_read(unit, abbrev, &in, &entry);
			skid_dwarf_add_ranges(unit, &entry, offset, out);
		} else {
			skid_dwarf_skip(unit, abbrev, &in);
		}
	}
	sort_ranges(out);
}

static struct dwarf_unit_index *index_of(const struct skid_dwarf *dwarf, struct dwarf_unit *unit)
{
	if (!skid_once_begin(&unit->indexing))
		return unit->index;
	struct dwarf_unit_index *index = unit->index = skid_dwarf_unit_open(unit) ? calloc(1, sizeof(*index)) : NULL;
	if (index) {
		index->lines = skid_dwarf_lines_new(unit);
		if (unit->root.fields[FIELD_SPLIT_NAME].form)
			index->split = skid_dwarf_open_split(unit, dwarf->package, dwarf->root);
		index->entries = index->split ? index->split->units.items : unit;
		list_functions(index->entries, &index->functions);
	}
	skid_once_end(&unit->indexing);
	return index;
}

static void read_function(const struct dwarf_unit *unit, uint64_t offset, struct function *function)
{
	const uint32_t elsewhere = UINT32_MAX; /* In a nested function, which is listed by itself. */
	SKID_AUTO(skid_vec) SKID_VEC(uint32_t) enclosing = { 0 };
	struct skid_cursor in = skid_dwarf_entries(unit, offset);
	do {
		struct scope scope = { .entry = offset_of(unit, &in) };
		const struct dwarf_abbrev *abbrev = skid_dwarf_next(unit, &in);
		if (!abbrev) {
			enclosing.count -= enclosing.count > 0;
			continue;
		}
		uint32_t current = scope.parent = enclosing.count ? enclosing.items[enclosing.count - 1] : 0;
		if (!enclosing.count || (abbrev->tag == DW_TAG_inlined_subroutine && current != elsewhere)) {
			struct dwarf_entry entry;
			skid_dwarf_read(unit, abbrev, &in, &entry);
			scope.call_file = (uint32_t)entry.fields[FIELD_CALL_FILE].number;
			scope.call_line = (uint32_t)entry.fields[FIELD_CALL_LINE].number;
			current = (uint32_t)function->scopes.count;
			if (!SKID_VEC_PUSH(&function->scopes, scope))
				return;
			skid_dwarf_add_ranges(unit, &entry, current, &function->ranges);
		} else {
			skid_dwarf_skip(unit, abbrev, &in);
			current = abbrev->tag == DW_TAG_subprogram ? elsewhere : current;
		}
		if (abbrev->has_children && !SKID_VEC_PUSH(&enclosing, current))
			return;
	} while (enclosing.count && skid_cursor_left(&in));
}

static struct function *function_at(struct dwarf_unit_index *index, uint64_t vaddr)
{
	const struct dwarf_range *range = range_at(&index->functions, vaddr);
	struct skid_map_entry *entry = range ? skid_map_insert(&index->function_by_entry, range->owner, 0) : NULL;
	if (entry && !entry->pointer && (entry->pointer = skid_arena_alloc(&index->arena, sizeof(struct function))))
		read_function(index->entries, range->owner, entry->pointer);
	return entry ? entry->pointer : NULL;
}

/* Lowers *@end to where the answer may change. */
static struct scope *innermost_scope(const struct function *function, uint64_t vaddr, uint64_t *end)
{
	uint64_t ahead = *end - SKID_MIN(*end, vaddr);
	for (size_t i = function ? function->ranges.count : 0; i--;) {
		const struct dwarf_range *range = &function->ranges.items[i];
		if (vaddr - range->start < range->end - range->start) {
			*end = vaddr + SKID_MIN(ahead, range->end - vaddr);
			return &function->scopes.items[range->owner];
		}
		ahead = SKID_MIN(ahead, range->start - vaddr);
	}
	*end = vaddr;
	return NULL;
}

static struct dwarf_unit *unit_at(struct skid_dwarf *dwarf, uint64_t vaddr)
{
	const struct dwarf_range *range = range_at(&dwarf->listed, vaddr);
	if (!range) {
		if (skid_once_begin(&dwarf->searching)) {
			find_unlisted_ranges(dwarf);
			skid_once_end(&dwarf->searching);
		}
		range = range_at(&dwarf->unlisted, vaddr);
	}
	return range ? skid_dwarf_unit_at(dwarf->file, range->owner) : NULL;
}

size_t skid_dwarf_source(struct skid_dwarf *dwarf, uint64_t vaddr, struct skid_source_frame out[SKID_MAX_INLINE_DEPTH],
			 uint64_t *alike)
{
	struct dwarf_unit *unit = unit_at(dwarf, vaddr);
	struct dwarf_unit_index *index = unit ? index_of(dwarf, unit) : NULL;
	if (!index)
		return 0;
	uint64_t file = UINT64_MAX, end = vaddr;
	uint32_t line = 0;
	bool has_line = index->lines && skid_dwarf_lines_find(index->lines, vaddr, &file, &line, &end);

	SKID_LOCKED(&index->lock);
	struct function *function = function_at(index, vaddr);
	struct scope *scope = innermost_scope(function, vaddr, &end);
	if (end > vaddr)
		*alike = end - vaddr;
	for (size_t count = 0; scope || has_line; scope = &function->scopes.items[scope->parent]) {
		if (scope && !scope->name)
			scope->name = skid_dwarf_name(index->entries, scope->entry);
		const char *path = index->lines ? skid_dwarf_lines_path(index->lines, file, &index->arena) : NULL;
		out[count] = (struct skid_source_frame){ scope ? scope->name : NULL, path, line };
		if (!scope || scope == function->scopes.items)
			return count + 1;
		count += count + 1 < SKID_MAX_INLINE_DEPTH; /* Past the limit, the real function still comes last. */
		file = scope->call_file;
		line = scope->call_line;
	}
	return 0;
}
