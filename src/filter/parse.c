/*
 * filter     = either { "," either }
 * either     = both { "||" both }
 * both       = single { "&&" single }
 * single     = "!" single | "(" filter ")" | TERM OPERATOR OPERAND
 *
 * Comparisons are numbered in the order of the text, so each jump goes forward.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "filter/filter.h"

/* The jumps of an expression that still lack a target: for each of its results, a bit for each comparison's two. */
struct exits {
	__uint128_t on[2];
};

struct parser {
	const struct skid_filter_term *terms;
	struct skid_filter *filter;
	const char *at;
	unsigned depth;
};

static const struct operator_row {
	const char *text;
	uint8_t outcomes; /* 0 for "has a bit in common". */
} operators[] = {
	{ "==", SKID_IS_EQUAL },
	{ "!=", SKID_IS_LESS | SKID_IS_GREATER },
	{ "<=", SKID_IS_LESS | SKID_IS_EQUAL },
	{ ">=", SKID_IS_GREATER | SKID_IS_EQUAL },
	{ "<", SKID_IS_LESS },
	{ ">", SKID_IS_GREATER },
	{ "&", 0 },
};

static const char separators[] = " \t\r\n,()|&!<>=";

static void skip_space(struct parser *parser)
{
	while (isspace((unsigned char)*parser->at))
		parser->at++;
}

static bool accept(struct parser *parser, const char *token)
{
	skip_space(parser);
	if (!skid_starts_with(parser->at, token))
		return false;
	parser->at += strlen(token);
	return true;
}

static struct skid_filter_span span_from(const struct parser *parser, const char *start)
{
	const char *end = parser->at;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	return (struct skid_filter_span){ (uint32_t)(start - parser->filter->text), (uint32_t)(end - start) };
}

static struct skid_error *expected(struct parser *parser, const char *what)
{
	skip_space(parser);
	struct skid_filter_span span = span_from(parser, parser->at);
	span.length = (uint32_t)strcspn(parser->at, separators);
	return skid_filter_point(parser->filter, span, skid_error_new("the filter needs %s here", what));
}

/* A bare word, or any text in single or double quotes. */
static struct skid_error *read_word(struct parser *parser, const char *what, const char **word,
				    struct skid_filter_span *span)
{
	skip_space(parser);
	const char *start = parser->at;
	bool quoted = *start == '"' || *start == '\'';
	const char *end = quoted ? strchr(start + 1, *start) : start + strcspn(start, separators);
	if (end == start || !end)
		return expected(parser, end ? what : "a closing quote for what starts");
	parser->at = end + quoted;
	*span = span_from(parser, start);
	*word = skid_arena_copy(&parser->filter->arena, start + quoted, end - start - quoted);
	return *word ? NULL : skid_error_nomem();
}

static struct skid_error *read_term(struct parser *parser, struct skid_filter_source *source)
{
	const char *word = "";
	SKID_TRY(read_word(parser, "a term, such as addr or mem_lvl,", &word, &source->word));
	/* Only in a value is a tilde part of a word, as in a destructor's name. */
	char *tilde = strchr(word, '~');
	if (tilde && isalpha((unsigned char)parser->filter->text[source->word.offset])) {
		*tilde = '\0';
		source->word.length = (uint32_t)strlen(word);
		parser->at = parser->filter->text + source->word.offset + source->word.length;
	}
	struct skid_suggestion suggestion = { .word = word };
	for (source->term = parser->terms; source->term->name; source->term++) {
		if (!strcasecmp(source->term->name, word))
			return NULL;
		skid_suggestion_offer(&suggestion, source->term->name);
	}
	struct skid_error *err =
		skid_filter_point(parser->filter, source->word, skid_error_new("'%s' is not a filter term", word));
	if (suggestion.best)
		return skid_error_hint(err, "did you mean '%s'?", suggestion.best);
	SKID_AUTO(skid_buf) struct skid_buf names = { 0 };
	for (const struct skid_filter_term *term = parser->terms; term->name; term++)
		skid_buf_printf(&names, " %s", term->name);
	return skid_error_hint(err, "the terms are%s", skid_buf_string(&names));
}

