/* expr_parse.c: the C expressions that print formats pass as arguments. */
#include <ctype.h>

#include "base/text.h"
#include "decode/print_format.h"

enum {
	MAX_NESTING = 200,
	MAX_WORD = 127,
};

static const struct skid_int_type int_type = { 4, true };

static struct skid_expr *fail(struct skid_expr_parser *parser)
{
	parser->failed = true;
	parser->at = "";
	parser->spare = (struct skid_expr){ .type = int_type };
	return &parser->spare;
}

static char peek(struct skid_expr_parser *parser)
{
	parser->at += strspn(parser->at, " \t\r\n");
	return *parser->at;
}

bool skid_expr_accept(struct skid_expr_parser *parser, const char *token)
{
	if (peek(parser) != *token || !skid_starts_with(parser->at, token))
		return false;
	parser->at += strlen(token);
	return true;
}

static void expect(struct skid_expr_parser *parser, const char *token)
{
	if (!skid_expr_accept(parser, token))
		fail(parser);
}

static bool take_word(struct skid_expr_parser *parser, char word[MAX_WORD + 1])
{
	if (isdigit((unsigned char)peek(parser)))
		return false;
	size_t length = 0;
	while (length < MAX_WORD && (isalnum((unsigned char)*parser->at) || *parser->at == '_'))
		word[length++] = *parser->at++;
	word[length] = '\0';
	return length;
}

/* Copies @node to the arena, as a number if it has no need of a payload. */
static struct skid_expr *add(struct skid_expr_parser *parser, struct skid_expr node)
{
	bool constant = node.op >= SKID_EXPR_CAST && node.op < SKID_EXPR_FLAGS;
	for (size_t i = 0; i < SKID_COUNT(node.operands) && node.operands[i]; i++) {
		node.height = SKID_MAX(node.height, (uint16_t)(node.operands[i]->height + 1));
		node.is_guess |= node.operands[i]->is_guess;
		constant &= node.operands[i]->op == SKID_EXPR_NUMBER;
	}
	if (parser->failed || node.height > MAX_NESTING)
		return fail(parser);
	if (constant)
		node = (struct skid_expr){ .type = node.type,
					   .is_guess = node.is_guess,
					   .number = skid_expr_evaluate(&node, (struct skid_bytes){ 0 }) };
	struct skid_expr *copy = skid_arena_copy(parser->arena, &node, sizeof(node));
	return copy ? copy : fail(parser);
}

static struct skid_expr *number(struct skid_expr_parser *parser, uint64_t value, struct skid_int_type type)
{
	return add(parser, (struct skid_expr){ .type = type, .number = skid_int_convert(value, type) });
}

static struct skid_int_type promoted(struct skid_int_type type)
{
	return type.size < int_type.size ? int_type : type;
}

static struct skid_int_type common_type(const struct skid_expr *left, const struct skid_expr *right)
{
	struct skid_int_type a = promoted(left->type), b = promoted(right->type);
	if (a.size != b.size)
		return a.size > b.size ? a : b;
	return (struct skid_int_type){ a.size, a.is_signed && b.is_signed };
}

static const struct skid_expr *binary(struct skid_expr_parser *parser, enum skid_expr_op op,
				      const struct skid_expr *left, const struct skid_expr *right)
{
	struct skid_expr node = { .op = op, .operands = { left, right }, .operand_type = common_type(left, right) };
	if (op == SKID_EXPR_SHIFT_LEFT || op == SKID_EXPR_SHIFT_RIGHT)
		node.operand_type = promoted(left->type);
	node.type = op <= SKID_EXPR_AT_LEAST ? int_type : node.operand_type;
	return add(parser, node);
}

static const struct skid_expr *parse_number(struct skid_expr_parser *parser)
{
	bool decimal = *parser->at != '0';
	char *end;
	uint64_t value = strtoull(parser->at, &end, 0);
	unsigned longs = 0;
	bool is_unsigned = false;
	for (; *end && strchr("uUlL", *end); end++) {
		is_unsigned |= tolower(*end) == 'u';
		longs += tolower(*end) == 'l';
	}
	parser->at = end;
	uint8_t size = longs > 1 ? 8 : longs ? parser->machine->long_size : 4;
	if (value > (decimal && !is_unsigned ? INT32_MAX : UINT32_MAX))
		size = 8;
	return number(parser, value, (struct skid_int_type){ size, !is_unsigned && !(value >> (8 * size - 1)) });
}

