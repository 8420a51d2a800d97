#include "profile/selection.h"

#include <inttypes.h>

#include "base/text.h"
#include "profile/name_list.h"
#include "profile/ranges.h"
#include "profile/sample_filter.h"
#include "profile/stack.h"

/* In the order of testing, cheapest first. */
enum verdict {
	UNDECIDED,
	KEPT,
	WRONG_TIME,
	WRONG_CPU,
	WRONG_PID,
	WRONG_TID,
	WRONG_COMM,
	WRONG_DSO,
	WRONG_SYMBOL,
	FILTERED,
	VERDICT_COUNT,
};

static const char *const option_of[VERDICT_COUNT] = {
	[WRONG_TIME] = "--time",  [WRONG_CPU] = "--cpu",  [WRONG_PID] = "--pid",	[WRONG_TID] = "--tid",
	[WRONG_COMM] = "--comms", [WRONG_DSO] = "--dsos", [WRONG_SYMBOL] = "--symbols", [FILTERED] = "--filter",
};

enum {
	CACHE_LINE = 64,
	MAX_CACHED_PLACES = 1 << 18,
};

struct worker {
	_Alignas(CACHE_LINE) uint64_t counts[VERDICT_COUNT];
	struct skid_resolver *resolver;
	const char *last_comm;
	bool last_comm_kept;
	SKID_VEC(uint8_t) binaries; /* Verdicts by id, where 0 is no binary. */
	struct skid_map places; /* (binary, offset) to verdict. */
	struct skid_map functions; /* Symbol to verdict. */
};

/* An empty list keeps all. */
struct skid_selection {
	struct skid_ranges times, cpus, pids, tids;
	struct skid_intern comms, dsos, symbols;
	struct skid_map addresses; /* The items of `symbols` that are hexadecimal numbers. */
	struct skid_sample_filter *filter;
	struct skid_symbolizer *symbolizer;
	struct worker *workers;
	unsigned worker_count;
};

void skid_selection_free(struct skid_selection *selection)
{
	if (!selection)
		return;
	for (unsigned i = 0; i < selection->worker_count; i++) {
		if (selection->workers[i].resolver)
			skid_resolver_free(selection->workers[i].resolver);
		SKID_VEC_FREE(&selection->workers[i].binaries);
		skid_map_cleanup(&selection->workers[i].places);
		skid_map_cleanup(&selection->workers[i].functions);
	}
	free(selection->workers);
	skid_sample_filter_free(selection->filter);
	skid_ranges_cleanup(&selection->times);
	skid_ranges_cleanup(&selection->cpus);
	skid_ranges_cleanup(&selection->pids);
	skid_ranges_cleanup(&selection->tids);
	skid_intern_cleanup(&selection->comms);
	skid_intern_cleanup(&selection->dsos);
	skid_intern_cleanup(&selection->symbols);
	skid_map_cleanup(&selection->addresses);
	free(selection);
}

static struct skid_error *require_field(const struct skid_header *header, uint64_t bit, const char *what,
					const char *record_option)
{
	SKID_VEC_EACH(event, &header->events) {
		if ((*event)->attr.sample_type & bit)
			return NULL;
	}
	return skid_error_hint(skid_error_new("these samples do not carry their %s", what), "record with %s",
			       record_option);
}

static struct skid_error *parse_symbols(struct skid_selection *selection, const char *text)
{
	SKID_TRY(skid_name_list_parse(&selection->symbols, text));
	SKID_VEC_EACH(name, &selection->symbols.by_id) {
		char *end;
		uint64_t address = strtoull(name->text, &end, 16);
		/* Without a digit it is a name, such as "add". */
		if (!*end && strpbrk(name->text, "0123456789") && !skid_map_insert(&selection->addresses, address, 0))
			return skid_error_nomem();
	}
	return NULL;
}

static struct skid_error *parse_option(struct skid_selection *selection, const struct skid_header *header,
				       enum verdict which, const char *text)
{
	switch (which) {
	case WRONG_TIME:
		SKID_TRY(require_field(header, PERF_SAMPLE_TIME, "time", "-T"));
		return skid_ranges_parse_time(
			&selection->times, text,
			(struct skid_range){ header->first_sample_time, header->last_sample_time });
	case WRONG_CPU:
		SKID_TRY(require_field(header, PERF_SAMPLE_CPU, "CPU", "--sample-cpu"));
		return skid_ranges_parse_numbers(&selection->cpus, text);
	case WRONG_PID:
		return skid_ranges_parse_numbers(&selection->pids, text);
	case WRONG_TID:
		return skid_ranges_parse_numbers(&selection->tids, text);
	case WRONG_COMM:
		return skid_name_list_parse(&selection->comms, text);
	case WRONG_DSO:
		return skid_name_list_parse(&selection->dsos, text);
	default:
		return parse_symbols(selection, text);
	}
}

