#include "decode/print_format.h"

#include <ctype.h>

enum {
	MAX_CONVERSIONS = 512
};

static const struct skid_expr *next_argument(struct skid_expr_parser *parser)
{
	parser->failed |= !skid_expr_accept(parser, ",");
	return skid_expr_parse(parser);
}

static const char *parse_amount(struct skid_expr_parser *parser, const char *at, int *amount,
				const struct skid_expr **value)
{
	*amount = 0;
	if (*at == '*') {
		*value = next_argument(parser);
		return at + 1;
	}
	for (; isdigit((unsigned char)*at); at++)
		*amount = SKID_MIN(*amount * 10 + (*at - '0'), SKID_MAX_PRINT_WIDTH);
	return at;
}

static const char *parse_size(const char *at, uint8_t long_size, uint8_t *size)
{
	bool doubled = at[0] && at[1] == at[0];
	if (*at == 'h' || *at == 'l') {
		*size = *at == 'h' ? (doubled ? 1 : 2) : (doubled ? 8 : long_size);
		return at + 1 + doubled;
	}
	*size = !*at || !strchr("LjzZt", *at) ? 4 : strchr("Lj", *at) ? 8 : long_size;
	return at + (*at && strchr("LjzZt", *at));
}

/* From after the percent sign. */
static const char *parse_conversion(struct skid_expr_parser *parser, const char *at, struct skid_print_step *step)
{
	for (; *at && strchr("-0#+ ", *at); at++) {
		step->left |= *at == '-';
		step->zeros |= *at == '0';
		step->alternate |= *at == '#';
		if (*at == '+' || (*at == ' ' && !step->sign))
			step->sign = *at;
	}
	at = parse_amount(parser, at, &step->width, &step->width_value);
	step->precision = -1;
	if (*at == '.')
		at = parse_amount(parser, at + 1, &step->precision, &step->precision_value);
	at = parse_size(at, parser->machine->long_size, &step->size);
	if (!*at || !strchr("diuxXocsp", *at)) {
		parser->failed = true;
		return at;
	}
	step->letter = *at++;
	for (size_t length = 0; step->letter == 'p' && isalnum((unsigned char)*at); at++) {
		if (length + 1 < sizeof(step->extension))
			step->extension[length++] = *at;
	}
	step->value = next_argument(parser);
	return at;
}

const struct skid_print_format *skid_print_format_compile(const char *text, const struct skid_trace_format *format,
							  const struct skid_trace_machine *machine,
							  struct skid_arena *arena)
{
	struct skid_expr_parser parser = { .at = text, .format = format, .machine = machine, .arena = arena };
	const struct skid_expr *string = skid_expr_parse(&parser);
	struct skid_print_format *print = skid_arena_alloc(arena, sizeof(*print));
	if (!print || string->op != SKID_EXPR_STRING)
		return NULL;
	print->machine = machine;

	struct skid_print_step **link = &print->steps;
	const char *at = (const char *)string->text.data;
	for (unsigned count = 0; *at && !parser.failed; count++) {
		struct skid_print_step *step = skid_arena_alloc(arena, sizeof(*step));
		if (!step || count == MAX_CONVERSIONS)
			return NULL;
		step->literal = (struct skid_bytes){ (const uint8_t *)at, strcspn(at, "%") };
		at += step->literal.size;
		if (at[0] && at[1] == '%') {
			step->literal.size++;
			at += 2;
		} else if (at[0]) {
			at = parse_conversion(&parser, at + 1, step);
		}
		if (*step->extension && strchr("sSfFB", *step->extension))
			step->function = ++print->function_count;
		*link = step;
		link = &step->next;
	}
	bool ended = skid_expr_accept(&parser, ",") || !*parser.at;
	return parser.failed || !ended ? NULL : print;
}
