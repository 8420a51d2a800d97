#include "elf/decompress.h"

#include <elf.h>
#include <endian.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/buf.h"
#include "base/hash.h"
#include "elf/cache.h"

enum {
	METHOD_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older C libraries lack. */
	MAX_RATIO = 1032, /* The most that deflate can reach; real debug sections stay under 20. */
	MAX_FILE_SIZE = 512 << 20,
	LEAST_TO_CACHE = 128 << 10,
	MOST_TO_CACHE = 16 << 20,
	STEP = 64 << 10,
	PAGE = 4096,
};

static bool inflate_exactly(__typeof__(libdeflate_zlib_decompress) *inflate, struct skid_bytes packed, void *out,
			    size_t size)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	bool done =
		decompressor && inflate(decompressor, packed.data, packed.size, out, size, NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(decompressor);
	return done;
}

struct skid_bytes skid_decompress_section(uint32_t method, struct skid_bytes packed, uint64_t size)
{
	SKID_AUTO(skid_heap) uint8_t *out = size && size / MAX_RATIO <= packed.size ? malloc(size) : NULL;
	if (!out)
		return (struct skid_bytes){ 0 };

	/* Taking a fault for each page would cost half as much again as the decompression. */
	size_t lead = -(uintptr_t)out % PAGE;
	if (size > lead + PAGE)
		madvise(out + lead, (size - lead) / PAGE * PAGE, MADV_POPULATE_WRITE);

	bool done = method == ELFCOMPRESS_ZLIB
			    ? inflate_exactly(libdeflate_zlib_decompress, packed, out, size)
			    : method == METHOD_ZSTD && ZSTD_decompress(out, size, packed.data, packed.size) == size;
	return done ? (struct skid_bytes){ SKID_TAKE(out), size } : (struct skid_bytes){ 0 };
}

struct skid_bytes skid_decompress_through_cache(uint32_t method, struct skid_bytes packed, uint64_t size,
						bool *is_cached)
{
	if (size < LEAST_TO_CACHE || size > MOST_TO_CACHE)
		return skid_decompress_section(method, packed, size);
	const uint64_t digest[] = { skid_hash_bytes(packed.data, packed.size), size << 32 | packed.size };
	struct skid_build_id key = { .size = sizeof(digest) };
	memcpy(key.bytes, digest, sizeof(digest));
	struct skid_bytes content = skid_cache_map("section", &key);
	*is_cached = content.data;
	if (*is_cached)
		return content;
	content = skid_decompress_section(method, packed, size);
	if (content.size)
		skid_cache_store("section", &key, content);
	return content;
}

struct skid_bytes skid_decompress_xz(struct skid_bytes packed)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_FILE_SIZE, 0);
	stream.next_in = packed.data;
	stream.avail_in = packed.size;
	while (status == LZMA_OK && out.size < MAX_FILE_SIZE &&
	       (stream.next_out = (uint8_t *)skid_buf_reserve(&out, STEP))) {
		stream.avail_out = STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		out.size += STEP - stream.avail_out;
	}
	lzma_end(&stream);
	if (status != LZMA_STREAM_END)
		return (struct skid_bytes){ 0 };
	return (struct skid_bytes){ (uint8_t *)SKID_TAKE(out.data), out.size };
}

struct skid_bytes skid_decompress_zstd(struct skid_bytes packed)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer in = { packed.data, packed.size, 0 };
	size_t status = 1;
	for (bool moved = context; moved && status && !ZSTD_isError(status) && out.size < MAX_FILE_SIZE;) {
		ZSTD_outBuffer room = { skid_buf_reserve(&out, STEP), STEP, 0 };
		if (room.dst)
			status = ZSTD_decompressStream(context, &room, &in);
		out.size += room.pos;
		moved = room.pos;
	}
	ZSTD_freeDCtx(context);
	return status ? (struct skid_bytes){ 0 } : (struct skid_bytes){ (uint8_t *)SKID_TAKE(out.data), out.size };
}

/* The file ends with the size of its content. */
struct skid_bytes skid_decompress_gzip(struct skid_bytes packed)
{
	size_t size = packed.size < 4 ? 0 : le32toh(*(const skid_u32 *)(packed.data + packed.size - 4));
	SKID_AUTO(skid_heap) uint8_t *out = size && size < MAX_FILE_SIZE ? malloc(size) : NULL;
	return out && inflate_exactly(libdeflate_gzip_decompress, packed, out, size)
		       ? (struct skid_bytes){ SKID_TAKE(out), size }
		       : (struct skid_bytes){ 0 };
}
