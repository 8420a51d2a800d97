/*
 * dwarf.h: source positions from DWARF 2 to 5. The content is untrusted. Safe from any thread.
 * A unit is indexed when an address first falls in it, and a function's inlining is read when one falls in that.
 */
#pragma once

#include "symbol/symbolizer.h"

struct skid_dwarf;

/** @elf must outlive the result; supplementary and split files are sought under @root. NULL if it has no DWARF. */
struct skid_dwarf *skid_dwarf_new(const struct skid_elf *elf, const char *root);
void skid_dwarf_free(struct skid_dwarf *dwarf);

/** As skid_symbolizer_source_span(), for a link-time address. It sets *@alike only if it knows. */
size_t skid_dwarf_source(struct skid_dwarf *dwarf, uint64_t vaddr, struct skid_source_frame out[SKID_MAX_INLINE_DEPTH],
			 uint64_t *alike);
