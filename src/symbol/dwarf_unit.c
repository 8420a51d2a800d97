#include "symbol/dwarf_unit.h"

#include <elf.h>
#include <stdio.h>

enum {
	VARIES = 0xff,
	MAX_REFERENCES = 8, /* Followed to find one name. */
	MAX_SPECS = 256, /* Of one entry; real ones have under 20. */
	WORTH_A_THREAD = 256 << 10,
};

struct loading {
	struct dwarf_file *file;
	const struct skid_elf_section_header *headers[DWARF_SECTION_COUNT];
};

static void load_section(void *context, size_t index, SKID_UNUSED unsigned worker)
{
	struct loading *loading = context;
	loading->file->sections[index] = skid_elf_content(loading->file->elf, loading->headers[index]);
}

struct dwarf_file *skid_dwarf_file_new(const struct skid_elf *elf, const char *suffix)
{
	static const char *const names[DWARF_SECTION_COUNT] = {
		"info", "line", "str", "abbrev", "rnglists", "ranges", "str_offsets", "line_str", "addr",
	};
	struct loading loading = { .file = calloc(1, sizeof(*loading.file)) };
	if (!loading.file)
		return NULL;
	loading.file->elf = elf;
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		char name[32];
		snprintf(name, sizeof(name), ".debug_%s%s", names[i], suffix);
		loading.headers[i] = skid_elf_find_section(elf, name);
	}
	const struct skid_elf_section_header *info = loading.headers[DWARF_INFO];
	bool is_slow = info && info->flags & SHF_COMPRESSED && info->size > WORTH_A_THREAD;
	skid_parallel_for(is_slow ? SKID_MIN(skid_cpus_available(), 4) : 1, DWARF_SECTION_COUNT, load_section,
			  &loading);
	return loading.file;
}

static void free_abbrevs(struct dwarf_abbrevs *abbrevs)
{
	if (!abbrevs)
		return;
	SKID_VEC_FREE(&abbrevs->by_code);
	SKID_VEC_FREE(&abbrevs->specs);
	free(abbrevs);
}

void skid_dwarf_file_free(struct dwarf_file *file)
{
	if (!file)
		return;
	SKID_MAP_EACH(entry, &file->abbrevs_by_offset)
		free_abbrevs(entry->pointer);
	skid_map_cleanup(&file->abbrevs_by_offset);
	SKID_VEC_FREE(&file->units);
	skid_elf_free(file->owned_elf);
	free(file);
}

struct skid_cursor skid_dwarf_cursor(const struct dwarf_file *file, enum dwarf_section section, uint64_t offset)
{
	struct skid_cursor in = skid_elf_cursor(file->elf, file->sections[section]);
	skid_cursor_take(&in, offset);
	return in;
}

struct skid_cursor skid_dwarf_split(struct skid_cursor *in, uint8_t *offset_size)
{
	uint64_t length = skid_cursor_u32(in);
	*offset_size = length == UINT32_MAX ? 8 : 4;
	return skid_cursor_split(in, length == UINT32_MAX ? skid_cursor_u64(in) : length);
}

uint64_t skid_dwarf_sized(struct skid_cursor *in, unsigned size)
{
	if (size == 4)
		return skid_cursor_u32(in);
	if (size == 8)
		return skid_cursor_u64(in);
	const uint8_t *bytes = skid_cursor_take(in, size);
	bool big_endian = in->swap != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	uint64_t value = 0;
	for (unsigned i = 0; bytes && i < size; i++)
		value = value << 8 | bytes[big_endian ? i : size - 1 - i];
	return value;
}

void skid_dwarf_list_units(struct dwarf_file *file)
{
	const uint8_t *start = file->sections[DWARF_INFO].data;
	for (struct skid_cursor all = skid_dwarf_cursor(file, DWARF_INFO, 0); skid_cursor_left(&all);) {
		struct dwarf_unit unit = { .file = file, .offset = all.at - start };
		struct dwarf_format *format = &unit.format;
		struct skid_cursor in = skid_dwarf_split(&all, &format->offset_size);
		format->version = skid_cursor_u16(&in);
		uint8_t type = format->version >= 5 ? skid_cursor_u8(&in) : DW_UT_compile;
		if (format->version >= 5)
			format->address_size = skid_cursor_u8(&in);
		unit.abbrev_offset = skid_dwarf_sized(&in, format->offset_size);
		if (format->version < 5)
			format->address_size = skid_cursor_u8(&in);
		if (type == DW_UT_skeleton || type == DW_UT_split_compile)
			unit.split_id = skid_cursor_u64(&in);
		if (in.failed || type == DW_UT_type || type == DW_UT_split_type || format->version - 2U > 3 ||
		    (format->address_size != 4 && format->address_size != 8))
			continue;
		unit.first_entry = in.at - start;
		unit.end = in.end - start;
		if (!SKID_VEC_PUSH(&file->units, unit))
			return;
	}
}

