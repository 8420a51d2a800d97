#include "analyse/names.h"

#include "base/workers.h"

enum {
	NAMES_A_JOB = 256
};

void skid_names_want(struct skid_names *names, const struct skid_location *location)
{
	if (!location->function || names->failed)
		return;
	if (!names->text)
		names->text = calloc(names->profile->strings.by_id.count, sizeof(*names->text));
	if (names->text && names->text[location->function_id])
		return;
	names->failed = !names->text || !SKID_VEC_PUSH(&names->wanted, location->function_id);
	if (!names->failed)
		names->text[location->function_id] = location->function;
}

struct round {
	struct skid_names *names;
	enum skid_name_style style;
};

/* Leaves NULL for a name when out of memory. */
static void demangle_some(void *context, size_t job, unsigned worker)
{
	const struct round *round = context;
	struct skid_names *names = round->names;
	SKID_AUTO(skid_buf) struct skid_buf plain = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf safe = { 0 };
	for (size_t i = job * NAMES_A_JOB; i < SKID_MIN((job + 1) * NAMES_A_JOB, names->wanted.count); i++) {
		uint32_t id = names->wanted.items[i];
		plain.size = safe.size = 0;
		skid_demangle(&plain, names->profile->strings.by_id.items[id].text, round->style);
		skid_buf_name(&safe, skid_buf_string(&plain));
		const char *text = skid_buf_string(&safe);
		names->text[id] = plain.failed || safe.failed ? NULL : skid_arena_strdup(&names->arenas[worker], text);
	}
}

static bool demangle_wanted(struct skid_names *names, enum skid_name_style style)
{
	size_t jobs = (names->wanted.count + NAMES_A_JOB - 1) / NAMES_A_JOB;
	skid_parallel_for(names->threads, jobs, demangle_some, &(struct round){ names, style });
	SKID_VEC_EACH(id, &names->wanted) {
		if (!names->text[*id])
			return false;
	}
	return true;
}

/* Drops from the wanted list each function whose name is now its own. */
static bool keep_collisions(struct skid_names *names)
{
	SKID_AUTO(skid_intern) struct skid_intern seen = { 0 };
	SKID_AUTO(skid_heap) uint32_t *text_ids = calloc(names->wanted.count + 1, sizeof(*text_ids));
	SKID_AUTO(skid_heap) uint32_t *users = calloc(names->wanted.count + 1, sizeof(*users));
	if (!text_ids || !users)
		return false;
	for (size_t i = 0; i < names->wanted.count; i++) {
		const char *text = names->text[names->wanted.items[i]];
		text_ids[i] = skid_intern_add(&seen, text, strlen(text));
		if (text_ids[i] == SKID_NO_ID)
			return false;
		users[text_ids[i]]++;
	}
	size_t kept = 0;
	for (size_t i = 0; i < names->wanted.count; i++) {
		if (users[text_ids[i]] > 1)
			names->wanted.items[kept++] = names->wanted.items[i];
	}
	names->wanted.count = kept;
	return true;
}

struct skid_error *skid_names_resolve(struct skid_names *names)
{
	static const enum skid_name_style longer_styles[] = { SKID_NAME_PERF, SKID_NAME_FULL };
	names->arenas = calloc(names->threads, sizeof(*names->arenas));
	bool done = !names->failed && names->arenas && demangle_wanted(names, names->style);
	for (size_t i = 0; names->style == SKID_NAME_SHORT && i < SKID_COUNT(longer_styles); i++)
		done = done && keep_collisions(names) && demangle_wanted(names, longer_styles[i]);
	return done ? NULL : skid_error_nomem();
}

void skid_names_label(const struct skid_names *names, const struct skid_location *location, struct skid_buf *out)
{
	if (location->function) {
		skid_buf_puts(out, skid_names_get(names, location));
	} else if (location->size) {
		skid_buf_name(out, location->binary_name);
		skid_buf_puts(out, "+0x");
		skid_buf_hex(out, location->start, 0, '0');
	} else if (*location->binary_name == '[') {
		skid_buf_name(out, location->binary_name);
	} else {
		skid_buf_putc(out, '[');
		skid_buf_name(out, location->binary_name);
		skid_buf_putc(out, ']');
	}
}

void skid_names_cleanup(struct skid_names *names)
{
	free(SKID_TAKE(names->text));
	SKID_VEC_FREE(&names->wanted);
	for (unsigned i = 0; names->arenas && i < names->threads; i++)
		skid_arena_cleanup(&names->arenas[i]);
	free(SKID_TAKE(names->arenas));
}

void skid_print_name(struct skid_buf *out, const char *linkage_name, enum skid_name_style style)
{
	SKID_AUTO(skid_buf) struct skid_buf plain = { 0 };
	if (*linkage_name == '_')
		skid_demangle(&plain, linkage_name, style);
	skid_buf_name(out, plain.size ? skid_buf_string(&plain) : linkage_name);
}
