/* analysis.h: the steps that every view of a recording starts with. */
#pragma once

#include "analyse/table.h"

struct skid_analysis_options {
	struct skid_columns_options columns; /* Children are dropped for a recording with no stacks. */
	struct skid_describer_options describer;
	struct skid_sections_options sections;
	struct skid_selection_options filter; /* What it drops may still count toward 100%. */
	size_t max_frames;
	unsigned detail;
	bool with_moments;
	bool only_columns; /* Places matter only to the keys and to stacks, so code need not be named without those. */
	enum skid_name_style name_style;
};

/** Zero-initialise. */
struct skid_analysis {
	struct skid_describer *describer;
	struct skid_columns columns;
	struct skid_profile *profile;
	struct skid_sections sections;
	struct skid_names names;
	bool has_stacks;
	struct skid_error *damage; /* Of a corrupt file, to be taken and reported after what precedes it is shown. */
};

SKID_MUST_USE struct skid_error *skid_analysis_run(struct skid_analysis *analysis, struct skid_input *input,
						   const struct skid_analysis_options *options,
						   struct skid_notes *notes);
void skid_analysis_cleanup(struct skid_analysis *analysis);

/** A table by the analysis's columns, ready for skid_ranking_build(). */
struct skid_ranking skid_analysis_table(const struct skid_analysis *analysis, struct skid_ranking_options options);
