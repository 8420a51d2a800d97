#include "analyse/spots.h"

#include "base/rows.h"
#include "base/workers.h"
#include "perfdata/wall.h"
#include "profile/sites.h"
#include "profile/spans.h"

struct event_state {
	struct skid_fate_decoder decoder;
	bool is_synchronous;
	struct skid_event_share total;
};

struct pending {
	uint64_t period;
	bool exact, has_fate;
	struct skid_fate fate;
};

/* One thread's samples in a stretch of a function. */
struct stretch {
	struct skid_hot_function function;
	struct skid_spot *last;
	uint32_t event;
	uint64_t period;
};

struct worker {
	struct skid_resolver *resolver;
	SKID_VEC(struct event_state) events;
	struct skid_rows spots; /* Those with binary 0 are in no binary, or do not name their instruction. */
	SKID_VEC(struct stretch) stretches;
	SKID_VEC(struct skid_spot *) postponed;
	struct skid_site_counter sites;
	struct skid_arena arena;
	bool failed;
	size_t pending_count;
	struct skid_row_key keys[SKID_ROW_BATCH];
	struct pending pending[SKID_ROW_BATCH];
	struct skid_spans spans;
};

struct skid_spot_collector {
	struct skid_input *input;
	bool postpones_kernel;
	struct worker *workers[SKID_MAX_THREADS];
};

static struct skid_fate_totals *fate_of(struct skid_event_share *tally, struct skid_arena *arena)
{
	return tally->fate = tally->fate ?: skid_arena_alloc(arena, sizeof(*tally->fate));
}

bool skid_tally_add(struct skid_event_share *sum, const struct skid_event_share *part, struct skid_arena *arena)
{
	skid_weight_add(&sum->weight, part->weight);
	sum->exact += part->exact;
	if (part->fate && fate_of(sum, arena))
		skid_fate_totals_merge(sum->fate, part->fate);
	return !part->fate || sum->fate;
}

bool skid_tally_add_spot(struct skid_event_share *sum, const struct skid_spot *spot, struct skid_arena *arena)
{
	skid_weight_add(&sum->weight, spot->weight);
	sum->exact += spot->exact;
	if (spot->fate && fate_of(sum, arena))
		skid_fate_counter_read(spot->fate, sum->fate);
	return !spot->fate || sum->fate;
}

/* A fault stops at the instruction that raised it. Interrupts, data breakpoints and system calls come later. */
static bool is_synchronous(const struct skid_attr *attr)
{
	return skid_attr_counts_page_faults(attr) ||
	       (attr->type == PERF_TYPE_SOFTWARE &&
		(attr->config == PERF_COUNT_SW_ALIGNMENT_FAULTS || attr->config == PERF_COUNT_SW_EMULATION_FAULTS));
}

/* A stream may bring events at any time, so each is set up by its first sample. */
static SKID_COLD struct event_state *prepare(struct skid_spot_collector *collector, unsigned index,
					     const struct skid_recorded_event *event)
{
	struct worker *worker = collector->workers[index] = collector->workers[index] ?: calloc(1, sizeof(*worker));
	if (!worker || !(worker->resolver = worker->resolver ?: skid_resolver_new(collector->input->header)))
		return NULL;
	worker->spans.symbolizer = collector->input->symbolizer;
	while (worker->events.count <= event->index) {
		const struct skid_recorded_event *next = collector->input->header->events.items[worker->events.count];
		struct event_state state = { skid_fate_decoder_of(collector->input->header, next),
					     .is_synchronous = is_synchronous(&next->attr) };
		if (!SKID_VEC_PUSH(&worker->events, state))
			return NULL;
	}
	return &worker->events.items[event->index];
}

static bool count_pending(struct worker *worker)
{
	void *found[SKID_ROW_BATCH];
	size_t count = worker->pending_count;
	worker->pending_count = 0;
	if (!skid_rows_find(&worker->spots, sizeof(struct skid_spot), worker->keys, count, found))
		return false;
	for (size_t i = 0; i < count; i++) {
		const struct pending *sample = &worker->pending[i];
		struct skid_spot *spot = found[i];
		skid_weight_add(&spot->weight, (struct skid_weight){ 1, sample->period });
		spot->exact += sample->exact;
		if (sample->has_fate &&
		    (!(spot->fate = spot->fate ?: skid_arena_alloc(&worker->arena, sizeof(*spot->fate))) ||
		     !skid_fate_counter_add(spot->fate, &sample->fate, &worker->arena)))
			return false;
	}
	return true;
}