static char take_escaped(struct skid_expr_parser *parser)
{
	char character = *parser->at++;
	if (character != '\\' || !*parser->at)
		return character;
	character = *parser->at++;
	return (char)(character == 'n' ? '\n' : character == 't' ? '\t' : character == '0' ? '\0' : character);
}

/* Neighbouring literals are one. A format may break lines and use tabs; other control characters are escaped. */
static const struct skid_expr *parse_string(struct skid_expr_parser *parser)
{
	SKID_AUTO(skid_buf) struct skid_buf plain = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf safe = { 0 };
	while (skid_expr_accept(parser, "\"")) {
		while (*parser->at && *parser->at != '"')
			skid_buf_putc(&plain, take_escaped(parser));
		expect(parser, "\"");
	}
	for (const char *at = skid_buf_string(&plain); *at;) {
		size_t run = strcspn(at, "\n\t"), spacing = strspn(at + run, "\n\t");
		skid_trace_text(&safe, (struct skid_bytes){ (const uint8_t *)at, run });
		skid_buf_add(&safe, at + run, spacing);
		at += run + spacing;
	}
	const char *text = skid_buf_string(&safe);
	struct skid_bytes copy = { skid_arena_copy(parser->arena, text, safe.size), safe.size };
	if (!copy.data || plain.failed || safe.failed)
		return fail(parser);
	return add(parser, (struct skid_expr){ .op = SKID_EXPR_STRING, .type = int_type, .text = copy });
}

/* Applies one word of a type's name; false if it is none that we know. */
static bool apply_type_word(const char *word, uint8_t long_size, struct skid_int_type *type, unsigned *longs)
{
	static const struct {
		const char *name;
		struct skid_int_type type; /* A size of 0 is a long's. */
	} named[] = {
		{ "u8", { 1, false } },	      { "u16", { 2, false } },	    { "u32", { 4, false } },
		{ "u64", { 8, false } },      { "s8", { 1, true } },	    { "s16", { 2, true } },
		{ "s32", { 4, true } },	      { "s64", { 8, true } },	    { "uint8_t", { 1, false } },
		{ "uint16_t", { 2, false } }, { "uint32_t", { 4, false } }, { "uint64_t", { 8, false } },
		{ "int32_t", { 4, true } },   { "int64_t", { 8, true } },   { "size_t", { 0, false } },
		{ "ssize_t", { 0, true } },   { "loff_t", { 8, true } },    { "gfp_t", { 4, false } },
	};
	for (size_t i = 0; i < SKID_COUNT(named); i++) {
		if (!strcmp(word + strspn(word, "_"), named[i].name)) {
			*type = named[i].type;
			type->size = type->size ? type->size : long_size;
			return true;
		}
	}
	if (!strcmp(word, "unsigned"))
		type->is_signed = false;
	else if (!strcmp(word, "char"))
		type->size = 1;
	else if (!strcmp(word, "short"))
		type->size = 2;
	else if (!strcmp(word, "long"))
		type->size = ++*longs > 1 ? 8 : long_size;
	else
		return !strcmp(word, "int") || !strcmp(word, "signed");
	return true;
}

/* After "(": takes "TYPE)" if that is what follows. A type that we do not know has size 0. */
static bool take_type(struct skid_expr_parser *parser, struct skid_int_type *type)
{
	const char *start = parser->at;
	char word[MAX_WORD + 1];
	unsigned words = 0, longs = 0;
	bool known = false;
	*type = int_type;
	for (; take_word(parser, word); words++)
		known |= apply_type_word(word, parser->machine->long_size, type, &longs);
	while (words && skid_expr_accept(parser, "*")) {
		known = true;
		*type = (struct skid_int_type){ parser->machine->long_size, false };
	}
	if (words && skid_expr_accept(parser, ")")) {
		char next = peek(parser);
		if (!known)
			type->size = 0;
		if (known || words > 1 || isalnum((unsigned char)next) || (next && strchr("_(~\"", next)))
			return true;
	}
	parser->at = start;
	return false;
}

