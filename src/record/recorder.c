#include "record/recorder.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/file.h"
#include "base/workers.h"
#include "record/census.h"
#include "record/existing.h"
#include "record/plan.h"
#include "record/priority.h"
#include "record/recorder_state.h"

enum {
	FLUSH_MS = 250,
	HASTE_NS = 15000000,
	AFTER_SAMPLE_NS = 30000,
	CPUS_PER_WORKER = 8,
	/* What may come between renewals, besides half as many binaries as were in use. */
	SPARE_BINARIES = 64,
	SPARE_TASK_RECORDS = 1 << 16,
};

/* Workers start only when there is a backlog. */
static unsigned worker_count(struct skid_host *host)
{
	struct skid_cpus online = { 0 };
	skid_error_free(skid_cpus_online(host, &online));
	return (unsigned)SKID_MIN(skid_cpus_count(&online) / (CPUS_PER_WORKER + 1) + 1, SKID_MAX_THREADS);
}

static struct skid_error *open_events(struct skid_recorder *recorder)
{
	const struct skid_record_options *options = recorder->options;
	struct skid_record_plan plan;
	SKID_TRY(skid_record_plan(recorder->list, options, &plan));
	recorder->workers = worker_count(recorder->list->host);
	SKID_TRY(skid_record_filters_new(recorder->list, recorder->workers, &recorder->filters));
	skid_record_plan_cgroups(recorder->list);
	const struct skid_capture_options capture = {
		.target = &options->target,
		.workload = recorder->workload ? recorder->workload->pid : 0,
		.sampling = true,
		.delayed = !is_sampling(recorder),
	};
	SKID_TRY(skid_capture_open(recorder->list, &capture, &recorder->capture));
	if (recorder->filters)
		skid_record_filters_attach(recorder->filters, recorder->capture);
	SKID_TRY(skid_companions_open(recorder->list, recorder->capture, &recorder->companions));
	return skid_rings_map(&recorder->rings, recorder->capture, &plan.rings, plan.smallest_ring);
}

static struct skid_error *open_names(struct skid_recorder *recorder)
{
	struct skid_record_headers *headers = &recorder->headers;
	SKID_TRY(skid_binaries_new(&(struct skid_binaries_options){ .live = true }, &recorder->binaries));
	SKID_VEC_EACH(entry, &headers->file.build_ids)
		SKID_TRY(skid_binaries_expect(recorder->binaries, entry->path, &entry->build_id));
	SKID_TRY(skid_symbolizer_new(&headers->file, recorder->binaries, &(struct skid_symbolizer_options){ 0 },
				     &recorder->symbolizer));
	return NULL;
}

static struct skid_error *open_pipeline(struct skid_recorder *recorder)
{
	struct skid_sink sink = recorder->wall ? skid_wall_sink(recorder->wall) : skid_output_sink(recorder->output);
	recorder->rewriter = skid_rewriter_new(&recorder->headers, recorder->symbolizer, recorder->filters,
					       recorder->companions, sink, recorder->workers);
	if (!recorder->rewriter)
		return skid_error_nomem();
	return skid_pipeline_new(&recorder->headers.live, recorder->binaries,
				 skid_rewriter_consumer(recorder->rewriter), recorder->workers, &recorder->pipeline);
}

static struct skid_error *prepare_output(struct skid_recorder *recorder)
{
	struct skid_record_headers *headers = &recorder->headers;
	SKID_TRY(skid_record_headers_fill(headers, recorder->list, recorder->capture, recorder->options));
	if (samples_kernel(recorder->list))
		SKID_TRY(skid_describe_kernel(recorder->list->host, headers, &recorder->kernel_records));
	if (skid_side_band_event(headers)->attr.flags & SKID_ATTR_CGROUP)
		skid_describe_cgroups(recorder->list->host, headers, &recorder->kernel_records);
	SKID_TRY(open_names(recorder));
	SKID_TRY(skid_output_new(headers, recorder->list, recorder->options, recorder->binaries, &recorder->output));
	recorder->drops =
		(struct skid_drops){ recorder->capture, &recorder->rings, recorder->filters, .file = &headers->file };

	struct skid_sink sink = skid_output_sink(recorder->output);
	if ((recorder->options->wall &&
	     !(recorder->wall = skid_wall_new(headers, recorder->capture, recorder->options, sink))) ||
	    !skid_cpu_meter_init(&recorder->meter, recorder->capture, &recorder->options->target))
		return skid_error_nomem();
	return open_pipeline(recorder);
}

