/* probe.c: uprobes and kprobes by name. The kernel's probe PMUs make them on opening, and remove them on closing. */
#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <glob.h>
#include <libiberty/demangle.h>

#include "base/text.h"
#include "elf/debug_file.h"
#include "event/resolve.h"

/* FUNCTION[+OFFSET][%return], or an address. */
struct place {
	const char *function; /* NULL for an address. */
	uint64_t offset;
	bool on_return;
};

static struct skid_error *parse_place(struct skid_event_resolver *resolver, size_t index, struct place *out)
{
	const struct skid_spec *spec = resolver->spec;
	if (spec->word_count <= index || !spec->words[index].length)
		return skid_resolver_blame(resolver, spec->words[spec->word_count - 1],
					   skid_error_hint(skid_error_new("a probe needs a function"),
							   "write uprobe:BINARY:FUNCTION or kprobe:FUNCTION"));
	SKID_TRY(skid_resolver_use_words(resolver, index + 1));
	char *text = skid_arena_strdup(&resolver->list->arena, spec->words[index].text);
	if (!text)
		return skid_error_nomem();
	*out = (struct place){ .function = text, .on_return = strstr(spec->words[0].text, "ret") };
	if (skid_ends_with(text, "%return")) {
		out->on_return = true;
		*strrchr(text, '%') = '\0';
	}
	char *plus = strrchr(text, '+');
	if (skid_parse_u64(text, &out->offset))
		out->function = NULL;
	else if (plus && skid_parse_u64(plus + 1, &out->offset))
		*plus = '\0';
	return NULL;
}

static struct skid_error *add_probe(struct skid_event_resolver *resolver, const char *kind, const struct place *place,
				    const char *target, uint64_t offset)
{
	struct skid_pmu *pmu = skid_catalog_pmu(resolver->list->catalog, kind);
	if (!pmu)
		return skid_resolver_blame(resolver, resolver->spec->words[0],
					   skid_error_cause(skid_error_new("this kernel has no %ss", kind),
							    "sysfs has no '%s' PMU, which needs CONFIG_%cPROBE_EVENTS",
							    kind, *kind == 'u' ? 'U' : 'K'));
	struct skid_format on_return;
	SKID_TRY(skid_pmu_format(pmu, "retprobe", &on_return));
	struct skid_event *event;
	SKID_TRY(skid_resolver_add(resolver, pmu, pmu->type, place->on_return ? on_return.bits : 0, &event));
	event->probe = target;
	skid_event_choose(resolver->list, event, &event->attr.config2, UINT64_MAX, offset,
			  "the offset of the probed instruction");
	return skid_terms_apply(resolver, event, NULL, true);
}

struct skid_error *skid_resolve_kprobe(struct skid_event_resolver *resolver)
{
	struct place place = { 0 };
	SKID_TRY(parse_place(resolver, 1, &place));
	return add_probe(resolver, "kprobe", &place, place.function, place.offset);
}

static char *elf_at(const char *path)
{
	SKID_AUTO(skid_elf) struct skid_elf *elf = NULL;
	SKID_AUTO(skid_error) struct skid_error *err = skid_elf_open(path, &elf);
	return err ? NULL : realpath(path, NULL);
}

/* A bare name is a program on PATH, or a library such as "libc" or "libc.so.6". The caller frees the result. */
static char *find_binary(const char *name)
{
	if (strchr(name, '/'))
		return realpath(name, NULL);
	SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
	char *found = NULL;
	for (const char *folder = getenv("PATH") ?: ""; *folder && !found; folder += *folder == ':') {
		int length = (int)strcspn(folder, ":");
		path.size = 0;
		skid_buf_printf(&path, "%.*s/%s", length, folder, name);
		found = elf_at(skid_buf_string(&path));
		folder += length;
	}
	path.size = 0;
	skid_buf_printf(
		&path,
		"{.,/usr/lib/x86_64-linux-gnu,/usr/lib/*-linux-gnu,/usr/lib64,/usr/lib,/usr/local/lib}/%s{,.so.*,.so}",
		name);
	glob_t matches = { 0 };
	if (!found && !strpbrk(name, "*?[{") && !glob(skid_buf_string(&path), GLOB_BRACE, NULL, &matches)) {
		for (size_t i = 0; i < matches.gl_pathc && !found; i++)
			found = elf_at(matches.gl_pathv[i]);
	}
	globfree(&matches);
	return found;
}

/* How well a symbol answers to the name asked for. Only the best are probed. */
enum fit {
	FIT_NONE,
	FIT_UNQUALIFIED, /* The name leaves out namespaces or classes. */
	FIT_WHOLE,
};

