#include <math.h>
#include <stdio.h>

#include "api/events.h"
#include "count/counts.h"

struct skid_counters {
	struct skid_events *events;
	struct skid_capture *capture;
	struct skid_counts *counts;
	struct skid_count *results; /* One for each row of the counts. */
};

SKID_DEFINE_AUTO(skid_counters);

static struct skid_error *open_events(struct skid_counters *counters, int pid)
{
	struct skid_event_list *list = counters->events->list;
	SKID_VEC_EACH(event, &list->events) {
		if ((*event)->tool)
			return skid_error_hint(skid_error_new("only skid stat computes '%s'", (*event)->name),
					       "count task-clock, or read a clock");
	}
	char id[16];
	snprintf(id, sizeof(id), "%d", pid ?: gettid());
	const struct skid_target target = { .pids = pid ? id : NULL, .tids = pid ? NULL : id, .no_inherit = !pid };
	SKID_TRY(skid_counts_prepare(list));
	SKID_TRY(skid_capture_open(list, &(struct skid_capture_options){ .target = &target }, &counters->capture));
	if (counters->capture->kernel_excluded)
		skid_notes_add(
			&list->notes,
			skid_error_hint(skid_error_new("the kernel's part is not counted, for lack of privilege"),
					"run with CAP_PERFMON, or set kernel.perf_event_paranoid to 1"));
	return skid_counts_new(list, counters->capture, SKID_COUNT_TOTAL, true, &counters->counts);
}

struct skid_error *skid_counters_open(const char *events, const struct skid_counters_options *options,
				      struct skid_counters **out)
{
	SKID_IN_C_LOCALE();
	struct skid_counters_options settings;
	SKID_TRY(skid_sized_copy(&settings, sizeof(settings), options));
	SKID_AUTO(skid_counters) struct skid_counters *counters = calloc(1, sizeof(*counters));
	if (!counters)
		return skid_error_nomem();
	SKID_TRY(skid_events_parse(events, &counters->events));
	SKID_TRY(open_events(counters, settings.pid));
	if (!(counters->results = calloc(counters->counts->rows.count, sizeof(*counters->results))))
		return skid_error_nomem();
	struct skid_count *result = counters->results;
	SKID_VEC_EACH(row, &counters->counts->rows)
		*result++ = (struct skid_count){ .name = row->name, .unit = row->event->unit };
	*out = SKID_TAKE(counters);
	return NULL;
}

struct skid_error *skid_counters_start(struct skid_counters *counters)
{
	return skid_capture_enable(counters->capture, SKID_CAPTURE_ALL);
}

struct skid_error *skid_counters_stop(struct skid_counters *counters)
{
	return skid_capture_disable(counters->capture, SKID_CAPTURE_ALL);
}

struct skid_error *skid_counters_read(struct skid_counters *counters)
{
	struct skid_counts *counts = counters->counts;
	skid_counts_clear(counts);
	SKID_TRY(skid_counts_read(counts, counters->capture, &(struct skid_count_times){ NAN, NAN, NAN, NAN }));
	for (size_t row = 0; row < counts->rows.count; row++) {
		const struct skid_count_cell *cell = skid_counts_cell(counts, row, 0);
		struct skid_count *result = &counters->results[row];
		result->value = cell->value.count > 0 ? cell->value.mean : cell->enabled > 0 ? NAN : 0;
		result->enabled_ns = (uint64_t)cell->enabled;
		result->running_ns = (uint64_t)cell->running;
	}
	return NULL;
}

const struct skid_count *skid_counters_get(const struct skid_counters *counters, size_t index)
{
	return index < counters->counts->rows.count ? &counters->results[index] : NULL;
}

const struct skid_error *skid_counters_notes(const struct skid_counters *counters)
{
	return counters->events->list->notes.first;
}

void skid_counters_free(struct skid_counters *counters)
{
	if (!counters)
		return;
	free(counters->results);
	skid_counts_free(counters->counts);
	skid_capture_free(counters->capture);
	skid_events_free(counters->events);
	free(counters);
}