struct dwarf_unit *skid_dwarf_unit_at(struct dwarf_file *file, uint64_t offset)
{
	size_t after = file ? SKID_VEC_COUNT_UP_TO(&file->units, offset) : 0;
	return after && offset < file->units.items[after - 1].end ? &file->units.items[after - 1] : NULL;
}

struct skid_cursor skid_dwarf_entries(const struct dwarf_unit *unit, uint64_t offset)
{
	struct skid_cursor in = skid_dwarf_cursor(unit->file, DWARF_INFO, offset);
	return skid_cursor_split(&in, unit->end - offset);
}

SKID_INLINE unsigned size_of_form(uint64_t form, struct dwarf_format format)
{
	/* One more than the size, where it is the same in every unit. */
	static const uint8_t sizes[] = {
		[DW_FORM_flag_present] = 1, [DW_FORM_implicit_const] = 1, [DW_FORM_data1] = 2,	 [DW_FORM_ref1] = 2,
		[DW_FORM_flag] = 2,	    [DW_FORM_strx1] = 2,	  [DW_FORM_addrx1] = 2,	 [DW_FORM_data2] = 3,
		[DW_FORM_ref2] = 3,	    [DW_FORM_strx2] = 3,	  [DW_FORM_addrx2] = 3,	 [DW_FORM_strx3] = 4,
		[DW_FORM_addrx3] = 4,	    [DW_FORM_data4] = 5,	  [DW_FORM_ref4] = 5,	 [DW_FORM_strx4] = 5,
		[DW_FORM_addrx4] = 5,	    [DW_FORM_ref_sup4] = 5,	  [DW_FORM_data8] = 9,	 [DW_FORM_ref8] = 9,
		[DW_FORM_ref_sig8] = 9,	    [DW_FORM_ref_sup8] = 9,	  [DW_FORM_data16] = 17,
	};
	if (form < SKID_COUNT(sizes) && sizes[form])
		return sizes[form] - 1U;
	if (form == DW_FORM_addr || (form == DW_FORM_ref_addr && format.version == 2))
		return format.address_size;
	bool is_offset = form == DW_FORM_strp || form == DW_FORM_sec_offset || form == DW_FORM_line_strp ||
			 form == DW_FORM_ref_addr || form == DW_FORM_strp_sup || form == DW_FORM_GNU_ref_alt ||
			 form == DW_FORM_GNU_strp_alt;
	return is_offset ? format.offset_size : VARIES;
}

struct dwarf_value skid_dwarf_value(struct skid_cursor *in, uint64_t form, struct dwarf_format format)
{
	if (form == DW_FORM_indirect)
		form = skid_cursor_uleb(in);
	struct dwarf_value value = { .form = (uint16_t)form };
	unsigned size = size_of_form(form, format);
	if (size != VARIES) {
		value.number = skid_dwarf_sized(in, size);
		return value;
	}
	switch (form) {
	case DW_FORM_string:
		value.number = (uintptr_t)skid_cursor_string(in);
		break;
	case DW_FORM_exprloc:
	case DW_FORM_block:
		skid_cursor_take(in, skid_cursor_uleb(in));
		break;
	case DW_FORM_block1:
	case DW_FORM_block2:
	case DW_FORM_block4:
		skid_cursor_take(in, skid_dwarf_sized(in, form == DW_FORM_block1 ? 1 : form == DW_FORM_block2 ? 2 : 4));
		break;
	case DW_FORM_sdata:
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value.number = skid_cursor_leb(in, form == DW_FORM_sdata);
		break;
	default:
		skid_cursor_fail(in);
	}
	return value;
}