struct skid_error *skid_recorder_new(struct skid_event_list *list, const struct skid_record_options *options,
				     struct skid_workload *workload, struct skid_recorder **out)
{
	SKID_AUTO(skid_recorder) struct skid_recorder *recorder = calloc(1, sizeof(*recorder));
	if (!recorder)
		return skid_error_nomem();
	recorder->options = options;
	recorder->list = list;
	recorder->workload = workload;
	recorder->listener.request_fd = -1;
	SKID_TRY(open_events(recorder));
	SKID_TRY(prepare_output(recorder));
	SKID_TRY(skid_drain_start(&recorder->rings, list, &recorder->headers.live, !options->keep_stacks,
				  &recorder->drain));
	if (!skid_descriptors_left(skid_drain_ready_fd(recorder->drain)))
		return skid_error_os(EMFILE, "no descriptors are left for reading the profiled binaries");
	*out = SKID_TAKE(recorder);
	return NULL;
}

void skid_recorder_free(struct skid_recorder *recorder)
{
	if (!recorder)
		return;
	skid_pipeline_free(recorder->pipeline);
	skid_drain_free(recorder->drain);
	skid_rings_cleanup(&recorder->rings);
	skid_companions_free(recorder->companions);
	skid_capture_free(recorder->capture);
	skid_rewriter_free(recorder->rewriter);
	skid_record_filters_free(recorder->filters);
	skid_wall_free(recorder->wall);
	skid_output_free(recorder->output);
	skid_drops_cleanup(&recorder->drops);
	skid_symbolizer_free(recorder->symbolizer);
	skid_binaries_free(recorder->binaries);
	skid_record_headers_cleanup(&recorder->headers);
	skid_cpu_meter_cleanup(&recorder->meter);
	skid_buf_cleanup(&recorder->kernel_records);
	skid_buf_cleanup(&recorder->peeks);
	skid_hit_places_cleanup(&recorder->hits);
	free(recorder);
}

/* Side-band records flow before /proc is read, and samples only after, so no change can fall between. */
static struct skid_error *attach(struct skid_recorder *recorder)
{
	SKID_TRY(skid_capture_enable(recorder->capture, SKID_CAPTURE_SIDE_BAND));
	SKID_AUTO(skid_buf) struct skid_buf records = { 0 };
	SKID_TRY(skid_describe_processes(recorder->capture, &recorder->headers, recorder->binaries, &records));
	SKID_TRY(skid_pipeline_feed_copy(recorder->pipeline, &records));
	skid_cpu_meter_read(&recorder->meter, false);
	return NULL;
}

struct skid_error *skid_recorder_start(struct skid_recorder *recorder)
{
	SKID_TRY(skid_pipeline_feed_copy(recorder->pipeline, &recorder->kernel_records));
	SKID_TRY(recorder->capture->starts_on_exec ? NULL : attach(recorder));
	if (recorder->wall)
		skid_wall_count(recorder->wall, is_sampling(recorder));
	enum skid_capture_part part = is_sampling(recorder) ? SKID_CAPTURE_ALL : SKID_CAPTURE_SIDE_BAND;
	SKID_TRY(skid_capture_enable(recorder->capture, part | SKID_CAPTURE_UNLESS_ON_EXEC));
	if (recorder->workload)
		SKID_TRY(skid_workload_release(recorder->workload));
	recorder->start_ms = recorder->file_start_ms = now_ms();
	return skid_output_publish(recorder->output);
}

static struct skid_error *feed_block(void *pipeline, struct skid_block *block)
{
	return skid_pipeline_feed(pipeline, block);
}

/* A round is released by the one after it, so two in a row let through all that the first one found. */
static struct skid_error *process_rings(struct skid_recorder *recorder)
{
	uint64_t now = skid_clock_ns((clockid_t)recorder->headers.file.clock.clockid);
	SKID_TRY(skid_drain_collect(recorder->drain, feed_block, recorder->pipeline));
	SKID_TRY(skid_drain_collect(recorder->drain, feed_block, recorder->pipeline));
	SKID_TRY(skid_pipeline_sync(recorder->pipeline));
	if (recorder->companions)
		skid_companions_end_round(recorder->companions);
	skid_names_poll(recorder->symbolizer);
	SKID_TRY(skid_rewriter_end_round(recorder->rewriter));
	recorder->processed_until = now;
	return NULL;
}

static struct skid_error *feed_peeks(struct skid_recorder *recorder)
{
	struct skid_error *err =
		recorder->peeks.size ? skid_pipeline_feed_copy(recorder->pipeline, &recorder->peeks) : NULL;
	recorder->peeks.size = 0;
	return err;
}

