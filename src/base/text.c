#include "base/text.h"

#include <ctype.h>
#include <errno.h>

bool skid_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);
	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

const char *skid_basename(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

static size_t leading_space(const char *text)
{
	return strspn(text, " \t\r\n\v\f");
}

char *skid_trim(char *text)
{
	text += leading_space(text);
	size_t length = strlen(text);
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	text[length] = '\0';
	return text;
}

bool skid_parse_u64(const char *text, uint64_t *out)
{
	text += leading_space(text);
	if (!isdigit((unsigned char)*text))
		return false;
	char *end;
	errno = 0;
	uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (errno || end[leading_space(end)])
		return false;
	*out = value;
	return true;
}

/* The length of the multi-byte character at @at, or 0 if it is malformed or a C1 control. */
static size_t printable_sequence(const uint8_t *at)
{
	static const uint32_t smallest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	size_t length = *at >= 0xf8 ? 0 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;
	uint32_t code = *at & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

/* Whether all 8 bytes lie from ' ' to '~': taking the first away, or adding 1, sets a top bit for any other. */
static bool is_plain_ascii(uint64_t word)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	return !((word | (word - ones * ' ') | (word + ones)) & ones * 0x80);
}

size_t skid_printable_prefix(const char *text)
{
	const uint8_t *at = (const uint8_t *)text;
	for (const uint8_t *end = at + strlen(text);;) {
		while (end - at >= (ptrdiff_t)sizeof(uint64_t) && is_plain_ascii(*(const skid_u64 *)at))
			at += sizeof(uint64_t);
		while (*at >= ' ' && *at <= '~')
			at++;
		size_t length = printable_sequence(at);
		if (!length)
			return at - (const uint8_t *)text;
		at += length;
	}
}

enum {
	LONGEST_WORD = 127
};

/* Edits between two words, where a swap of neighbours is one edit and letter case is none. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][LONGEST_WORD + 1];
	for (size_t i = 0; i <= a_length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			size_t replace = above[j - 1] + (strncasecmp(&a[i - 1], &b[j - 1], 1) != 0);
			size_t insert = SKID_MIN(above[j], row[j - 1]) + 1;
			row[j] = SKID_MIN(replace, insert);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = SKID_MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void skid_suggestion_offer(struct skid_suggestion *suggestion, const char *name)
{
	size_t word_length = strlen(suggestion->word), name_length = strlen(name);
	if (word_length > LONGEST_WORD || name_length > LONGEST_WORD)
		return;
	size_t distance = edit_distance(suggestion->word, word_length, name, name_length);
	if (distance <= word_length / 3 + 1 && distance < word_length &&
	    (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = name;
		suggestion->distance = distance;
	}
}
