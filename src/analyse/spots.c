#include "analyse/spots.h"

#include "base/workers.h"
#include "profile/sites.h"
#include "profile/spans.h"

enum {
	FIRST_SLOTS = 1 << 12
};

struct event_state {
	struct skid_fate_decoder decoder;
	bool is_synchronous;
	struct skid_tally unplaced; /* Samples in no binary, or that do not name their instruction. */
};

struct worker {
	struct skid_resolver *resolver;
	SKID_VEC(struct event_state) events;
	SKID_VEC(struct skid_spot) spots;
	uint32_t *slots; /* A position in `spots` plus one, or 0. Small, so that it stays in the CPU's cache. */
	size_t slot_count;
	struct skid_spans spans;
	struct skid_map function_at; /* By a span's start and binary: a position in `functions`, plus one. */
	SKID_VEC(struct skid_hot_function) functions; /* One may come several times. */
	struct skid_site_counter sites;
	struct skid_arena arena;
};

struct collector {
	const struct skid_header *header;
	struct skid_symbolizer *symbolizer;
	struct worker *workers[SKID_MAX_THREADS];
};

static struct skid_fate_totals *fate_of(struct skid_tally *tally, struct skid_arena *arena)
{
	return tally->fate = tally->fate ?: skid_arena_alloc(arena, sizeof(*tally->fate));
}

bool skid_tally_add(struct skid_tally *sum, const struct skid_tally *part, struct skid_arena *arena)
{
	skid_weight_add(&sum->weight, part->weight);
	sum->exact += part->exact;
	if (part->fate && fate_of(sum, arena))
		skid_fate_totals_merge(sum->fate, part->fate);
	return !part->fate || sum->fate;
}

/* A fault stops at the instruction that raised it. Interrupts, data breakpoints and system calls come later. */
static bool is_synchronous(const struct skid_attr *attr)
{
	const uint64_t faults = 1 << PERF_COUNT_SW_PAGE_FAULTS | 1 << PERF_COUNT_SW_PAGE_FAULTS_MIN |
				1 << PERF_COUNT_SW_PAGE_FAULTS_MAJ | 1 << PERF_COUNT_SW_ALIGNMENT_FAULTS |
				1 << PERF_COUNT_SW_EMULATION_FAULTS;
	return attr->type == PERF_TYPE_SOFTWARE && attr->config < 64 && (faults >> attr->config & 1);
}

/* A stream may bring events at any time, so each is set up by its first sample. */
static SKID_COLD struct event_state *prepare(struct collector *collector, unsigned index,
					     const struct skid_recorded_event *event)
{
	struct worker *worker = collector->workers[index] = collector->workers[index] ?: calloc(1, sizeof(*worker));
	if (!worker || !(worker->resolver = worker->resolver ?: skid_resolver_new(collector->header)))
		return NULL;
	worker->spans.symbolizer = collector->symbolizer;
	while (worker->events.count <= event->index) {
		const struct skid_recorded_event *next = collector->header->events.items[worker->events.count];
		struct event_state state = { skid_fate_decoder_of(collector->header, next),
					     .is_synchronous = is_synchronous(&next->attr) };
		if (!SKID_VEC_PUSH(&worker->events, state))
			return NULL;
	}
	return &worker->events.items[event->index];
}

SKID_INLINE uint32_t *slot_of(const struct worker *worker, const struct skid_binary *binary, uint64_t offset,
			      uint32_t event)
{
	for (size_t i = skid_hash_pair(offset, (uint64_t)binary->id << 32 | event);; i++) {
		uint32_t *slot = &worker->slots[i & (worker->slot_count - 1)];
		const struct skid_spot *spot = *slot ? &worker->spots.items[*slot - 1] : NULL;
		if (!spot || (spot->offset == offset && spot->binary == binary && spot->event == event))
			return slot;
	}
}

static SKID_COLD bool widen_index(struct worker *worker)
{
	size_t count = 4 * worker->slot_count ?: FIRST_SLOTS;
	uint32_t *slots = count <= UINT32_MAX ? reallocarray(worker->slots, count, sizeof(*slots)) : NULL;
	if (!slots)
		return false;
	worker->slots = memset(slots, 0, count * sizeof(*slots));
	worker->slot_count = count;
	for (uint32_t i = 0; i < worker->spots.count; i++) {
		const struct skid_spot *spot = &worker->spots.items[i];
		*slot_of(worker, spot->binary, spot->offset, spot->event) = i + 1;
	}
	return true;
}

