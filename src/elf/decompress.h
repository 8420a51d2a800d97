/* decompress.h: the packings found inside ELF files. Results come from malloc(), and are empty on any failure. */
#pragma once

#include "base/base.h"

/** @method is an ELFCOMPRESS_ value, and @size what the section claims to hold. */
struct skid_bytes skid_decompress_section(uint32_t method, struct skid_bytes packed, uint64_t size);

struct skid_bytes skid_decompress_xz(struct skid_bytes packed);
