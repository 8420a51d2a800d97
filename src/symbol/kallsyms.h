/* kallsyms.h: the kernel's list of its symbols, and a compact index of one part of it. */
#pragma once

#include "base/buf.h"
#include "symbol/table.h"

/**
 * Appends to @index the symbols of @module, such as "[ext4]", or with NULL those of the kernel proper.
 * Addresses are kept relative to @base, so that an index holds for every boot of one build and reveals no layout.
 * Symbols below @base or @length past it are left out. Gives their number.
 */
size_t skid_kallsyms_index(struct skid_bytes text, const char *module, uint64_t base, uint64_t length,
			   struct skid_buf *index);

/** The address of a symbol of the kernel proper; 0 if it is absent or hidden. */
uint64_t skid_kallsyms_address(struct skid_bytes text, const char *name);

/** The lowest address that @module has; 0 if none. */
uint64_t skid_kallsyms_module_start(struct skid_bytes text, const char *module);

/** @index is untrusted. Among aliases this gives the last, as perf does. */
bool skid_kallsyms_find(struct skid_bytes index, uint64_t relative, struct skid_table_match *out);
bool skid_kallsyms_named(struct skid_bytes index, const char *name, uint64_t *relative);
