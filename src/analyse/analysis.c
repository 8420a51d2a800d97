#include "analyse/analysis.h"

#include "profile/sites.h"

static struct skid_error *check_branches(const struct skid_header *header, enum skid_view view)
{
	bool has_branches = false, has_blocks = false, takes_branches = false;
	SKID_VEC_EACH(event, &header->events) {
		const struct skid_attr *attr = &(*event)->attr;
		takes_branches |= attr->type == PERF_TYPE_SOFTWARE ? attr->config <= PERF_COUNT_SW_TASK_CLOCK
								   : attr->type != PERF_TYPE_TRACEPOINT;
		has_branches |= (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) != 0;
		has_blocks |= skid_attr_has_blocks(attr);
	}
	if (!has_branches)
		return skid_error_hint(skid_error_new("the recording has no branch records"), "record with -b%s",
				       takes_branches ? ""
						      : " and no -e; tracepoints and software events such as "
							"page-faults get them only from LBR, with BPF");
	struct skid_account account;
	if (view == SKID_VIEW_BRANCH_HISTORY && skid_account_load(header, &account) && account.bursts)
		return skid_error_hint(
			skid_error_new("stepped branch records follow their samples, so they give no history"),
			"use -b or --branch-rates, or record with -g for the callers");
	if (view == SKID_VIEW_BLOCKS && !has_blocks)
		return skid_error_hint(skid_error_new("the recording has only some kinds of branches, so no blocks"),
				       "record with -b or -j any");
	return NULL;
}

static struct skid_error *explain_emptiness(enum skid_view view)
{
	if (view == SKID_VIEW_BRANCHES)
		return skid_error_new("no selected sample has a branch record");
	return skid_error_cause(
		skid_error_new("no selected block has a count of cycles"),
		"Intel's LBR from Skylake on and Arm's BRBE count them; AMD's hardware and stepping do not");
}

struct skid_error *skid_analysis_run(struct skid_analysis *analysis, struct skid_input *input,
				     const struct skid_analysis_options *options, struct skid_notes *notes)
{
	enum skid_view view = options->columns.view;
	SKID_TRY(view ? check_branches(input->header, view) : NULL);
	SKID_VEC_EACH(event, &input->header->events)
		analysis->has_stacks |= view == SKID_VIEW_BRANCH_HISTORY || skid_event_has_stacks(*event);
	analysis->has_stacks &= options->max_frames && !skid_view_has_pairs(view);
	struct skid_columns_options columns = options->columns;
	columns.children &= analysis->has_stacks;
	struct skid_collect_options collect = { view, .max_frames = options->max_frames, .detail = options->detail };
	if (!analysis->has_stacks)
		collect.detail &= ~SKID_DETAIL_INLINE;

	SKID_TRY(skid_describer_new(input, &options->describer, &analysis->describer));
	SKID_TRY(skid_columns_parse(&analysis->columns, &columns, analysis->describer));
	SKID_TRY(skid_describer_prepare(analysis->describer, analysis->columns.keys, analysis->columns.key_count,
					&collect));
	for (size_t i = 0; i < SKID_WEIGHT_PARTS; i++) {
		const struct skid_key *const *summed = &analysis->columns.summed[i];
		SKID_TRY(*summed ? skid_describer_prepare(analysis->describer, summed, 1, &collect) : NULL);
	}
	collect.without_places = options->only_columns && !analysis->has_stacks && !view;
	for (size_t i = 0; i < analysis->columns.key_count; i++)
		collect.without_places &= !analysis->columns.keys[i]->of_place;
	collect.by_latency = columns.memory;
	collect.with_moments = options->with_moments;
	SKID_AUTO(skid_selection) struct skid_selection *filter = NULL;
	SKID_TRY(skid_selection_new(&options->filter, input->header, input->symbolizer, input->threads, &filter));
	collect.filter = filter;
	analysis->damage = skid_profile_collect(input, &collect, &analysis->profile);
	if (!analysis->profile)
		return SKID_TAKE(analysis->damage);
	if (filter)
		skid_selection_notes(filter, notes);
	skid_tracepoints_notes(analysis->describer->tracepoints, notes);
	bool is_empty = !analysis->damage && skid_input_note_if_empty(input, notes);
	if (!is_empty && skid_view_has_pairs(view) && !analysis->profile->locations.count)
		skid_notes_add(notes, explain_emptiness(view));
	analysis->names = (struct skid_names){ analysis->profile, options->name_style, .threads = input->threads };
	SKID_TRY(skid_sections_build(&analysis->sections, input, analysis->profile, &options->sections));
	SKID_VEC_EACH(section, &analysis->sections.list)
		section->has_stacks |= view == SKID_VIEW_BRANCH_HISTORY;
	return NULL;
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
