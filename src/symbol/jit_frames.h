/* jit_frames.h: the unwind rules that a runtime puts in its jitdump. */
#pragma once

#include "cfi/row.h"
#include "symbol/symbolizer.h"

/** The rules for the code that @address held at @time. While recording, follows the dump as it grows. Any thread. */
bool skid_jit_row(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t address, uint64_t time,
		  struct skid_cfi_row *out);
