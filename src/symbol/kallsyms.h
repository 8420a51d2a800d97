/* kallsyms.h: the kernel's list of its symbols, and a compact index of one part of it. */
#pragma once

#include "base/buf.h"
#include "symbol/table.h"

/**
 * An index in the making. Zero-initialise, and set the first three fields. Addresses are kept relative to the base, so
 * that an index holds for every boot of one build and reveals no layout.
 */
struct skid_kallsyms_indexer {
	const char *module; /* Such as "[ext4]", or "" for the kernel proper. */
	uint64_t base, length; /* Symbols outside them are left out. */
	SKID_VEC(uint64_t) entries;
	struct skid_buf names;
	bool is_unsorted;
};

/** Takes whole lines. */
void skid_kallsyms_add(struct skid_kallsyms_indexer *indexer, struct skid_bytes text);

/** Releases the indexer and replaces @index. False if there were no symbols. */
bool skid_kallsyms_finish(struct skid_kallsyms_indexer *indexer, struct skid_buf *index);

/** The address of a symbol of the kernel proper; 0 if it is absent or hidden. */
uint64_t skid_kallsyms_address(struct skid_bytes text, const char *name);

/** The lowest address that @module has; 0 if none. */
uint64_t skid_kallsyms_module_start(struct skid_bytes text, const char *module);

/** @index is untrusted. Among aliases this gives the last, as perf does. */
bool skid_kallsyms_find(struct skid_bytes index, uint64_t relative, struct skid_table_match *out);
bool skid_kallsyms_named(struct skid_bytes index, const char *name, uint64_t *relative);
