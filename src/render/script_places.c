/* script_places.c: frames as text or JSON. Each distinct one is formatted once, and copied after that. */
#include <endian.h>

#include "base/text.h"
#include "profile/name_list.h"
#include "render/script_worker.h"

/* Stands for the address in cached text, which every process that maps the binary shares. No name holds it. */
#define ADDRESS_MARK '\1'
#define OFFSET_MARK '\2'
#define UNKNOWN "[unknown]"

enum {
	ADDRESS_WIDTH = 16,
};

/* The text for a span of code. All that differs inside the span is the address and the offset in the function. */
struct place {
	uint64_t function_offset; /* At the start of the span. */
	uint32_t size, slot_count;
	uint32_t offset_slot; /* Where that offset's digits go; 0 if they are part of the text. */
	bool ends_stacks;
	uint32_t slots[]; /* Where the address goes. The text follows. */
};

/* One line of a stack: a function, or one that was inlined into the next. */
struct level {
	const struct skid_frame *frame;
	uint64_t offset, how;
	const struct skid_symbol *symbol;
	const char *name;
	const struct skid_source_frame *source;
	bool inlined, is_only;
};

void skid_script_forget_places(struct skid_script_worker *worker)
{
	skid_map_cleanup(&worker->places);
	skid_map_cleanup(&worker->names);
	skid_arena_cleanup(&worker->arena);
	worker->places = worker->names = (struct skid_map){ 0 };
	worker->arena = (struct skid_arena){ 0 };
}

static void add_function(struct skid_script_worker *worker, struct skid_buf *out, const char *linkage_name)
{
	enum skid_name_style style = worker->options->raw_names ? SKID_NAME_RAW : SKID_NAME_FULL;
	skid_buf_name(out, skid_demangle_once(&worker->names, &worker->arena, linkage_name, style));
}

static void add_offset(struct skid_buf *out, uint64_t offset)
{
	skid_buf_puts(out, "+0x");
	skid_buf_hex(out, offset, 0, ' ');
}

static bool is_file(const struct skid_binary *binary)
{
	return binary && (binary->identity.kind == SKID_BINARY_FILE || binary->identity.kind == SKID_BINARY_VDSO);
}

static void add_source_line(const struct skid_script_worker *worker, struct skid_buf *out, const struct level *level)
{
	if (level->source && level->source->file) {
		const char *file = level->source->file;
		skid_buf_name(out, worker->options->full_source_path ? file : skid_basename(file));
		skid_buf_putc(out, ':');
		skid_buf_decimal(out, level->source->line, 0, ' ');
		return;
	}
	struct skid_binary *binary = level->frame->binary;
	const struct skid_elf *elf = is_file(binary) ? skid_binary_elf(binary) : NULL;
	uint64_t address;
	if (!elf || !skid_elf_vaddr_of(elf, level->offset, &address))
		address = level->offset;
	skid_buf_name(out, binary->name);
	skid_buf_putc(out, '[');
	skid_buf_hex(out, address, 0, ' ');
	skid_buf_putc(out, ']');
}

static void add_text_level(struct skid_script_worker *worker, struct skid_buf *out, const struct level *level)
{
	const struct skid_binary *binary = level->frame->binary;
	uint64_t how = level->how;
	skid_buf_puts(out, how & SKID_PLACE_IN_STACK ? "\t" : "");
	skid_buf_fill(out, ADDRESS_MARK, how & SKID_F(IP) ? ADDRESS_WIDTH : 0);
	if (how & SKID_F(SYM)) {
		skid_buf_putc(out, ' ');
		add_function(worker, out, level->name ? level->name : UNKNOWN);
		if ((how & SKID_F(SYMOFF)) && level->name && level->symbol) {
			add_offset(out, level->offset - level->symbol->start);
			skid_buf_fill(out, OFFSET_MARK, level->is_only);
		}
	}
	if ((how & SKID_F(DSO)) && !level->inlined) {
		skid_buf_puts(out, " (");
		skid_buf_name(out, binary ? binary->long_name : UNKNOWN);
		if ((how & SKID_F(DSOFF)) && is_file(binary))
			add_offset(out, level->offset);
		skid_buf_putc(out, ')');
	}
	if ((how & SKID_F(SRCLINE)) && binary) {
		skid_buf_puts(out, "\n  ");
		add_source_line(worker, out, level);
	}
	skid_buf_puts(out, level->inlined ? " (inlined)" : "");
	skid_buf_puts(out, how & SKID_PLACE_IN_STACK ? "\n" : "");
}