/* NULL when out of memory. */
SKID_INLINE struct event_state *state_of(struct skid_spot_collector *collector, unsigned index,
					 const struct skid_recorded_event *event)
{
	struct worker *worker = collector->workers[index];
	return worker && event->index < worker->events.count ? &worker->events.items[event->index]
							     : prepare(collector, index, event);
}

/* With @has_fate, that has been decoded into the next of `pending`. */
SKID_INLINE bool add_pending(struct worker *worker, const struct event_state *state, uint32_t event,
			     const struct skid_placed_sample *placed, bool has_fate)
{
	struct pending *sample = &worker->pending[worker->pending_count];
	const struct skid_frame *frame = &placed->frame;
	sample->period = placed->period;
	sample->has_fate = has_fate;
	sample->exact = state->is_synchronous || placed->misc & PERF_RECORD_MISC_EXACT_IP ||
			(sample->has_fate && sample->fate.source != SKID_FATE_PEBS);
	bool is_placed =
		frame->binary && !skid_state_at(frame->address) && !(sample->has_fate && sample->fate.misplaced);
	worker->keys[worker->pending_count++] =
		(struct skid_row_key){ is_placed ? frame->offset : 0,
				       (uint64_t)(is_placed ? frame->binary->id : 0) << 32 | event };
	return worker->pending_count < SKID_ROW_BATCH || count_pending(worker);
}

static struct skid_error *on_sample(void *context, unsigned index, const struct skid_hit *hit,
				    SKID_UNUSED struct skid_buf *out)
{
	struct skid_spot_collector *collector = context;
	struct event_state *state = state_of(collector, index, hit->event);
	if (!state)
		return skid_error_nomem();
	struct worker *worker = collector->workers[index];
	struct pending *sample = &worker->pending[worker->pending_count];
	bool has_fate = state->decoder.source && skid_fate_decode(&state->decoder, &hit->sample, &sample->fate);
	struct skid_placed_sample placed = { skid_resolve_ip(worker->resolver, hit), hit->sample.period,
					     hit->sample.misc };
	if (!add_pending(worker, state, hit->event->index, &placed, has_fate) ||
	    (hit->sample.branch_count && !skid_sites_count(&worker->sites, worker->resolver, hit)))
		return skid_error_nomem();
	return NULL;
}

static struct skid_error *on_placed_samples(void *context, unsigned index, const struct skid_hit *hit,
					    struct skid_placed_sample *samples, size_t count)
{
	struct skid_spot_collector *collector = context;
	struct event_state *state = state_of(collector, index, hit->event);
	struct worker *worker = collector->workers[index];
	bool added = state;
	for (size_t i = 0; added && i < count; i++)
		added = add_pending(worker, state, hit->event->index, &samples[i], false);
	return added ? NULL : skid_error_nomem();
}

static void free_worker(struct worker *worker)
{
	skid_resolver_free(worker->resolver);
	SKID_VEC_FREE(&worker->events);
	skid_rows_cleanup(&worker->spots);
	SKID_VEC_FREE(&worker->stretches);
	SKID_VEC_FREE(&worker->postponed);
	skid_site_counter_cleanup(&worker->sites);
	skid_arena_cleanup(&worker->arena);
	skid_spans_cleanup(&worker->spans);
	free(worker);
}

static bool link_spot(struct worker *worker, struct skid_map *stretch_at, struct skid_binary *binary,
		      struct skid_spot *spot)
{
	uint64_t start = skid_span_start(&worker->spans, binary, skid_spot_offset(spot));
	struct skid_map_entry *entry = skid_map_insert(stretch_at, start, spot->key.subkey);
	if (entry && !entry->number) {
		const struct skid_symbol *symbol = skid_symbolizer_function(worker->spans.symbolizer, binary, start);
		struct stretch stretch = { { binary, .symbol = symbol }, spot, .event = skid_spot_event(spot) };
		entry->number = SKID_VEC_PUSH(&worker->stretches, stretch) ? worker->stretches.count : 0;
	}
	if (!entry || !entry->number)
		return false;
	struct stretch *stretch = &worker->stretches.items[entry->number - 1];
	stretch->period += spot->weight.period;
	spot->next = stretch->function.spots;
	stretch->function.spots = spot;
	return true;
}