static struct skid_error *process_rings_and_waits(struct skid_recorder *recorder)
{
	skid_wall_peek(recorder->wall, &recorder->peeks);
	SKID_TRY(feed_peeks(recorder));
	SKID_TRY(process_rings(recorder));
	bool is_behind = skid_rewriter_holds_back(recorder->rewriter);
	SKID_TRY(skid_wall_advance(recorder->wall, is_behind ? 0 : recorder->processed_until));
	skid_wall_peek_at_newcomers(recorder->wall, is_behind, &recorder->peeks);
	return feed_peeks(recorder);
}

/*
 * The part of a stack that is past the copy must be read soon after its sample, and waking for every sample would cost
 * too much. So only while stacks are deep, wake just after the next sample is due, at most once a millisecond or so.
 */
static uint64_t haste_wait_ns(const struct skid_recorder *recorder)
{
	const struct skid_attr *attr = &recorder->headers.live.events.items[0]->attr;
	uint64_t since = skid_clock_ns(attr->clockid) - skid_rewriter_last_deep_time(recorder->rewriter);
	uint64_t interval =
		1000000000 / (attr->flags & SKID_ATTR_FREQ ? attr->sample_period : SKID_DEFAULT_FREQUENCY) + 1;
	interval *= (1000000 + interval - 1) / interval;
	return since < HASTE_NS + interval ? interval - (since + interval - AFTER_SAMPLE_NS) % interval : UINT64_MAX;
}

static uint64_t next_edge_ms(const struct skid_recorder *recorder)
{
	const struct skid_windows *windows = &recorder->options->windows;
	size_t next = recorder->edges_passed;
	return next < windows->edge_count ? recorder->start_ms + windows->edges_ms[next] : UINT64_MAX;
}

static struct skid_error *pass_edge(struct skid_recorder *recorder)
{
	skid_cpu_meter_read(&recorder->meter, is_sampling(recorder));
	recorder->edges_passed++;
	if (recorder->wall) {
		SKID_TRY(skid_recorder_settle(recorder));
		skid_wall_count(recorder->wall, is_sampling(recorder));
	}
	return (is_sampling(recorder) ? skid_capture_enable : skid_capture_disable)(recorder->capture,
										    SKID_CAPTURE_MEASURED);
}

static bool take_request(const struct pollfd *polled)
{
	return polled->revents &&
	       read(polled->fd, &(struct signalfd_siginfo){ 0 }, sizeof(struct signalfd_siginfo)) > 0;
}

static struct skid_error *record_until_stopped(struct skid_recorder *recorder, int stop_fd)
{
	const struct skid_target *target = &recorder->options->target;
	struct pollfd polled[] = {
		{ .fd = stop_fd, .events = POLLIN },
		{ .fd = recorder->workload ? recorder->workload->exit_fd : -1, .events = POLLIN },
		{ .fd = skid_drain_ready_fd(recorder->drain), .events = POLLIN },
		{ .fd = recorder->listener.request_fd, .events = POLLIN },
	};
	for (uint64_t flush_ms = now_ms() + FLUSH_MS;;) {
		uint64_t now = now_ms(), due = SKID_MIN(flush_ms, next_edge_ms(recorder));
		due = SKID_MIN(due, skid_recorder_next_switch_ms(recorder));
		uint64_t wait_ns = due > now ? (due - now) * 1000000 : 0, haste_ns = haste_wait_ns(recorder);
		if (recorder->wall)
			wait_ns = SKID_MIN(wait_ns, skid_wall_wait_ns(recorder->wall));
		ppoll(polled, SKID_COUNT(polled), &(struct timespec){ .tv_nsec = (long)SKID_MIN(wait_ns, haste_ns) },
		      NULL);
		recorder->workload_ended = polled[1].revents;
		if (polled[0].revents || recorder->workload_ended)
			return NULL;

		if (polled[2].revents)
			eventfd_read(polled[2].fd, &(eventfd_t){ 0 });
		SKID_TRY(recorder->wall ? process_rings_and_waits(recorder) : process_rings(recorder));
		now = now_ms();
		if (now >= next_edge_ms(recorder))
			SKID_TRY(pass_edge(recorder));
		if (take_request(&polled[3]) || now >= skid_recorder_next_switch_ms(recorder))
			SKID_TRY(skid_recorder_switch_file(recorder));
		if (now < flush_ms)
			continue;
		flush_ms = now + FLUSH_MS;
		SKID_TRY(skid_output_flush(recorder->output));
		if (skid_target_attaches(target)) {
			skid_cpu_meter_read(&recorder->meter, is_sampling(recorder));
			if (!recorder->workload && skid_capture_target_gone(recorder->capture, target))
				return NULL;
		}
	}
}

static struct skid_error *finish(struct skid_recorder *recorder)
{
	SKID_TRY(process_rings(recorder));
	SKID_TRY(skid_pipeline_finish(recorder->pipeline));
	return skid_recorder_finish_file(recorder, true);
}

