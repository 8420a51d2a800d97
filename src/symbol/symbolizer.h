/*
 * symbolizer.h: names for offsets in binaries. A name that might be wrong is not given.
 * Safe from any thread. Results live as long as the symbolizer and its binaries.
 */
#pragma once

#include "elf/binary.h"
#include "perfdata/header.h"

/** One function. Equal functions have equal addresses. */
struct skid_symbol {
	uint64_t start, end; /* Offsets in the binary. */
	const char *linkage_name; /* NULL for code that has bounds but no name. */
	bool is_whole; /* Every offset from start to end is known to give this symbol. */
};

/** One level of inlining. */
struct skid_source_frame {
	const char *linkage_name; /* Or the plain name; NULL if unknown. */
	const char *file; /* NULL if unknown. */
	uint32_t line;
};

enum {
	SKID_MAX_INLINE_DEPTH = 256
};

enum skid_name_style {
	SKID_NAME_RAW,
	SKID_NAME_PERF, /* Demangled as perf does by default: template arguments, no parameters. */
	SKID_NAME_FULL, /* With parameters. */
	SKID_NAME_SHORT, /* For people: neither. */
};

struct skid_symbolizer;

struct skid_symbolizer_options {
	const char *kallsyms, *vmlinux; /* Files that the user named, or NULL. */
};

/** @header and @binaries must outlive the symbolizer. Loads nothing yet. */
SKID_MUST_USE struct skid_error *skid_symbolizer_new(const struct skid_header *header, struct skid_binaries *binaries,
						     const struct skid_symbolizer_options *options,
						     struct skid_symbolizer **out);
void skid_symbolizer_free(struct skid_symbolizer *symbolizer);

/** Starts reading /proc/kallsyms on another thread, if the samples will need it and no cache holds it. */
void skid_symbolizer_prefetch(struct skid_symbolizer *symbolizer);

/** Whether a lookup in the kernel would now wait for that thread, so that other work is better done first. */
bool skid_symbolizer_kernel_is_busy(struct skid_symbolizer *symbolizer);

/** Takes up names that a stream has brought since. Call it on the thread that fills the header. */
void skid_symbolizer_refresh(struct skid_symbolizer *symbolizer);

/** While recording: takes up the code that runtimes have made since. No other thread may be looking for names. */
void skid_symbolizer_reload_jit(struct skid_symbolizer *symbolizer);

/** The function that covers @offset, or NULL. Loads the binary's symbols on first use, and no DWARF. */
const struct skid_symbol *skid_symbolizer_function(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
						   uint64_t offset);

/** The same, for a walk through sorted offsets. @previous is the last answer in @binary, or NULL. */
static inline const struct skid_symbol *skid_symbolizer_next_function(struct skid_symbolizer *symbolizer,
								      struct skid_binary *binary, uint64_t offset,
								      const struct skid_symbol *previous)
{
	bool is_alike = previous && previous->is_whole && offset >= previous->start && offset < previous->end;
	return is_alike ? previous : skid_symbolizer_function(symbolizer, binary, offset);
}

struct skid_variable {
	const char *linkage_name; /* NULL if none is known. */
	uint64_t offset; /* From its start. */
};

/**
 * The variable at @offset, seen through a mapping of the file's offsets from @first up to @end.
 * For .bss, @offset may lie beyond both the mapping and the file.
 */
struct skid_variable skid_symbolizer_variable(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
					      uint64_t first, uint64_t end, uint64_t offset);

/**
 * The source positions of @offset, innermost first: each inlined function, then the real one. Gives their number,
 * 0 with no debug information. Parses only the compilation unit that it needs, once.
 */
size_t skid_symbolizer_source(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t offset,
			      struct skid_source_frame out[SKID_MAX_INLINE_DEPTH]);
/** The same, for a walk through code: at least *@alike bytes from @offset on have these positions. */
size_t skid_symbolizer_source_span(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t offset,
				   struct skid_source_frame out[SKID_MAX_INLINE_DEPTH], uint64_t *alike);

/** Machine code, from the build that ran. */
struct skid_image_code {
	const struct skid_elf *elf; /* NULL if that build is not at hand. */
	struct skid_elf_region region; /* From the offset that was asked for. Empty if the file does not hold it. */
};

struct skid_image_code skid_symbolizer_code(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
					    uint64_t offset);

/** Copies code of the kernel or a module from memory, if that build is running and this user may read it. */
bool skid_symbolizer_running_code(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t offset,
				  void *out, size_t size, uint16_t *elf_machine);

/** Whether @binary is the kernel or a module, and neither its file nor its memory is at hand. Reads no names. */
bool skid_symbolizer_lacks_kernel_code(struct skid_symbolizer *symbolizer, struct skid_binary *binary);

/** False if skid_symbolizer_source() gives nothing for any offset in @binary. */
bool skid_symbolizer_has_source(struct skid_symbolizer *symbolizer, struct skid_binary *binary);

/** Says, for binaries in which a lookup failed, why, and what would name them. */
void skid_symbolizer_notes(struct skid_symbolizer *symbolizer, struct skid_notes *notes);

/** Appends a C++ or Rust name in @style, and any other name as it is. The result is not escaped. */
void skid_demangle(struct skid_buf *out, const char *linkage_name, enum skid_name_style style);

struct skid_arena;
struct skid_map;

/** Likewise, kept in @arena and found again in @known by its address. Out of memory, it gives @linkage_name. */
const char *skid_demangle_once(struct skid_map *known, struct skid_arena *arena, const char *linkage_name,
			       enum skid_name_style style);