static bool add_workers(struct skid_selection *selection, const struct skid_header *header, unsigned threads)
{
	selection->workers = aligned_alloc(CACHE_LINE, threads * sizeof(*selection->workers));
	if (!selection->workers)
		return false;
	memset(selection->workers, 0, threads * sizeof(*selection->workers));
	selection->worker_count = threads;
	for (unsigned i = 0; i < threads && (selection->dsos.by_id.count || selection->symbols.by_id.count); i++) {
		selection->workers[i].resolver = skid_resolver_new(header);
		if (!selection->workers[i].resolver)
			return false;
	}
	return true;
}

struct skid_error *skid_selection_new(const struct skid_selection_options *options, const struct skid_header *header,
				      struct skid_symbolizer *symbolizer, unsigned threads, struct skid_selection **out)
{
	const char *const texts[VERDICT_COUNT] = {
		[WRONG_TIME] = options->time,	   [WRONG_CPU] = options->cpus,	  [WRONG_PID] = options->pids,
		[WRONG_TID] = options->tids,	   [WRONG_COMM] = options->comms, [WRONG_DSO] = options->dsos,
		[WRONG_SYMBOL] = options->symbols,
	};
	SKID_AUTO(skid_selection) struct skid_selection *selection = calloc(1, sizeof(*selection));
	if (!selection)
		return skid_error_nomem();
	selection->symbolizer = symbolizer;
	bool selects = false;
	for (enum verdict which = WRONG_TIME; which < VERDICT_COUNT; which++) {
		if (!texts[which])
			continue;
		selects = true;
		struct skid_error *err = parse_option(selection, header, which, texts[which]);
		if (err)
			return skid_error_wrap(err, "%s", option_of[which]);
	}
	if (options->filter) {
		SKID_TRY(skid_sample_filter_new(options->filter, header, symbolizer, threads, &selection->filter));
		selects = true;
	}
	if (selects && !add_workers(selection, header, threads))
		return skid_error_nomem();
	*out = selects ? SKID_TAKE(selection) : NULL;
	return NULL;
}

SKID_INLINE bool allows(const struct skid_ranges *ranges, uint64_t value)
{
	return !ranges->list.count || skid_ranges_hold(ranges, value);
}

static bool allows_comm(const struct skid_selection *selection, struct worker *worker, const char *comm)
{
	if (!selection->comms.by_id.count)
		return true;
	if (comm != worker->last_comm) {
		worker->last_comm = comm;
		worker->last_comm_kept = skid_name_list_hold(&selection->comms, comm);
	}
	return worker->last_comm_kept;
}

static bool allows_binary(const struct skid_selection *selection, const struct skid_binary *binary)
{
	const struct skid_intern *dsos = &selection->dsos;
	if (!binary)
		return !dsos->by_id.count || skid_name_list_hold(dsos, "[unknown]");
	return !dsos->by_id.count || skid_name_list_hold(dsos, binary->name) ||
	       skid_name_list_hold(dsos, binary->long_name);
}

static bool allows_function(const struct skid_selection *selection, struct worker *worker,
			    const struct skid_frame *place)
{
	if (skid_map_find(&selection->addresses, place->offset, 0))
		return true;
	const struct skid_symbol *symbol =
		place->binary ? skid_symbolizer_function(selection->symbolizer, place->binary, place->offset) : NULL;
	if (!symbol || !symbol->linkage_name)
		return skid_name_list_hold(&selection->symbols, "[unknown]");
	struct skid_map_entry uncached = { 0 }, *entry = skid_map_insert(&worker->functions, (uintptr_t)symbol, 0);
	entry = entry ? entry : &uncached;
	if (entry->number == UNDECIDED)
		entry->number =
			skid_name_list_hold_function(&selection->symbols, symbol->linkage_name) ? KEPT : WRONG_SYMBOL;
	return entry->number == KEPT;
}

SKID_INLINE bool allows_binary_once(const struct skid_selection *selection, struct worker *worker,
				    const struct skid_binary *binary)
{
	uint32_t id = binary ? binary->id : 0;
	while (SKID_UNLIKELY(worker->binaries.count <= id)) {
		if (!SKID_VEC_PUSH(&worker->binaries, UNDECIDED))
			return allows_binary(selection, binary);
	}
	if (SKID_UNLIKELY(worker->binaries.items[id] == UNDECIDED))
		worker->binaries.items[id] = allows_binary(selection, binary) ? KEPT : WRONG_DSO;
	return worker->binaries.items[id] == KEPT;
}

