/* script.h: a recording as text or JSON, one sample after another. */
#pragma once

#include "profile/input.h"
#include "render/script_fields.h"

enum skid_inline_mode {
	SKID_INLINE_DEFAULT, /* In stack copies and in skid's own recordings: perf shows none in its callchains. */
	SKID_INLINE_ALWAYS,
	SKID_INLINE_NEVER,
};

/** Zero-initialise, then set max_stack. */
struct skid_script_options {
	struct skid_field_choice fields;
	uint64_t max_stack;
	const char *stop_functions; /* A list, as for --symbols: stacks end at these. */
	const char *switch_on, *switch_off; /* Names of events, between which samples are shown. */
	bool show_on_off;
	enum skid_inline_mode inlines;
	bool json, dump, hide_stacks, raw_names, full_source_path, nanoseconds, relative_time, delta_time, latency;
	bool show_tasks, show_mmaps, show_switches, show_namespaces, show_cgroups, show_lost, show_rounds, show_bpf,
		show_text_pokes;
};

/** Runs @input and writes to standard output's descriptor, @fd. */
SKID_MUST_USE struct skid_error *skid_script_write(const struct skid_script_options *options, struct skid_input *input,
						   int fd, struct skid_notes *notes);
