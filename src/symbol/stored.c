#include "symbol/stored.h"

#include <inttypes.h>
#include <zstd.h>

#include "elf/build_id.h"
#include "symbol/stored_columns.h"

enum {
	MAX_PLAIN_SIZE = 256 << 20,
	MAX_RATIO = 200, /* Real names reach about 20. */
	SMALL_PART = 1 << 20, /* May have any ratio. */
	THOROUGH_LEVEL = 19,
	QUICK_LEVEL = 9,
	LARGEST_THOROUGH = 64 << 10, /* Takes some 10 ms. */
	SMALLEST_BLOCK = 128, /* A shorter column does not pay for tables of its own. */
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

/* Version 1, from here to read_version_1(). */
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
	return true;
}

static bool read_version_1(struct skid_stored *stored, struct skid_cursor *in)
{
	REPEAT(in)
	{
		if (!SKID_VEC_PUSH(&stored->strings, skid_cursor_string(in)))
			return false;
	}
	REPEAT(in)
	{
		if (!SKID_VEC_PUSH(&stored->binaries, (struct skid_stored_binary){ .key = skid_cursor_string(in) }))
			return false;
		struct skid_stored_binary *binary = &stored->binaries.items[stored->binaries.count - 1];
		binary->reason = skid_stored_reason(skid_cursor_uleb(in));
		if (!read_functions(stored, in, binary) || !read_places(stored, in, binary) ||
		    !read_jit_code(stored, in, binary))
			return false;
	}
	return !in->failed;
}

static bool read_version_2(struct skid_stored *stored, struct skid_cursor *in)
{
	struct skid_cursor columns[SKID_NAME_COLUMNS];
	for (size_t i = 0; i < SKID_NAME_COLUMNS; i++)
		columns[i] = skid_cursor_split(in, skid_cursor_uleb(in));
	return !in->failed && skid_columns_read(stored, columns);
}

static bool index_binaries(struct skid_stored *stored)
{
	SKID_VEC_EACH(binary, &stored->binaries) {
		if (skid_intern_add(&stored->keys, binary->key, strlen(binary->key)) != binary - stored->binaries.items)
			return false;
		struct skid_symbol *functions = binary->functions.items;
		for (size_t i = 0; i < binary->functions.count; i++)
			functions[i].is_whole =
				i + 1 == binary->functions.count || functions[i].end <= functions[i + 1].start;
		skid_jit_seal(&binary->jit);
	}
	return true;
}

static bool read_part(struct skid_bytes part, struct skid_stored *stored)
{
	struct skid_cursor in = skid_cursor_over(part.data, part.size);
	uint64_t version = skid_cursor_uleb(&in), packed_size = skid_cursor_uleb(&in);
	const uint8_t *packed = skid_cursor_take(&in, packed_size);
	uint64_t size = packed ? ZSTD_getFrameContentSize(packed, packed_size) : UINT64_MAX;
	if (!version || version > SKID_NAMES_VERSION || size > MAX_PLAIN_SIZE ||
	    size > SMALL_PART + packed_size * MAX_RATIO || !skid_buf_reserve(&stored->plain, size) ||
	    ZSTD_decompress(stored->plain.data, size, packed, packed_size) != size)
		return false;
	in = skid_cursor_over(stored->plain.data, size);
	return (version == 1 ? read_version_1 : read_version_2)(stored, &in) && index_binaries(stored);
}

void skid_stored_put_number(struct skid_buf *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		skid_buf_putc(out, (char)(value | 0x80));
	skid_buf_putc(out, (char)value);
}

/* A flush ends a block, so that each of the columns, which end at @ends, gets its own entropy tables. */
static bool compress(const struct skid_buf *plain, const size_t ends[SKID_NAME_COLUMNS], bool thorough,
		     ZSTD_outBuffer *out)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();
	bool done = context && !ZSTD_isError(ZSTD_CCtx_setPledgedSrcSize(context, plain->size)) &&
		    !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel,
							 thorough ? THOROUGH_LEVEL : QUICK_LEVEL));
	ZSTD_inBuffer in = { .src = plain->data };
	for (size_t i = 0; done && i < SKID_NAME_COLUMNS; i++) {
		bool is_last = i + 1 == SKID_NAME_COLUMNS;
		in.size = ends[i];
		if (is_last || in.size - in.pos >= SMALLEST_BLOCK)
			done = !ZSTD_compressStream2(context, out, &in, is_last ? ZSTD_e_end : ZSTD_e_flush);
	}
	ZSTD_freeCCtx(context);
	return done;
}

void skid_stored_encode(struct skid_stored *stored, bool prefers_small, struct skid_buf *part)
{
	struct skid_buf columns[SKID_NAME_COLUMNS] = { 0 };
	size_t ends[SKID_NAME_COLUMNS];
	SKID_AUTO(skid_buf) struct skid_buf plain = { .failed = !skid_columns_write(stored, columns) };
	for (size_t i = 0; i < SKID_NAME_COLUMNS; i++) {
		skid_stored_put_number(&plain, columns[i].size);
		skid_buf_add(&plain, columns[i].data, columns[i].size);
		plain.failed |= columns[i].failed;
		ends[i] = plain.size;
		skid_buf_cleanup(&columns[i]);
	}
	size_t room = ZSTD_compressBound(plain.size) + (size_t)SKID_NAME_COLUMNS * SMALLEST_BLOCK;
	SKID_AUTO(skid_heap) void *packed = plain.failed ? NULL : malloc(room);
	ZSTD_outBuffer out = { .dst = packed, .size = room };
	part->failed |= !packed || !compress(&plain, ends, prefers_small && plain.size <= LARGEST_THOROUGH, &out);
	skid_stored_put_number(part, SKID_NAMES_VERSION);
	skid_stored_put_number(part, out.pos);
	skid_buf_add(part, packed, out.pos);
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
