/* dwarf_lines.c: line tables. Rows are not kept: a lookup runs the program again from the nearest checkpoint. */
#include "base/buf.h"
#include "symbol/dwarf_unit.h"

enum {
	ROWS_A_CHECKPOINT = 16,
	MAX_COLUMNS = 16,
};

struct row {
	uint64_t address;
	uint32_t file, line;
};

struct checkpoint {
	struct row row;
	const uint8_t *resume;
};

struct path {
	const char *name, *full;
	uint64_t folder;
};

typedef SKID_VEC(struct path) paths;

struct dwarf_lines {
	struct dwarf_format format;
	const char *working_folder;
	paths folders, files;
	struct skid_cursor program;
	const uint8_t *operand_counts;
	uint8_t instruction_size, opcode_base;
	struct {
		uint8_t instructions;
		int16_t lines;
	} special[256];
	SKID_VEC(struct checkpoint) checkpoints; /* In order of address. One with no place to resume ends a sequence. */
};

static void read_paths(const struct dwarf_unit *unit, struct skid_cursor *in, struct dwarf_format format, paths *out)
{
	uint64_t kinds[MAX_COLUMNS] = { 0 }, forms[MAX_COLUMNS] = { 0 };
	size_t columns = skid_cursor_u8(in);
	if (columns > MAX_COLUMNS)
		skid_cursor_fail(in);
	for (size_t i = 0; i < columns && !in->failed; i++) {
		kinds[i] = skid_cursor_uleb(in);
		forms[i] = skid_cursor_uleb(in);
	}
	uint64_t count = skid_cursor_uleb(in);
	for (count = SKID_MIN(count, skid_cursor_left(in)); count && !in->failed; count--) {
		struct path path = { 0 };
		for (size_t i = 0; i < columns; i++) {
			struct dwarf_value value = skid_dwarf_value(in, forms[i], format);
			if (kinds[i] == DW_LNCT_path)
				path.name = skid_dwarf_string(unit, value);
			else if (kinds[i] == DW_LNCT_directory_index)
				path.folder = value.number;
		}
		if (!SKID_VEC_PUSH(out, path))
			skid_cursor_fail(in);
	}
}

/* Before DWARF 5, numbers start at 1. */
static void read_old_paths(struct skid_cursor *in, bool are_files, paths *out)
{
	for (struct path path = { 0 }; SKID_VEC_PUSH(out, path) && *(path.name = skid_cursor_string(in));) {
		if (are_files) {
			path.folder = skid_cursor_uleb(in);
			skid_cursor_uleb(in); /* Its time. */
			skid_cursor_uleb(in); /* Its size. */
		}
	}
}

static bool read_header(const struct dwarf_unit *unit, struct dwarf_lines *lines)
{
	struct dwarf_format *format = &lines->format;
	struct skid_cursor all = skid_dwarf_cursor(unit->file, DWARF_LINE, unit->root.fields[FIELD_LINES].number);
	lines->program = skid_dwarf_split(&all, &format->offset_size);
	format->version = skid_cursor_u16(&lines->program);
	format->address_size = unit->format.address_size;
	skid_cursor_take(&lines->program, format->version >= 5 ? 2 : 0); /* The sizes of an address and a segment. */
	struct skid_cursor in =
		skid_cursor_split(&lines->program, skid_dwarf_sized(&lines->program, format->offset_size));
	lines->instruction_size = skid_cursor_u8(&in);
	skid_cursor_take(&in, format->version >= 4 ? 2 : 1); /* Operations an instruction, and the default is_stmt. */
	int line_base = (skid_cursor_u8(&in) ^ 0x80) - 0x80, line_range = skid_cursor_u8(&in);
	lines->opcode_base = skid_cursor_u8(&in);
	lines->operand_counts = skid_cursor_take(&in, lines->opcode_base - (uint64_t)1);
	if (in.failed || !line_range)
		return false;
	for (int step = 0; step + lines->opcode_base < 256; step++) {
		lines->special[step + lines->opcode_base].instructions = (uint8_t)(step / line_range);
		lines->special[step + lines->opcode_base].lines = (int16_t)(line_base + step % line_range);
	}
	if (format->version >= 5) {
		read_paths(unit, &in, *format, &lines->folders);
		read_paths(unit, &in, *format, &lines->files);
	} else {
		read_old_paths(&in, false, &lines->folders);
		read_old_paths(&in, true, &lines->files);
	}
	return !in.failed;
}

enum step {
	ROW,
	END_OF_SEQUENCE,
	END_OF_PROGRAM
};