static void finish_worker(void *context, size_t index, SKID_UNUSED unsigned thread)
{
	const struct skid_spot_collector *collector = context;
	struct worker *worker = collector->workers[index];
	if (!worker || (worker->failed = !count_pending(worker)))
		return;
	SKID_AUTO(skid_map) struct skid_map stretch_at = { 0 };
	struct skid_spot *all = worker->spots.items;
	struct skid_binary *recent[256] = { 0 }; /* Asking for one takes a lock. */
	bool recent_postpones[SKID_COUNT(recent)] = { 0 };
	for (struct skid_spot *spot = all; spot < all + worker->spots.count && !worker->failed; spot++) {
		uint32_t id = (uint32_t)(spot->key.subkey >> 32);
		struct skid_binary **binary = &recent[id % SKID_COUNT(recent)];
		bool *postpones = &recent_postpones[binary - recent];
		if (id && (!*binary || (*binary)->id != id)) {
			*binary = skid_binaries_get(collector->input->binaries, id);
			*postpones = collector->postpones_kernel &&
				     skid_symbolizer_lacks_kernel_code(worker->spans.symbolizer, *binary);
		}
		bool waits = id && *postpones;
		worker->failed = !skid_tally_add_spot(&worker->events.items[skid_spot_event(spot)].total, spot,
						      &worker->arena) ||
				 (waits ? !SKID_VEC_PUSH(&worker->postponed, spot)
					: id && !link_spot(worker, &stretch_at, *binary, spot));
	}
}

static bool merge_events(struct skid_spots *spots, const struct worker *worker)
{
	for (size_t i = 0; i < worker->events.count; i++) {
		if ((i == spots->events.count && !SKID_VEC_PUSH(&spots->events, (struct skid_event_share){ 0 })) ||
		    !skid_tally_add(&spots->events.items[i], &worker->events.items[i].total, &spots->arena))
			return false;
	}
	return !worker->failed;
}

struct merging {
	struct skid_map positions; /* By a function's start and binary: its position, plus one. */
	struct skid_map periods; /* By that and an event. */
};

static void merging_cleanup(struct merging *merging)
{
	skid_map_cleanup(&merging->positions);
	skid_map_cleanup(&merging->periods);
}

/* Spots that several workers saw stay apart: whatever reads them adds them up anyway. */
static bool merge_stretch(struct skid_spots *spots, struct merging *merging, const struct stretch *stretch)
{
	const struct skid_hot_function *part = &stretch->function;
	struct skid_map_entry *position =
		skid_map_insert(&merging->positions, part->symbol ? part->symbol->start : UINT64_MAX, part->binary->id);
	if (position && !position->number &&
	    SKID_VEC_PUSH(&spots->functions, (struct skid_hot_function){ part->binary, .symbol = part->symbol }))
		position->number = spots->functions.count;
	struct skid_map_entry *period = position && position->number
						? skid_map_insert(&merging->periods, position->number, stretch->event)
						: NULL;
	if (!period)
		return false;
	struct skid_hot_function *function = &spots->functions.items[position->number - 1];
	stretch->last->next = function->spots;
	function->spots = part->spots;
	period->number += stretch->period;
	double percent = skid_percent(period->number, spots->events.items[stretch->event].weight.period);
	function->percent = SKID_MAX(function->percent, percent);
	return true;
}

static bool merge_functions(struct skid_spots *spots, const struct skid_spot_collector *collector)
{
	SKID_AUTO(merging) struct merging merging = { 0 };
	spots->functions.count = 0;
	for (size_t i = 0; i < collector->input->threads; i++) {
		for (size_t j = 0; collector->workers[i] && j < collector->workers[i]->stretches.count; j++) {
			if (!merge_stretch(spots, &merging, &collector->workers[i]->stretches.items[j]))
				return false;
		}
	}
	return true;
}

static bool merge_spots(struct skid_spots *spots, struct skid_spot_collector *collector)
{
	unsigned threads = collector->input->threads;
	skid_parallel_for(threads, threads, finish_worker, collector);
	for (size_t i = 0; i < threads; i++) {
		if (collector->workers[i] && !merge_events(spots, collector->workers[i]))
			return false;
	}
	return merge_functions(spots, collector);
}

