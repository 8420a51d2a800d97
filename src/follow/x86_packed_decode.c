/*
 * The packed-integer instructions that C libraries use to copy, compare and scan strings, in their SSE, VEX and EVEX
 * encodings. Few bursts would get past memcpy() or strlen() without them, and Capstone 4 lacks most of AVX-512.
 */
#include "base/cursor.h"
#include "follow/x86.h"

/* clang-format off */
enum encoding { LEGACY = 1, VEX = 2, EVEX = 4, ANY = 7 };
enum prefix { NONE = 1, P66 = 2, PF3 = 4, PF2 = 8 };
enum form {
	LOAD, STORE, BINARY,
	COMPARISON, /* Into a mask under EVEX. */
	FROM_ELEMENT, FROM_GENERAL, TO_GENERAL,
	MASK_FROM_GENERAL, MASK_TO_GENERAL, MASK_PAIR,
};
enum { IMMEDIATE = 0x100 };

static const struct row {
	uint16_t opcode; /* With its map: 1 for 0F, 2 for 0F 38, 3 for 0F 3A. */
	uint8_t prefixes, encodings, form, action;
	uint8_t element[2]; /* In bytes, by the W bit. 0 if that is another instruction. */
	uint16_t function; /* A predicate, or a truth table as for vpternlog. */
} rows[] = {
	{ 0x110, NONE | P66, ANY, LOAD, SKID_DO_PACKED_MOVE, { 4, 8 }, 0 },
	{ 0x128, NONE | P66, ANY, LOAD, SKID_DO_PACKED_MOVE, { 4, 8 }, 0 },
	{ 0x16f, P66 | PF3, ANY, LOAD, SKID_DO_PACKED_MOVE, { 4, 8 }, 0 },
	{ 0x16f, PF2, EVEX, LOAD, SKID_DO_PACKED_MOVE, { 1, 2 }, 0 },
	{ 0x111, NONE | P66, ANY, STORE, SKID_DO_PACKED_MOVE, { 4, 8 }, 0 },
	{ 0x129, NONE | P66, ANY, STORE, SKID_DO_PACKED_MOVE, { 4, 8 }, 0 },
	{ 0x17f, P66 | PF3, ANY, STORE, SKID_DO_PACKED_MOVE, { 4, 8 }, 0 },
	{ 0x17f, PF2, EVEX, STORE, SKID_DO_PACKED_MOVE, { 1, 2 }, 0 },
	{ 0x1e7, P66, ANY, STORE, SKID_DO_PACKED_MOVE, { 4, 8 }, 0 },
	{ 0x278, P66, VEX | EVEX, FROM_ELEMENT, SKID_DO_PACKED_SPREAD, { 1, 0 }, 0 },
	{ 0x258, P66, VEX | EVEX, FROM_ELEMENT, SKID_DO_PACKED_SPREAD, { 4, 0 }, 0 },
	{ 0x27a, P66, EVEX, FROM_GENERAL, SKID_DO_PACKED_SPREAD, { 1, 0 }, 0 },
	{ 0x27c, P66, EVEX, FROM_GENERAL, SKID_DO_PACKED_SPREAD, { 4, 8 }, 0 },
	{ 0x170, P66, LEGACY | VEX, LOAD, SKID_DO_PACKED_SHUFFLE, { 4, 4 }, IMMEDIATE },
	{ 0x1c6, P66, LEGACY | VEX, BINARY, SKID_DO_PACKED_PICK, { 8, 8 }, IMMEDIATE },
	{ 0x16d, P66, LEGACY | VEX, BINARY, SKID_DO_PACKED_PICK, { 8, 8 }, 0xf },
	{ 0x1db, P66, ANY, BINARY, SKID_DO_PACKED_LOGIC, { 4, 8 }, 0x88 },
	{ 0x1df, P66, ANY, BINARY, SKID_DO_PACKED_LOGIC, { 4, 8 }, 0x22 },
	{ 0x1eb, P66, ANY, BINARY, SKID_DO_PACKED_LOGIC, { 4, 8 }, 0xee },
	{ 0x1ef, P66, ANY, BINARY, SKID_DO_PACKED_LOGIC, { 4, 8 }, SKID_X86_XOR_TABLE },
	{ 0x154, NONE | P66, ANY, BINARY, SKID_DO_PACKED_LOGIC, { 4, 8 }, 0x88 },
	{ 0x155, NONE | P66, ANY, BINARY, SKID_DO_PACKED_LOGIC, { 4, 8 }, 0x22 },
	{ 0x156, NONE | P66, ANY, BINARY, SKID_DO_PACKED_LOGIC, { 4, 8 }, 0xee },
	{ 0x157, NONE | P66, ANY, BINARY, SKID_DO_PACKED_LOGIC, { 4, 8 }, SKID_X86_XOR_TABLE },
	{ 0x325, P66, EVEX, BINARY, SKID_DO_PACKED_LOGIC, { 4, 8 }, IMMEDIATE },
	{ 0x1da, P66, ANY, BINARY, SKID_DO_PACKED_LEAST, { 1, 1 }, 0 },
	{ 0x23b, P66, ANY, BINARY, SKID_DO_PACKED_LEAST, { 4, 0 }, 0 },
	{ 0x1fc, P66, ANY, BINARY, SKID_DO_PACKED_ADD, { 1, 1 }, 0 },
	{ 0x1fe, P66, ANY, BINARY, SKID_DO_PACKED_ADD, { 4, 0 }, 0 },
	{ 0x1d4, P66, ANY, BINARY, SKID_DO_PACKED_ADD, { 8, 8 }, 0 },
	{ 0x174, P66, ANY, COMPARISON, SKID_DO_PACKED_COMPARE, { 1, 1 }, 0 },
	{ 0x176, P66, ANY, COMPARISON, SKID_DO_PACKED_COMPARE, { 4, 0 }, 0 },
	{ 0x164, P66, ANY, COMPARISON, SKID_DO_PACKED_COMPARE, { 1, 1 }, 6 },
	{ 0x33f, P66, EVEX, COMPARISON, SKID_DO_PACKED_COMPARE, { 1, 2 }, IMMEDIATE },
	{ 0x31f, P66, EVEX, COMPARISON, SKID_DO_PACKED_COMPARE, { 4, 8 }, IMMEDIATE },
	{ 0x33e, P66, EVEX, COMPARISON, SKID_DO_PACKED_COMPARE_UNSIGNED, { 1, 2 }, IMMEDIATE },
	{ 0x226, P66, EVEX, COMPARISON, SKID_DO_PACKED_TEST, { 1, 2 }, 4 },
	{ 0x227, P66, EVEX, COMPARISON, SKID_DO_PACKED_TEST, { 4, 8 }, 4 },
	{ 0x226, PF3, EVEX, COMPARISON, SKID_DO_PACKED_TEST, { 1, 2 }, 0 },
	{ 0x227, PF3, EVEX, COMPARISON, SKID_DO_PACKED_TEST, { 4, 8 }, 0 },
	{ 0x1d7, P66, LEGACY | VEX, TO_GENERAL, SKID_DO_PACKED_SIGNS, { 1, 1 }, 0 },
	{ 0x192, PF2, VEX, MASK_FROM_GENERAL, SKID_DO_MOVE, { 4, 8 }, 0 },
	{ 0x193, PF2, VEX, MASK_TO_GENERAL, SKID_DO_MOVE, { 4, 8 }, 0 },
	{ 0x198, NONE, VEX, MASK_PAIR, SKID_DO_TEST_MASKS, { 2, 8 }, 0 },
	{ 0x198, P66, VEX, MASK_PAIR, SKID_DO_TEST_MASKS, { 1, 4 }, 0 },
};
/* clang-format on */

