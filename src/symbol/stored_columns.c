/*
 * One description of the layout serves both directions: each code_ function writes the value that it is given, or
 * reads one, and gives the value.
 */
#include "symbol/stored_columns.h"

/* Numbers of one kind lie together, so that each kind is compressed by its own statistics. */
enum column {
	TEXT,
	COUNTS,
	FUNCTION_GAP,
	FUNCTION_LENGTH,
	FUNCTION_NAME,
	PLACE_FUNCTIONS,
	PLACE_OFFSET,
	PLACE_KEPT,
	PLACE_FRAMES,
	FRAME_NAME,
	FRAME_FILE,
	FRAME_FIRST_LINE,
	FRAME_LINE_CHANGE,
	JIT_START,
	JIT_LENGTH,
	JIT_NAME,
	JIT_SEQUENCE,
	JIT_TIMES,
	COLUMN_COUNT
};
_Static_assert((int)COLUMN_COUNT == SKID_NAME_COLUMNS, "the header's count is wrong");

enum {
	STRING_EXPECTED,
	STRING_NEW,
	STRING_NONE,
	STRING_EARLIER, /* And up: this far back. */
	MAX_KEPT = 63, /* Bounds the memory that a few bytes can claim. */
};

struct coder {
	struct skid_stored *stored;
	struct skid_buf *out; /* NULL when reading. */
	struct skid_cursor *in;
	bool failed;
	struct skid_map numbers; /* When writing: by a string's address, its position from 1. */
	struct skid_map last_frames; /* By a name's address: the position, from 1, of its last frame in this binary. */
};

static void coder_cleanup(struct coder *coder)
{
	skid_map_cleanup(&coder->numbers);
	skid_map_cleanup(&coder->last_frames);
}

static uint64_t code_number(struct coder *coder, enum column column, uint64_t value)
{
	if (coder->out) {
		skid_stored_put_number(&coder->out[column], value);
		return value;
	}
	value = skid_cursor_uleb(&coder->in[column]);
	coder->failed |= coder->in[column].failed;
	return value;
}

static uint64_t code_above(struct coder *coder, enum column column, uint64_t value, uint64_t base)
{
	return base + code_number(coder, column, value - base);
}

/* Differences of 0, -1, 1, -2 and so on become 0, 1, 2, 3. */
static uint64_t code_near(struct coder *coder, enum column column, uint64_t value, uint64_t base)
{
	uint64_t folded = code_number(coder, column, (value - base) << 1 ^ -((value - base) >> 63));
	return base + (folded >> 1 ^ -(folded & 1));
}

static const char *code_text(struct coder *coder, const char *text)
{
	if (coder->out) {
		skid_buf_add(&coder->out[TEXT], text, strlen(text) + 1);
		return text;
	}
	text = skid_cursor_string(&coder->in[TEXT]);
	coder->failed |= coder->in[TEXT].failed;
	return text;
}

static uint64_t choose_string_code(struct coder *coder, const char *text, const char *expected)
{
	if (text == expected || !text)
		return text == expected ? STRING_EXPECTED : STRING_NONE;
	struct skid_map_entry *entry = skid_map_insert(&coder->numbers, (uintptr_t)text, 0);
	size_t count = coder->stored->strings.count;
	coder->failed |= !entry;
	if (entry && entry->number)
		return STRING_EARLIER + count - entry->number;
	if (entry)
		entry->number = count + 1;
	return STRING_NEW;
}

static const char *code_string(struct coder *coder, enum column column, const char *text, const char *expected)
{
	__auto_type strings = &coder->stored->strings;
	uint64_t code = code_number(coder, column, coder->out ? choose_string_code(coder, text, expected) : 0);
	if (code == STRING_NEW) {
		text = code_text(coder, text);
		coder->failed |= !SKID_VEC_PUSH(strings, text);
		return text;
	}
	if (code < STRING_EARLIER)
		return code == STRING_EXPECTED ? expected : NULL;
	coder->failed |= code - STRING_EARLIER >= strings->count;
	return coder->failed ? NULL : strings->items[strings->count - 1 - (code - STRING_EARLIER)];
}

/* Runs over the items of a list, which a reader adds one at a time. */
#define CODE_EACH(item, coder, list) \
	for (size_t index_ = 0, count_ = code_number(coder, COUNTS, (list)->count); \
	     index_ < count_ && !(coder)->failed && \
	     ((coder)->out || !((coder)->failed = !SKID_VEC_PUSH(list, (__typeof__(*(list)->items)){ 0 }))); \
	     index_++) \
		for (__typeof__(*(list)->items) *(item) = &(list)->items[index_]; item; (item) = NULL)

static void code_functions(struct coder *coder, struct skid_stored_binary *binary)
{
	uint64_t end = 0;
	CODE_EACH(function, coder, &binary->functions) {
		function->start = code_above(coder, FUNCTION_GAP, function->start, end);
		function->end = end = code_above(coder, FUNCTION_LENGTH, function->end, function->start);
		function->linkage_name = code_string(coder, FUNCTION_NAME, function->linkage_name, NULL);
	}
}

