#include "elf/decompress.h"

#include <elf.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/buf.h"

enum {
	METHOD_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older C libraries lack. */
	MAX_RATIO = 1032, /* The most that deflate can reach; real debug sections stay under 20. */
	MAX_XZ_SIZE = 512 << 20,
	XZ_STEP = 64 << 10,
	PAGE = 4096,
};

static bool inflate_exactly(struct skid_bytes packed, void *out, size_t size)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	bool done = decompressor && libdeflate_zlib_decompress(decompressor, packed.data, packed.size, out, size,
							       NULL) == LIBDEFLATE_SUCCESS;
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
			    ? inflate_exactly(packed, out, size)
			    : method == METHOD_ZSTD && ZSTD_decompress(out, size, packed.data, packed.size) == size;
	return done ? (struct skid_bytes){ SKID_TAKE(out), size } : (struct skid_bytes){ 0 };
}

struct skid_bytes skid_decompress_xz(struct skid_bytes packed)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_SIZE, 0);
	stream.next_in = packed.data;
	stream.avail_in = packed.size;
	while (status == LZMA_OK && out.size < MAX_XZ_SIZE &&
	       (stream.next_out = (uint8_t *)skid_buf_reserve(&out, XZ_STEP))) {
		stream.avail_out = XZ_STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		out.size += XZ_STEP - stream.avail_out;
	}
	lzma_end(&stream);
	if (status != LZMA_STREAM_END)
		return (struct skid_bytes){ 0 };
	return (struct skid_bytes){ (uint8_t *)SKID_TAKE(out.data), out.size };
}