static struct skid_error *read_operator(struct parser *parser, uint8_t *outcomes, struct skid_filter_span *span)
{
	skip_space(parser);
	const char *start = parser->at;
	for (size_t i = 0; i < SKID_COUNT(operators) && !skid_starts_with(start, "&&"); i++) {
		if (accept(parser, operators[i].text)) {
			*outcomes = operators[i].outcomes;
			*span = span_from(parser, start);
			return NULL;
		}
	}
	return expected(parser, "one of == != < <= > >= &");
}

static struct skid_error *value_of(const struct skid_filter_term *term, const char *word, uint64_t *value,
				   bool *is_constant)
{
	SKID_AUTO(skid_buf) struct skid_buf names = { 0 };
	for (const struct skid_term_constant *constant = term->constants; constant && constant->name; constant++) {
		*value = constant->value;
		if ((*is_constant = !strcasecmp(constant->name, word)))
			return NULL;
		skid_buf_printf(&names, " %s", constant->name);
	}
	bool is_negative = term->kind == SKID_TERM_SIGNED && *word == '-';
	if (!skid_parse_u64(word + is_negative, value))
		return skid_error_hint(skid_error_new("'%s' is not a value of %s", word, term->name),
				       "give a decimal or 0x number%s%s", names.size ? ", or one of" : "",
				       skid_buf_string(&names));
	*value = is_negative ? -*value : *value;
	if (term->width && *value >> term->width)
		return skid_error_new("%s is never above %llu", term->name, (1ULL << term->width) - 1);
	return NULL;
}

static bool is_equality(uint8_t outcomes)
{
	return outcomes == SKID_IS_EQUAL || outcomes == (SKID_IS_LESS | SKID_IS_GREATER);
}

static struct skid_error *compare_number(const struct skid_filter_term *term, const char *word,
					 struct skid_filter_comparison *comparison)
{
	bool is_constant = false;
	SKID_TRY(value_of(term, word, &comparison->operand, &is_constant));
	comparison->shift = term->shift;
	comparison->width_mask = term->width ? (1ULL << term->width) - 1 : UINT64_MAX;
	comparison->tested_bits = UINT64_MAX;

	if (is_constant && !comparison->outcomes) {
		/* A constant is a whole value: `& l1` must not match l3, nor `& l1_hit` an L1 miss. */
		comparison->outcomes = SKID_IS_EQUAL;
	} else if (!comparison->outcomes) {
		comparison->tested_bits = comparison->operand;
		comparison->operand = 0;
		comparison->outcomes = SKID_IS_GREATER;
	}
	if (is_constant && term->kind == SKID_TERM_FLAGS && is_equality(comparison->outcomes))
		comparison->tested_bits = comparison->operand;
	return NULL;
}

static struct skid_error *parse_comparison(struct parser *parser, struct exits *exits)
{
	struct skid_filter *filter = parser->filter;
	uint32_t index = filter->code.count;
	if (index == SKID_FILTER_MAX_COMPARISONS)
		return skid_error_new("a filter may have at most %d comparisons", SKID_FILTER_MAX_COMPARISONS);
	struct skid_filter_source *source = &filter->sources[index];
	struct skid_filter_comparison *comparison = &filter->code.comparisons[index];
	struct skid_filter_span operator_span = { 0 };
	const char *word = "";
	SKID_TRY(read_term(parser, source));
	source->is_glob = source->term->kind > SKID_TERM_CGROUP && accept(parser, "~");
	comparison->outcomes = SKID_IS_EQUAL;
	SKID_TRY(source->is_glob ? NULL : read_operator(parser, &comparison->outcomes, &operator_span));
	source->tests_bits = !comparison->outcomes;
	SKID_TRY(read_word(parser, "a value", &word, &source->operand));

	const struct skid_filter_term *term = source->term;
	if (term->kind >= SKID_TERM_CGROUP && !is_equality(comparison->outcomes))
		return skid_filter_point(filter, operator_span, skid_error_new("%s takes only == and !=", term->name));
	uint64_t id;
	if (term->kind > SKID_TERM_CGROUP || (term->kind == SKID_TERM_CGROUP && !skid_parse_u64(word, &id))) {
		source->name = word;
		comparison->field = SKID_INPUT_NAMES;
		comparison->shift = (uint8_t)index;
		comparison->width_mask = comparison->tested_bits = comparison->operand = 1;
	} else {
		comparison->field = (uint8_t)term->field;
		struct skid_error *err = compare_number(term, word, comparison);
		if (err)
			return skid_filter_point(filter, source->operand, err);
	}
	filter->needs |= term->needs;
	filter->code.count++;
	*exits = (struct exits){ { (__uint128_t)1 << 2 * index, (__uint128_t)2 << 2 * index } };
	return NULL;
}

