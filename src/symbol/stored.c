#include "symbol/stored.h"

#include <inttypes.h>
#include <zstd.h>

#include "elf/build_id.h"

enum {
	MAX_PLAIN_SIZE = 256 << 20,
	MAX_RATIO = 200, /* Real names reach about 20. */
	SMALL_PART = 1 << 20, /* May have any ratio. */
};

void skid_stored_key(const struct skid_binary *binary, struct skid_buf *out)
{
	/* A reader may learn a build id from the header that the mmap record lacked, so the inode takes precedence. */
	const struct skid_binary_identity *identity = &binary->identity;
	bool by_build_id = identity->kind == SKID_BINARY_FILE && !identity->inode;
	skid_buf_printf(out, "%x %" PRIx32 " %" PRIx64 " %" PRIx32 " %" PRIx32 " %" PRIx64 " %" PRIx64 " %s %s",
			identity->kind, identity->pid, identity->start, identity->major, identity->minor,
			identity->inode, identity->inode_generation,
			by_build_id ? skid_build_id_text(&identity->build_id).hex : "", identity->path);
}

static const char *read_string(const struct skid_stored *stored, struct skid_cursor *in)
{
	uint64_t number = skid_cursor_uleb(in);
	if (number > stored->strings.count)
		skid_cursor_fail(in);
	return number && !in->failed ? stored->strings.items[number - 1] : NULL;
}

#define REPEAT(in) for (uint64_t left = skid_cursor_uleb(in); left && !(in)->failed; left--)

static bool read_functions(const struct skid_stored *stored, struct skid_cursor *in, struct skid_stored_binary *binary)
{
	struct skid_symbol symbol = { 0 };
	REPEAT(in)
	{
		symbol.start += skid_cursor_uleb(in);
		symbol.end = symbol.start + skid_cursor_uleb(in);
		symbol.linkage_name = read_string(stored, in);
		symbol.is_whole = true;
		if (binary->functions.count) {
			struct skid_symbol *previous = &binary->functions.items[binary->functions.count - 1];
			previous->is_whole = previous->end <= symbol.start;
		}
		if (!SKID_VEC_PUSH(&binary->functions, symbol))
			return false;
	}
	return true;
}

static bool read_frames(const struct skid_stored *stored, struct skid_cursor *in, struct skid_stored_binary *binary)
{
	REPEAT(in)
	{
		struct skid_source_frame frame = { .linkage_name = read_string(stored, in) };
		frame.file = read_string(stored, in);
		frame.line = (uint32_t)skid_cursor_uleb(in);
		if (!SKID_VEC_PUSH(&binary->frames, frame))
			return false;
	}
	return true;
}

static bool read_places(const struct skid_stored *stored, struct skid_cursor *in, struct skid_stored_binary *binary)
{
	struct skid_stored_place place = { 0 };
	REPEAT(in)
	{
		place.offset += skid_cursor_uleb(in);
		place.first_frame = (uint32_t)binary->frames.count;
		bool read = read_frames(stored, in, binary);
		place.frame_count = (uint32_t)binary->frames.count - place.first_frame;
		if (!read || place.frame_count > SKID_MAX_INLINE_DEPTH || !SKID_VEC_PUSH(&binary->places, place))
			return false;
	}
	return true;
}

static bool read_jit_code(const struct skid_stored *stored, struct skid_cursor *in, struct skid_stored_binary *binary)
{
	struct skid_jit_code code = { 0 };
	REPEAT(in)
	{
		code.start += skid_cursor_uleb(in);
		code.end = code.start + skid_cursor_uleb(in);
		code.name = read_string(stored, in);
		code.sequence = skid_cursor_uleb(in);
		code.earliest = skid_cursor_uleb(in);
		code.latest = code.earliest + skid_cursor_uleb(in);
		if (!code.name || !SKID_VEC_PUSH(&binary->jit.codes, code))
			return false;
	}
	skid_jit_seal(&binary->jit);
	return true;
}