static uint8_t field_of(uint64_t attribute)
{
	static const uint8_t standard[] = {
		[DW_AT_name] = FIELD_NAME,
		[DW_AT_linkage_name] = FIELD_LINKAGE_NAME,
		[DW_AT_abstract_origin] = FIELD_ORIGIN,
		[DW_AT_specification] = FIELD_SPECIFICATION,
		[DW_AT_low_pc] = FIELD_LOW_PC,
		[DW_AT_high_pc] = FIELD_HIGH_PC,
		[DW_AT_ranges] = FIELD_RANGES,
		[DW_AT_call_file] = FIELD_CALL_FILE,
		[DW_AT_call_line] = FIELD_CALL_LINE,
		[DW_AT_stmt_list] = FIELD_LINES,
		[DW_AT_comp_dir] = FIELD_FOLDER,
		[DW_AT_addr_base] = FIELD_ADDR_BASE,
		[DW_AT_str_offsets_base] = FIELD_STR_BASE,
		[DW_AT_rnglists_base] = FIELD_RNGLISTS_BASE,
		[DW_AT_dwo_name] = FIELD_SPLIT_NAME,
	};
	/* GNU's forerunners of DWARF 5's split units. */
	static const uint8_t split[] = { FIELD_SPLIT_NAME, FIELD_SPLIT_ID, FIELD_SPLIT_RANGES_BASE, FIELD_ADDR_BASE };
	if (attribute < SKID_COUNT(standard))
		return standard[attribute];
	if (attribute - DW_AT_GNU_dwo_name < SKID_COUNT(split))
		return split[attribute - DW_AT_GNU_dwo_name];
	return attribute == DW_AT_MIPS_linkage_name ? FIELD_LINKAGE_NAME : FIELD_IGNORED;
}

static bool read_abbrev(struct skid_cursor *in, struct dwarf_format format, struct dwarf_abbrevs *table)
{
	struct dwarf_abbrev abbrev = { .code = skid_cursor_uleb(in), .first_spec = (uint32_t)table->specs.count };
	if (!abbrev.code)
		return false;
	abbrev.tag = (uint16_t)skid_cursor_uleb(in);
	abbrev.has_children = skid_cursor_u8(in);
	for (; abbrev.spec_count < MAX_SPECS; abbrev.spec_count++) {
		uint64_t attribute = skid_cursor_uleb(in), form = skid_cursor_uleb(in);
		if (!attribute)
			return SKID_VEC_PUSH(&table->by_code, abbrev);
		struct dwarf_spec spec = { form == DW_FORM_implicit_const ? skid_cursor_sleb(in) : 0, (uint16_t)form,
					   field_of(attribute) };
		unsigned size = size_of_form(form, format);
		abbrev.fixed_size =
			size == VARIES || abbrev.fixed_size == UINT32_MAX ? UINT32_MAX : abbrev.fixed_size + size;
		abbrev.has_code |= spec.field == FIELD_LOW_PC || spec.field == FIELD_RANGES;
		if (!SKID_VEC_PUSH(&table->specs, spec))
			break;
	}
	return false;
}

/* Units often share a table. */
static const struct dwarf_abbrevs *abbrevs_of(const struct dwarf_unit *unit)
{
	struct dwarf_file *file = unit->file;
	struct dwarf_format format = unit->format;
	SKID_LOCKED(&file->lock);
	struct skid_map_entry *entry =
		skid_map_insert(&file->abbrevs_by_offset, unit->abbrev_offset,
				format.version << 16 | format.address_size << 8 | format.offset_size);
	if (!entry || entry->pointer)
		return entry ? entry->pointer : NULL;
	struct dwarf_abbrevs *table = entry->pointer = calloc(1, sizeof(*table));
	struct skid_cursor in = skid_dwarf_cursor(file, DWARF_ABBREV, unit->abbrev_offset);
	bool sorted = true;
	while (table && read_abbrev(&in, format, table))
		sorted &= table->by_code.items[table->by_code.count - 1].code == table->by_code.count;
	if (!sorted)
		SKID_VEC_SORT(&table->by_code, skid_compare_leading_u64);
	return table;
}

void skid_dwarf_read(const struct dwarf_unit *unit, const struct dwarf_abbrev *abbrev, struct skid_cursor *in,
		     struct dwarf_entry *out)
{
	*out = (struct dwarf_entry){ 0 };
	for (size_t i = 0; i < abbrev->spec_count; i++) {
		const struct dwarf_spec *spec = &unit->abbrevs->specs.items[abbrev->first_spec + i];
		out->fields[spec->field] = skid_dwarf_value(in, spec->form, unit->format);
		out->fields[spec->field].number += spec->constant;
	}
}