struct search {
	const char *wanted;
	char *last_part; /* Of a qualified name: it appears as it is in the mangled one. */
	SKID_VEC(uint64_t) addresses;
	enum fit fit;
	struct skid_suggestion suggestion;
	char *suggested; /* Owns the suggestion, if that was demangled. */
	bool indirect, failed;
};

static void search_cleanup(struct search *search)
{
	free(search->last_part);
	free(search->suggested);
	SKID_VEC_FREE(&search->addresses);
}

static bool is_identifier_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static char *last_identifier(const char *name)
{
	size_t end = strstr(name, "operator") ? 0 : strcspn(name, "<([{"), start = end;
	while (start && is_identifier_character(name[start - 1]))
		start--;
	return strndup(name + start, end - start);
}

/* Steps over the template arguments or the ABI tag that start at @text. */
static const char *past_brackets(const char *text)
{
	size_t depth = 0;
	do {
		depth += *text == '<' || *text == '[';
		depth -= *text == '>' || *text == ']';
		text++;
	} while (*text && depth);
	return text;
}

/* @wanted may leave out spaces, template arguments, ABI tags and a method's qualifiers. */
static bool is_spelling_of(const char *wanted, const char *name)
{
	for (const char *start = name;;) {
		wanted += strspn(wanted, " ");
		if (!*wanted && (!*name || (*name == ' ' && name > start && name[-1] == ')')))
			return true;
		bool in_operator = name - start >= 8 && memmem(start, name - start, "operator", 8) &&
				   !memchr(start, '(', name - start);
		if (*name == *wanted)
			name++, wanted++;
		else if (*name == ' ')
			name++;
		else if ((*name == '<' && !in_operator) || skid_starts_with(name, "[abi:"))
			name = past_brackets(name);
		else
			return false;
	}
}

/* Not cplus_demangle(), which would link an allocator that prints and exits. */
static char *demangled(const char *symbol, int options)
{
	return rust_demangle(symbol, options) ?: cplus_demangle_v3(symbol, options);
}

static enum fit fit_of_demangled(const char *wanted, const char *name)
{
	if (is_spelling_of(wanted, name))
		return FIT_WHOLE;
	while (*name && (*name != '(' || skid_starts_with(name, "(anonymous namespace)"))) {
		if (skid_starts_with(name, "::") && is_spelling_of(wanted, name + 2))
			return FIT_UNQUALIFIED;
		name = *name == '<' ? past_brackets(name) : name + 1;
	}
	return FIT_NONE;
}

