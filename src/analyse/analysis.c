#include "analyse/analysis.h"

struct skid_error *skid_analysis_run(struct skid_analysis *analysis, struct skid_input *input,
				     const struct skid_analysis_options *options, struct skid_notes *notes)
{
	SKID_VEC_EACH(event, &input->header->events) {
		analysis->has_stacks |= options->max_frames && skid_event_has_stacks(*event);
		if ((*event)->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
			skid_notes_add(notes,
				       skid_error_hint(skid_error_new("this shows samples, not their branch records"),
						       "'skid script -F brstack' lists the branches"));
	}
	struct skid_columns_options columns = options->columns;
	columns.children &= analysis->has_stacks;
	struct skid_collect_options collect = { .max_frames = options->max_frames, .detail = options->detail };
	if (!analysis->has_stacks)
		collect.detail &= ~SKID_DETAIL_INLINE;

	SKID_TRY(skid_describer_new(input, &options->describer, &analysis->describer));
	SKID_TRY(skid_columns_parse(&analysis->columns, &columns, analysis->describer));
	SKID_TRY(skid_describer_prepare(analysis->describer, analysis->columns.keys, analysis->columns.key_count,
					&collect));
	SKID_AUTO(skid_selection) struct skid_selection *filter = NULL;
	SKID_TRY(skid_selection_new(&options->filter, input->header, input->symbolizer, input->threads, &filter));
	collect.filter = filter;
	analysis->damage = skid_profile_collect(input, &collect, &analysis->profile);
	if (!analysis->profile)
		return SKID_TAKE(analysis->damage);
	if (filter)
		skid_selection_notes(filter, notes);
	skid_tracepoints_notes(analysis->describer->tracepoints, notes);
	if (!analysis->damage && !input->counts.by_type[PERF_RECORD_SAMPLE])
		skid_notes_add(notes, skid_error_new("the recording has no samples"));
	analysis->names = (struct skid_names){ analysis->profile, options->name_style, .threads = input->threads };
	return skid_sections_build(&analysis->sections, input, analysis->profile, &options->sections);
}

void skid_analysis_cleanup(struct skid_analysis *analysis)
{
	skid_error_free(analysis->damage);
	skid_names_cleanup(&analysis->names);
	skid_sections_cleanup(&analysis->sections);
	skid_profile_free(analysis->profile);
	skid_columns_cleanup(&analysis->columns);
	skid_describer_free(analysis->describer);
}

struct skid_ranking skid_analysis_table(const struct skid_analysis *analysis, struct skid_ranking_options options)
{
	options.children &= analysis->has_stacks;
	options.link_nodes &= analysis->has_stacks;
	return (struct skid_ranking){ analysis->profile, analysis->describer, &analysis->sections, &analysis->columns,
				      .options = options };
}