struct fields {
	unsigned encoding, prefix, opcode, width, extra; /* `extra` is the register in vvvv. */
	unsigned reg_high, index_high, base_high, mask;
	bool w, zeroing, broadcast;
};

static void read_legacy(struct skid_cursor *code, unsigned byte, struct fields *out)
{
	*out = (struct fields){ .encoding = LEGACY,
				.prefix = byte == 0x66	 ? P66
					  : byte == 0xf3 ? PF3
							 : NONE,
				.width = 16 };
	if (out->prefix != NONE)
		byte = skid_cursor_u8(code);
	if (byte >> 4 == 4) {
		out->reg_high = byte << 1 & 8;
		out->index_high = byte << 2 & 8;
		out->base_high = byte << 3 & 8;
		byte = skid_cursor_u8(code);
	}
	out->opcode = byte == 0x0f ? 0x100 | skid_cursor_u8(code) : 0;
	if (out->opcode == 0x138)
		out->opcode = 0x200 | skid_cursor_u8(code);
}

static void read_fields(struct skid_cursor *code, struct fields *out)
{
	unsigned escape = skid_cursor_u8(code);
	if (escape != 0xc4 && escape != 0xc5 && escape != 0x62) {
		read_legacy(code, escape, out);
		return;
	}
	unsigned first = skid_cursor_u8(code), second = escape == 0xc5 ? first & 0x7f : skid_cursor_u8(code);
	if (escape == 0xc5)
		first = (first & 0x80) | 0x61;
	*out = (struct fields){
		.encoding = VEX,
		.prefix = 1U << (second & 3),
		.width = second & 4 ? 32 : 16,
		.extra = ~second >> 3 & 15,
		.reg_high = ~first >> 4 & 8,
		.index_high = ~first >> 3 & 8,
		.base_high = ~first >> 2 & 8,
		.w = second >> 7,
	};
	if (escape == 0x62) {
		unsigned third = skid_cursor_u8(code);
		out->encoding = second & 4 ? EVEX : 0;
		out->reg_high |= ~first & 16;
		out->extra |= ~third << 1 & 16;
		out->width = 16U << (third >> 5 & 3);
		out->mask = third & 7;
		out->zeroing = third >> 7;
		out->broadcast = third & 16;
		first &= 15;
	}
	out->opcode = (first & 31) << 8 | skid_cursor_u8(code);
}

