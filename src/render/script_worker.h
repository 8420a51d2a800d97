/* script_worker.h: what the parts of the script renderer share. Each thread has one worker. */
#pragma once

#include "arch/arch.h"
#include "decode/fate.h"
#include "decode/instruction.h"
#include "decode/tracepoints.h"
#include "profile/spans.h"
#include "profile/stack.h"
#include "render/script.h"
#include "symbol/source_files.h"

/** How to print one event's samples. */
struct skid_script_plan {
	uint64_t fields;
	bool has_lines, stacks;
	const struct skid_trace_format *format;
	struct skid_fate_decoder fates;
	struct skid_buf label; /* The event's column. Empty until the plan is made. */
};

enum {
	SKID_KEPT_THREAD_COLUMNS = 64
};

/** The text of comm, pid, tid and cpu, with all that it depends on. */
struct skid_thread_columns {
	uint64_t key[3];
	size_t size;
	char text[48];
};

struct skid_script_worker {
	const struct skid_script_options *options;
	struct skid_input *input;
	const struct skid_arch *arch;
	const struct skid_intern *stop_functions;
	bool inlines_in_callchains;
	struct skid_resolver *resolver;
	struct skid_spans *spans[2]; /* Without and with source positions; made on first use. */
	struct skid_disassembler *disassembler;
	SKID_VEC(struct skid_script_plan) plans; /* By event index. */
	const struct skid_script_plan *plan; /* For the hit at hand. */

	/* Finished text. It is all dropped when it outgrows the budget. */
	struct skid_map places, names;
	struct skid_arena arena;
	size_t budget;
	struct skid_buf scratch;
	struct skid_thread_columns thread_columns[SKID_KEPT_THREAD_COLUMNS];

	/* These need a serial run. */
	uint64_t base_time;
	size_t data_source_width; /* The widest so far, as in perf. */
	struct skid_source_files source_files;
	struct skid_map last_source_lines; /* By thread. */
};

/* Ways to print a place. They share a word with its fields. */
#define SKID_PLACE_IN_STACK (1ULL << SKID_F_COUNT) /* Whole lines, rather than columns. */
#define SKID_PLACE_INLINES (2ULL << SKID_F_COUNT)
#define SKID_PLACE_AT_CALL (4ULL << SKID_F_COUNT) /* A return address is shown one byte early. */
#define SKID_PLACE_FIELDS (SKID_F(IP) | SKID_F(SYM) | SKID_F(SYMOFF) | SKID_F(DSO) | SKID_F(DSOFF) | SKID_F(SRCLINE))

/**
 * Appends one frame with the fields and ways in @how. As JSON: a comma before each member, or each stack entry.
 * True if it is in a function that ends stacks.
 */
bool skid_script_place(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_frame *frame,
		       uint64_t how);
/** Appends the hit's stack in the same way. */
void skid_script_stack(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit);
void skid_script_forget_places(struct skid_script_worker *worker);
/** For an address that may be in either space. */
struct skid_frame skid_script_locate(struct skid_script_worker *worker, const struct skid_hit *hit, uint64_t address);

/** The columns up to the time, which other records share with samples. */
void skid_script_text_head(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit);
void skid_script_text(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit);
/** One field alone, with its padding. */
void skid_script_column(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit,
			enum skid_script_field field);
/** The time as --reltime and --deltatime want it. Call it once a line. */
uint64_t skid_script_time(struct skid_script_worker *worker, const struct skid_hit *hit);

/** Columns of skid_script_text(). */
void skid_script_branches(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit);
void skid_script_instruction_length(struct skid_script_worker *worker, struct skid_buf *out,
				    const struct skid_hit *hit);
void skid_script_instruction_bytes(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit);
void skid_script_disassembly(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit);

/** The object's opening brace and its members up to the time. */
void skid_script_json_head(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit);
void skid_script_json(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit);
/** Makes a JSON string of what follows @start, which must be safe for a terminal. */
void skid_script_quote(struct skid_buf *out, size_t start);
void skid_script_quote_name(struct skid_buf *out, const char *name);

/** Appends the sample's line of source, unless it is the thread's last one or cannot be read. */
void skid_script_source_code(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit);
void skid_script_forget_sources(struct skid_script_worker *worker);

/** "PERF_RECORD_COMM: sh:1/1" and the like, for any record but a sample. */
void skid_script_record(struct skid_buf *out, const struct skid_record *record);
/** A record's bytes and fields, for -D. */
void skid_script_dump(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit);
/** One row of a hex dump: @width bytes from @offset, as numbers and then as characters. */
void skid_script_hex_row(struct skid_buf *out, struct skid_bytes bytes, size_t offset, size_t width);
const char *skid_script_register_name(const struct skid_script_worker *worker, uint64_t mask);
