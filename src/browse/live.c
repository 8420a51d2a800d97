/*
 * The recorder hands over what a file would hold. At each refresh that goes through a pipeline of its own into a small
 * profile, which is blended with the faded one before it.
 */
#include "browse/live.h"

#include <math.h>

#include "base/clock.h"
#include "profile/blend.h"

enum {
	MAX_WAITING_BYTES = 8 << 20,
	MAX_NODES = 1 << 19, /* Above this, old samples fade sooner. */
	CPUS_PER_THREAD = 16,
};

struct skid_live {
	struct skid_input input; /* It comes first, so that it leads here. */
	struct skid_live_options options;
	struct skid_recorder *recorder;
	struct skid_pipeline *pipeline;
	struct skid_consumer forwarder;
	const struct skid_consumer *collector;
	struct skid_buf waiting;
	struct skid_profile *fresh, *shown;
	struct skid_sections sections;
	struct skid_notes notes;
	uint64_t refreshed_ns;
	double phase;
};

struct skid_live *skid_live_new(const struct skid_live_options *options)
{
	struct skid_live *live = calloc(1, sizeof(*live));
	if (live)
		live->options = *options;
	return live;
}

void skid_live_free(struct skid_live *live)
{
	if (!live)
		return;
	skid_pipeline_free(live->pipeline);
	skid_buf_cleanup(&live->waiting);
	skid_profile_free(live->fresh);
	skid_profile_free(live->shown);
	skid_sections_cleanup(&live->sections);
	skid_notes_cleanup(&live->notes);
	free(live);
}

static struct skid_error *forward(void *context, unsigned worker, const struct skid_hit *hit, struct skid_buf *out)
{
	const struct skid_consumer *collector = ((struct skid_live *)context)->collector;
	return collector->sample(collector->context, worker, hit, out);
}

/* The records are in order already, and two rounds release them all. */
static struct skid_error *run_waiting(struct skid_input *input, const struct skid_consumer *consumer)
{
	struct skid_live *live = (struct skid_live *)input;
	const struct skid_record round = { .type = SKID_RECORD_FINISHED_ROUND, .size = sizeof(round) };
	skid_buf_add(&live->waiting, &round, sizeof(round));
	skid_buf_add(&live->waiting, &round, sizeof(round));
	live->collector = consumer;
	struct skid_error *err = skid_pipeline_feed_copy(live->pipeline, &live->waiting);
	live->waiting.size = 0;
	return err ? err : skid_pipeline_sync(live->pipeline);
}

/* Turns the waiting records into more of the fresh profile. */
static struct skid_error *absorb(struct skid_live *live)
{
	struct skid_input *input = &live->input;
	SKID_AUTO(skid_selection) struct skid_selection *filter = NULL;
	SKID_TRY(skid_selection_new(&live->options.filter, input->header, input->symbolizer, input->threads, &filter));
	struct skid_collect_options options = skid_browsed_profile(input->header, live->options.max_frames,
								   live->options.detail | SKID_DETAIL_SAMPLED_OFFSET);
	options.filter = filter;
	SKID_AUTO(skid_profile) struct skid_profile *latest = NULL;
	SKID_TRY(skid_profile_collect(input, &options, &latest));
	SKID_AUTO(skid_profile) struct skid_profile *earlier = SKID_TAKE(live->fresh);
	if (earlier)
		return skid_profile_blend((struct skid_blend_part[]){ { latest, .kept = 1 }, { earlier, .kept = 1 } },
					  2, &live->fresh);
	live->fresh = SKID_TAKE(latest);
	return NULL;
}

static struct skid_error *add_records(void *context, const void *records, size_t size)
{
	struct skid_live *live = context;
	skid_buf_add(&live->waiting, records, size);
	return live->waiting.size > MAX_WAITING_BYTES ? absorb(live) : NULL;
}

struct skid_sink skid_live_sink(struct skid_live *live)
{
	return (struct skid_sink){ add_records, live };
}

struct skid_error *skid_live_follow(struct skid_live *live, struct skid_recorder *recorder)
{
	live->recorder = recorder;
	live->input = (struct skid_input){ .header = skid_recorder_header(recorder),
					   .binaries = skid_recorder_binaries(recorder),
					   .symbolizer = skid_recorder_symbolizer(recorder),
					   .threads = (skid_cpus_available() + CPUS_PER_THREAD - 1) / CPUS_PER_THREAD,
					   .run_live = run_waiting };
	live->forwarder = (struct skid_consumer){ live, .sample = forward };
	SKID_TRY(skid_pipeline_new(live->input.header, live->input.binaries, &live->forwarder, live->input.threads,
				   &live->pipeline));
	skid_pipeline_interpret(live->pipeline);
	return NULL;
}

/* Names are copies, so only annotations need the binaries. */
static void let_go_of_binaries(struct skid_profile *profile)
{
	for (size_t i = 0; profile && i < profile->locations.count; i++)
		profile->locations.items[i].binary = NULL;
}

static struct skid_error *renew(struct skid_live *live)
{
	SKID_TRY(skid_recorder_catch_up(live->recorder, true));
	SKID_TRY(absorb(live));
	let_go_of_binaries(live->fresh);
	let_go_of_binaries(live->shown);
	skid_pipeline_free(SKID_TAKE(live->pipeline));
	SKID_TRY(skid_recorder_renew(live->recorder));
	return skid_live_follow(live, live->recorder);
}

static struct skid_error *fade_and_add(struct skid_live *live, double kept)
{
	static const double golden_ratio = 0.6180339887498949;
	if (live->shown && live->shown->node_count > MAX_NODES)
		kept = fmin(kept, (double)MAX_NODES / live->shown->node_count);
	live->phase = fmod(live->phase + golden_ratio, 1);
	const struct skid_blend_part parts[] = { { live->fresh, .kept = 1 }, { live->shown, kept, live->phase } };
	struct skid_profile *blended;
	SKID_TRY(skid_profile_blend(parts, SKID_COUNT(parts), &blended));
	skid_profile_free(live->shown);
	live->shown = blended;
	skid_sections_cleanup(&live->sections);
	live->sections = (struct skid_sections){ 0 };
	return skid_sections_build(
		&live->sections, &live->input, live->shown,
		&(struct skid_sections_options){ SKID_GROUP_NONE, .relative = live->options.relative });
}

struct skid_error *skid_live_refresh(struct skid_live *live, enum skid_refresh how, struct skid_subject *subject)
{
	uint64_t now = skid_clock_ns(CLOCK_MONOTONIC);
	double seconds = (double)(now - live->refreshed_ns) / 1e9;
	if (how != SKID_REFRESH_LAST && skid_recorder_is_cluttered(live->recorder))
		SKID_TRY(renew(live));
	SKID_TRY(skid_recorder_catch_up(live->recorder, how == SKID_REFRESH_LAST));
	SKID_TRY(absorb(live));
	if (how != SKID_REFRESH_SKIP) {
		bool keeps = how != SKID_REFRESH_FORGET && live->options.half_life_s > 0;
		SKID_TRY(fade_and_add(live, keeps ? exp2(-seconds / live->options.half_life_s) : 0));
		live->refreshed_ns = now;
		skid_notes_cleanup(&live->notes);
		skid_account_notes(skid_recorder_account(live->recorder), &live->notes);
		skid_symbolizer_notes(live->input.symbolizer, &live->notes);
	}
	skid_profile_free(SKID_TAKE(live->fresh));
	*subject = (struct skid_subject){
		&live->input, live->shown,    &live->sections,		skid_recorder_account(live->recorder),
		&live->notes, subject->title, .status = subject->status
	};
	return NULL;
}
