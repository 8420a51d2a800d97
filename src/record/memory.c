#include "record/memory.h"

#include <inttypes.h>

#include "event/catalog.h"
#include "record/tagging.h"

enum {
	USUAL_LEAST_LATENCY = 30
};

static bool is_narrowed(const struct skid_memory_request *request)
{
	return request->without_loads || request->without_stores || request->least_latency;
}

/* IBS and ProfileMe tag instructions of any kind, so a filter does the narrowing. */
static struct skid_error *add_tagging_event(struct skid_event_list *list, const char *event,
					    const struct skid_memory_request *request)
{
	SKID_TRY(skid_event_list_parse(list, event));
	if (!is_narrowed(request))
		return NULL;
	SKID_AUTO(skid_buf) struct skid_buf filter = { 0 };
	if (request->without_loads || request->without_stores)
		skid_buf_printf(&filter, "mem_op == %s", request->without_loads ? "store" : "load");
	if (request->least_latency)
		skid_buf_printf(&filter, "%smem_op == store || weight >= %" PRIu64, filter.size ? ", " : "",
				request->least_latency);
	const char *kept = skid_arena_strdup(&list->arena, skid_buf_string(&filter));
	return kept && !filter.failed ? skid_event_list_filter(list, kept) : skid_error_nomem();
}

static struct skid_error *add_profileme(struct skid_event_list *list, const struct skid_memory_request *request)
{
	if (request->purpose == SKID_MEMORY_CONTENTION || request->least_latency)
		return skid_error_hint(
			skid_error_new("ProfileMe gives no data addresses, snoop results or load latencies"),
			"plain 'skid mem record' shows loads, stores and TLB misses by function");
	return add_tagging_event(list, "cpu/cycles,profileme/", request);
}

static struct skid_error *add_hardware_events(struct skid_event_list *list, const struct skid_memory_request *request)
{
	if (skid_catalog_pmu(list->catalog, "ibs_op"))
		return add_tagging_event(list, "ibs_op//", request);
	skid_catalog_find_cores(list->catalog);
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	SKID_VEC_EACH(core, &list->catalog->cores) {
		if (skid_pmu_text(*core, "format", "profileme"))
			return add_profileme(list, request);
		uint64_t usual = skid_pmu_text(*core, "format", "ldlat") ? USUAL_LEAST_LATENCY : 0;
		if (!request->without_loads)
			skid_tagging_describe_loads(&text, *core, request->least_latency ?: usual);
		if (!request->without_stores)
			skid_tagging_describe_stores(&text, *core);
	}
	if (text.failed)
		return skid_error_nomem();
	return text.size ? skid_event_list_parse(list, skid_buf_string(&text)) : NULL;
}

static struct skid_error *add_page_faults(struct skid_event_list *list, struct skid_record_options *options,
					  const struct skid_memory_request *request)
{
	const char *cause = "that needs Intel's PEBS, AMD's IBS or Alpha's ProfileMe, which most virtual machines hide";
	if (request->purpose == SKID_MEMORY_CONTENTION)
		return skid_error_hint(
			skid_error_cause(skid_error_new("this machine cannot sample loads and stores"), "%s", cause),
			"record on a machine that can; the recording can be read anywhere");
	if (is_narrowed(request)) {
		struct skid_error *err =
			skid_error_new("this machine cannot sample the loads and stores that were asked for");
		return skid_error_hint(skid_error_cause(err, "%s", cause),
				       "plain 'skid mem record' records the addresses of page faults instead");
	}
	struct skid_error *note =
		skid_error_new("recording page faults, as this machine cannot sample loads and stores");
	skid_error_hint(note, "they show who first touches each page, but no cache levels or latencies");
	skid_notes_add(&list->notes, skid_error_cause(note, "%s", cause));
	if (!options->frequency && !options->period)
		options->period = 1;
	return skid_event_list_parse(list, "page-faults");
}

struct skid_error *skid_record_memory(struct skid_event_list *list, struct skid_record_options *options,
				      const struct skid_memory_request *request)
{
	options->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU;
	options->side_band_flags |= SKID_ATTR_MMAP_DATA;
	if (options->stacks.method == SKID_CALL_GRAPH_DEFAULT && !options->keep_stacks)
		options->stacks.method = SKID_CALL_GRAPH_NONE;

	if (list->events.count && is_narrowed(request))
		return skid_error_hint(
			skid_error_new("--type and --ldlat choose events, and so does -e"),
			"give the event its own terms, as in -e cpu/mem-loads,ldlat=50/P, or a --filter");
	if (!list->events.count)
		SKID_TRY(add_hardware_events(list, request));
	if (!list->events.count)
		return add_page_faults(list, options, request);
	options->sample_type |= PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT;
	return NULL;
}
