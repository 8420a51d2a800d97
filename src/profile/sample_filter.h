/* sample_filter.h: a sample filter on an existing recording, where comm, dso and sym are terms too. */
#pragma once

#include "profile/pipeline.h"
#include "symbol/symbolizer.h"

struct skid_sample_filter;

/** Refuses a term that no event of the recording carries. @header and @symbolizer must outlive the filter. */
SKID_MUST_USE struct skid_error *skid_sample_filter_new(const char *text, const struct skid_header *header,
							struct skid_symbolizer *symbolizer, unsigned threads,
							struct skid_sample_filter **out);
void skid_sample_filter_free(struct skid_sample_filter *filter);

/** @worker is the pipeline's. */
bool skid_sample_filter_keeps(struct skid_sample_filter *filter, unsigned worker, const struct skid_hit *hit);

/** After the run. */
void skid_sample_filter_notes(const struct skid_sample_filter *filter, struct skid_notes *notes);
