/* table.h: finds the FDE for an address in one section. Immutable once built. */
#pragma once

#include "base/vec.h"
#include "cfi/entry.h"

struct skid_fde_position {
	uint64_t start, offset;
};

/** Zero-initialise, and set `section`. */
struct skid_fde_table {
	struct skid_frame_section section;
	size_t count;
	const skid_u32 *linker_index; /* Pairs of start and FDE address, both relative to index_vaddr. */
	uint64_t index_vaddr;
	SKID_VEC(struct skid_fde_position) own_index;
};

/** The address of .eh_frame that a .eh_frame_hdr gives, or 0. The table takes over its index, if it has one. */
uint64_t skid_fde_table_adopt(struct skid_fde_table *table, const struct skid_elf_region *eh_frame_hdr);
/** Builds an index by reading the whole section. Out of memory leaves it partial. */
void skid_fde_table_scan(struct skid_fde_table *table);
void skid_fde_table_cleanup(struct skid_fde_table *table);

/** The last FDE that starts at or before @vaddr; it may end before it too. */
bool skid_fde_table_floor(const struct skid_fde_table *table, uint64_t vaddr, struct skid_fde *out);