/* Reads what follows a ModRM byte. An address relative to the instruction is completed by the caller. */
static struct skid_x86_operand read_place(struct skid_cursor *code, const struct fields *fields, unsigned modrm,
					  unsigned size)
{
	unsigned mode = modrm >> 6, base = modrm & 7;
	struct skid_x86_operand place = { .place = SKID_IN_MEMORY, .size = (uint8_t)size, .index = SKID_X86_ZERO };
	if (mode == 3) {
		place.place = SKID_IN_VECTOR;
		place.reg =
			(uint8_t)(base | fields->base_high | (fields->encoding == EVEX ? fields->index_high << 1 : 0));
		return place;
	}
	if (base == SKID_X86_SP) {
		unsigned sib = skid_cursor_u8(code), index = (sib >> 3 & 7) | fields->index_high;
		place.index = (uint8_t)(index == SKID_X86_SP ? SKID_X86_ZERO : index);
		place.scale = (uint8_t)(1 << (sib >> 6));
		base = sib & 7;
	}
	bool has_base = mode || base != SKID_X86_BP;
	place.reg = (uint8_t)(has_base ? base | fields->base_high : SKID_X86_ZERO);
	if (mode == 1)
		place.value = (int64_t)(int8_t)skid_cursor_u8(code) * (fields->encoding == EVEX ? size : 1);
	else if (mode == 2 || !has_base)
		place.value = (int32_t)skid_cursor_u32(code);
	return place;
}

static struct skid_x86_operand general(unsigned number, unsigned size)
{
	return (struct skid_x86_operand){ .place = SKID_IN_REGISTER, .size = (uint8_t)size, .reg = (uint8_t)number };
}

static struct skid_x86_operand mask(unsigned number, unsigned size)
{
	return general(SKID_X86_MASKS + number % 8, size);
}

/* Packed actions take a destination, a left and a right operand; those with one source have it twice. */
static void place_operands(const struct row *row, const struct fields *fields, unsigned reg,
			   struct skid_x86_operand other, struct skid_x86_operand *out)
{
	struct skid_x86_operand named = { .place = SKID_IN_VECTOR,
					  .size = (uint8_t)fields->width,
					  .reg = (uint8_t)reg };
	unsigned element = row->element[fields->w];
	out[0] = named;
	out[1] = out[2] = other;
	switch (row->form) {
	case STORE:
		out[0] = other;
		out[1] = out[2] = named;
		break;
	case BINARY:
	case COMPARISON:
		out[1] = named;
		out[1].reg = (uint8_t)(fields->encoding == LEGACY ? reg : fields->extra);
		out[0] = row->form == COMPARISON && fields->encoding == EVEX ? mask(reg, 8) : named;
		break;
	case FROM_GENERAL:
		out[1] = out[2] = general(other.reg % 16, element);
		break;
	case TO_GENERAL:
		out[0] = general(reg, 8);
		break;
	case MASK_FROM_GENERAL:
		out[0] = mask(reg, element);
		out[1] = general(other.reg, element);
		break;
	case MASK_TO_GENERAL:
	case MASK_PAIR:
		out[0] = row->form == MASK_PAIR ? mask(reg, element) : general(reg, element);
		out[1] = mask(other.reg, element);
		break;
	default:
		break;
	}
}

bool skid_x86_decode_packed(struct skid_bytes bytes, struct skid_x86_instruction *out)
{
	uint8_t padded[SKID_X86_LONGEST + 1] = { 0 };
	memcpy(padded, bytes.data, bytes.size);
	struct skid_cursor code = skid_cursor_over(padded, sizeof(padded));
	struct fields fields;
	read_fields(&code, &fields);
	const struct row *row = rows, *end = rows + SKID_COUNT(rows);
	while (row < end &&
	       !(row->opcode == fields.opcode && row->prefixes & fields.prefix && row->encodings & fields.encoding))
		row++;
	if (row == end || !row->element[fields.w] || fields.broadcast || fields.width > SKID_X86_VECTOR_BYTES)
		return false;

	unsigned modrm = skid_cursor_u8(&code), element = row->element[fields.w];
	struct skid_x86_operand other =
		read_place(&code, &fields, modrm, row->form == FROM_ELEMENT ? element : fields.width);
	uint8_t function = row->function == IMMEDIATE ? skid_cursor_u8(&code) : (uint8_t)row->function;
	size_t size = sizeof(padded) - skid_cursor_left(&code);
	if (size > bytes.size)
		return false;
	other.relative = (modrm & 0xc7) == SKID_X86_BP;
	if (other.relative)
		other.value += out->address + size;
	place_operands(row, &fields, (modrm >> 3 & 7) | fields.reg_high, other, out->operands);
	out->size = (uint8_t)size;
	out->action = row->action;
	out->packed = (struct skid_x86_packing){ (uint8_t)fields.width, (uint8_t)element, function,
						 (uint8_t)fields.mask,	fields.zeroing,	  fields.encoding != LEGACY };
	return true;
}