static bool add_spot(struct worker *worker, struct skid_binary *binary, uint64_t offset, uint32_t event)
{
	uint64_t start = skid_span_start(&worker->spans, binary, offset);
	struct skid_map_entry *entry = skid_map_insert(&worker->function_at, start, binary->id);
	if (entry && !entry->number) {
		struct skid_hot_function function = { binary, .symbol = skid_symbolizer_function(
								      worker->spans.symbolizer, binary, offset) };
		entry->number = SKID_VEC_PUSH(&worker->functions, function) ? worker->functions.count : 0;
	}
	if (!entry || !entry->number)
		return false;
	worker->functions.items[entry->number - 1].spot_count++;
	return SKID_VEC_PUSH(&worker->spots,
			     (struct skid_spot){ binary, offset, event, .function = (uint32_t)entry->number - 1 });
}

SKID_INLINE struct skid_tally *tally_at(struct worker *worker, struct skid_binary *binary, uint64_t offset,
					uint32_t event)
{
	if (SKID_UNLIKELY(2 * worker->spots.count >= worker->slot_count) && !widen_index(worker))
		return NULL;
	uint32_t *slot = slot_of(worker, binary, offset, event);
	if (SKID_UNLIKELY(!*slot)) {
		if (!add_spot(worker, binary, offset, event))
			return NULL;
		*slot = (uint32_t)worker->spots.count;
	}
	return &worker->spots.items[*slot - 1].tally;
}

static struct skid_error *on_sample(void *context, unsigned index, const struct skid_hit *hit,
				    SKID_UNUSED struct skid_buf *out)
{
	struct collector *collector = context;
	struct worker *worker = collector->workers[index];
	uint32_t event = hit->event->index;
	struct event_state *state = worker && event < worker->events.count ? &worker->events.items[event]
									   : prepare(collector, index, hit->event);
	if (!state)
		return skid_error_nomem();
	worker = collector->workers[index];

	struct skid_fate fate;
	bool has_fate = state->decoder.source && skid_fate_decode(&state->decoder, &hit->sample, &fate);
	struct skid_frame frame = skid_resolve_ip(worker->resolver, hit);
	struct skid_tally *tally = !frame.binary || (has_fate && fate.misplaced)
					   ? &state->unplaced
					   : tally_at(worker, frame.binary, frame.offset, event);
	if (!tally || (has_fate && !fate_of(tally, &worker->arena)) ||
	    (hit->sample.branch_count && !skid_sites_count(&worker->sites, worker->resolver, hit)))
		return skid_error_nomem();
	skid_weight_add(&tally->weight, (struct skid_weight){ 1, hit->sample.period });
	tally->exact += state->is_synchronous || hit->sample.misc & PERF_RECORD_MISC_EXACT_IP ||
			(has_fate && fate.source != SKID_FATE_PEBS);
	if (has_fate)
		skid_fate_totals_add(tally->fate, &fate);
	return NULL;
}

static void collector_cleanup(struct collector *collector)
{
	for (size_t i = 0; i < SKID_COUNT(collector->workers); i++) {
		struct worker *worker = collector->workers[i];
		if (!worker)
			continue;
		skid_resolver_free(worker->resolver);
		SKID_VEC_FREE(&worker->events);
		free(worker->slots);
		skid_spans_cleanup(&worker->spans);
		skid_map_cleanup(&worker->function_at);
		SKID_VEC_FREE(&worker->functions);
		SKID_VEC_FREE(&worker->spots);
		skid_site_counter_cleanup(&worker->sites);
		skid_arena_cleanup(&worker->arena);
		free(worker);
	}
}

/* The function's position in the spots' list, which gains it if need be. SIZE_MAX when out of memory. */
static size_t position_of(struct skid_spots *spots, struct skid_map *index, const struct skid_hot_function *function)
{
	struct skid_map_entry *entry =
		skid_map_insert(index, function->symbol ? function->symbol->start : UINT64_MAX, function->binary->id);
	if (entry && !entry->number &&
	    SKID_VEC_PUSH(&spots->functions,
			  (struct skid_hot_function){ function->binary, .symbol = function->symbol }))
		entry->number = spots->functions.count;
	return entry ? entry->number - 1 : SIZE_MAX;
}