static size_t begin_member(struct skid_buf *out, const char *key)
{
	skid_buf_printf(out, ",\"%s\":", key);
	return out->size;
}

static void add_json_level(struct skid_script_worker *worker, struct skid_buf *out, const struct level *level)
{
	const struct skid_binary *binary = level->frame->binary;
	uint64_t how = level->how;
	if (how & SKID_F(IP)) {
		skid_buf_puts(out, how & SKID_PLACE_IN_STACK ? ",{\"ip\":\"0x" : ",\"ip\":\"0x");
		skid_buf_fill(out, ADDRESS_MARK, ADDRESS_WIDTH);
		skid_buf_putc(out, '"');
	}
	if ((how & SKID_F(SYM)) && level->name) {
		size_t start = begin_member(out, "sym");
		add_function(worker, out, level->name);
		skid_script_quote(out, start);
		if ((how & SKID_F(SYMOFF)) && level->symbol) {
			begin_member(out, "symoff");
			skid_buf_decimal(out, level->offset - level->symbol->start, 0, ' ');
		}
	}
	if ((how & SKID_F(DSO)) && binary) {
		size_t start = begin_member(out, "dso");
		skid_buf_name(out, binary->long_name);
		skid_script_quote(out, start);
	}
	if ((how & SKID_F(DSOFF)) && is_file(binary)) {
		begin_member(out, "dsoff");
		skid_buf_decimal(out, level->offset, 0, ' ');
	}
	if ((how & SKID_F(SRCLINE)) && level->source && level->source->file) {
		size_t start = begin_member(out, "srcline");
		add_source_line(worker, out, level);
		skid_script_quote(out, start);
	}
	skid_buf_puts(out, level->inlined ? ",\"inlined\":true" : "");
	skid_buf_puts(out, how & SKID_PLACE_IN_STACK ? "}" : "");
}

/* True if the place ends stacks. */
static bool format_place(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_frame *frame,
			 uint64_t how)
{
	struct skid_symbolizer *symbolizer = worker->input->symbolizer;
	struct skid_source_frame sources[SKID_MAX_INLINE_DEPTH];
	struct level level = { .frame = frame, .offset = frame->offset + !(how & SKID_PLACE_AT_CALL), .how = how };
	size_t count = 0;
	if (frame->binary && (how & SKID_F(SYM)))
		level.symbol = skid_symbolizer_function(symbolizer, frame->binary, frame->offset);
	if (frame->binary && (how & (SKID_F(SRCLINE) | SKID_PLACE_INLINES)))
		count = skid_symbolizer_source(symbolizer, frame->binary, frame->offset, sources);
	size_t levels = (how & SKID_PLACE_INLINES) && count ? count : 1;
	for (size_t i = 0; i < levels; i++) {
		level.inlined = i + 1 < levels;
		level.is_only = levels == 1;
		level.source = count ? &sources[i] : NULL;
		level.name = level.inlined ? sources[i].linkage_name : level.symbol ? level.symbol->linkage_name : NULL;
		(worker->options->json ? add_json_level : add_text_level)(worker, out, &level);
		if (worker->stop_functions && level.name &&
		    skid_name_list_hold_function(worker->stop_functions, level.name))
			return true;
	}
	return false;
}

static char *text_of(struct place *place)
{
	return (char *)(place->slots + place->slot_count);
}

/* Eight hex digits, the first in the lowest byte. */
SKID_INLINE uint64_t hex_digits(uint32_t value)
{
	uint64_t nibbles = (value | (uint64_t)value << 16) & 0x0000ffff0000ffff;
	nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
	nibbles = __builtin_bswap64((nibbles | nibbles << 4) & 0x0f0f0f0f0f0f0f0f);
	uint64_t letters = (nibbles + 0x0606060606060606) >> 4 & 0x0101010101010101;
	return nibbles + 0x3030303030303030 + letters * ('a' - '0' - 10);
}