static bool merge_sites(struct skid_spots *spots, const struct skid_spot_collector *collector)
{
	SKID_AUTO(skid_site_counter) struct skid_site_counter sites = { 0 };
	for (size_t i = 0; i < SKID_COUNT(collector->workers); i++) {
		if (collector->workers[i] && !skid_sites_merge(&sites, &collector->workers[i]->sites))
			return false;
	}
	struct skid_profile holder = { 0 };
	spots->site_count = sites.sites.count;
	skid_sites_finish(&sites, &holder);
	spots->sites = holder.sites;
	return true;
}

static int compare_heat(const void *left, const void *right)
{
	const struct skid_hot_function *a = left, *b = right;
	return SKID_COMPARE(b->percent, a->percent)
		       ?: strcmp(a->binary->long_name, b->binary->long_name)
		       ?: SKID_COMPARE(a->symbol ? a->symbol->start : 0, b->symbol ? b->symbol->start : 0)
		       ?: SKID_COMPARE(a->binary->id, b->binary->id);
}

struct skid_error *skid_spots_collect(struct skid_spots *spots, struct skid_input *input)
{
	spots->input = input;
	struct skid_spot_collector *collector = spots->collector = calloc(1, sizeof(*collector));
	if (!collector)
		return skid_error_nomem();
	collector->input = input;
	collector->postpones_kernel = input->postpones_kernel = spots->postpones_kernel;
	spots->damage = skid_input_run(
		input, &(struct skid_consumer){ collector, .sample = on_sample, .placed_samples = on_placed_samples });
	if (!merge_spots(spots, collector) || !merge_sites(spots, collector))
		return skid_error_nomem();
	SKID_VEC_SORT(&spots->functions, compare_heat);
	if (!spots->functions.count)
		SKID_TRY(skid_spots_add_postponed(spots));
	return spots->functions.count ? NULL : SKID_TAKE(spots->damage);
}

struct skid_error *skid_spots_add_postponed(struct skid_spots *spots)
{
	for (size_t i = 0; i < spots->input->threads; i++) {
		struct worker *worker = spots->collector->workers[i];
		SKID_AUTO(skid_map) struct skid_map stretch_at = { 0 };
		while (worker && worker->postponed.count) {
			struct skid_spot *spot = worker->postponed.items[--worker->postponed.count];
			struct skid_binary *binary =
				skid_binaries_get(spots->input->binaries, (uint32_t)(spot->key.subkey >> 32));
			if (!link_spot(worker, &stretch_at, binary, spot))
				return skid_error_nomem();
		}
	}
	if (!merge_functions(spots, spots->collector))
		return skid_error_nomem();
	SKID_VEC_SORT(&spots->functions, compare_heat);
	return NULL;
}

void skid_spots_cleanup(struct skid_spots *spots)
{
	SKID_VEC_FREE(&spots->events);
	SKID_VEC_FREE(&spots->functions);
	free(spots->sites);
	for (size_t i = 0; spots->collector && i < SKID_MAX_THREADS; i++) {
		if (spots->collector->workers[i])
			free_worker(spots->collector->workers[i]);
	}
	free(spots->collector);
	skid_arena_cleanup(&spots->arena);
	skid_error_free(spots->damage);
}

void skid_hot_function_name(struct skid_buf *out, const struct skid_hot_function *function, enum skid_name_style style)
{
	if (function->symbol && function->symbol->linkage_name)
		skid_demangle(out, function->symbol->linkage_name, style);
	else if (function->symbol)
		skid_buf_printf(out, "%s+%#llx", function->binary->name, (unsigned long long)function->symbol->start);
	else
		skid_buf_printf(out, function->binary->name[0] == '[' ? "%s" : "[%s]", function->binary->name);
}

struct skid_branch_site skid_spots_site(const struct skid_spots *spots, const struct skid_binary *binary,
					uint64_t offset)
{
	const struct skid_branch_site *sites = spots->sites;
	size_t low = SKID_PARTITION_POINT(i, 0, spots->site_count,
					  sites[i].binary < binary->id ||
						  (sites[i].binary == binary->id && sites[i].offset <= offset));
	const struct skid_branch_site *before =
		low && spots->sites[low - 1].binary == binary->id ? &spots->sites[low - 1] : NULL;
	if (before && before->offset == offset)
		return *before;
	return (struct skid_branch_site){ binary->id, offset, .fell_through = before ? before->fell_through : 0 };
}
