/* persist.h: the settings of the programs that fill a persistent entry. Freestanding; dual MIT/GPL in a program. */
#pragma once

#include "bpf/persist_layout.h"
#include "filter/evaluate.h"

enum {
	SKID_PERSIST_MAX_DYNAMIC = 15,
	SKID_PERSIST_MAX_NUMBERS = 8,
	SKID_PERSIST_MAX_PATTERNS = 8,
	SKID_PERSIST_MAX_PID = 4 << 20, /* The kernel's own limit. */
};

enum {
	SKID_PERSIST_KERNEL_STACK = 1,
	SKID_PERSIST_USER_STACK = 2,
};

enum skid_persist_place {
	SKID_PLACE_FIXED,
	SKID_PLACE_DYNAMIC, /* __data_loc */
	SKID_PLACE_RELATIVE, /* __rel_loc */
	SKID_PLACE_COMM,
};

/** A field whose data follows the fixed ones. A system call's is not shown to programs, and is read from `pointer`. */
struct skid_persist_dynamic {
	uint16_t offset;
	uint16_t pointer; /* The offset of the argument, or 0 to leave it empty. */
	uint8_t place;
};

/** What a program needs to know of one tracepoint. */
struct skid_persist_shape {
	uint64_t period, hits;
	uint16_t id, fixed_size;
	uint8_t dynamic_count, is_system_call;
	struct skid_persist_dynamic dynamic[SKID_PERSIST_MAX_DYNAMIC];
};

/** Loads a tracepoint's field into an input of the filter. */
struct skid_persist_number {
	uint64_t bias; /* Added, so that signed numbers compare as unsigned ones. */
	uint16_t offset;
	uint8_t size, is_signed, input;
};

/** A glob as an automaton, in which bit N of a state says that N characters of the pattern have matched. */
struct skid_persist_pattern {
	uint64_t advances[256], stays, done;
	uint16_t offset, size;
	uint8_t place, comparison;
};

/** Frozen before loading, so the verifier drops whatever an event does not use. */
struct skid_persist_setup {
	uint64_t secret;
	uint64_t cgroup; /* Only tasks below this one; 0 for all. */
	uint32_t pid_namespace; /* Its inode; 0 for the initial one. */
	uint32_t ring_mask, file_slots, page_size;
	uint32_t event; /* A tracepoint's index is its cookie instead. Inherited events would lose theirs. */
	uint8_t members_only, stacks, with_data, number_count, pattern_count;
	struct skid_filter_code filter;
	struct skid_persist_number numbers[SKID_PERSIST_MAX_NUMBERS];
	struct skid_persist_pattern patterns[SKID_PERSIST_MAX_PATTERNS];
};

/** A mapping that a program has looked up. */
struct skid_persist_known {
	struct skid_persist_mapping mapping;
	uint64_t hit; /* The latest whose record has it. */
	uint64_t offset; /* Of `frame` in the file. */
	uint32_t slot; /* In `files`. */
	uint8_t frame, wants_build_id;
};

/** What a program keeps for each CPU. */
struct skid_persist_scratch {
	uint64_t words[SKID_PERSIST_MAX_WORDS]; /* The record that is being made. */
	uint64_t hit, space; /* A serial number, and a hash of the address space that `known` is true of. */
	uint32_t known_count, wants_build_ids;
	struct skid_persist_known known[SKID_PERSIST_MAX_MAPPINGS];
	uint64_t node[32];
	uint64_t build_ids[SKID_PERSIST_MAX_FRAMES][4];
	uint64_t inputs[SKID_INPUT_COUNT];
	struct skid_filter_tally tally;
};