static bool read_binaries(struct skid_stored *stored, struct skid_cursor *in)
{
	REPEAT(in)
	{
		const char *key = skid_cursor_string(in);
		uint64_t reason = skid_cursor_uleb(in);
		if (skid_intern_add(&stored->keys, key, strlen(key)) != stored->binaries.count ||
		    !SKID_VEC_PUSH(&stored->binaries, (struct skid_stored_binary){ 0 }))
			return false;
		struct skid_stored_binary *binary = &stored->binaries.items[stored->binaries.count - 1];
		binary->reason = reason < SKID_UNNAMED_REASON_COUNT ? (enum skid_unnamed_reason)reason : SKID_NAMED;
		if (!read_functions(stored, in, binary) || !read_places(stored, in, binary) ||
		    !read_jit_code(stored, in, binary))
			return false;
	}
	return !in->failed;
}

static bool read_part(struct skid_bytes part, struct skid_stored *stored)
{
	struct skid_cursor in = skid_cursor_over(part.data, part.size);
	if (skid_cursor_uleb(&in) != SKID_NAMES_VERSION)
		return false;
	uint64_t packed_size = skid_cursor_uleb(&in);
	const uint8_t *packed = skid_cursor_take(&in, packed_size);
	uint64_t size = packed ? ZSTD_getFrameContentSize(packed, packed_size) : UINT64_MAX;
	if (size > MAX_PLAIN_SIZE || size > SMALL_PART + packed_size * MAX_RATIO ||
	    !skid_buf_reserve(&stored->plain, size) ||
	    ZSTD_decompress(stored->plain.data, size, packed, packed_size) != size)
		return false;
	in = skid_cursor_over(stored->plain.data, size);
	REPEAT(&in)
	{
		if (!SKID_VEC_PUSH(&stored->strings, skid_cursor_string(&in)))
			return false;
	}
	return read_binaries(stored, &in);
}

void skid_stored_decode(struct skid_bytes part, struct skid_stored *out)
{
	out->is_damaged = !read_part(part, out);
}

void skid_stored_cleanup(struct skid_stored *stored)
{
	SKID_VEC_EACH(binary, &stored->binaries) {
		SKID_VEC_FREE(&binary->functions);
		SKID_VEC_FREE(&binary->places);
		SKID_VEC_FREE(&binary->frames);
		skid_jit_table_cleanup(&binary->jit);
	}
	SKID_VEC_FREE(&stored->binaries);
	SKID_VEC_FREE(&stored->strings);
	skid_intern_cleanup(&stored->keys);
	skid_buf_cleanup(&stored->plain);
}

const struct skid_stored_binary *skid_stored_binary(const struct skid_stored *stored, const struct skid_binary *binary)
{
	SKID_AUTO(skid_buf) struct skid_buf key = { 0 };
	skid_stored_key(binary, &key);
	uint32_t index =
		stored->is_damaged || key.failed ? SKID_NO_ID : skid_intern_find(&stored->keys, key.data, key.size);
	return index == SKID_NO_ID ? NULL : &stored->binaries.items[index];
}

const struct skid_symbol *skid_stored_function(const struct skid_stored_binary *binary, uint64_t offset)
{
	size_t after = SKID_VEC_COUNT_UP_TO(&binary->functions, offset);
	for (size_t back = 1; back <= SKID_MIN(after, SKID_MAX_NESTED_SYMBOLS); back++) {
		if (offset < binary->functions.items[after - back].end)
			return &binary->functions.items[after - back];
	}
	return NULL;
}

const struct skid_stored_place *skid_stored_place(const struct skid_stored_binary *binary, uint64_t offset)
{
	size_t after = SKID_VEC_COUNT_UP_TO(&binary->places, offset);
	return after && binary->places.items[after - 1].offset == offset ? &binary->places.items[after - 1] : NULL;
}