void skid_dwarf_skip(const struct dwarf_unit *unit, const struct dwarf_abbrev *abbrev, struct skid_cursor *in)
{
	if (abbrev->fixed_size != UINT32_MAX) {
		skid_cursor_take(in, abbrev->fixed_size);
		return;
	}
	for (size_t i = 0; i < abbrev->spec_count; i++) {
		uint16_t form = unit->abbrevs->specs.items[abbrev->first_spec + i].form;
		unsigned size = size_of_form(form, unit->format);
		if (size != VARIES)
			skid_cursor_take(in, size);
		else
			skid_dwarf_value(in, form, unit->format);
	}
}

static bool read_entry_at(const struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *out)
{
	struct skid_cursor in = skid_dwarf_entries(unit, offset);
	const struct dwarf_abbrev *abbrev = skid_dwarf_next(unit, &in);
	if (abbrev)
		skid_dwarf_read(unit, abbrev, &in, out);
	return abbrev && !in.failed;
}

static uint64_t indexed(const struct dwarf_unit *unit, enum dwarf_section section, uint64_t base, uint64_t index,
			unsigned size, uint64_t fallback)
{
	struct skid_cursor in = skid_dwarf_cursor(unit->file, section, base + index * size);
	uint64_t value = skid_dwarf_sized(&in, size);
	return in.failed ? fallback : value;
}

static uint64_t address_at(const struct dwarf_unit *unit, uint64_t index)
{
	return indexed(unit, DWARF_ADDR, unit->addr_base, index, unit->format.address_size, 0);
}

