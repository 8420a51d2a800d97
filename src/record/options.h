/* options.h: what a user may ask of a recording. Zero-initialise for the defaults. */
#pragma once

#include "capture/target.h"
#include "perfdata/writer.h"
#include "record/sink.h"

enum skid_call_graph {
	SKID_CALL_GRAPH_DEFAULT, /* CFI when sampling by frequency, and none for events that can fire in bursts. */
	SKID_CALL_GRAPH_NONE,
	SKID_CALL_GRAPH_CFI,
	SKID_CALL_GRAPH_FRAME_POINTERS,
	SKID_CALL_GRAPH_LBR,
};

struct skid_stack_choice {
	enum skid_call_graph method;
	uint32_t size; /* The bytes to copy for CFI, or the most frames for frame pointers. */
};

enum {
	SKID_DEFAULT_FREQUENCY = 999,
	SKID_STEPPED_FREQUENCY = 79, /* A thread waits for up to 600 us while it is followed for branch records. */
	SKID_LARGEST_STACK_COPY = 65528,
	SKID_MAX_WINDOWS = 64
};

/** When to sample, in milliseconds from the start: from edge 0 to edge 1, from 2 to 3, and so on. */
struct skid_windows {
	uint32_t edges_ms[2 * SKID_MAX_WINDOWS];
	size_t edge_count; /* With none, always. An odd count leaves the last window open. */
};

/** An amount of recording: a time, a size, or neither. */
struct skid_extent {
	uint64_t ms, bytes;
};

struct skid_record_options {
	struct skid_target target;
	struct skid_writer_options output;
	struct skid_sink sink; /* If set, it gets the records, and there is no file. */
	uint64_t frequency; /* UINT64_MAX for the highest allowed. */
	uint64_t period;
	uint64_t ring_size; /* For one CPU's samples, in bytes; a power of two. */
	struct skid_stack_choice stacks;
	bool keep_stacks;
	bool may_run_go; /* Then the kernel follows frame pointers too, which lead from one stack to another. */
	bool tag_instructions; /* --insn */
	uint64_t branch_types; /* PERF_SAMPLE_BRANCH_ bits, from -b or -j. 0 for no branch records. */
	struct skid_windows windows;
	bool wall;
	bool switch_output; /* The files form a series. */
	struct skid_extent switch_extent; /* With neither, the next file starts only on request. */
	uint64_t switch_max_files;
	bool overwrite;
	struct skid_extent overwrite_extent;
	bool has_clock;
	int32_t clock;
	uint64_t sample_type, flags, side_band_flags; /* Bits to add to the attrs. */
	char *const *command_line; /* For the header. Ends with NULL; may be NULL. */
};

/** Parses perf's forms: "dwarf[,BYTES]", "fp[,FRAMES]", "lbr" and "none". */
SKID_MUST_USE struct skid_error *skid_stack_choice_parse(const char *text, struct skid_stack_choice *out);

/** Parses "MS" or "FROM-TO,FROM-TO...". */
SKID_MUST_USE struct skid_error *skid_windows_parse(const char *text, struct skid_windows *out);

/** Parses a time with ms, s, m, h or d, or a size with B, K, M or G. */
SKID_MUST_USE struct skid_error *skid_extent_parse(const char *text, struct skid_extent *out);

/** Parses a clock's name or number. */
SKID_MUST_USE struct skid_error *skid_clock_parse(const char *text, int32_t *out);

/** Parses a count of pages, or a size with B, K, M or G, and rounds it up to a power of two. */
SKID_MUST_USE struct skid_error *skid_ring_size_parse(const char *text, uint64_t *out);
