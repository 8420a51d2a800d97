#include "count/expression.h"

#include <ctype.h>
#include <math.h>

#include "base/buf.h"
#include "base/text.h"

enum {
	MAX_DEPTH = 200,
	MAX_NODES = 5000,
	TIGHTEST = 6,
};

static const struct binary {
	const char *text;
	int operation, level;
} binaries[] = {
	{ "|", '|', 0 },
	{ "^", '^', 1 },
	{ "&", '&', 2 },
	{ "<=", SKID_OP_AT_MOST, 3 },
	{ ">=", SKID_OP_AT_LEAST, 3 },
	{ "<", '<', 3 },
	{ ">", '>', 3 },
	{ "+", '+', 4 },
	{ "-", '-', 4 },
	{ "*", '*', 5 },
	{ "/", '/', 5 },
	{ "%", '%', 5 },
};

static const struct function {
	const char *name;
	int operation;
} functions[] = {
	{ "min", SKID_OP_MIN },
	{ "max", SKID_OP_MAX },
	{ "d_ratio", SKID_OP_RATIO },
	{ "source_count", SKID_OP_SOURCE_COUNT },
	{ "has_event", SKID_OP_HAS_EVENT },
	{ "strcmp_cpuid_str", SKID_OP_CPU_IS },
};

/* After a fault every step gives the spare node and takes nothing, so the parse unwinds without checks. */
struct parser {
	const char *at, *fault;
	struct skid_arena *arena;
	struct skid_expression spare;
	unsigned depth, nodes;
};

static struct skid_expression *fail(struct parser *parser)
{
	parser->fault = parser->fault ?: parser->at;
	return &parser->spare;
}

static bool is_name_character(char character)
{
	return isalnum((unsigned char)character) || (character && strchr("_.:@?#\\", character));
}

static bool accept(struct parser *parser, const char *text)
{
	parser->at += strspn(parser->at, " \t\r\n");
	if (parser->fault || !skid_starts_with(parser->at, text) ||
	    (isalpha((unsigned char)*text) && is_name_character(parser->at[strlen(text)])))
		return false;
	parser->at += strlen(text);
	return true;
}

static void expect(struct parser *parser, const char *text)
{
	if (!accept(parser, text))
		fail(parser);
}

static struct skid_expression *node(struct parser *parser, struct skid_expression content)
{
	struct skid_expression *copy =
		++parser->nodes > MAX_NODES ? NULL : skid_arena_copy(parser->arena, &content, sizeof(content));
	return copy ?: fail(parser);
}

static const char *parse_name(struct parser *parser)
{
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	for (accept(parser, ""); is_name_character(*parser->at); parser->at++) {
		parser->at += *parser->at == '\\' && parser->at[1];
		skid_buf_putc(&name, *parser->at == '@' ? '/' : *parser->at);
	}
	const char *copy = name.size ? skid_arena_strdup(parser->arena, skid_buf_string(&name)) : NULL;
	return copy ?: (fail(parser), "");
}

static struct skid_expression *parse_conditional(struct parser *parser);

static struct skid_expression *parse_operand(struct parser *parser)
{
	struct skid_expression result = { .operation = SKID_OP_NUMBER };
	if (accept(parser, "(")) {
		struct skid_expression *inner = parse_conditional(parser);
		expect(parser, ")");
		return inner;
	}
	for (const struct function *function = functions; function < functions + SKID_COUNT(functions); function++) {
		if (!accept(parser, function->name))
			continue;
		result.operation = function->operation;
		expect(parser, "(");
		if (function->operation >= SKID_OP_SOURCE_COUNT) {
			result.name = parse_name(parser);
		} else {
			result.operands[0] = parse_conditional(parser);
			expect(parser, ",");
			result.operands[1] = parse_conditional(parser);
		}
		expect(parser, ")");
		return node(parser, result);
	}
	char *end;
	result.number = strtod(parser->at, &end);
	if (end > parser->at && !isalpha((unsigned char)*parser->at) && !is_name_character(*end)) {
		parser->at = end;
		return node(parser, result);
	}
	return node(parser, (struct skid_expression){ SKID_OP_NAME, .name = parse_name(parser) });
}

static struct skid_expression *parse_level(struct parser *parser, int level)
{
	if (level == TIGHTEST) {
		bool negative = false;
		while (accept(parser, "-"))
			negative = !negative;
		struct skid_expression *operand = parse_operand(parser);
		if (!negative)
			return operand;
		struct skid_expression *zero = node(parser, (struct skid_expression){ .operation = SKID_OP_NUMBER });
		return node(parser, (struct skid_expression){ '-', .operands = { zero, operand } });
	}
	struct skid_expression *left = parse_level(parser, level + 1);
	for (size_t i = 0; i < SKID_COUNT(binaries);) {
		const struct binary *binary = &binaries[i++];
		if (binary->level != level || !accept(parser, binary->text))
			continue;
		struct skid_expression *right = parse_level(parser, level + 1);
		left = node(parser, (struct skid_expression){ binary->operation, .operands = { left, right } });
		i = 0;
	}
	return left;
}

static struct skid_expression *parse_conditional(struct parser *parser)
{
	if (parser->depth == MAX_DEPTH)
		return fail(parser);
	parser->depth++;
	struct skid_expression *result = parse_level(parser, 0);
	if (accept(parser, "if")) {
		struct skid_expression *condition = parse_level(parser, 0);
		expect(parser, "else");
		struct skid_expression *otherwise = parse_conditional(parser);
		result = node(parser,
			      (struct skid_expression){ SKID_OP_IF, .operands = { condition, result, otherwise } });
	}
	parser->depth--;
	return result;
}

struct skid_error *skid_expression_parse(const char *text, struct skid_arena *arena, struct skid_expression **out)
{
	struct parser parser = { .at = text, .arena = arena };
	struct skid_expression *root = parse_conditional(&parser);
	if (accept(&parser, "") && *parser.at)
		fail(&parser);
	if (parser.fault)
		return skid_error_point(skid_error_new("the expression is malformed, or has over %d parts or %d levels",
						       MAX_NODES, MAX_DEPTH),
					text, parser.fault - text, 1);
	*out = root;
	return NULL;
}

static double combine(int operation, double a, double b)
{
	// clang-format off
	switch (operation) {
	case '+': return a + b;
	case '-': return a - b;
	case '*': return a * b;
	case '/': return b != 0 ? a / b : NAN;
	case '%': return fmod(trunc(a), trunc(b));
	case '<': return a < b;
	case '>': return a > b;
	case '|': return a != 0 || b != 0;
	case '&': return a != 0 && b != 0;
	case '^': return (a != 0) != (b != 0);
	case SKID_OP_AT_MOST: return a <= b;
	case SKID_OP_AT_LEAST: return a >= b;
	case SKID_OP_MIN: return fmin(a, b);
	case SKID_OP_MAX: return fmax(a, b);
	default: return b != 0 ? a / b : 0;
	}
	// clang-format on
}

double skid_expression_value(const struct skid_expression *expression,
			     double (*count)(const void *context, size_t logical), const void *context)
{
	if (expression->operation == SKID_OP_NUMBER)
		return expression->number;
	if (!expression->operands[0])
		return expression->operation == SKID_OP_COUNT && count ? count(context, expression->logical) : NAN;
	double first = skid_expression_value(expression->operands[0], count, context);
	if (isnan(first))
		return NAN;
	bool chooses = expression->operation == SKID_OP_IF;
	double second = skid_expression_value(expression->operands[chooses && first == 0 ? 2 : 1], count, context);
	return chooses || isnan(second) ? second : combine(expression->operation, first, second);
}
