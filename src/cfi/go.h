/* go.h: unwind rules from the tables of the Go runtime, on x86-64. Safe from any thread. */
#pragma once

#include "cfi/row.h"
#include "elf/binary.h"
#include "elf/go_table.h"

/** False if @vaddr is not in Go code. */
bool skid_go_function_of(struct skid_binary *binary, uint64_t vaddr, struct skid_go_function *out);

/** Whether nothing called @function, or nothing that it works for. */
bool skid_go_is_root(const struct skid_go_function *function);

/** False where @function may have moved to another stack, so that its caller is not on this one. */
bool skid_go_row(const struct skid_go_function *function, uint64_t vaddr, struct skid_cfi_row *out);
