/* stack_options.h: what flame, export and diff share: choosing an event, reading its stacks, and the output file. */
#pragma once

#include "cli/input_options.h"
#include "render/view.h"

struct cli_stacks {
	struct cli_input input;
	const char *event, *output; /* The latter is NULL or "-" for standard output. */
	bool inline_frames;
	unsigned max_frames;
};

/** A way to write stacks, with what it needs of a recording. */
struct cli_stack_format {
	const char *name;
	struct skid_error *(*write)(struct skid_stacks *stacks, struct skid_view_output *out);
	enum skid_name_style name_style;
	unsigned detail;
	bool with_moments, by_thread;
};

extern const struct cli_option cli_stack_options[]; /* --inline, --max-stack */

/** Reads @input into the analysis of @side, and chooses its section. */
SKID_MUST_USE struct skid_error *cli_stacks_read(const struct cli_stacks *settings,
						 const struct cli_stack_format *format, struct skid_input *input,
						 struct skid_side *side, struct skid_notes *notes);

/** Opens @path, or standard output, unless that would destroy one of @inputs, which end with a NULL. */
SKID_MUST_USE struct skid_error *cli_output_open(struct skid_view_output *out, const char *path,
						 const char *const *inputs);
/** For an output whose fd starts as -1. */
void cli_output_cleanup(struct skid_view_output *out);

/** Tells the user, unless @path is "-". */
void cli_say_written(const char *what, const char *path);

/** Reads @input and writes it in @format. Damage to the file is reported after what precedes it is written. */
SKID_MUST_USE struct skid_error *cli_stacks_convert(const struct cli_stacks *settings,
						    const struct cli_stack_format *format, const char *const *tags,
						    struct skid_input *input, struct skid_notes *notes);
