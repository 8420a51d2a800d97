#include "decode/recent_x86.h"

#include "decode/objdump.h"

enum {
	EVEX = 0x62,
	KEY_BYTES = 16, /* More than any instruction has. */
	WINDOW = 4096, /* Such instructions come in company, and each run of objdump takes milliseconds. */
};

struct listing {
	struct skid_recent_x86 *recent;
	struct skid_bytes code;
	struct skid_instruction *last;
	size_t last_offset;
};

bool skid_x86_is_evex(struct skid_bytes code)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x67 }; /* Segments; address size. */
	size_t at = 0;
	while (at < SKID_MIN(code.size, (size_t)KEY_BYTES) && memchr(prefixes, code.data[at], sizeof(prefixes)))
		at++;
	return at < code.size && code.data[at] == EVEX;
}

static struct skid_map_entry *entry_of(struct skid_recent_x86 *recent, struct skid_bytes code, size_t offset)
{
	uint64_t key[2] = { 0 };
	memcpy(key, code.data + offset, SKID_MIN(code.size - offset, (size_t)KEY_BYTES));
	return skid_map_insert(&recent->known, key[0], key[1]);
}

/* An instruction has a size once the next one is seen. */
static bool add_line(void *context, uint64_t offset, char *text)
{
	struct listing *listing = context;
	if (listing->last && offset - listing->last_offset < KEY_BYTES && offset <= listing->code.size)
		listing->last->bytes.size = offset - listing->last_offset;
	listing->last = NULL;
	if (offset >= SKID_MIN(listing->code.size, (size_t)WINDOW) || strstr(text, "(bad)") || *text == '.')
		return true;
	struct skid_arena *arena = &listing->recent->arena;
	struct skid_map_entry *entry = entry_of(listing->recent, listing->code, offset);
	char *operands = skid_arena_strdup(arena, text), *mnemonic = strsep(&operands, " ");
	struct skid_instruction line = { .mnemonic = mnemonic, .operands = operands ?: "" };
	if (!entry || !mnemonic)
		return false;
	listing->last_offset = offset;
	return (listing->last = entry->pointer = skid_arena_copy(arena, &line, sizeof(line)));
}

static void list(struct skid_recent_x86 *recent, struct skid_bytes code)
{
	static const struct skid_objdump_target target = { "x86_64-linux-gnu", "i386:x86-64" };
	uint8_t padded[WINDOW + 2 * KEY_BYTES] = { 0 };
	memcpy(padded, code.data, SKID_MIN(code.size, sizeof(padded)));
	struct listing listing = { recent, .code = code };
	struct skid_objdump_job job = {
		.target = &target, .region.bytes = { padded, sizeof(padded) }, .context = &listing, .add = add_line
	};
	SKID_AUTO(skid_error) struct skid_error *err = skid_objdump_run(&job);
	recent->lacks_objdump = err;
}

struct skid_instruction skid_recent_x86_read(struct skid_recent_x86 *recent, struct skid_bytes code)
{
	static const struct skid_instruction unknown;
	struct skid_map_entry *entry = entry_of(recent, code, 0);
	if (entry && !entry->pointer && !recent->lacks_objdump) {
		entry->pointer = (void *)&unknown;
		list(recent, code);
		entry = entry_of(recent, code, 0);
	}
	struct skid_instruction found = entry && entry->pointer ? *(struct skid_instruction *)entry->pointer : unknown;
	found.bytes.data = code.data;
	return found;
}

void skid_recent_x86_cleanup(struct skid_recent_x86 *recent)
{
	skid_map_cleanup(&recent->known);
	skid_arena_cleanup(&recent->arena);
}