SKID_INLINE void write_address(char *at, uint64_t address, bool keep_zeros)
{
	/* Clearing bit 4 turns a leading '0' into a space. */
	static const uint8_t spaces[2 * ADDRESS_WIDTH] = { 16, 16, 16, 16, 16, 16, 16, 16,
							   16, 16, 16, 16, 16, 16, 16, 16 };
	const skid_u64 *mask =
		(const void *)(spaces + ADDRESS_WIDTH - (keep_zeros ? 0 : __builtin_clzll(address | 1) / 4));
	((skid_u64 *)at)[0] = htole64(hex_digits((uint32_t)(address >> 32))) ^ mask[0];
	((skid_u64 *)at)[1] = htole64(hex_digits((uint32_t)address)) ^ mask[1];
}

/* Takes the function's offset out of the text, to be written afresh for each address. */
static void cut_out_offset(struct skid_buf *text, struct place *place)
{
	char *start = (char *)skid_buf_string(text), *mark = strchr(start, OFFSET_MARK);
	if (!mark)
		return;
	char *digits = (char *)memrchr(start, 'x', mark - start) + 1;
	place->function_offset = strtoull(digits, NULL, 16);
	place->offset_slot = (uint32_t)(digits - start);
	memmove(digits, mark + 1, strlen(mark + 1) + 1);
	text->size -= mark + 1 - digits;
}

static SKID_COLD struct place *add_place(struct skid_script_worker *worker, const struct skid_frame *frame,
					 uint64_t how, uint64_t key)
{
	size_t table_size = (worker->places.capacity + worker->names.capacity) * sizeof(struct skid_map_entry);
	if (worker->arena.total + table_size > worker->budget)
		skid_script_forget_places(worker);
	struct skid_buf *text = &worker->scratch;
	text->size = 0;
	struct place shape = { .ends_stacks = format_place(worker, text, frame, how) };
	cut_out_offset(text, &shape);
	shape.size = (uint32_t)text->size;

	uint32_t slots[SKID_MAX_INLINE_DEPTH];
	const char *start = skid_buf_string(text);
	for (const char *at = start; (at = strchr(at, ADDRESS_MARK)); at += ADDRESS_WIDTH)
		slots[shape.slot_count++] = (uint32_t)(at - start);
	size_t slots_size = shape.slot_count * sizeof(*slots);
	struct place *place = skid_arena_alloc(&worker->arena, sizeof(*place) + slots_size + text->size);
	struct skid_map_entry *entry =
		place && !text->failed ? skid_map_insert(&worker->places, key, frame->offset) : NULL;
	if (!entry)
		return NULL;
	*place = shape;
	memcpy(place->slots, slots, slots_size);
	memcpy(text_of(place), start, text->size);
	return entry->pointer = place;
}

/* The offset that stands for @frame's among the cached places. */
SKID_INLINE uint64_t span_start(struct skid_script_worker *worker, const struct skid_frame *frame, uint64_t how)
{
	if (worker->options->json || (how & (SKID_F(SRCLINE) | SKID_F(DSOFF))))
		return frame->offset;
	if (!frame->binary || !(how & SKID_F(SYM)))
		return 0;
	bool with_source = how & SKID_PLACE_INLINES;
	struct skid_spans **spans = &worker->spans[with_source];
	if (SKID_UNLIKELY(!*spans)) {
		if (!(*spans = calloc(1, sizeof(**spans))))
			return frame->offset;
		(*spans)->symbolizer = worker->input->symbolizer;
		(*spans)->with_source = with_source;
	}
	return skid_span_start(*spans, frame->binary, frame->offset);
}

