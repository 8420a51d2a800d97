/* lines.h: words and numbers from lines of text, in place. Blank lines, CRLF and extra spaces make no difference. */
#pragma once

#include <endian.h>

#include "base/cursor.h"

SKID_INLINE bool skid_is_blank(uint8_t character)
{
	return character == ' ' || character == '\t';
}

SKID_INLINE void skid_line_skip_blanks(struct skid_cursor *line)
{
	while (line->at < line->end && skid_is_blank(*line->at))
		line->at++;
}

/* The first byte below @limit, which is at most 128; or @end. Tests eight at a time. */
SKID_INLINE const uint8_t *skid_first_below(const uint8_t *at, const uint8_t *end, uint8_t limit)
{
	const uint64_t ones = UINT64_MAX / 255;
	for (; end - at >= 8; at += 8) {
		uint64_t word = le64toh(*(const skid_u64 *)at), below = (word - ones * limit) & ~word & ones * 128;
		if (below)
			return at + __builtin_ctzll(below) / 8;
	}
	while (at < end && *at >= limit)
		at++;
	return at;
}

/** A cursor over @text, past its byte order mark. */
SKID_INLINE struct skid_cursor skid_lines_of(struct skid_bytes text)
{
	struct skid_cursor lines = skid_cursor_over(text.data, text.size);
	if (text.size >= 3 && !memcmp(text.data, "\xef\xbb\xbf", 3))
		lines.at += 3;
	return lines;
}

/** The next line of @lines, which must not be empty, without blanks at either end. */
SKID_INLINE struct skid_cursor skid_line_next(struct skid_cursor *lines)
{
	struct skid_cursor line = { .at = lines->at, .end = lines->at };
	while ((line.end = skid_first_below(line.end, lines->end, '\r' + 1)) < lines->end && *line.end != '\n' &&
	       *line.end != '\r')
		line.end++;
	lines->at = line.end + (line.end < lines->end);
	skid_line_skip_blanks(&line);
	while (line.end > line.at && skid_is_blank(line.end[-1]))
		line.end--;
	return line;
}

SKID_INLINE struct skid_bytes skid_line_word(struct skid_cursor *line)
{
	const uint8_t *start = line->at;
	if (!start)
		return (struct skid_bytes){ 0 };
	while ((line->at = skid_first_below(line->at, line->end, ' ' + 1)) < line->end && !skid_is_blank(*line->at))
		line->at++;
	struct skid_bytes word = { start, line->at - start };
	skid_line_skip_blanks(line);
	return word;
}

/** A hexadecimal word, with or without 0x. Anything else fails the line. */
SKID_INLINE uint64_t skid_line_hex(struct skid_cursor *line)
{
	struct skid_bytes word = skid_line_word(line);
	size_t start = word.size > 2 && word.data[0] == '0' && (word.data[1] | 0x20) == 'x' ? 2 : 0;
	bool valid = word.size && word.size - start <= 16;
	uint64_t value = 0;
	for (size_t i = start; i < word.size; i++) {
		unsigned byte = word.data[i]; /* Digits and letters come at random, so nothing here branches. */
		valid &= (byte - '0' < 10) | ((byte | 0x20) - 'a' < 6);
		value = value << 4 | ((byte & 15) + 9 * (byte >> 6));
	}
	if (!valid)
		skid_cursor_fail(line);
	return value;
}

SKID_INLINE bool skid_word_is(struct skid_bytes word, const char *text)
{
	return word.data && word.size == strlen(text) && !memcmp(word.data, text, word.size);
}
