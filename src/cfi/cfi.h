/* cfi.h: the call frame information of one binary. Its content is untrusted. Safe from any thread. */
#pragma once

#include "cfi/row.h"
#include "elf/binary.h"

struct skid_cfi;

/** The tables of @binary, made on first use and freed with it. NULL if its ELF image cannot be had. */
const struct skid_cfi *skid_cfi_of(struct skid_binary *binary);

/** The bounds, as link-time addresses, of the function whose entry covers @vaddr. */
bool skid_cfi_function_bounds(const struct skid_cfi *cfi, uint64_t vaddr, uint64_t *start, uint64_t *end);

/** The rules at @vaddr, from Go's tables, .eh_frame or .debug_frame. False if there are none that make sense. */
bool skid_cfi_row(const struct skid_cfi *cfi, uint64_t vaddr, struct skid_cfi_row *out);

/** Whether .eh_frame says nothing of any address from @first to @last. */
bool skid_cfi_is_gap(const struct skid_cfi *cfi, uint64_t first, uint64_t last);

/** The rules at a runtime @address in JIT code, from the entries that came with it. */
bool skid_cfi_published_row(const struct skid_published_code *code, uint64_t address, struct skid_cfi_row *out);
