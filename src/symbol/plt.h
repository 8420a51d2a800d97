/* plt.h: what a stub of the procedure linkage table leads to. */
#pragma once

#include "elf/elf.h"

struct skid_plt_stub {
	uint64_t start, end;
	const char *section;
	const char *target; /* NULL for a table's header, and for an indirect function. */
	uint64_t resolver; /* For an indirect function, the address of its symbol; else 0. */
};

/** The link-time range that holds all stubs; empty if there are none. */
void skid_plt_bounds(const struct skid_elf *elf, uint64_t *start, uint64_t *end);

/** Decodes the stub at @vaddr, since linkers agree on neither the order nor the size of stubs. */
bool skid_plt_find(const struct skid_elf *elf, uint64_t vaddr, struct skid_plt_stub *out);
