#include "event/syntax.h"

#include <ctype.h>

#define SPACE " \t\r\n"
#define WORD_ENDS SPACE ",:/{}"

struct scanner {
	const char *text, *at;
	struct skid_arena *arena;
};

static char peek(struct scanner *scanner)
{
	scanner->at += strspn(scanner->at, SPACE);
	return *scanner->at;
}

static bool accept(struct scanner *scanner, char character)
{
	return peek(scanner) == character && scanner->at++;
}

__attribute__((returns_nonnull)) static struct skid_error *expected(struct scanner *scanner, const char *what)
{
	struct skid_error *err = peek(scanner) ? skid_error_new("expected %s here", what)
					       : skid_error_new("the text ends where %s should be", what);
	return skid_error_point(err, scanner->text, scanner->at - scanner->text, strcspn(scanner->at, WORD_ENDS));
}

static struct skid_error *take(struct scanner *scanner, size_t length, struct skid_word *out)
{
	*out = (struct skid_word){ skid_arena_copy(scanner->arena, scanner->at, length), scanner->at - scanner->text,
				   length };
	scanner->at += length;
	return out->text ? NULL : skid_error_nomem();
}

static struct skid_error *take_until(struct scanner *scanner, const char *ends, struct skid_word *out)
{
	peek(scanner);
	return take(scanner, strcspn(scanner->at, ends), out);
}

static struct skid_error *take_quotable(struct scanner *scanner, const char *ends, const char *what,
					struct skid_word *out)
{
	if (!accept(scanner, '\'')) {
		SKID_TRY(take_until(scanner, ends, out));
		return out->length ? NULL : expected(scanner, what);
	}
	SKID_TRY(take(scanner, strcspn(scanner->at, "'"), out));
	return accept(scanner, '\'') ? NULL : expected(scanner, "a closing quote");
}

static struct skid_error *parse_terms(struct scanner *scanner, char end, struct skid_term **link)
{
	if (peek(scanner) == end)
		return NULL;
	size_t count = 0;
	do {
		if (++count > SKID_MAX_TERMS)
			return skid_error_new("an event has more than %d terms", SKID_MAX_TERMS);
		struct skid_term *term = skid_arena_alloc(scanner->arena, sizeof(*term));
		if (!term)
			return skid_error_nomem();
		SKID_TRY(take_quotable(scanner, SPACE ",/={}", "a term", &term->name));
		if (accept(scanner, '='))
			SKID_TRY(take_quotable(scanner, SPACE ",/{}", "a value", &term->value));
		*link = term;
		link = &term->next;
	} while (accept(scanner, ','));
	return peek(scanner) == end ? NULL : expected(scanner, end ? "',' or the closing '/'" : "','");
}

/* A C++ function keeps its "::", and whatever stands in its brackets. */
static size_t function_length(const char *text)
{
	size_t length = 0, depth = 0;
	for (; text[length]; length++) {
		if (text[length] == ':' && text[length + 1] == ':')
			length++;
		else if (!depth && !strncmp(text + length, "operator<", 9))
			length += 8 + (text[length + 9] == '<');
		else if (strchr("(<", text[length]))
			depth++;
		else if (depth && strchr(")>", text[length]))
			depth--;
		else if (!depth && strchr(WORD_ENDS, text[length]))
			break;
	}
	return length;
}

static struct skid_error *parse_next_word(struct scanner *scanner, struct skid_spec *spec)
{
	if (spec->word_count == SKID_MAX_WORDS)
		return expected(scanner, "the end of the event");
	const char *first = spec->words[0].text;
	bool is_uprobe = !strcmp(first, "uprobe") || !strcmp(first, "uretprobe");
	size_t index = spec->word_count++;
	struct skid_word *word = &spec->words[index];
	if (is_uprobe && index == 1)
		return take_quotable(scanner, ":", "a program or library", word);
	if (is_uprobe && index == 2)
		return peek(scanner) == '\'' ? take_quotable(scanner, "", "a function", word)
					     : take(scanner, function_length(scanner->at), word);
	SKID_TRY(take_until(scanner, WORD_ENDS, word));
	if (!strcmp(first, "mem") && index == 1 && scanner->at[0] == '/' && isdigit((unsigned char)scanner->at[1])) {
		scanner->at++;
		SKID_TRY(take_until(scanner, WORD_ENDS, &spec->length));
	}
	return NULL;
}

static struct skid_error *parse_spec(struct scanner *scanner, struct skid_spec *spec)
{
	if (peek(scanner) == '{')
		return skid_error_point(skid_error_new("groups cannot nest"), scanner->text,
					scanner->at - scanner->text, 1);
	SKID_TRY(take_until(scanner, WORD_ENDS, &spec->words[spec->word_count++]));
	if (!spec->words[0].length)
		return expected(scanner, "an event");
	while (accept(scanner, ':'))
		SKID_TRY(parse_next_word(scanner, spec));
	if (!accept(scanner, '/'))
		return NULL;

	struct scanner start = *scanner;
	SKID_TRY(parse_terms(scanner, '/', &spec->terms));
	SKID_TRY(take(&start, scanner->at++ - start.at, &spec->term_text));
	accept(scanner, ':');
	return take_until(scanner, WORD_ENDS, &spec->modifiers);
}

static struct skid_error *parse_item(struct scanner *scanner, struct skid_item *item)
{
	peek(scanner);
	size_t name_length = strcspn(scanner->at, WORD_ENDS);
	item->braced = scanner->at[name_length] == '{';
	if (item->braced && name_length)
		SKID_TRY(take(scanner, name_length, &item->name));
	scanner->at += item->braced;
	struct skid_spec **link = &item->members;
	do {
		struct skid_spec *spec = skid_arena_alloc(scanner->arena, sizeof(*spec));
		if (!spec)
			return skid_error_nomem();
		SKID_TRY(parse_spec(scanner, spec));
		*link = spec;
		link = &spec->next;
	} while (item->braced && accept(scanner, ','));
	if (!item->braced)
		return NULL;
	if (!accept(scanner, '}'))
		return expected(scanner, "',' or '}'");
	return accept(scanner, ':') ? take_until(scanner, WORD_ENDS, &item->modifiers) : NULL;
}

struct skid_error *skid_syntax_parse(const char *text, struct skid_arena *arena, struct skid_item **out)
{
	struct scanner scanner = { text, text, arena };
	do {
		*out = skid_arena_alloc(arena, sizeof(**out));
		if (!*out)
			return skid_error_nomem();
		SKID_TRY(parse_item(&scanner, *out));
		out = &(*out)->next;
	} while (accept(&scanner, ','));
	return peek(&scanner) ? expected(&scanner, "',' or the end") : NULL;
}

struct skid_error *skid_syntax_terms(const char *text, struct skid_arena *arena, struct skid_term **out)
{
	struct scanner scanner = { text, text, arena };
	*out = NULL;
	return parse_terms(&scanner, '\0', out);
}
