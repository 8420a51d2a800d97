#include "profile/input.h"

#include <errno.h>
#include <inttypes.h>

#include "base/pages.h"
#include "base/workers.h"
#include "perfdata/account.h"
#include "profile/selection.h"
#include "profile/stitcher.h"

enum {
	/* One thread frames and orders the records. It cannot keep more workers than this busy, and each costs memory.
	 */
	USEFUL_THREADS = 32,
	SMALL_INPUT_BYTES = 1 << 20,
};

struct opened_input {
	struct skid_input public;
	struct skid_selection *selection;
	struct skid_pipeline *pipeline;
	const struct skid_consumer *consumer;
	struct skid_consumer selecting;
	size_t build_ids_seen;
	bool stitch_lbr;
	bool borrows_names;
	const _Atomic bool *stops;
	void (*progress)(uint64_t done, uint64_t total);
};

static struct opened_input *opened(struct skid_input *input)
{
	return (struct opened_input *)input;
}

/* A stream may bring build ids at any time. */
static struct skid_error *learn_build_ids(struct opened_input *input)
{
	const struct skid_header *header = input->public.header;
	if (input->public.symbolizer)
		skid_symbolizer_refresh(input->public.symbolizer);
	while (input->build_ids_seen < header->build_ids.count) {
		const struct skid_build_id_entry *entry = &header->build_ids.items[input->build_ids_seen++];
		SKID_TRY(skid_binaries_expect(input->public.binaries, entry->path, &entry->build_id));
	}
	return NULL;
}

/* When the recording began, since 1970, as nearly as the file tells. */
static uint64_t start_of(const struct skid_header *header)
{
	if (header->clock.wall_ns || !header->modified)
		return header->clock.wall_ns;
	return (header->modified + 1) * (uint64_t)1000000000 - (header->last_sample_time - header->first_sample_time);
}

static struct skid_error *open_names(struct skid_input *input, const struct skid_input_options *options)
{
	if (options->symfs && *options->symfs && access(options->symfs, X_OK))
		return skid_error_os(errno, "cannot look for binaries under '%s'", options->symfs);
	SKID_TRY(skid_binaries_new(&(struct skid_binaries_options){ .symfs = options->symfs,
								    .progress = options->progress,
								    .started_ns = start_of(input->header) },
				   &input->binaries));
	SKID_TRY(learn_build_ids(opened(input)));
	return skid_symbolizer_new(input->header, input->binaries, &options->symbols, &input->symbolizer);
}

struct skid_error *skid_input_open(const struct skid_input_options *options, struct skid_input **out)
{
	return skid_input_reopen(NULL, options, out);
}

struct skid_error *skid_input_reopen(const struct skid_input *first, const struct skid_input_options *options,
				     struct skid_input **out)
{
	struct opened_input *whole = calloc(1, sizeof(*whole));
	SKID_AUTO(skid_input) struct skid_input *input = whole ? &whole->public : NULL;
	if (!input)
		return skid_error_nomem();
	input->threads = options->threads ? SKID_MIN(options->threads, SKID_MAX_THREADS)
					  : SKID_MIN(skid_cpus_available(), USEFUL_THREADS);
	opened(input)->progress = options->progress;
	opened(input)->stops = options->stops;
	opened(input)->stitch_lbr = options->stitch_lbr;

	SKID_TRY(skid_reader_open(options->path, &input->reader));
	input->header = skid_reader_header(input->reader);
	if (options->selection.time && strchr(options->selection.time, '%'))
		SKID_TRY(skid_reader_find_sample_times(input->reader));
	if (first) {
		opened(input)->borrows_names = true;
		input->binaries = first->binaries;
		input->symbolizer = first->symbolizer;
	} else {
		SKID_TRY(open_names(input, options));
	}
	SKID_TRY(skid_selection_new(&options->selection, input->header, input->symbolizer, input->threads,
				    &opened(input)->selection));
	*out = SKID_TAKE(input);
	return NULL;
}

void skid_input_free(struct skid_input *input)
{
	if (!input)
		return;
	skid_pipeline_free(opened(input)->pipeline);
	skid_selection_free(opened(input)->selection);
	if (!opened(input)->borrows_names) {
		skid_symbolizer_free(input->symbolizer);
		skid_binaries_free(input->binaries);
	}
	skid_reader_free(input->reader);
	free(input);
}

static struct skid_error *select_sample(void *context, unsigned worker, const struct skid_hit *hit,
					struct skid_buf *out)
{
	const struct opened_input *input = context;
	if (!skid_selection_keeps(input->selection, worker, hit))
		return NULL;
	return input->consumer->sample(input->consumer->context, worker, hit, out);
}

static struct skid_error *select_placed(void *context, unsigned worker, const struct skid_hit *hit,
					struct skid_placed_sample *samples, size_t count)
{
	const struct opened_input *input = context;
	count = skid_selection_keep_placed(input->selection, worker, hit->task, samples, count);
	return count ? input->consumer->placed_samples(input->consumer->context, worker, hit, samples, count) : NULL;
}

