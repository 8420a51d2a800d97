/*
 * print_format.h: a tracepoint's "print fmt", compiled. Private to this module.
 *
 * It is a printk call in C with the macros expanded. Constants are folded and each conversion is paired with its
 * argument once, so printing needs no parsing, no allocation and no lock.
 */
#pragma once

#include "decode/tracepoints.h"

/** What formats need to know of the machine that made them. */
struct skid_trace_machine {
	bool swap;
	uint8_t long_size;
	struct skid_map strings; /* The kernel's constant strings, by address. */
};

enum skid_expr_op {
	SKID_EXPR_NUMBER,
	SKID_EXPR_STRING,
	SKID_EXPR_FIELD,
	SKID_EXPR_ELEMENT, /* Of `field`, at the first operand. */
	SKID_EXPR_LENGTH, /* Of `field`'s data. */
	SKID_EXPR_CAST,
	SKID_EXPR_CHOICE,
	SKID_EXPR_OR_ELSE,
	SKID_EXPR_AND_THEN,
	SKID_EXPR_EQUAL,
	SKID_EXPR_UNEQUAL,
	SKID_EXPR_LESS,
	SKID_EXPR_AT_MOST,
	SKID_EXPR_GREATER,
	SKID_EXPR_AT_LEAST,
	SKID_EXPR_SHIFT_LEFT,
	SKID_EXPR_SHIFT_RIGHT,
	SKID_EXPR_OR,
	SKID_EXPR_XOR,
	SKID_EXPR_AND,
	SKID_EXPR_ADD,
	SKID_EXPR_SUBTRACT,
	SKID_EXPR_MULTIPLY,
	SKID_EXPR_DIVIDE,
	SKID_EXPR_REMAINDER,
	/* The kernel's helpers, which give text. */
	SKID_EXPR_FLAGS,
	SKID_EXPR_SYMBOLIC,
	SKID_EXPR_HEX,
	SKID_EXPR_HEX_STRING,
	SKID_EXPR_ARRAY,
	SKID_EXPR_BITMASK,
	SKID_EXPR_CPUMASK,
};

struct skid_int_type {
	uint8_t size;
	bool is_signed;
};

struct skid_value_name {
	uint64_t value;
	struct skid_bytes name;
	struct skid_value_name *next;
};

struct skid_expr {
	enum skid_expr_op op;
	struct skid_int_type type;
	struct skid_int_type operand_type; /* What a comparison converts its operands to. */
	bool is_guess; /* It rests on a name that only the kernel's compiler knew, taken as 0. */
	uint16_t height;
	const struct skid_expr *operands[3];
	uint64_t number;
	struct skid_bytes text; /* Already safe for a terminal. */
	const struct skid_trace_field *field;
	struct skid_value_name *names;
};

/** Literal text, then one conversion unless `letter` is 0. */
struct skid_print_step {
	struct skid_bytes literal;
	char letter;
	char extension[8]; /* What follows %p. */
	bool left, zeros, alternate;
	char sign; /* '+', ' ' or 0. */
	uint8_t size; /* Of an integer. */
	unsigned function; /* If it prints the name of one, how many steps have up to here. Else 0. */
	int width, precision; /* -1 for no precision. */
	const struct skid_expr *value, *width_value, *precision_value;
	struct skid_print_step *next;
};

enum {
	SKID_MAX_PRINT_WIDTH = 1024
};

struct skid_print_format {
	const struct skid_trace_machine *machine;
	struct skid_print_step *steps;
	unsigned function_count;
};

/** NULL if @text uses what only the kernel can run, or is not C. The result lives in @arena. */
const struct skid_print_format *skid_print_format_compile(const char *text, const struct skid_trace_format *format,
							  const struct skid_trace_machine *machine,
							  struct skid_arena *arena);

struct skid_expr_parser {
	const char *at;
	const struct skid_trace_format *format;
	const struct skid_trace_machine *machine;
	struct skid_arena *arena;
	unsigned depth;
	bool failed;
	struct skid_expr spare; /* Stands in for every node after a failure. */
};

/** One expression, up to a comma. Never NULL: check `failed`. */
const struct skid_expr *skid_expr_parse(struct skid_expr_parser *parser);
/** Steps over @token if it comes next. */
bool skid_expr_accept(struct skid_expr_parser *parser, const char *token);

SKID_INLINE uint64_t skid_int_convert(uint64_t value, struct skid_int_type type)
{
	unsigned spare_bits = 64 - 8U * type.size;
	return type.is_signed ? (uint64_t)((int64_t)(value << spare_bits) >> spare_bits)
			      : value << spare_bits >> spare_bits;
}

/** The value that C gives @expr. What C leaves undefined is 0. */
uint64_t skid_expr_evaluate(const struct skid_expr *expr, struct skid_bytes raw);

/** The whole of a field's data, past any NUL. */
struct skid_bytes skid_trace_field_data(const struct skid_trace_field *field, struct skid_bytes raw);
/** 0 unless @bytes has the size of an integer. */
uint64_t skid_trace_number(struct skid_bytes bytes, bool is_signed, bool swap);
/** Appends @bytes up to any NUL, safe for a terminal. */
void skid_trace_text(struct skid_buf *out, struct skid_bytes bytes);

/** Appends what printk's %p@extension makes of @bytes: addresses, UUIDs and hex. False for other extensions. */
bool skid_print_pointee(struct skid_buf *out, const char *extension, struct skid_bytes bytes, bool swap);
/** Appends an array of longs as a bit mask: "00000000,0000000f", or with @as_list "0-3". */
void skid_print_bitmap(struct skid_buf *out, struct skid_bytes bytes, const struct skid_trace_machine *machine,
		       bool as_list);
void skid_print_hex_bytes(struct skid_buf *out, struct skid_bytes bytes, const char *separator);