static const struct skid_expr *parse_field(struct skid_expr_parser *parser, enum skid_expr_op op)
{
	char name[MAX_WORD + 1];
	const struct skid_trace_field *field =
		take_word(parser, name) ? skid_trace_field_named(parser->format, name) : NULL;
	if (!field)
		return fail(parser);
	struct skid_int_type type = { parser->machine->long_size, false };
	if (field->kind == SKID_FIELD_NUMBER)
		type = (struct skid_int_type){ (uint8_t)field->size, field->is_signed };
	return add(parser, (struct skid_expr){ .op = op, .type = type, .field = field });
}

/* Pairs like { 4, "EINTR" }. One whose value is not known is left out, and a null name ends the table. */
static void parse_value_names(struct skid_expr_parser *parser, struct skid_value_name **link)
{
	bool ended = false;
	while (skid_expr_accept(parser, ",") && skid_expr_accept(parser, "{")) {
		if (skid_expr_accept(parser, "}"))
			continue;
		const struct skid_expr *value = skid_expr_parse(parser);
		expect(parser, ",");
		const struct skid_expr *name = skid_expr_parse(parser);
		expect(parser, "}");
		ended |= name->op != SKID_EXPR_STRING;
		if (ended || value->op != SKID_EXPR_NUMBER || value->is_guess)
			continue;
		struct skid_value_name pair = { value->number, name->text, NULL };
		*link = skid_arena_copy(parser->arena, &pair, sizeof(pair));
		if (*link)
			link = &(*link)->next;
		else
			fail(parser);
	}
}

static const struct helper {
	const char *name;
	enum skid_expr_op op;
	bool takes_field; /* Its first argument is the bare name of a field. */
	unsigned operands;
} helpers[] = {
	{ "__get_str", SKID_EXPR_FIELD, true, 0 },
	{ "__get_dynamic_array", SKID_EXPR_FIELD, true, 0 },
	{ "__get_dynamic_array_len", SKID_EXPR_LENGTH, true, 0 },
	{ "__get_bitmask", SKID_EXPR_BITMASK, true, 0 },
	{ "__get_cpumask", SKID_EXPR_CPUMASK, true, 0 },
	{ "__get_sockaddr", SKID_EXPR_FIELD, true, 0 },
	{ "__get_rel_str", SKID_EXPR_FIELD, true, 0 },
	{ "__get_rel_dynamic_array", SKID_EXPR_FIELD, true, 0 },
	{ "__get_rel_dynamic_array_len", SKID_EXPR_LENGTH, true, 0 },
	{ "__get_rel_bitmask", SKID_EXPR_BITMASK, true, 0 },
	{ "__get_rel_cpumask", SKID_EXPR_CPUMASK, true, 0 },
	{ "__print_dynamic_array", SKID_EXPR_ARRAY, true, 1 },
	{ "__print_flags", SKID_EXPR_FLAGS, false, 2 },
	{ "__print_flags_u64", SKID_EXPR_FLAGS, false, 2 },
	{ "__print_symbolic", SKID_EXPR_SYMBOLIC, false, 1 },
	{ "__print_symbolic_u64", SKID_EXPR_SYMBOLIC, false, 1 },
	{ "__print_hex", SKID_EXPR_HEX, false, 2 },
	{ "__print_hex_str", SKID_EXPR_HEX_STRING, false, 2 },
	{ "__print_array", SKID_EXPR_ARRAY, false, 3 },
	{ "__builtin_expect", SKID_EXPR_CAST, false, 2 },
};

