/* recorder_state.h: what the recorder's loop shares with the code that ends its files. Private to those two. */
#pragma once

#include "base/clock.h"
#include "record/cpu_time.h"
#include "record/drain.h"
#include "record/drops.h"
#include "record/output.h"
#include "record/recorder.h"
#include "record/rewriter.h"
#include "record/wall.h"

struct skid_recorder {
	const struct skid_record_options *options;
	struct skid_event_list *list;
	struct skid_workload *workload;
	struct skid_capture *capture;
	struct skid_record_filters *filters;
	struct skid_companions *companions;
	struct skid_rings rings;
	struct skid_record_headers headers;
	struct skid_binaries *binaries;
	struct skid_symbolizer *symbolizer;
	struct skid_output *output;
	struct skid_wall *wall; /* With --wall. */
	struct skid_drops drops;
	struct skid_rewriter *rewriter;
	struct skid_pipeline *pipeline;
	struct skid_drain *drain;
	struct skid_cpu_meter meter;
	struct skid_account account; /* Of the file that was finished last. */
	struct skid_account earlier; /* Of all before the present one. */
	struct skid_rewrite_totals retired; /* Of the rewriters before the last renewal. */
	uint32_t binaries_in_use; /* Just after it, as is the next. */
	uint64_t tasks_in_use;
	struct skid_file_listener listener;
	struct skid_buf kernel_records, peeks;
	struct skid_hit_places hits; /* Of the waits that began before the present file. */

	uint64_t processed_until; /* On the samples' clock. */
	uint64_t start_ms, file_start_ms;
	size_t edges_passed;
	unsigned workers;
	bool workload_ended;
};

static inline uint64_t now_ms(void)
{
	return skid_clock_ns(CLOCK_MONOTONIC) / 1000000;
}

static inline bool is_sampling(const struct skid_recorder *recorder)
{
	return !recorder->options->windows.edge_count || recorder->edges_passed % 2;
}

static inline bool samples_kernel(const struct skid_event_list *list)
{
	SKID_VEC_EACH(event, &list->events) {
		if (!(*event)->side_band && !((*event)->attr.flags & SKID_ATTR_EXCLUDE_KERNEL))
			return true;
	}
	return false;
}

/* Call these only while the pipeline is in sync. */

/** Writes all that has been processed, including the waits that are not over. */
SKID_MUST_USE struct skid_error *skid_recorder_settle(struct skid_recorder *recorder);

/** Makes `account` what the counters have gained since `earlier`. */
SKID_MUST_USE struct skid_error *skid_recorder_account_for_file(struct skid_recorder *recorder);

SKID_MUST_USE struct skid_error *skid_recorder_finish_file(struct skid_recorder *recorder, bool is_last);

/** Finishes the file and starts the next, which is due at the time that the other gives. */
SKID_MUST_USE struct skid_error *skid_recorder_switch_file(struct skid_recorder *recorder);
uint64_t skid_recorder_next_switch_ms(const struct skid_recorder *recorder);
