/* jit_table.h: the code that a runtime made, and when. One thread fills and seals a table; then any may search it. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "symbol/table.h"

/** What a jitdump says of some code, wherever that is moved to. */
struct skid_jit_load {
	struct skid_bytes name;
	struct skid_bytes bytes, frames; /* The code and its .eh_frame, if they were kept. */
};

struct skid_jit_code {
	uint64_t start, end;
	const char *name;
	uint64_t earliest, latest; /* When it appeared, on the samples' clock. 0 and UINT64_MAX if that is unknown. */
	uint64_t sequence; /* Its place in the order of adding. */
	uint64_t reach; /* The highest end so far in the sorted table. */
	const struct skid_jit_load *load; /* NULL unless it came from a jitdump. */
	bool is_overlapped;
};

/** Zero-initialise. */
struct skid_jit_table {
	SKID_VEC(struct skid_jit_code) codes;
	struct skid_arena arena;
	bool lacks_freed_code; /* It is a JVM's perf map alone. */
};

/** The size of a perf map at one time, and a time at which it was still smaller. */
struct skid_map_growth {
	uint64_t size, earliest, latest;
};

/** Copies @name. Code that does not fit in memory or in user space just stays unnamed. */
void skid_jit_add(struct skid_jit_table *table, struct skid_jit_code code, struct skid_bytes name);
void skid_jit_read_map(struct skid_jit_table *table, struct skid_bytes text, const struct skid_map_growth *growth,
		       size_t growth_count);

/** How far a jitdump has been read into one table. Zero-initialise, and set the first two fields. */
struct skid_dump_reader {
	bool is_monotonic; /* Whether the samples are on that clock. If not, the dump's times are of no use. */
	bool keeps_code;
	bool swap, is_dated;
	uint64_t offset, last_time;
	struct skid_bytes frames; /* For the next code. */
	struct skid_map loads; /* By index, for moves. */
};

/** @rest is the dump from the reader's offset on. A record that is cut short is left for the next call. */
void skid_jit_read_dump(struct skid_jit_table *table, struct skid_dump_reader *reader, struct skid_bytes rest);
void skid_dump_reader_cleanup(struct skid_dump_reader *reader);

void skid_jit_seal(struct skid_jit_table *table);
void skid_jit_table_cleanup(struct skid_jit_table *table);

/** Each piece of code that ever covered @address, in turn; start with a NULL @previous. */
const struct skid_jit_code *skid_jit_next(const struct skid_jit_table *table, uint64_t address,
					  const struct skid_jit_code *previous);

/** @address, with bits above SKID_JIT_ADDRESS_BITS that tell which of its tenants it held at @time. */
uint64_t skid_jit_offset_at(const struct skid_jit_table *table, uint64_t address, uint64_t time);

/** The code that was surely at @address at @time, or NULL. */
const struct skid_jit_code *skid_jit_code_at(const struct skid_jit_table *table, uint64_t address, uint64_t time);

/** False if nothing was there, or if one of several functions was; then *@is_ambiguous is set. */
bool skid_jit_find(const struct skid_jit_table *table, uint64_t offset, struct skid_table_match *out,
		   bool *is_ambiguous);
