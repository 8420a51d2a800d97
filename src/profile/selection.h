/* selection.h: which samples a command keeps, by thread, CPU, time and place. */
#pragma once

#include "profile/input.h"

struct skid_selection;

/**
 * Parses @options against the recording. *@out is NULL when they keep everything.
 * @header and @symbolizer must outlive the selection.
 */
SKID_MUST_USE struct skid_error *skid_selection_new(const struct skid_selection_options *options,
						    const struct skid_header *header,
						    struct skid_symbolizer *symbolizer, unsigned threads,
						    struct skid_selection **out);
void skid_selection_free(struct skid_selection *selection);
SKID_DEFINE_AUTO(skid_selection);

/** Whether to keep a sample. @worker is the pipeline's. */
bool skid_selection_keeps(struct skid_selection *selection, unsigned worker, const struct skid_hit *hit);

/** The same for any other record. Only its CPU and time count, and only if it carries them. */
bool skid_selection_keeps_side_band(const struct skid_selection *selection, const struct skid_hit *hit);

/** After the run: how many samples --filter dropped. */
uint64_t skid_selection_filtered(const struct skid_selection *selection);

/** After the run: if no sample was kept, says which option dropped the most. */
void skid_selection_notes(const struct skid_selection *selection, struct skid_notes *notes);

/** Whether it asks only about a sample's task and place. */
bool skid_selection_takes_placed(const struct skid_selection *selection);
/** If so, moves those of @task's @samples that it keeps to the front, and gives their number. */
size_t skid_selection_keep_placed(struct skid_selection *selection, unsigned index, const struct skid_task *task,
				  struct skid_placed_sample *samples, size_t count);