/* A function stays in its file and near its last line. A new one is expected in the @file of the frame before. */
static void code_frame(struct coder *coder, struct skid_stored_binary *binary, size_t index, const char *name,
		       const char *file)
{
	struct skid_source_frame *frame = &binary->frames.items[index];
	frame->linkage_name = code_string(coder, FRAME_NAME, frame->linkage_name, name);
	struct skid_map_entry *entry = skid_map_insert(&coder->last_frames, (uintptr_t)frame->linkage_name, 0);
	if ((coder->failed |= !entry))
		return;
	const struct skid_source_frame *last = entry->number ? &binary->frames.items[entry->number - 1] : NULL;
	frame->file = code_string(coder, FRAME_FILE, frame->file, last ? last->file : file);
	frame->line = (uint32_t)(last ? code_near(coder, FRAME_LINE_CHANGE, frame->line, last->line)
				      : code_number(coder, FRAME_FIRST_LINE, frame->line));
	entry->number = index + 1;
}

/* Frames are held innermost first. */
static size_t frame_index(const struct skid_stored_place *place, size_t depth)
{
	return place->first_frame + place->frame_count - 1 - depth;
}

static size_t frames_in_common(const struct skid_source_frame *frames, const struct skid_stored_place *place,
			       const struct skid_stored_place *before)
{
	size_t depth = 0;
	for (; depth < SKID_MIN(SKID_MIN(place->frame_count, before->frame_count), MAX_KEPT); depth++) {
		const struct skid_source_frame *a = &frames[frame_index(place, depth)],
					       *b = &frames[frame_index(before, depth)];
		if (a->linkage_name != b->linkage_name || a->file != b->file || a->line != b->line)
			break;
	}
	return depth;
}

static void code_frames(struct coder *coder, struct skid_stored_binary *binary, struct skid_stored_place *place,
			const struct skid_stored_place *before, const char *function)
{
	uint64_t kept = code_number(coder, PLACE_KEPT, frames_in_common(binary->frames.items, place, before));
	uint64_t count = code_above(coder, PLACE_FRAMES, place->frame_count, kept);
	coder->failed |=
		kept > SKID_MIN(before->frame_count, MAX_KEPT) || count < kept || count > SKID_MAX_INLINE_DEPTH;
	if (!coder->out && !coder->failed && count &&
	    !(coder->failed = binary->frames.count > INT32_MAX || !SKID_VEC_RESERVE(&binary->frames, count))) {
		*place = (struct skid_stored_place){ place->offset, (uint32_t)binary->frames.count, (uint32_t)count };
		memset(binary->frames.items + binary->frames.count, 0, count * sizeof(*binary->frames.items));
		binary->frames.count += count;
	}
	struct skid_source_frame *frames = binary->frames.items;
	for (size_t depth = 0; depth < count && !coder->failed; depth++) {
		const struct skid_source_frame *above =
			depth < before->frame_count ? &frames[frame_index(before, depth)] : NULL;
		const struct skid_source_frame *neighbour = depth ? &frames[frame_index(place, depth - 1)] : above;
		if (depth < kept)
			frames[frame_index(place, depth)] = frames[frame_index(before, depth)];
		else
			code_frame(coder, binary, frame_index(place, depth),
				   !depth  ? function
				   : above ? above->linkage_name
					   : NULL,
				   neighbour ? neighbour->file : NULL);
	}
}

static void code_places(struct coder *coder, struct skid_stored_binary *binary)
{
	struct skid_stored_place before = { 0 };
	size_t passed = 0; /* How many functions start at or before the place. */
	CODE_EACH(place, coder, &binary->places) {
		passed = code_above(coder, PLACE_FUNCTIONS,
				    coder->out ? SKID_VEC_COUNT_UP_TO(&binary->functions, place->offset) : 0, passed);
		if ((coder->failed |= passed > binary->functions.count))
			return;
		struct skid_symbol function = passed ? binary->functions.items[passed - 1] : (struct skid_symbol){ 0 };
		place->offset = code_above(coder, PLACE_OFFSET, place->offset, SKID_MAX(before.offset, function.start));
		code_frames(coder, binary, place, &before, function.linkage_name);
		before = *place;
	}
}

static void code_jit(struct coder *coder, struct skid_stored_binary *binary)
{
	struct skid_jit_code before = { 0 };
	CODE_EACH(code, coder, &binary->jit.codes) {
		code->start = code_above(coder, JIT_START, code->start, before.start);
		code->end = code_above(coder, JIT_LENGTH, code->end, code->start);
		coder->failed |= !(code->name = code_string(coder, JIT_NAME, code->name, NULL));
		code->sequence = code_near(coder, JIT_SEQUENCE, code->sequence, before.sequence);
		code->earliest = code_near(coder, JIT_TIMES, code->earliest, before.earliest);
		code->latest = code_above(coder, JIT_TIMES, code->latest, code->earliest);
		before = *code;
	}
}

static bool code_binaries(struct coder *coder)
{
	CODE_EACH(binary, coder, &coder->stored->binaries) {
		binary->key = code_text(coder, binary->key);
		binary->reason = skid_stored_reason(code_number(coder, COUNTS, binary->reason));
		code_functions(coder, binary);
		code_places(coder, binary);
		code_jit(coder, binary);
		skid_map_cleanup(&coder->last_frames);
	}
	return !coder->failed;
}

bool skid_columns_write(struct skid_stored *stored, struct skid_buf columns[SKID_NAME_COLUMNS])
{
	SKID_AUTO(coder) struct coder coder = { stored, .out = columns };
	return code_binaries(&coder);
}

bool skid_columns_read(struct skid_stored *stored, struct skid_cursor columns[SKID_NAME_COLUMNS])
{
	SKID_AUTO(coder) struct coder coder = { stored, .in = columns };
	return code_binaries(&coder);
}