static struct skid_error *select_other(void *context, unsigned worker, const struct skid_hit *hit, struct skid_buf *out)
{
	const struct opened_input *input = context;
	if (!input->consumer->verbatim && !skid_selection_keeps_side_band(input->selection, hit))
		return NULL;
	return input->consumer->other(input->consumer->context, worker, hit, out);
}

static struct skid_error *forward_output(void *context, struct skid_buf *out)
{
	const struct opened_input *input = context;
	return input->consumer->emit(input->consumer->context, out);
}

static const struct skid_consumer *behind_selection(struct opened_input *input, const struct skid_consumer *consumer)
{
	if (!input->selection)
		return consumer;
	input->consumer = consumer;
	input->selecting = (struct skid_consumer){
		.context = input,
		.ordered = consumer->ordered,
		.as_perf_script = consumer->as_perf_script,
		.sample = select_sample,
		.placed_samples = consumer->placed_samples && skid_selection_takes_placed(input->selection)
					  ? select_placed
					  : NULL,
		.other = consumer->other ? select_other : NULL,
		.emit = consumer->emit ? forward_output : NULL,
	};
	return &input->selecting;
}

static struct skid_error *feed_all(struct opened_input *input)
{
	for (bool is_small = true;;) {
		if (input->stops && *input->stops)
			return NULL;
		if (skid_reader_would_wait(input->public.reader))
			SKID_TRY(skid_pipeline_sync(input->pipeline));
		struct skid_block *block;
		SKID_TRY(skid_reader_next(input->public.reader, &block));
		if (!block)
			return NULL;
		struct skid_error *err = learn_build_ids(input);
		if (err) {
			skid_block_unref(block);
			return err;
		}
		SKID_TRY(skid_pipeline_feed(input->pipeline, block));
		uint64_t done, total;
		skid_reader_progress(input->public.reader, &done, &total);
		if (is_small && done > SMALL_INPUT_BYTES) {
			is_small = false;
			skid_heap_tune_thread();
		}
		if (input->progress && done < total)
			input->progress(done, total);
	}
}

struct skid_error *skid_input_run(struct skid_input *public, const struct skid_consumer *consumer)
{
	if (public->run_live)
		return public->run_live(public, consumer);
	struct opened_input *input = opened(public);
	if (!public->postpones_kernel)
		skid_symbolizer_prefetch(public->symbolizer);
	SKID_TRY(skid_pipeline_new(public->header, public->binaries, behind_selection(input, consumer), public->threads,
				   &input->pipeline));
	if (!consumer->verbatim)
		skid_pipeline_interpret(input->pipeline);
	SKID_TRY(input->stitch_lbr ? skid_pipeline_stitch(input->pipeline) : NULL);
	SKID_AUTO(skid_error) struct skid_error *read_error = feed_all(input);
	struct skid_error *earlier_error = skid_pipeline_finish(input->pipeline);
	public->counts = *skid_pipeline_counts(input->pipeline);
	public->filtered_on_reading = input->selection ? skid_selection_filtered(input->selection) : 0;

	uint64_t done, total;
	skid_reader_progress(public->reader, &done, &total);
	if (input->progress)
		input->progress(total, total);
	return earlier_error ? earlier_error : SKID_TAKE(read_error);
}

bool skid_input_note_if_empty(const struct skid_input *input, struct skid_notes *notes)
{
	bool is_empty = !input->counts.by_type[PERF_RECORD_SAMPLE];
	if (is_empty)
		skid_notes_add(notes, skid_error_new("the recording has no samples"));
	return is_empty;
}

static bool can_stitch(const struct skid_header *header)
{
	SKID_VEC_EACH(event, &header->events) {
		if (skid_stitch_depth(header, *event))
			return true;
	}
	return false;
}

void skid_input_notes(struct skid_input *input, struct skid_notes *notes)
{
	skid_reader_notes(input->reader, notes);
	if (opened(input)->stitch_lbr && !can_stitch(input->header))
		skid_notes_add(
			notes,
			skid_error_cause(skid_error_new("--stitch-lbr changed nothing"),
					 "it needs LBR call stacks with hw_index, and the ring's depth in the header"));
	const struct skid_record_counts *counts = &input->counts;
	struct skid_account account;
	/* perf may report one loss both in the ring and at the end. */
	if (!skid_account_load(input->header, &account))
		account = (struct skid_account){
			.samples = counts->by_type[PERF_RECORD_SAMPLE],
			.lost_samples = SKID_MAX(counts->lost_in_ring, counts->lost_samples),
			.throttles = counts->by_type[PERF_RECORD_THROTTLE],
		};
	if (counts->unknown_event)
		skid_notes_add(notes, skid_error_new("skipped %" PRIu64 " samples whose id belongs to no event",
						     counts->unknown_event));
	if (account.filtered && !account.samples)
		skid_notes_add(notes, skid_error_new("the --filter of `skid record` dropped all %" PRIu64 " samples",
						     account.filtered));
	skid_account_notes(&account, notes);
	if (opened(input)->selection)
		skid_selection_notes(opened(input)->selection, notes);
	skid_symbolizer_notes(input->symbolizer, notes);
}
