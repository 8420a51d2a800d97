/* decompress.h: the packings of ELF files and their sections. Results come from malloc(), and are empty on any failure.
 */
#pragma once

#include "base/base.h"

/** @method is an ELFCOMPRESS_ value, and @size what the section claims to hold. */
struct skid_bytes skid_decompress_section(uint32_t method, struct skid_bytes packed, uint64_t size);
/** Likewise. If it sets *@is_cached, the result is read-only, and is for skid_cache_unmap(). */
struct skid_bytes skid_decompress_through_cache(uint32_t method, struct skid_bytes packed, uint64_t size,
						bool *is_cached);

/* Whole files, of up to 512 MB. */
struct skid_bytes skid_decompress_xz(struct skid_bytes packed);
struct skid_bytes skid_decompress_zstd(struct skid_bytes packed);
struct skid_bytes skid_decompress_gzip(struct skid_bytes packed);
