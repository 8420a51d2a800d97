/* debug_file.h: finding files by build id. Each result has the id that was asked for, and the caller owns it. */
#pragma once

#include "elf/elf.h"

/** The ELF file at a path, or NULL. */
struct skid_elf *skid_elf_open_build(const struct skid_build_id *id, const char *format, ...) SKID_PRINTF(2);

/** From the system's build-id folder under @root, or NULL. */
struct skid_elf *skid_debug_file_by_build_id(const struct skid_build_id *id, const char *root);

/** Appends the path at which perf's build-id cache would keep @leaf, such as "elf" or "kallsyms". */
bool skid_perf_cache_path(const struct skid_build_id *id, const char *leaf, struct skid_buf *out);
struct skid_elf *skid_elf_from_perf_cache(const struct skid_build_id *id, const char *leaf);