static const struct skid_expr *parse_call(struct skid_expr_parser *parser, const char *name)
{
	const struct helper *helper = helpers;
	while (strcmp(helper->name, name)) {
		if (++helper == helpers + SKID_COUNT(helpers))
			return fail(parser);
	}
	struct skid_expr node = { .op = helper->op, .type = { parser->machine->long_size, true } };
	if (helper->takes_field && !helper->operands) {
		node = *parse_field(parser, helper->op);
	} else if (helper->takes_field) {
		/* __print_array() with a count that the field's length then limits. */
		node.operands[0] = parse_field(parser, SKID_EXPR_FIELD);
		node.operands[1] = number(parser, INT32_MAX, int_type);
		expect(parser, ",");
		node.operands[2] = skid_expr_parse(parser);
	}
	for (unsigned i = 0; !helper->takes_field && i < helper->operands; i++) {
		if (i)
			expect(parser, ",");
		node.operands[i] = skid_expr_parse(parser);
	}
	if (node.op == SKID_EXPR_FLAGS || node.op == SKID_EXPR_SYMBOLIC)
		parse_value_names(parser, &node.names);
	expect(parser, ")");
	return add(parser, node);
}

static const struct skid_expr *parse_name(struct skid_expr_parser *parser)
{
	char word[MAX_WORD + 1];
	struct skid_int_type type;
	if (!take_word(parser, word))
		return fail(parser);
	if (!strcmp(word, "REC")) {
		expect(parser, "->");
		return parse_field(parser, SKID_EXPR_FIELD);
	}
	if (!skid_expr_accept(parser, "(")) {
		bool is_true = !strcmp(word, "true");
		struct skid_expr *value = number(parser, is_true, int_type);
		value->is_guess = !is_true && strcmp(word, "false");
		return value;
	}
	if (strcmp(word, "sizeof"))
		return parse_call(parser, word);
	if (!take_type(parser, &type)) {
		const struct skid_expr *operand = skid_expr_parse(parser);
		expect(parser, ")");
		if (operand->op == SKID_EXPR_FIELD)
			return number(parser, operand->field->size, (struct skid_int_type){ 8, false });
		type.size = operand->is_guess ? 0 : operand->type.size;
	}
	return type.size ? number(parser, type.size, (struct skid_int_type){ 8, false }) : fail(parser);
}

static const struct skid_expr *parse_unary(struct skid_expr_parser *parser);

static const struct skid_expr *parse_bracketed(struct skid_expr_parser *parser)
{
	if (skid_expr_accept(parser, "REC)->"))
		return parse_field(parser, SKID_EXPR_FIELD);
	struct skid_int_type type;
	if (!take_type(parser, &type)) {
		const struct skid_expr *inner = skid_expr_parse(parser);
		expect(parser, ")");
		return inner;
	}
	const struct skid_expr *operand = parse_unary(parser);
	bool is_data = operand->op == SKID_EXPR_STRING || operand->op >= SKID_EXPR_FLAGS ||
		       (operand->op == SKID_EXPR_FIELD && operand->field->kind != SKID_FIELD_NUMBER);
	if (!type.size || is_data)
		return operand;
	return add(parser, (struct skid_expr){ .op = SKID_EXPR_CAST, .type = type, .operands = { operand } });
}

static const struct skid_expr *parse_primary(struct skid_expr_parser *parser)
{
	if (isdigit((unsigned char)peek(parser)))
		return parse_number(parser);
	if (peek(parser) == '"')
		return parse_string(parser);
	if (skid_expr_accept(parser, "'") && *parser->at) {
		const struct skid_expr *character = number(parser, (uint8_t)take_escaped(parser), int_type);
		expect(parser, "'");
		return character;
	}
	return skid_expr_accept(parser, "(") ? parse_bracketed(parser) : parse_name(parser);
}

static const struct skid_expr *parse_indexed(struct skid_expr_parser *parser)
{
	const struct skid_expr *array = parse_primary(parser);
	if (!skid_expr_accept(parser, "["))
		return array;
	if (array->op != SKID_EXPR_FIELD || array->field->kind == SKID_FIELD_NUMBER)
		return fail(parser);
	struct skid_expr element = { .op = SKID_EXPR_ELEMENT,
				     .type = { (uint8_t)array->field->element_size, array->field->is_signed },
				     .field = array->field,
				     .operands = { skid_expr_parse(parser) } };
	expect(parser, "]");
	return add(parser, element);
}

