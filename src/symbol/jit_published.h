/* jit_published.h: the machine code and unwind tables that a runtime puts in its jitdump. */
#pragma once

#include "symbol/symbolizer.h"

/** As skid_binary_published_code(). While recording, follows the dump as it grows. Safe from any thread. */
struct skid_published_code skid_jit_published_code(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
						   uint64_t address, uint64_t time);
