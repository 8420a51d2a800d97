/* entry.h: the entries (CIEs and FDEs) of .eh_frame and .debug_frame, in 64-bit or 32-bit little-endian files. */
#pragma once

#include "base/cursor.h"
#include "elf/elf.h"

struct skid_frame_section {
	struct skid_elf_region region;
	bool is_debug_frame;
	uint8_t address_size;
};

/** An FDE, with what it takes from its CIE. */
struct skid_fde {
	uint64_t start, end;
	uint64_t code_alignment, return_address_reg;
	int64_t data_alignment;
	bool is_signal_frame;
	struct skid_cursor initial_instructions, instructions;
};

/**
 * Reads the entry at @offset. True for a sound FDE. Either way, sets *@next (which may be NULL) to the offset of the
 * following entry, or to the size of the section if there is none.
 */
bool skid_fde_read(const struct skid_frame_section *section, uint64_t offset, struct skid_fde *out, uint64_t *next);

/** Reads a DW_EH_PE-encoded pointer from a cursor inside @region. */
uint64_t skid_eh_pointer(struct skid_cursor *cursor, uint8_t encoding, const struct skid_elf_region *region,
			 uint8_t address_size);
