#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "symbol/symbolizer.h"

enum {
	LONGEST_MANGLED = 8 << 10, /* The demangler's stack use grows with it. */
	LONGEST_DEMANGLED = 256 << 10, /* Back references let a short name expand without end. */
};

struct sink {
	struct skid_buf *out;
	size_t start;
	jmp_buf too_long;
};

static void append(const char *text, size_t length, void *context)
{
	struct sink *sink = context;
	if (sink->out->failed || sink->out->size - sink->start + length > LONGEST_DEMANGLED)
		longjmp(sink->too_long, 1);
	skid_buf_add(sink->out, text, length);
}

/* Rust's older scheme is C++'s, with a hash as the last part. */
static bool may_be_rust(const char *name)
{
	return name[1] == 'R' || strstr(name, "17h");
}

static bool run_demanglers(struct sink *sink, const char *name, bool parameters)
{
	if (setjmp(sink->too_long))
		return false;
	if (may_be_rust(name) && rust_demangle_callback(name, DMGL_NO_OPTS, append, sink))
		return true;
	sink->out->size = sink->start;
	int options = DMGL_NO_RECURSE_LIMIT | (parameters ? DMGL_PARAMS | DMGL_ANSI : 0);
	return cplus_demangle_v3_callback(name, options, append, sink);
}

static bool is_word(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character & 0x80;
}

/* The length of "operator<<" or the like at @at, whose brackets pair with nothing; or 0. */
static size_t operator_length(const char *start, const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "()", "<<", ">>", "<=", ">=", "->", "<", ">" };
	if (*at != 'o' || !skid_starts_with(at, "operator") || (at > start && is_word(at[-1])))
		return 0;
	for (size_t i = 0; i < SKID_COUNT(signs); i++) {
		if (skid_starts_with(at + strlen("operator"), signs[i]))
			return strlen("operator") + strlen(signs[i]);
	}
	return 0;
}

/* What follows the bracket that closes the one at @at. Inside round brackets, < and > may be comparisons. */
static const char *after_group(const char *start, const char *at)
{
	int angles = 0, rounds = 0;
	do {
		size_t sign = operator_length(start, at);
		if (sign) {
			at += sign;
			continue;
		}
		rounds += (*at == '(') - (*at == ')');
		if (!rounds)
			angles += (*at == '<') - (*at == '>' && at[-1] != '-');
		at++;
	} while (*at && (angles > 0 || rounds > 0));
	return at;
}

/* The end of the arguments, parameters or tag that begin at @at; else @at. Rust's `<A as B>` is none of them. */
static const char *after_noise(const char *start, const char *at, bool after_name)
{
	if (skid_starts_with(at, "[abi:"))
		return at + strcspn(at, "]") + (strchr(at, ']') != NULL);
	if (skid_starts_with(at, "::<") && !skid_starts_with(at, "::<impl "))
		return after_group(start, at + 2);
	if (after_name && skid_starts_with(at, " <"))
		return at[-1] == '<' ? after_group(start, at + 1) : at;
	if (!after_name || (*at != '<' && *at != '('))
		return at;
	const char *end = after_group(start, at);
	return *at == '(' && skid_starts_with(end, " const::") ? end + strlen(" const") : end;
}

/* Shortens the end of @out in place, from @start on. */
static void drop_noise(struct skid_buf *out, size_t start)
{
	SKID_AUTO(skid_heap) char *whole = out->failed ? NULL : strdup(skid_buf_string(out) + start);
	if (!whole)
		return;
	out->size = start;
	bool after_name = false;
	for (const char *at = whole, *next; *at; at = next) {
		if ((next = after_noise(whole, at, after_name)) != at)
			continue;
		size_t sign = operator_length(whole, at);
		next = at + SKID_MAX(sign, 1);
		after_name = sign || is_word(*at) || strchr("]=+-*/%^|!~", *at);
		skid_buf_add(out, at, next - at);
	}
}

/* What GCC calls an inlined template that has no linkage name: "for_each<char *, main()::<lambda(char)> >". */
static bool is_plain_template(const char *name)
{
	const char *at = name;
	while (is_word(*at))
		at++;
	return at > name && *at == '<' && skid_ends_with(at, ">");
}

/* People need not see "@@GLIBC_2.34". Versions are in capitals, unlike "@plt", and a JIT's names have spaces or colons.
 */
static void add_unless_version(struct skid_buf *out, const char *name, enum skid_name_style style)
{
	size_t length = strcspn(name, "@ :/");
	bool has_version = name[length] == '@' && isupper((unsigned char)name[length + strspn(name + length, "@")]);
	skid_buf_add(out, name, style == SKID_NAME_SHORT && has_version ? length : strlen(name));
}

void skid_demangle(struct skid_buf *out, const char *linkage_name, enum skid_name_style style)
{
	struct sink sink = { .out = out, .start = out->size };
	/* Of the aliases of glibc's free(), this obsolete one is the longest, and so is chosen. */
	if (style == SKID_NAME_SHORT &&
	    (!strcmp(linkage_name, "cfree") || skid_starts_with(linkage_name, "cfree@GLIBC")))
		linkage_name = "free";
	bool mangled = linkage_name[0] == '_' && (linkage_name[1] == 'Z' || linkage_name[1] == 'R');
	size_t length = mangled ? strcspn(linkage_name, "@") : 0;
	if (style != SKID_NAME_RAW && mangled && length < LONGEST_MANGLED) {
		/* "@plt" or a version may follow. */
		char name[LONGEST_MANGLED];
		memcpy(name, linkage_name, length);
		name[length] = '\0';
		if (run_demanglers(&sink, name, style == SKID_NAME_FULL)) {
			if (style == SKID_NAME_SHORT)
				drop_noise(out, sink.start);
			add_unless_version(out, linkage_name + length, style);
			return;
		}
		out->size = sink.start;
	}
	add_unless_version(out, linkage_name, style);
	if (style == SKID_NAME_SHORT && is_plain_template(linkage_name))
		drop_noise(out, sink.start);
}

const char *skid_demangle_once(struct skid_map *known, struct skid_arena *arena, const char *linkage_name,
			       enum skid_name_style style)
{
	struct skid_map_entry *entry = skid_map_insert(known, (uintptr_t)linkage_name, 0);
	if (entry && !entry->pointer) {
		SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
		skid_demangle(&name, linkage_name, style);
		entry->pointer = name.failed ? NULL : skid_arena_strdup(arena, skid_buf_string(&name));
	}
	return entry && entry->pointer ? entry->pointer : linkage_name;
}
