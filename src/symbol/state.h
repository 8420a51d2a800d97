/* state.h: the insides of a symbolizer, for this module alone. */
#pragma once

#include "symbol/kernel.h"

struct skid_symbolizer {
	const struct skid_header *header;
	struct skid_binaries *binaries;
	struct skid_symbolizer_options options;
	struct skid_kernel_source kernel;
};

/** What has been loaded for one binary. */
struct skid_symbols {
	struct skid_table table;
	struct skid_elf *embedded; /* MiniDebugInfo, which the table borrows from. */
	bool is_stripped; /* The table holds only exported symbols. */
	uint64_t plt_start, plt_end;
	struct skid_kernel_part kernel;
	atomic_bool missed; /* Some address got no name. */

	pthread_mutex_t lock; /* Guards the rest. */
	struct skid_map by_start; /* The symbols handed out. */
	struct skid_arena arena;
};