static const struct skid_expr *parse_unary(struct skid_expr_parser *parser)
{
	if (parser->depth >= MAX_NESTING)
		return fail(parser);
	parser->depth++;
	const struct skid_expr *result;
	if (skid_expr_accept(parser, "!"))
		result = binary(parser, SKID_EXPR_EQUAL, number(parser, 0, int_type), parse_unary(parser));
	else if (skid_expr_accept(parser, "~"))
		result = binary(parser, SKID_EXPR_XOR, number(parser, UINT64_MAX, int_type), parse_unary(parser));
	else if (skid_expr_accept(parser, "-"))
		result = binary(parser, SKID_EXPR_SUBTRACT, number(parser, 0, int_type), parse_unary(parser));
	else if (skid_expr_accept(parser, "+") || skid_expr_accept(parser, "&")) /* A field stands for its data. */
		result = parse_unary(parser);
	else
		result = parse_indexed(parser);
	parser->depth--;
	return result;
}

/* A token comes before any that it starts with. */
static const struct binary_operator {
	const char *token;
	enum skid_expr_op op;
	int precedence;
} binary_operators[] = {
	{ "||", SKID_EXPR_OR_ELSE, 1 },	 { "&&", SKID_EXPR_AND_THEN, 2 },   { "|", SKID_EXPR_OR, 3 },
	{ "^", SKID_EXPR_XOR, 4 },	 { "&", SKID_EXPR_AND, 5 },	    { "==", SKID_EXPR_EQUAL, 6 },
	{ "!=", SKID_EXPR_UNEQUAL, 6 },	 { "<<", SKID_EXPR_SHIFT_LEFT, 8 }, { ">>", SKID_EXPR_SHIFT_RIGHT, 8 },
	{ "<=", SKID_EXPR_AT_MOST, 7 },	 { ">=", SKID_EXPR_AT_LEAST, 7 },   { "<", SKID_EXPR_LESS, 7 },
	{ ">", SKID_EXPR_GREATER, 7 },	 { "+", SKID_EXPR_ADD, 9 },	    { "-", SKID_EXPR_SUBTRACT, 9 },
	{ "*", SKID_EXPR_MULTIPLY, 10 }, { "/", SKID_EXPR_DIVIDE, 10 },	    { "%", SKID_EXPR_REMAINDER, 10 },
};

static const struct binary_operator *peek_operator(struct skid_expr_parser *parser)
{
	char next = peek(parser);
	for (size_t i = 0; i < SKID_COUNT(binary_operators); i++) {
		if (*binary_operators[i].token == next && skid_starts_with(parser->at, binary_operators[i].token))
			return &binary_operators[i];
	}
	return NULL;
}

static const struct skid_expr *parse_binary(struct skid_expr_parser *parser, int lowest)
{
	const struct skid_expr *left = parse_unary(parser);
	for (const struct binary_operator *next; (next = peek_operator(parser)) && next->precedence >= lowest;) {
		parser->at += strlen(next->token);
		left = binary(parser, next->op, left, parse_binary(parser, next->precedence + 1));
	}
	return left;
}

const struct skid_expr *skid_expr_parse(struct skid_expr_parser *parser)
{
	const struct skid_expr *condition = parse_binary(parser, 0);
	if (!skid_expr_accept(parser, "?"))
		return condition;
	parser->depth++;
	const struct skid_expr *when_true = peek(parser) == ':' ? condition : skid_expr_parse(parser);
	expect(parser, ":");
	const struct skid_expr *when_false = skid_expr_parse(parser);
	parser->depth--;
	/* "a ?: b" holds its condition twice, which would double the work at each level. */
	if (when_true == condition && condition->height)
		return fail(parser);
	return add(parser, (struct skid_expr){ .op = SKID_EXPR_CHOICE,
					       .type = common_type(when_true, when_false),
					       .operands = { condition, when_true, when_false } });
}
