/* Ends the recorder's files: their accounts and names, and the change from one to the next. */
#include "record/recorder_state.h"

enum {
	LINE_BUDGET_MS = 2000, /* For storing source lines at the end. */
	SWITCH_LINE_BUDGET_MS = 250, /* And between files, while samples pile up. */
};

struct skid_error *skid_recorder_settle(struct skid_recorder *recorder)
{
	SKID_TRY(skid_rewriter_flush(recorder->rewriter));
	return recorder->wall ? skid_wall_settle(recorder->wall, recorder->processed_until) : NULL;
}

static struct skid_error *store_names(struct skid_recorder *recorder, uint32_t line_budget_ms)
{
	SKID_AUTO(skid_hit_places) struct skid_hit_places hits = recorder->hits;
	recorder->hits = (struct skid_hit_places){ 0 };
	if (!skid_rewriter_take_hits(recorder->rewriter, &hits))
		return skid_error_nomem();
	SKID_TRY(skid_names_store(recorder->symbolizer, &hits, line_budget_ms, &recorder->headers.file));
	return skid_record_headers_list_hit(&recorder->headers, recorder->binaries, &hits);
}

/* The kernel's time in handling a fault is no sign of faults that were missed. */
static bool samples_only_faults(const struct skid_event_list *list)
{
	SKID_VEC_EACH(event, &list->events) {
		if (!(*event)->side_band && !skid_attr_counts_page_faults(&(*event)->attr))
			return false;
	}
	return true;
}

/* How much of the CPU time the samples stand for, where one event takes them at a steady rate. */
static void account_for_time(struct skid_recorder *recorder)
{
	struct skid_account *account = &recorder->account;
	const struct skid_event *event = recorder->list->events.items[0];
	bool measures_time =
		skid_event_is_clock(event) || skid_event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	if (recorder->headers.file.events.count > 1 || !measures_time || !(event->attr.flags & SKID_ATTR_FREQ) ||
	    account->throttles || account->overwritten || recorder->options->wall || recorder->options->target.cpus)
		return;
	account->sampleable_ns = (event->attr.flags & SKID_ATTR_EXCLUDE_USER ? 0 : account->user_time_ns) +
				 (event->attr.flags & SKID_ATTR_EXCLUDE_KERNEL ? 0 : account->kernel_time_ns);
	account->sampled_ns = (account->samples + account->filtered + account->lost_samples + account->missed_ticks) *
			      (1000000000 / event->attr.sample_period);
}

static void account_for_survivors(struct skid_recorder *recorder, int64_t thread_balance)
{
	struct skid_account *account = &recorder->account;
	bool saw_all = recorder->workload_ended && recorder->capture->starts_on_exec &&
		       !recorder->options->target.no_inherit && !recorder->earlier.lost_side_band;
	int64_t running = thread_balance + 1; /* The command itself had no fork. */
	account->left_running = saw_all && running > 0 ? running : 0;
}

struct skid_error *skid_recorder_account_for_file(struct skid_recorder *recorder)
{
	struct skid_rewrite_totals totals = skid_rewriter_totals(recorder->rewriter);
	struct skid_account *all = &totals.account, *own = &recorder->account;
	skid_account_add(all, &recorder->retired.account);
	recorder->headers.file.first_sample_time = totals.first_time;
	recorder->headers.file.last_sample_time = totals.last_time;
	skid_drain_add_account(recorder->drain, all);
	all->user_time_ns = recorder->meter.total.user_ns;
	all->kernel_time_ns = recorder->meter.total.kernel_ns;
	SKID_TRY(skid_drops_tell(&recorder->drops, skid_output_sink(recorder->output), all));
	if (recorder->companions)
		skid_companions_account(recorder->companions, all);

	*own = *all;
	skid_account_subtract(own, &recorder->earlier);
	recorder->earlier = *all;
	if (recorder->wall)
		skid_wall_take_account(recorder->wall, own);
	own->filters = all->filters;
	own->unsampled_cpus = all->unsampled_cpus;
	own->stopped_groups = all->stopped_groups;
	own->kernel_forbidden = recorder->capture->kernel_excluded && !samples_kernel(recorder->list) &&
				!samples_only_faults(recorder->list);
	SKID_TRY(skid_output_settle(recorder->output, own));
	account_for_time(recorder);
	account_for_survivors(recorder, totals.thread_balance + recorder->retired.thread_balance);
	return NULL;
}

struct skid_error *skid_recorder_finish_file(struct skid_recorder *recorder, bool is_last)
{
	SKID_TRY(skid_recorder_settle(recorder));
	SKID_TRY(skid_recorder_account_for_file(recorder));
	SKID_TRY(skid_account_store(&recorder->account, &recorder->headers.file));
	SKID_TRY(store_names(recorder, is_last ? LINE_BUDGET_MS : SWITCH_LINE_BUDGET_MS));
	return skid_output_finish(recorder->output, !is_last || recorder->options->switch_output);
}

/* Forgets the binaries and names of processes that are gone. */
static struct skid_error *renew_between_files(struct skid_recorder *recorder)
{
	SKID_AUTO(skid_buf) struct skid_buf census = { 0 };
	skid_output_release_binaries(recorder->output, &census);
	SKID_TRY(skid_recorder_renew(recorder));
	return skid_output_adopt_binaries(recorder->output, recorder->binaries, &census);
}

struct skid_error *skid_recorder_switch_file(struct skid_recorder *recorder)
{
	uint64_t now = now_ms(), period = recorder->options->switch_extent.ms;
	bool on_time = period && now - recorder->file_start_ms >= period;
	recorder->file_start_ms = on_time ? now - (now - recorder->file_start_ms) % period : now;
	skid_cpu_meter_read(&recorder->meter, is_sampling(recorder));
	skid_drops_check_cpus(&recorder->drops, &recorder->options->target);

	recorder->binaries_in_use = recorder->binaries_in_use ?: skid_binaries_count(recorder->binaries);
	bool renews = skid_recorder_is_cluttered(recorder);
	SKID_TRY(renews ? skid_pipeline_finish(recorder->pipeline) : NULL);

	/* What the header gains for one file is given back, so that memory stays flat. */
	struct skid_header *header = &recorder->headers.file;
	const struct skid_arena lasting = header->arena;
	size_t lasting_build_ids = header->build_ids.count;
	header->arena = (struct skid_arena){ 0 };
	struct skid_error *err = skid_recorder_finish_file(recorder, false);
	if (!err && recorder->listener.finished)
		recorder->listener.finished(recorder->listener.context, recorder);
	skid_arena_cleanup(&header->arena);
	header->arena = lasting;
	header->build_ids.count = lasting_build_ids;
	header->first_sample_time = header->last_sample_time = 0;
	memset(header->parts, 0, sizeof(header->parts));
	SKID_TRY(err);
	SKID_TRY(skid_output_reopen(recorder->output));
	SKID_TRY(renews ? renew_between_files(recorder) : NULL);
	if (recorder->wall &&
	    !skid_wall_note_places(recorder->wall, skid_pipeline_machine(recorder->pipeline), &recorder->hits))
		return skid_error_nomem();
	return NULL;
}

uint64_t skid_recorder_next_switch_ms(const struct skid_recorder *recorder)
{
	const struct skid_extent *extent = &recorder->options->switch_extent;
	if (extent->bytes && skid_output_is_full(recorder->output, extent->bytes))
		return 0;
	return extent->ms ? recorder->file_start_ms + extent->ms : UINT64_MAX;
}