SKID_INLINE enum step next_row(const struct dwarf_lines *lines, struct skid_cursor *in, struct row *row)
{
	while (skid_cursor_left(in)) {
		uint8_t opcode = skid_cursor_u8(in);
		if (opcode >= lines->opcode_base) {
			row->address += (uint64_t)lines->special[opcode].instructions * lines->instruction_size;
			row->line += lines->special[opcode].lines;
			return ROW;
		}
		switch (opcode) {
		case 0: {
			struct skid_cursor extended = skid_cursor_split(in, skid_cursor_uleb(in));
			opcode = skid_cursor_u8(&extended);
			if (opcode == DW_LNE_end_sequence)
				return END_OF_SEQUENCE;
			if (opcode == DW_LNE_set_address)
				row->address = skid_dwarf_sized(&extended, lines->format.address_size);
			break;
		}
		case DW_LNS_copy:
			return ROW;
		case DW_LNS_advance_pc:
			row->address += skid_cursor_uleb(in) * lines->instruction_size;
			break;
		case DW_LNS_advance_line:
			row->line += (uint32_t)skid_cursor_sleb(in);
			break;
		case DW_LNS_set_file:
			row->file = (uint32_t)skid_cursor_uleb(in);
			break;
		case DW_LNS_const_add_pc:
			row->address += (uint64_t)lines->special[255].instructions * lines->instruction_size;
			break;
		case DW_LNS_fixed_advance_pc:
			row->address += skid_cursor_u16(in);
			break;
		default:
			for (unsigned left = lines->operand_counts[opcode - 1]; left; left--)
				skid_cursor_uleb(in);
		}
	}
	return END_OF_PROGRAM;
}

/* Where one sequence ends and another starts, the end comes first. */
static int compare_checkpoints(const void *left, const void *right)
{
	const struct checkpoint *a = left, *b = right;
	int order = SKID_COMPARE(a->row.address, b->row.address);
	return order ? order : SKID_COMPARE((uintptr_t)a->resume, (uintptr_t)b->resume);
}

static bool place_checkpoints(struct dwarf_lines *lines, uint64_t lowest_code)
{
	/* Sequences are bounded by ends, so the copies that a linker folded into one function must not interleave. */
	SKID_AUTO(skid_map) struct skid_map starts = { 0 };
	struct skid_cursor in = lines->program;
	for (enum step step = ROW; step != END_OF_PROGRAM;) {
		struct row row = { .file = 1, .line = 1 };
		size_t first = lines->checkpoints.count;
		for (size_t count = 0; (step = next_row(lines, &in, &row)) == ROW; count++) {
			if (!(count % ROWS_A_CHECKPOINT) &&
			    !SKID_VEC_PUSH(&lines->checkpoints, (struct checkpoint){ row, in.at }))
				return false;
		}
		uint64_t start =
			first < lines->checkpoints.count ? lines->checkpoints.items[first].row.address : UINT64_MAX;
		if (step == END_OF_PROGRAM || start < lowest_code || start >= row.address ||
		    skid_map_find(&starts, start, 0))
			lines->checkpoints.count = first;
		else if (!skid_map_insert(&starts, start, 0) ||
			 !SKID_VEC_PUSH(&lines->checkpoints, (struct checkpoint){ row, NULL }))
			return false;
	}
	SKID_VEC_SORT(&lines->checkpoints, compare_checkpoints);
	return true;
}

struct dwarf_lines *skid_dwarf_lines_new(const struct dwarf_unit *unit)
{
	struct dwarf_lines *lines = unit->root.fields[FIELD_LINES].form ? calloc(1, sizeof(*lines)) : NULL;
	if (!lines || !read_header(unit, lines) || !place_checkpoints(lines, unit->file->lowest_code)) {
		skid_dwarf_lines_free(lines);
		return NULL;
	}
	lines->working_folder = skid_dwarf_string(unit, unit->root.fields[FIELD_FOLDER]);
	return lines;
}

void skid_dwarf_lines_free(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	SKID_VEC_FREE(&lines->folders);
	SKID_VEC_FREE(&lines->files);
	SKID_VEC_FREE(&lines->checkpoints);
	free(lines);
}

bool skid_dwarf_lines_find(const struct dwarf_lines *lines, uint64_t vaddr, uint64_t *file, uint32_t *line,
			   uint64_t *end)
{
	size_t after = SKID_VEC_COUNT_UP_TO(&lines->checkpoints, vaddr);
	if (!after || !lines->checkpoints.items[after - 1].resume)
		return false;
	struct skid_cursor in = lines->program;
	in.at = lines->checkpoints.items[after - 1].resume;
	struct row row = lines->checkpoints.items[after - 1].row;
	do {
		*file = row.file;
		*line = row.line;
	} while (next_row(lines, &in, &row) == ROW && row.address <= vaddr);
	*end = row.address;
	if (after < lines->checkpoints.count)
		*end = SKID_MIN(*end, lines->checkpoints.items[after].row.address);
	return true;
}

static void join(struct skid_buf *path, const char *part)
{
	if (!part || !*part)
		return;
	if (part[0] == '/')
		path->size = 0;
	else if (path->size && path->data[path->size - 1] != '/')
		skid_buf_putc(path, '/');
	skid_buf_puts(path, part);
}

const char *skid_dwarf_lines_path(struct dwarf_lines *lines, uint64_t file, struct skid_arena *arena)
{
	struct path *path = file < lines->files.count ? &lines->files.items[file] : NULL;
	if (!path || !path->name || path->full)
		return path ? path->full : NULL;
	SKID_AUTO(skid_buf) struct skid_buf full = { 0 };
	const char *folder = path->folder < lines->folders.count ? lines->folders.items[path->folder].name : NULL;
	/* In DWARF 5, folder 0 is the working folder itself. */
	if (path->folder || !folder)
		join(&full, lines->working_folder);
	join(&full, folder);
	join(&full, path->name);
	return path->full = skid_arena_strdup(arena, skid_buf_string(&full));
}