static enum fit fit_of(const struct search *search, const char *symbol)
{
	/* The rest is a version, or marks a copy that the compiler specialised. Its ".cold" part is no entry point. */
	const char *rest = skid_starts_with(symbol, search->wanted) ? symbol + strlen(search->wanted) : NULL;
	if (rest && (!*rest || *rest == '@'))
		return FIT_WHOLE;
	if (strstr(symbol, ".cold") || strstr(symbol, ".part."))
		return FIT_NONE;
	if (rest && *rest == '.')
		return FIT_WHOLE;
	/* _ZT starts a thunk, which goes on to the function itself. */
	if (*symbol != '_' || skid_starts_with(symbol, "_ZT") || !strstr(symbol, search->last_part))
		return FIT_NONE;
	SKID_AUTO(skid_heap) char *plain = demangled(symbol, DMGL_NO_OPTS);
	enum fit fit = plain ? fit_of_demangled(search->wanted, plain) : FIT_NONE;
	if (fit || !strchr(search->wanted, '('))
		return fit;
	SKID_AUTO(skid_heap) char *full = demangled(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
	return full ? fit_of_demangled(search->wanted, full) : FIT_NONE;
}

static void add_address(struct search *search, uint64_t address)
{
	SKID_VEC_EACH(known, &search->addresses) {
		if (*known == address)
			return;
	}
	search->failed |= !SKID_VEC_PUSH(&search->addresses, address);
}

static void consider(struct search *search, const char *symbol, uint64_t address, bool indirect)
{
	enum fit fit = fit_of(search, symbol);
	if (!fit || fit < search->fit)
		return;
	if (fit > search->fit) {
		search->addresses.count = 0;
		search->indirect = false;
	}
	search->fit = fit;
	search->indirect |= indirect;
	add_address(search, address);
}

static void offer(struct search *search, const char *symbol)
{
	SKID_AUTO(skid_heap) char *plain = *symbol == '_' ? demangled(symbol, DMGL_NO_OPTS) : NULL;
	skid_suggestion_offer(&search->suggestion, plain ?: symbol);
	if (plain && search->suggestion.best == plain) {
		free(search->suggested);
		search->suggested = SKID_TAKE(plain);
	}
}

static void search_table(struct search *search, const struct skid_elf *elf, const char *section)
{
	const struct skid_elf_section_header *table = elf ? skid_elf_find_section(elf, section) : NULL;
	if (!table)
		return;
	struct skid_bytes names = skid_elf_content(elf, skid_elf_section_at(elf, table->link));
	struct skid_cursor cursor = skid_elf_cursor(elf, skid_elf_content(elf, table));
	bool is_64 = skid_elf_is_64(elf);
	while (names.size && !names.data[names.size - 1] && skid_cursor_left(&cursor)) {
		uint32_t name = skid_cursor_u32(&cursor);
		uint64_t address = is_64 ? 0 : skid_cursor_u32(&cursor);
		skid_cursor_take(&cursor, is_64 ? 0 : 4);
		unsigned type = ELF64_ST_TYPE(skid_cursor_u8(&cursor));
		skid_cursor_u8(&cursor);
		bool defined = skid_cursor_u16(&cursor) != SHN_UNDEF;
		address = is_64 ? skid_cursor_u64(&cursor) : address;
		skid_cursor_take(&cursor, is_64 ? 8 : 0);
		if (cursor.failed || !defined || name >= names.size || (type != STT_FUNC && type != STT_GNU_IFUNC))
			continue;
		const char *symbol = (const char *)names.data + name;
		if (search->suggestion.word)
			offer(search, symbol);
		else
			consider(search, symbol, address, type == STT_GNU_IFUNC);
	}
}

static struct skid_error *find_function(struct search *search, const struct skid_elf *elf)
{
	if (!(search->last_part = last_identifier(search->wanted)))
		return skid_error_nomem();
	struct skid_build_id id = skid_elf_build_id(elf);
	SKID_AUTO(skid_elf)
	struct skid_elf *debug = skid_debug_file_by_build_id(&id, "") ?: skid_elf_open_embedded(elf);
	/* The second round only looks for a name to suggest. */
	for (int round = 0; round < 2 && !search->addresses.count; round++) {
		search->suggestion.word = round ? search->wanted : NULL;
		search_table(search, elf, ".symtab");
		search_table(search, elf, ".dynsym");
		search_table(search, debug, ".symtab");
	}
	if (search->indirect)
		return skid_error_hint(skid_error_cause(skid_error_new("cannot probe '%s'", search->wanted),
							"it is an IFUNC, whose symbol only picks the code to run"),
				       "probe the variant that this CPU uses, as skid report names it");
	if (search->addresses.count || search->failed)
		return search->failed ? skid_error_nomem() : NULL;
	struct skid_error *err = skid_error_new("'%s' has no function '%s'", skid_elf_path(elf), search->wanted);
	if (search->suggestion.best)
		return skid_error_hint(err, "did you mean '%s'?", search->suggestion.best);
	return skid_error_hint(err, "it may be inlined, in a library, or stripped; an address from nm works too");
}

struct skid_error *skid_resolve_uprobe(struct skid_event_resolver *resolver)
{
	const struct skid_word *words = resolver->spec->words;
	struct place place = { 0 };
	SKID_TRY(parse_place(resolver, 2, &place));
	SKID_AUTO(skid_heap) char *path = find_binary(words[1].text);
	if (!path)
		return skid_resolver_blame(resolver, words[1],
					   skid_error_os(ENOENT, "cannot find '%s'", words[1].text));
	const char *kept_path = skid_arena_strdup(&resolver->list->arena, path);
	SKID_AUTO(skid_elf) struct skid_elf *elf = NULL;
	struct skid_error *err = kept_path ? skid_elf_open(path, &elf) : skid_error_nomem();
	if (err)
		return skid_resolver_blame(resolver, words[1], err);

	SKID_AUTO(search) struct search search = { .wanted = place.function };
	if (!place.function)
		add_address(&search, 0);
	else if ((err = find_function(&search, elf)))
		return skid_resolver_blame(resolver, words[2], err);
	/* Overloads and static functions of one name make one logical event. */
	SKID_VEC_EACH(address, &search.addresses) {
		uint64_t offset;
		if (!skid_elf_offset_of(elf, *address + place.offset, &offset))
			return skid_resolver_blame(resolver, words[2],
						   skid_error_new("that address is outside '%s'", path));
		SKID_TRY(add_probe(resolver, "uprobe", &place, kept_path, offset));
	}
	return NULL;
}
