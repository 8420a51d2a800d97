/* go_table.h: the list of functions that a Go binary, from 1.18 on, holds for its own runtime. Stripping leaves it. */
#pragma once

#include "elf/elf.h"

/** Borrows from the file, and is as untrusted. */
struct skid_go_table {
	size_t count;
	uint64_t text_start;
	struct skid_cursor names, values, functions;
	bool has_start_lines;
};

struct skid_go_function {
	uint64_t start, end; /* Link-time addresses. */
	const char *name;
	bool is_outermost;
	bool switches_stack;
	struct skid_cursor frame_sizes;
};

bool skid_go_table_open(const struct skid_elf *elf, struct skid_go_table *out);

/* Each gives false if there is none, or if it is damaged. */
bool skid_go_function_at(const struct skid_go_table *table, size_t index, struct skid_go_function *out);
bool skid_go_function_covering(const struct skid_go_table *table, uint64_t vaddr, struct skid_go_function *out);

/** How far @function has moved the stack pointer by @vaddr. For x86 only. */
bool skid_go_frame_size(const struct skid_go_function *function, uint64_t vaddr, int32_t *out);