/* Spots that several workers saw stay apart: whatever reads them adds them up anyway. */
static bool move_spots(struct skid_spots *spots, struct skid_map *index, const struct worker *worker)
{
	for (size_t i = 0; i < worker->events.count; i++) {
		if ((i == spots->events.count && !SKID_VEC_PUSH(&spots->events, (struct skid_tally){ 0 })) ||
		    !skid_tally_add(&spots->events.items[i], &worker->events.items[i].unplaced, &spots->arena))
			return false;
	}
	SKID_AUTO(skid_vec) SKID_VEC(size_t) positions = { 0 };
	SKID_VEC_EACH(function, &worker->functions) {
		if (!SKID_VEC_PUSH(&positions, position_of(spots, index, function)))
			return false;
	}
	for (size_t i = 0; positions.count && i < worker->spots.count; i++) {
		const struct skid_spot *spot = &worker->spots.items[i];
		struct skid_hot_function *function = &spots->functions.items[positions.items[spot->function]];
		struct skid_spot *copy = &function->spots[function->spot_count++];
		*copy = (struct skid_spot){ spot->binary, spot->offset, .event = spot->event };
		if (!skid_tally_add(&copy->tally, &spot->tally, &spots->arena) ||
		    !skid_tally_add(&spots->events.items[spot->event], &spot->tally, &spots->arena))
			return false;
	}
	return true;
}

/* A counting sort, which puts each function's spots together. */
static bool merge_spots(struct skid_spots *spots, const struct collector *collector)
{
	SKID_AUTO(skid_map) struct skid_map index = { 0 };
	for (size_t i = 0; i < SKID_COUNT(collector->workers); i++) {
		for (size_t j = 0; collector->workers[i] && j < collector->workers[i]->functions.count; j++) {
			const struct skid_hot_function *function = &collector->workers[i]->functions.items[j];
			size_t position = position_of(spots, &index, function);
			if (position == SIZE_MAX)
				return false;
			spots->functions.items[position].spot_count += function->spot_count;
		}
	}
	SKID_VEC_EACH(function, &spots->functions) {
		if (!(function->spots =
			      skid_arena_alloc(&spots->arena, function->spot_count * sizeof(*function->spots))))
			return false;
		function->spot_count = 0;
	}
	for (size_t i = 0; i < SKID_COUNT(collector->workers); i++) {
		if (collector->workers[i] && !move_spots(spots, &index, collector->workers[i]))
			return false;
	}
	return true;
}

static bool merge_sites(struct skid_spots *spots, const struct collector *collector)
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

static bool rank_functions(struct skid_spots *spots)
{
	SKID_AUTO(skid_heap) uint64_t *periods = calloc(spots->events.count + 1, sizeof(*periods));
	if (!periods)
		return false;
	SKID_VEC_EACH(function, &spots->functions) {
		for (size_t i = 0; i < function->spot_count; i++)
			periods[function->spots[i].event] += function->spots[i].tally.weight.period;
		for (size_t i = 0; i < function->spot_count; i++) {
			uint32_t event = function->spots[i].event;
			double percent = skid_percent(periods[event], spots->events.items[event].weight.period);
			function->percent = SKID_MAX(function->percent, percent);
			periods[event] = 0;
		}
	}
	SKID_VEC_SORT(&spots->functions, compare_heat);
	return true;
}

struct skid_error *skid_spots_collect(struct skid_spots *spots, struct skid_input *input)
{
	spots->input = input;
	SKID_AUTO(collector) struct collector collector = { input->header, .symbolizer = input->symbolizer };
	spots->damage = skid_input_run(input, &(struct skid_consumer){ &collector, .sample = on_sample });
	if (!merge_spots(spots, &collector) || !merge_sites(spots, &collector) || !rank_functions(spots))
		return skid_error_nomem();
	return spots->functions.count ? NULL : SKID_TAKE(spots->damage);
}

void skid_spots_cleanup(struct skid_spots *spots)
{
	SKID_VEC_FREE(&spots->events);
	SKID_VEC_FREE(&spots->functions);
	free(spots->sites);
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
