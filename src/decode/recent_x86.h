/* recent_x86.h: single x86-64 instructions that Capstone 4 lacks or misprints, from objdump. One thread at a time. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "decode/instruction.h"

/** Whether @code starts with an AVX-512 instruction. */
bool skid_x86_is_evex(struct skid_bytes code);

/** Zero-initialise. */
struct skid_recent_x86 {
	struct skid_map known; /* By their first bytes. */
	struct skid_arena arena;
	bool lacks_objdump;
};

/** The first instruction of @code, which lives as long as @recent and @code. Its `bytes` are empty if it is unknown. */
struct skid_instruction skid_recent_x86_read(struct skid_recent_x86 *recent, struct skid_bytes code);
void skid_recent_x86_cleanup(struct skid_recent_x86 *recent);