bool skid_script_place(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_frame *frame,
		       uint64_t how)
{
	uint64_t address = frame->address - (frame->is_return && (how & SKID_PLACE_AT_CALL));
	/* From here on the flag says that what is shown is what is named. */
	how = (how & (SKID_PLACE_FIELDS | ~(SKID_PLACE_IN_STACK - 1))) | (frame->is_return ? 0 : SKID_PLACE_AT_CALL);
	uint64_t key = how >> SKID_F_IP << 32 | (frame->binary ? frame->binary->id : 0);
	uint64_t start = span_start(worker, frame, how);
	struct place *place = skid_map_get(&worker->places, key, start);
	if (SKID_UNLIKELY(!place))
		place = add_place(worker, &(struct skid_frame){ .binary = frame->binary, .offset = start }, how, key);
	char *room = place ? skid_buf_reserve(out, place->size + 2 * ADDRESS_WIDTH) : NULL;
	if (SKID_UNLIKELY(!room)) {
		out->failed = true;
		return true;
	}

	size_t head = place->offset_slot ?: place->size;
	memcpy(room, text_of(place), head);
	out->size += head;
	if (place->offset_slot) {
		skid_buf_hex(out, place->function_offset + (frame->offset - start), 0, ' ');
		skid_buf_add(out, text_of(place) + head, place->size - head);
	}
	for (uint32_t i = 0; i < place->slot_count; i++)
		write_address(room + place->slots[i], address, worker->options->json);
	return place->ends_stacks;
}

/* It looks like any other frame, so that programs which fold stacks keep it. */
static void add_cut(const struct skid_script_worker *worker, struct skid_buf *out, uint64_t fields)
{
	if (worker->options->json) {
		skid_buf_puts(out, ",{\"sym\":\"[truncated]\"}");
		return;
	}
	skid_buf_puts(out, "\t               0");
	skid_buf_puts(out, fields & SKID_F(SYM) ? " [truncated]" : "");
	skid_buf_puts(out, fields & SKID_F(DSO) ? " (" UNKNOWN ")\n" : "\n");
}

/* While the kernel's names are being read, loads what the user frames need, outermost first. */
static SKID_COLD void load_user_frames(struct skid_symbolizer *symbolizer, struct skid_stack stack, uint64_t how)
{
	struct skid_source_frame sources[SKID_MAX_INLINE_DEPTH];
	for (size_t i = stack.count; i-- && stack.frames[i].cpumode == PERF_RECORD_MISC_USER;) {
		const struct skid_frame *frame = &stack.frames[i];
		if (frame->binary && (how & SKID_F(SYM)))
			skid_symbolizer_function(symbolizer, frame->binary, frame->offset);
		if (frame->binary && (how & (SKID_F(SRCLINE) | SKID_PLACE_INLINES)))
			skid_symbolizer_source(symbolizer, frame->binary, frame->offset, sources);
	}
}

void skid_script_stack(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	struct skid_stack stack = skid_resolve_stack(worker->resolver, hit, worker->options->max_stack);
	uint64_t how = worker->plan->fields | SKID_PLACE_IN_STACK;
	if (stack.unwound ? worker->options->inlines != SKID_INLINE_NEVER : worker->inlines_in_callchains)
		how |= how & SKID_F(SYM) ? SKID_PLACE_INLINES : 0;
	if (stack.count && stack.frames->cpumode == PERF_RECORD_MISC_KERNEL &&
	    skid_symbolizer_kernel_is_busy(worker->input->symbolizer))
		load_user_frames(worker->input->symbolizer, stack, how);
	for (const struct skid_frame *frame = stack.frames; stack.count && frame < stack.frames + stack.count;
	     frame++) {
		bool unwound = stack.unwound && frame->cpumode == PERF_RECORD_MISC_USER;
		if (skid_script_place(worker, out, frame, how | (unwound ? SKID_PLACE_AT_CALL : 0)))
			return;
	}
	if (stack.end != SKID_STACK_COMPLETE && stack.count < worker->options->max_stack)
		add_cut(worker, out, how);
}

struct skid_frame skid_script_locate(struct skid_script_worker *worker, const struct skid_hit *hit, uint64_t address)
{
	struct skid_frame frame = skid_resolve_address(worker->resolver, hit->task, PERF_RECORD_MISC_USER, address);
	return frame.binary ? frame
			    : skid_resolve_address(worker->resolver, hit->task, PERF_RECORD_MISC_KERNEL, address);
}