static void aim(struct skid_filter_code *code, __uint128_t jumps, uint32_t target)
{
	for (uint32_t i = 0; i < code->count; i++, jumps >>= 2) {
		if (jumps & 1)
			code->comparisons[i].if_false = (uint8_t)target;
		if (jumps & 2)
			code->comparisons[i].if_true = (uint8_t)target;
	}
}

static struct skid_error *parse_level(struct parser *parser, size_t level, struct exits *exits);

static struct skid_error *parse_single(struct parser *parser, struct exits *exits)
{
	bool negated = false;
	while (accept(parser, "!"))
		negated = !negated;
	if (!accept(parser, "(")) {
		SKID_TRY(parse_comparison(parser, exits));
	} else {
		if (++parser->depth > SKID_FILTER_MAX_NESTING)
			return skid_error_new("a filter may nest at most %d deep", SKID_FILTER_MAX_NESTING);
		SKID_TRY(parse_level(parser, 0, exits));
		if (!accept(parser, ")"))
			return expected(parser, "a ')'");
		parser->depth--;
	}
	if (negated)
		*exits = (struct exits){ { exits->on[true], exits->on[false] } };
	return NULL;
}

/* From the loosest to the tightest. The right side is tested only when the left gives `continues_on`. */
static const struct {
	const char *token;
	bool continues_on;
} connectives[] = { { ",", true }, { "||", false }, { "&&", true } };

static void mark_clause(struct parser *parser, uint32_t first, const char *start)
{
	for (uint32_t i = first; i < parser->filter->code.count; i++)
		parser->filter->sources[i].clause = span_from(parser, start);
}

static struct skid_error *parse_level(struct parser *parser, size_t level, struct exits *exits)
{
	struct skid_filter_code *code = &parser->filter->code;
	bool continues_on = connectives[level].continues_on, innermost = level + 1 == SKID_COUNT(connectives);
	skip_space(parser);
	const char *start = parser->at;
	uint32_t first = code->count;
	size_t parts = 0;
	*exits = (struct exits){ 0 };
	do {
		skip_space(parser);
		const char *part_start = parser->at;
		uint32_t part_first = code->count;
		struct exits part = { 0 };
		aim(code, exits->on[continues_on], code->count);
		SKID_TRY(innermost ? parse_single(parser, &part) : parse_level(parser, level + 1, &part));
		exits->on[continues_on] = part.on[continues_on];
		exits->on[!continues_on] |= part.on[!continues_on];
		if (innermost && (*part_start != '(' || part_first + 1 == code->count))
			mark_clause(parser, part_first, part_start);
		parts++;
	} while (accept(parser, connectives[level].token));
	if (!continues_on && parts > 1)
		mark_clause(parser, first, start);
	return NULL;
}

struct skid_error *skid_filter_parse(const char *text, struct skid_filter **out)
{
	return skid_filter_parse_with(skid_terms, text, out);
}

struct skid_error *skid_filter_parse_with(const struct skid_filter_term *terms, const char *text,
					  struct skid_filter **out)
{
	if (strlen(text) > SKID_FILTER_MAX_TEXT)
		return skid_error_new("a filter may be at most %d bytes long", SKID_FILTER_MAX_TEXT);
	SKID_AUTO(skid_filter) struct skid_filter *filter = calloc(1, sizeof(*filter));
	if (!filter || !(filter->text = skid_arena_strdup(&filter->arena, text)))
		return skid_error_nomem();

	struct parser parser = { terms, filter, filter->text, 0 };
	struct exits exits;
	SKID_TRY(parse_level(&parser, 0, &exits));
	if (*parser.at)
		return expected(&parser, "',', '&&', '||' or its end");
	aim(&filter->code, exits.on[true], SKID_FILTER_KEEP);
	aim(&filter->code, exits.on[false], SKID_FILTER_DROP);
	*out = SKID_TAKE(filter);
	return NULL;
}
