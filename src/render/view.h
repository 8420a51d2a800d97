/* view.h: what pictures and exports of stacks share: where they go, and how they describe the recording. */
#pragma once

#include "analyse/stacks.h"

/** Set the first four fields and zero the rest. */
struct skid_view_output {
	int fd;
	const char *name; /* For errors. */
	struct skid_notes *notes; /* All that could mislead. A writer may show them, and add its own. */
	const char *const *tags; /* "key=value", up to a NULL, for formats that have labels. May be NULL. */

	struct skid_buf text;
};

/** Writes the text if there is much of it or, with @all, whatever there is. */
SKID_MUST_USE struct skid_error *skid_view_flush(struct skid_view_output *out, bool all);

/* Each of these labels @stacks as it needs, and writes them. */
SKID_MUST_USE struct skid_error *skid_folded_write(struct skid_stacks *stacks, struct skid_view_output *out);
SKID_MUST_USE struct skid_error *skid_pprof_write(struct skid_stacks *stacks, struct skid_view_output *out);
SKID_MUST_USE struct skid_error *skid_firefox_write(struct skid_stacks *stacks, struct skid_view_output *out);
SKID_MUST_USE struct skid_error *skid_speedscope_write(struct skid_stacks *stacks, struct skid_view_output *out);
SKID_MUST_USE struct skid_error *skid_flame_svg_write(struct skid_stacks *stacks, struct skid_view_output *out);
SKID_MUST_USE struct skid_error *skid_flame_page_write(struct skid_stacks *stacks, struct skid_view_output *out);

/** Appends the command that was recorded, without its folder, or else the heaviest one's name. Safe for a terminal. */
void skid_view_title(struct skid_buf *out, const struct skid_side *side);

/** Appends a period in three digits: "1.25 s" or "340 ms" if it is time, else "12.5M" or the like. */
void skid_view_amount(struct skid_buf *out, double period, bool is_time);

/** Appends a name that is safe for a terminal as a JSON string. */
void skid_view_json_string(struct skid_buf *out, const char *text);

/** When the sample at @time was taken, in nanoseconds since 1970; 0 if that is unknown. */
uint64_t skid_view_time_of_day(const struct skid_header *header, uint64_t time);
