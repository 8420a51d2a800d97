/* state.h: the insides of a symbolizer, for this module alone. */
#pragma once

#include "elf/once.h"
#include "symbol/jit.h"
#include "symbol/kernel.h"
#include "symbol/stored.h"

struct skid_symbolizer {
	const struct skid_header *header;
	struct skid_binaries *binaries;
	struct skid_symbolizer_options options;
	struct skid_kernel_source kernel;
	struct skid_jit_watch jit;
	atomic_bool has_stored;
	struct skid_buf packed_names; /* They are decoded on first use. */
	struct skid_once decoding;
	struct skid_stored stored;
};

/** What has been loaded for one binary. */
struct skid_symbols {
	struct skid_table table;
	struct skid_once sealing; /* Until then the table lacks the exported symbols, and cannot be searched. */
	struct skid_elf *embedded; /* MiniDebugInfo, which the table borrows from. */
	bool is_stripped; /* The table holds only exported symbols. */
	uint64_t plt_start, plt_end;
	const struct skid_elf_section_header *data, *bss; /* Either may be NULL. */
	struct skid_kernel_part kernel;
	struct skid_jit_table jit;
	enum skid_jit_fault jit_fault;
	atomic_bool missed; /* Some address got no name. */
	atomic_bool was_ambiguous;

	pthread_mutex_t lock; /* Guards the rest. */
	struct skid_map by_start; /* The symbols handed out. */
	struct skid_arena arena;
};

/** What the recording holds for @binary, or NULL. */
const struct skid_stored_binary *skid_symbolizer_stored(struct skid_symbolizer *symbolizer, struct skid_binary *binary);

/** The code in an anonymous binary, from the recording or else from the runtime's files. May be NULL. */
const struct skid_jit_table *skid_symbolizer_jit(struct skid_symbolizer *symbolizer, struct skid_binary *binary);

/** False if its DWARF would take seconds just to decompress. */
bool skid_symbolizer_has_quick_source(struct skid_symbolizer *symbolizer, struct skid_binary *binary);