static enum verdict judge_function(const struct skid_selection *selection, struct worker *worker,
				   struct skid_frame place)
{
	if (worker->places.count >= MAX_CACHED_PLACES) {
		skid_map_cleanup(&worker->places);
		worker->places = (struct skid_map){ 0 };
	}
	struct skid_map_entry uncached = { 0 };
	struct skid_map_entry *entry =
		skid_map_find(&worker->places, (uintptr_t)place.binary, place.offset)
			?: skid_map_insert(&worker->places, (uintptr_t)place.binary, place.offset);
	entry = entry ? entry : &uncached;
	if (entry->number == UNDECIDED)
		entry->number = allows_function(selection, worker, &place) ? KEPT : WRONG_SYMBOL;
	if (entry->number == WRONG_SYMBOL && skid_map_find(&selection->addresses, place.address, 0))
		return KEPT;
	return (enum verdict)entry->number;
}

SKID_INLINE enum verdict judge_place(const struct skid_selection *selection, struct worker *worker,
				     const struct skid_frame *place)
{
	bool allowed = allows_binary_once(selection, worker, place->binary);
	if (selection->symbols.by_id.count && allowed)
		return judge_function(selection, worker, *place);
	return allowed ? KEPT : WRONG_DSO;
}

SKID_INLINE enum verdict judge_task(const struct skid_selection *selection, struct worker *worker,
				    const struct skid_task *task)
{
	if (!allows(&selection->pids, task->pid))
		return WRONG_PID;
	if (!allows(&selection->tids, task->tid))
		return WRONG_TID;
	return allows_comm(selection, worker, task->comm) ? KEPT : WRONG_COMM;
}

static enum verdict judge(const struct skid_selection *selection, struct worker *worker, const struct skid_hit *hit)
{
	if (!allows(&selection->times, hit->sample.time))
		return WRONG_TIME;
	if (!allows(&selection->cpus, hit->sample.cpu))
		return WRONG_CPU;
	enum verdict verdict = judge_task(selection, worker, hit->task);
	if (verdict != KEPT || !worker->resolver)
		return verdict;
	struct skid_frame place = skid_resolve_ip(worker->resolver, hit);
	return judge_place(selection, worker, &place);
}

bool skid_selection_takes_placed(const struct skid_selection *selection)
{
	return !selection->times.list.count && !selection->cpus.list.count && !selection->filter;
}

size_t skid_selection_keep_placed(struct skid_selection *selection, unsigned index, const struct skid_task *task,
				  struct skid_placed_sample *samples, size_t count)
{
	struct worker *worker = &selection->workers[index];
	enum verdict of_task = judge_task(selection, worker, task);
	size_t kept = 0;
	for (size_t i = 0; i < count; i++) {
		enum verdict verdict = of_task == KEPT ? judge_place(selection, worker, &samples[i].frame) : of_task;
		worker->counts[verdict]++;
		samples[kept] = samples[i];
		kept += verdict == KEPT;
	}
	return kept;
}

bool skid_selection_keeps(struct skid_selection *selection, unsigned worker, const struct skid_hit *hit)
{
	enum verdict verdict = judge(selection, &selection->workers[worker], hit);
	if (verdict == KEPT && selection->filter && !skid_sample_filter_keeps(selection->filter, worker, hit))
		verdict = FILTERED;
	selection->workers[worker].counts[verdict]++;
	return verdict == KEPT;
}

bool skid_selection_keeps_side_band(const struct skid_selection *selection, const struct skid_hit *hit)
{
	if (!hit->event || !(hit->event->attr.flags & SKID_ATTR_SAMPLE_ID_ALL))
		return true;
	uint64_t carried = hit->event->attr.sample_type;
	return (!(carried & PERF_SAMPLE_TIME) || allows(&selection->times, hit->sample.time)) &&
	       (!(carried & PERF_SAMPLE_CPU) || allows(&selection->cpus, hit->sample.cpu));
}

uint64_t skid_selection_filtered(const struct skid_selection *selection)
{
	uint64_t count = 0;
	for (unsigned i = 0; i < selection->worker_count; i++)
		count += selection->workers[i].counts[FILTERED];
	return count;
}

void skid_selection_notes(const struct skid_selection *selection, struct skid_notes *notes)
{
	uint64_t counts[VERDICT_COUNT] = { 0 }, total = 0;
	enum verdict worst = KEPT;
	for (enum verdict verdict = KEPT; verdict < VERDICT_COUNT; verdict++) {
		for (unsigned i = 0; i < selection->worker_count; i++)
			counts[verdict] += selection->workers[i].counts[verdict];
		total += counts[verdict];
		if (counts[verdict] > counts[worst])
			worst = verdict;
	}
	if (selection->filter)
		skid_sample_filter_notes(selection->filter, notes);
	if (!total || counts[KEPT] || worst == FILTERED)
		return;
	struct skid_error *note = skid_error_new("none of the %" PRIu64 " samples was selected", total);
	skid_notes_add(notes,
		       skid_error_cause(note, "%s dropped %" PRIu64 " of them", option_of[worst], counts[worst]));
}