static bool is_address_index(uint16_t form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t address_of(const struct dwarf_unit *unit, struct dwarf_value value)
{
	return is_address_index(value.form) ? address_at(unit, value.number) : value.number;
}

bool skid_dwarf_unit_open(struct dwarf_unit *unit)
{
	if (!skid_once_begin(&unit->opening))
		return unit->abbrevs;
	const struct dwarf_value *fields = unit->root.fields;
	unit->abbrevs = abbrevs_of(unit);
	if (unit->abbrevs && read_entry_at(unit, unit->first_entry, &unit->root)) {
		unit->addr_base = fields[FIELD_ADDR_BASE].number;
		unit->str_base = fields[FIELD_STR_BASE].number;
		unit->rnglists_base = fields[FIELD_RNGLISTS_BASE].number;
		unit->base_address = address_of(unit, fields[FIELD_LOW_PC]);
		if (fields[FIELD_SPLIT_ID].form)
			unit->split_id = fields[FIELD_SPLIT_ID].number;
	} else {
		unit->abbrevs = NULL;
	}
	skid_once_end(&unit->opening);
	return unit->abbrevs;
}

static const char *string_at(const struct dwarf_file *file, enum dwarf_section section, uint64_t offset)
{
	struct skid_bytes strings = file ? file->sections[section] : (struct skid_bytes){ 0 };
	return offset < strings.size && !strings.data[strings.size - 1] ? (const char *)strings.data + offset : NULL;
}

const char *skid_dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value)
{
	switch (value.form) {
	case DW_FORM_string:
		return (const char *)(uintptr_t)value.number;
	case DW_FORM_strp:
		return string_at(unit->file, DWARF_STR, value.number);
	case DW_FORM_line_strp:
		return string_at(unit->file, DWARF_LINE_STR, value.number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return string_at(unit->file->supplement, DWARF_STR, value.number);
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return string_at(unit->file, DWARF_STR,
				 indexed(unit, DWARF_STR_OFFSETS, unit->str_base, value.number,
					 unit->format.offset_size, UINT64_MAX));
	default:
		return NULL;
	}
}

static struct dwarf_unit *follow(struct dwarf_unit *unit, struct dwarf_value reference, uint64_t *offset)
{
	*offset = reference.number;
	switch (reference.form) {
	case DW_FORM_ref1 ... DW_FORM_ref_udata:
		*offset += unit->offset;
		return unit;
	case DW_FORM_ref_addr:
		return skid_dwarf_unit_at(unit->file, *offset);
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		return skid_dwarf_unit_at(unit->file->supplement, *offset);
	default:
		return NULL;
	}
}

const char *skid_dwarf_name(struct dwarf_unit *unit, uint64_t offset)
{
	const char *plain = NULL;
	struct dwarf_entry entry;
	for (unsigned i = 0;
	     i < MAX_REFERENCES && unit && skid_dwarf_unit_open(unit) && read_entry_at(unit, offset, &entry); i++) {
		const struct dwarf_value *fields = entry.fields;
		const char *linkage = skid_dwarf_string(unit, fields[FIELD_LINKAGE_NAME]);
		if (linkage)
			return linkage;
		if (!plain)
			plain = skid_dwarf_string(unit, fields[FIELD_NAME]);
		unit = follow(unit, fields[fields[FIELD_ORIGIN].form ? FIELD_ORIGIN : FIELD_SPECIFICATION], &offset);
	}
	return plain;
}

void skid_dwarf_add_range(const struct dwarf_file *file, struct dwarf_range range, dwarf_ranges *out)
{
	if (range.start < range.end && range.start >= file->lowest_code)
		(void)SKID_VEC_PUSH(out, range); /* Without it, the range just gets no source. */
}

static void add_old_list(const struct dwarf_unit *unit, uint64_t offset, uint64_t owner, dwarf_ranges *out)
{
	struct skid_cursor in = skid_dwarf_cursor(unit->file, DWARF_RANGES, unit->ranges_base + offset);
	unsigned size = unit->format.address_size;
	for (uint64_t base = unit->base_address;;) {
		uint64_t start = skid_dwarf_sized(&in, size), end = skid_dwarf_sized(&in, size);
		if (!start && !end)
			return;
		if (start == (size == 8 ? UINT64_MAX : UINT32_MAX))
			base = end;
		else
			skid_dwarf_add_range(unit->file, (struct dwarf_range){ base + start, base + end, owner }, out);
	}
}

static void add_list(const struct dwarf_unit *unit, uint64_t offset, uint64_t owner, dwarf_ranges *out)
{
	struct skid_cursor in = skid_dwarf_cursor(unit->file, DWARF_RNGLISTS, offset);
	uint64_t base = unit->base_address;
	for (uint8_t kind; (kind = skid_cursor_u8(&in)) != DW_RLE_end_of_list && kind <= DW_RLE_start_length;) {
		struct dwarf_range range = { .owner = owner };
		range.start = kind <= DW_RLE_startx_length ? address_at(unit, skid_cursor_uleb(&in))
			      : kind == DW_RLE_offset_pair ? base + skid_cursor_uleb(&in)
							   : skid_dwarf_sized(&in, unit->format.address_size);
		if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx)
			base = range.start;
		else if (kind == DW_RLE_startx_endx)
			range.end = address_at(unit, skid_cursor_uleb(&in));
		else if (kind == DW_RLE_start_end)
			range.end = skid_dwarf_sized(&in, unit->format.address_size);
		else
			range.end = (kind == DW_RLE_offset_pair ? base : range.start) + skid_cursor_uleb(&in);
		/* Offsets from the base of a discarded function may reach into real code. */
		if (kind != DW_RLE_offset_pair || base >= unit->file->lowest_code || base == unit->base_address)
			skid_dwarf_add_range(unit->file, range, out);
	}
}

void skid_dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, uint64_t owner,
			   dwarf_ranges *out)
{
	struct dwarf_value list = entry->fields[FIELD_RANGES], high = entry->fields[FIELD_HIGH_PC];
	if (list.form == DW_FORM_rnglistx) {
		uint64_t base = unit->rnglists_base;
		add_list(unit,
			 base + indexed(unit, DWARF_RNGLISTS, base, list.number, unit->format.offset_size, INT64_MAX),
			 owner, out);
	} else if (list.form) {
		(unit->format.version >= 5 ? add_list : add_old_list)(unit, list.number, owner, out);
	} else if (high.form) {
		uint64_t start = address_of(unit, entry->fields[FIELD_LOW_PC]);
		bool is_absolute = high.form == DW_FORM_addr || is_address_index(high.form);
		skid_dwarf_add_range(unit->file,
				     (struct dwarf_range){
					     start, is_absolute ? address_of(unit, high) : start + high.number, owner },
				     out);
	}
}
