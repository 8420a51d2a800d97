/* data_types.h: the type of what an instruction reads or writes, from DWARF. libdw is loaded for it. One thread. */
#pragma once

#include "base/buf.h"
#include "elf/binary.h"

enum {
	SKID_NO_REGISTER = UINT16_MAX,
	SKID_MAX_TRAIL = 8
};

/** An address that one instruction computes. */
struct skid_trail_step {
	uint64_t vaddr; /* Of the instruction. */
	uint16_t base; /* A DWARF register; with SKID_NO_REGISTER, the displacement is a link-time address. */
	int64_t displacement;
	bool is_indexed; /* An amount that is not known is added. */
	bool loads; /* The base of the step before is what lay at this address, rather than the address. */
};

/** The access of an instruction, then the instruction that set its base, and so on. */
struct skid_trail {
	struct skid_trail_step steps[SKID_MAX_TRAIL];
	size_t count;
};

struct skid_data_types;

SKID_MUST_USE struct skid_error *skid_data_types_new(struct skid_data_types **out);
void skid_data_types_free(struct skid_data_types *types);

/** Zero-initialise. */
struct skid_data_type {
	struct skid_buf name;
	struct skid_buf field; /* Such as "outer.inner"; empty if the type has no members. */
	uint64_t offset;
};

/** Appends to @out what @trail leads to. @image is the code of @binary. False if the DWARF does not say. */
bool skid_data_types_find(struct skid_data_types *types, struct skid_binary *binary, const struct skid_elf *image,
			  const struct skid_trail *trail, struct skid_data_type *out);
