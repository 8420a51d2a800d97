#include "analyse/function_match.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

enum {
	MAX_NEAR_MISSES = 5,
	MAX_FUNCTIONS_SEARCHED_FOR_INLINING = 500,
};

enum fit {
	FIT_NONE,
	FIT_OTHER_CASE,
	FIT_UNQUALIFIED, /* Without its namespace, class or package. */
	FIT_WHOLE,
};

static const enum skid_name_style styles[] = { SKID_NAME_RAW, SKID_NAME_SHORT, SKID_NAME_PERF, SKID_NAME_FULL };

/* What compilers and linkers append to a name. */
static bool is_decoration(const char *text)
{
	static const char *const starts[] = { ".cold",	".part.", ".isra.",   ".constprop.", ".lto_priv.",
					      ".llvm.", "[abi:",  " [clone ", "@@",	     "@GLIBC" };
	for (size_t i = 0; i < SKID_COUNT(starts); i++) {
		if (skid_starts_with(text, starts[i]))
			return true;
	}
	return !*text;
}

static enum fit fit_of_text(const char *text, const char *name)
{
	enum fit best = FIT_NONE;
	size_t length = strlen(name);
	for (const char *at = text; (at = strcasestr(at, name)); at++) {
		if (!is_decoration(at + length) || (at > text && !strchr(":./", at[-1])) ||
		    (at > text && is_decoration(at - 1)))
			continue;
		enum fit fit = memcmp(at, name, length) ? FIT_OTHER_CASE : at > text ? FIT_UNQUALIFIED : FIT_WHOLE;
		best = SKID_MAX(best, fit);
	}
	return best;
}

static enum fit fit_of(const struct skid_hot_function *function, const char *name, struct skid_buf *scratch)
{
	enum fit best = FIT_NONE;
	for (size_t i = 0; i < SKID_COUNT(styles); i++) {
		scratch->size = 0;
		skid_hot_function_name(scratch, function, styles[i]);
		enum fit fit = fit_of_text(skid_buf_string(scratch), name);
		best = SKID_MAX(best, fit);
	}
	return best;
}

/* Mangling keeps identifiers as they are, so most names can be ruled out without demangling them. */
static bool may_fit(const char *linkage_name, const char *word)
{
	return !linkage_name || strcasestr(linkage_name, word);
}

static char *last_identifier(const char *name)
{
	size_t end = strcspn(name, "<("), start = end;
	while (start && (isalnum((unsigned char)name[start - 1]) || name[start - 1] == '_'))
		start--;
	return strndup(name + start, strstr(name, "operator") ? 0 : end - start);
}

static bool add_best_fits(const struct skid_spots *spots, const char *name, const char *word, skid_hot_functions *out)
{
	SKID_AUTO(skid_buf) struct skid_buf scratch = { 0 };
	enum fit best = FIT_OTHER_CASE;
	SKID_VEC_EACH(function, &spots->functions) {
		if (function->symbol && !may_fit(function->symbol->linkage_name, word))
			continue;
		enum fit fit = fit_of(function, name, &scratch);
		if (fit > best) {
			best = fit;
			out->count = 0;
		}
		if (fit == best && !SKID_VEC_PUSH(out, function))
			return false;
	}
	return !scratch.failed;
}

bool skid_has_function_called(const struct skid_spots *spots, const char *name)
{
	SKID_AUTO(skid_buf) struct skid_buf scratch = { 0 };
	SKID_AUTO(skid_heap) char *word = last_identifier(name);
	SKID_VEC_EACH(function, &spots->functions) {
		if (word && function->symbol && may_fit(function->symbol->linkage_name, word) &&
		    fit_of(function, name, &scratch) == FIT_WHOLE)
			return true;
	}
	return false;
}

static bool has_inlined(const struct skid_spots *spots, const struct skid_hot_function *function, const char *name,
			const char *word)
{
	SKID_AUTO(skid_buf) struct skid_buf scratch = { 0 };
	struct skid_source_frame frames[SKID_MAX_INLINE_DEPTH];
	for (const struct skid_spot *spot = function->spots; spot; spot = spot->next) {
		size_t depth = skid_symbolizer_source(spots->input->symbolizer, function->binary,
						      skid_spot_offset(spot), frames);
		for (size_t level = 0; level + 1 < depth; level++) {
			struct skid_symbol symbol = { .linkage_name = frames[level].linkage_name };
			if (symbol.linkage_name && may_fit(symbol.linkage_name, word) &&
			    fit_of(&(struct skid_hot_function){ function->binary, .symbol = &symbol }, name, &scratch))
				return true;
		}
	}
	return false;
}

static bool is_near(const char *short_name, const char *word)
{
	const char *colon = strrchr(short_name, ':');
	struct skid_suggestion suggestion = { .word = word };
	skid_suggestion_offer(&suggestion, colon ? colon + 1 : short_name);
	return suggestion.best || strcasestr(short_name, word);
}

/* Gives how many it listed. An empty @word lists the hottest. */
static size_t list_near_misses(const struct skid_spots *spots, const char *word, struct skid_buf *list)
{
	SKID_AUTO(skid_intern) struct skid_intern listed = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	for (size_t i = 0; i < spots->functions.count && listed.by_id.count < MAX_NEAR_MISSES; i++) {
		name.size = 0;
		skid_hot_function_name(&name, &spots->functions.items[i], SKID_NAME_SHORT);
		const char *text = skid_buf_string(&name);
		size_t before = listed.by_id.count;
		if (is_near(text, word) && skid_intern_add(&listed, text, name.size) == before) {
			skid_buf_puts(list, before ? ", " : "");
			skid_buf_name(list, text);
		}
	}
	return listed.by_id.count;
}

static struct skid_error *no_such_function(const struct skid_spots *spots, const char *name, const char *word)
{
	SKID_AUTO(skid_buf) struct skid_buf list = { 0 };
	bool has_near = list_near_misses(spots, *word ? word : name, &list);
	if (!has_near)
		list_near_misses(spots, "", &list);
	struct skid_error *err = skid_error_new("no function called '%s' has samples", name);
	SKID_VEC_EACH(function, &spots->functions) {
		if (!function->symbol && !err->cause && skid_binary_fault(function->binary) == SKID_BINARY_OTHER_BUILD)
			skid_error_cause(err, "it may be in %s, which is now another build", function->binary->name);
	}
	return skid_error_hint(err, "the %s: %s", has_near ? "nearest names are" : "hottest are",
			       skid_buf_string(&list));
}

struct skid_error *skid_functions_named(const struct skid_spots *spots, const char *name, skid_hot_functions *out,
					struct skid_notes *notes)
{
	SKID_AUTO(skid_heap) char *word = last_identifier(name);
	/* Some names of the standard library are mangled to abbreviations, and need the second try. */
	if (!word || !add_best_fits(spots, name, word, out) || (!out->count && !add_best_fits(spots, name, "", out)))
		return skid_error_nomem();
	if (out->count)
		return NULL;

	for (size_t i = 0; i < SKID_MIN(spots->functions.count, MAX_FUNCTIONS_SEARCHED_FOR_INLINING); i++) {
		const struct skid_hot_function *function = &spots->functions.items[i];
		if (function->symbol && has_inlined(spots, function, name, word) && !SKID_VEC_PUSH(out, function))
			return skid_error_nomem();
	}
	if (!out->count)
		return no_such_function(spots, name, word);
	skid_notes_add(notes, skid_error_new("'%s' was inlined, so the functions that hold it are shown", name));
	return NULL;
}