struct skid_error *skid_recorder_run(struct skid_recorder *recorder, int stop_fd)
{
	skid_thread_hurry();
	struct skid_error *err = record_until_stopped(recorder, stop_fd);
	skid_drops_check_cpus(&recorder->drops, &recorder->options->target);
	skid_error_free(skid_capture_disable(recorder->capture, SKID_CAPTURE_ALL));
	skid_cpu_meter_read(&recorder->meter, is_sampling(recorder));
	return err ? err : finish(recorder);
}

struct skid_error *skid_recorder_watch(struct skid_recorder *recorder, int stop_fd)
{
	return record_until_stopped(recorder, stop_fd);
}

bool skid_recorder_target_ended(const struct skid_recorder *recorder)
{
	const struct skid_target *target = &recorder->options->target;
	return recorder->workload ? recorder->workload_ended
				  : skid_target_attaches(target) && skid_capture_target_gone(recorder->capture, target);
}

struct skid_error *skid_recorder_catch_up(struct skid_recorder *recorder, bool wholly)
{
	skid_cpu_meter_read(&recorder->meter, is_sampling(recorder));
	SKID_TRY(process_rings(recorder));
	SKID_TRY(wholly ? skid_pipeline_finish(recorder->pipeline) : NULL);
	SKID_TRY(wholly ? skid_recorder_settle(recorder) : NULL);
	recorder->binaries_in_use = recorder->binaries_in_use ?: skid_binaries_count(recorder->binaries);
	SKID_AUTO(skid_hit_places) struct skid_hit_places unwanted = { 0 };
	if (!skid_rewriter_take_hits(recorder->rewriter, &unwanted))
		return skid_error_nomem();
	skid_symbolizer_reload_jit(recorder->symbolizer);
	recorder->earlier = (struct skid_account){ 0 };
	return skid_recorder_account_for_file(recorder);
}

bool skid_recorder_is_cluttered(const struct skid_recorder *recorder)
{
	const uint64_t *counts = skid_pipeline_counts(recorder->pipeline)->by_type;
	uint32_t used = recorder->binaries_in_use;
	return (used && skid_binaries_count(recorder->binaries) > used + used / 2 + SPARE_BINARIES) ||
	       counts[PERF_RECORD_FORK] + counts[PERF_RECORD_COMM] + counts[PERF_RECORD_CGROUP] >
		       recorder->tasks_in_use + SPARE_TASK_RECORDS;
}

struct skid_error *skid_recorder_renew(struct skid_recorder *recorder)
{
	SKID_AUTO(skid_buf) struct skid_buf census = { 0 };
	skid_census_take(skid_pipeline_machine(recorder->pipeline),
			 &(struct skid_side_band){ skid_side_band_event(&recorder->headers), &census });
	struct skid_rewrite_totals totals = skid_rewriter_totals(recorder->rewriter);
	skid_account_add(&recorder->retired.account, &totals.account);
	recorder->retired.thread_balance += totals.thread_balance;
	skid_pipeline_free(SKID_TAKE(recorder->pipeline));
	skid_rewriter_free(SKID_TAKE(recorder->rewriter));
	skid_symbolizer_free(SKID_TAKE(recorder->symbolizer));
	skid_binaries_free(SKID_TAKE(recorder->binaries));
	SKID_TRY(open_names(recorder));
	SKID_TRY(open_pipeline(recorder));
	SKID_TRY(skid_pipeline_feed_copy(recorder->pipeline, &census));
	SKID_TRY(skid_pipeline_finish(recorder->pipeline));
	recorder->binaries_in_use = skid_binaries_count(recorder->binaries);
	recorder->tasks_in_use = skid_pipeline_counts(recorder->pipeline)->by_type[PERF_RECORD_COMM];
	return NULL;
}

struct skid_binaries *skid_recorder_binaries(const struct skid_recorder *recorder)
{
	return recorder->binaries;
}

struct skid_symbolizer *skid_recorder_symbolizer(const struct skid_recorder *recorder)
{
	return recorder->symbolizer;
}

void skid_recorder_listen(struct skid_recorder *recorder, const struct skid_file_listener *listener)
{
	recorder->listener = *listener;
	if (!skid_output_can_switch(recorder->output))
		recorder->listener.request_fd = -1;
}

const char *skid_recorder_file_name(const struct skid_recorder *recorder)
{
	return skid_output_name(recorder->output);
}

const struct skid_account *skid_recorder_account(const struct skid_recorder *recorder)
{
	return &recorder->account;
}

const struct skid_header *skid_recorder_header(const struct skid_recorder *recorder)
{
	return &recorder->headers.file;
}

uint64_t skid_recorder_file_size(const struct skid_recorder *recorder)
{
	return skid_output_size(recorder->output);
}
