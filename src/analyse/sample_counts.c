#include "analyse/sample_counts.h"

#include "base/workers.h"
#include "profile/selection.h"

struct counter {
	struct skid_selection *filter;
	struct skid_sample_counts workers[SKID_MAX_THREADS];
};

void skid_sample_counts_cleanup(struct skid_sample_counts *counts)
{
	SKID_VEC_FREE(&counts->by_event);
	skid_error_free(counts->damage);
}

static void counter_cleanup(struct counter *counter)
{
	skid_selection_free(counter->filter);
	for (size_t i = 0; i < SKID_COUNT(counter->workers); i++)
		skid_sample_counts_cleanup(&counter->workers[i]);
}

SKID_INLINE struct skid_error *add(struct skid_sample_counts *counts, size_t event, uint64_t samples)
{
	while (SKID_UNLIKELY(counts->by_event.count <= event)) {
		if (!SKID_VEC_PUSH(&counts->by_event, 0))
			return skid_error_nomem();
	}
	counts->by_event.items[event] += samples;
	return NULL;
}

static struct skid_error *on_sample(void *context, unsigned worker, const struct skid_hit *hit,
				    SKID_UNUSED struct skid_buf *out)
{
	struct counter *counter = context;
	return add(&counter->workers[worker], hit->event->index,
		   !counter->filter || skid_selection_keeps(counter->filter, worker, hit));
}

struct skid_error *skid_sample_counts_run(struct skid_sample_counts *counts, struct skid_input *input,
					  const struct skid_selection_options *filter, struct skid_notes *notes)
{
	SKID_AUTO(counter) struct counter counter = { 0 };
	SKID_TRY(skid_selection_new(filter, input->header, input->symbolizer, input->threads, &counter.filter));
	input->postpones_kernel = true;
	counts->damage = skid_input_run(
		input, &(struct skid_consumer){ &counter, .ignores_threads = !counter.filter, .sample = on_sample });
	for (const struct skid_sample_counts *part = counter.workers; part < counter.workers + input->threads; part++) {
		for (size_t event = 0; event < part->by_event.count; event++)
			SKID_TRY(add(counts, event, part->by_event.items[event]));
	}
	if (counter.filter)
		skid_selection_notes(counter.filter, notes);
	if (!counts->damage)
		skid_input_note_if_empty(input, notes);
	return NULL;
}
