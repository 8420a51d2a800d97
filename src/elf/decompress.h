/* decompress.h: the packings of ELF files and their sections. Results come from malloc(), and are empty on any failure.
 */
#pragma once

#include "base/base.h"

/** @method is an ELFCOMPRESS_ value, and @size what the section claims to hold. */
struct skid_bytes skid_decompress_section(uint32_t method, struct skid_bytes packed, uint64_t size);

/* Whole files, of up to 512 MB. */
struct skid_bytes skid_decompress_xz(struct skid_bytes packed);
struct skid_bytes skid_decompress_zstd(struct skid_bytes packed);
struct skid_bytes skid_decompress_gzip(struct skid_bytes packed);
