#include "record/tagging.h"

#include <inttypes.h>

#include "base/text.h"
#include "event/catalog.h"

#define ACCESS_FIELDS (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT)

/* Its bits are 0 if there is no such PMU or term. */
static struct skid_format format_of(const struct skid_pmu *pmu, const char *term)
{
	struct skid_format format = { 0 };
	if (pmu)
		skid_error_free(skid_pmu_format(pmu, term, &format));
	return format;
}

void skid_tagging_describe_loads(struct skid_buf *text, struct skid_pmu *pmu, uint64_t least_latency)
{
	struct skid_alias alias;
	if (!skid_pmu_alias(pmu, "mem-loads", &alias))
		return;
	skid_buf_puts(text, text->size ? "," : "");
	/* From Sapphire Rapids on, loads get their data source only in a group that this event leads. */
	bool needs_leader = skid_pmu_alias(pmu, "mem-loads-aux", &alias);
	if (needs_leader)
		skid_buf_printf(text, "{%s/mem-loads-aux/,", pmu->name);
	skid_buf_printf(text, "%s/mem-loads", pmu->name);
	if (least_latency)
		skid_buf_printf(text, ",ldlat=%" PRIu64, least_latency);
	skid_buf_puts(text, needs_leader ? "/P}" : "/P");
}

void skid_tagging_describe_stores(struct skid_buf *text, struct skid_pmu *pmu)
{
	struct skid_alias alias;
	if (skid_pmu_alias(pmu, "mem-stores", &alias))
		skid_buf_printf(text, "%s%s/mem-stores/P", text->size ? "," : "", pmu->name);
}

static void describe_pebs(struct skid_buf *text, struct skid_pmu *pmu)
{
	size_t before = text->size;
	skid_tagging_describe_loads(text, pmu, 0);
	if (text->size == before)
		skid_buf_printf(text, "%s%s/instructions/P", before ? "," : "", pmu->name);
	skid_tagging_describe_stores(text, pmu);
}

struct skid_error *skid_tagging_add_best(struct skid_event_list *list)
{
	struct skid_catalog *catalog = list->catalog;
	const struct skid_pmu *ops = skid_catalog_pmu(catalog, "ibs_op");
	/* Counting ops, and not cycles, gives each op the same chance, and the hardware varies the period. */
	if (ops)
		return skid_event_list_parse(list, format_of(ops, "cnt_ctl").bits ? "ibs_op/cnt_ctl=1/" : "ibs_op//");
	if (skid_catalog_pmu(catalog, "ibs_fetch"))
		return skid_event_list_parse(list, "ibs_fetch/rand_en=1/");
	if (format_of(skid_catalog_pmu(catalog, "cpu"), "profileme").bits)
		return skid_event_list_parse(list, "cpu/cycles,profileme,randomize/");

	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	bool has_pmu = skid_catalog_find_cores(catalog);
	SKID_VEC_EACH(core, &catalog->cores) {
		if (skid_pmu_cap(*core, "max_precise", 0) > 0)
			describe_pebs(&text, *core);
	}
	if (text.size)
		return skid_event_list_parse(list, skid_buf_string(&text));
	struct skid_error *err = skid_error_new("--insn needs hardware that tags instructions: IBS, ProfileMe or PEBS");
	skid_error_cause(err, "%s, as in most virtual machines",
			 has_pmu ? "this machine's PMU has none of them" : "this machine has no hardware PMU");
	return skid_error_hint(err, "use plain 'skid record', then 'skid annotate'; those samples may skid");
}

static void set_term(struct skid_event_list *list, struct skid_event *event, const char *term, const char *why)
{
	struct skid_format format = format_of(event->pmu, term);
	if (event->pmu && event->attr.type == event->pmu->type)
		skid_event_choose(list, event, &event->attr.words[format.word], format.bits, UINT64_MAX, why);
}

/* The fields that tell the fate of the event's instructions; 0 if it cannot. */
static uint64_t fields_of(const struct skid_event *event, bool wanted)
{
	const struct skid_pmu *pmu = event->pmu;
	if (!pmu || event->tool)
		return 0;
	if (skid_starts_with(pmu->name, "ibs_"))
		return PERF_SAMPLE_RAW | (wanted && !strcmp(pmu->name, "ibs_op") ? ACCESS_FIELDS : 0);
	bool precise = wanted && pmu->core && (skid_event_precision(event) || event->highest_precision);
	struct skid_format profileme = format_of(pmu, "profileme");
	if (profileme.bits) {
		bool tags = precise || (event->attr.type == pmu->type &&
					(wanted || event->attr.words[profileme.word] & profileme.bits));
		return tags ? PERF_SAMPLE_RAW | (wanted ? ACCESS_FIELDS & ~PERF_SAMPLE_ADDR : 0) : 0;
	}
	if (precise && skid_catalog_pmu(pmu->catalog, "ibs_op"))
		return PERF_SAMPLE_RAW | ACCESS_FIELDS;
	return precise && skid_pmu_cap(pmu, "max_precise", 0) > 0 ? ACCESS_FIELDS : 0;
}

struct skid_error *skid_tagging_choose_fields(struct skid_event_list *list, bool wanted)
{
	bool found = false;
	SKID_VEC_EACH(each, &list->events) {
		struct skid_event *event = *each;
		struct skid_attr fields = { .sample_type = fields_of(event, wanted) };
		if (!fields.sample_type)
			continue;
		found = true;
		skid_event_add_defaults(list, event, &fields, "to tell what happened to each instruction");
		if (!wanted)
			continue;
		set_term(list, event, "profileme", "so that killed instructions are sampled too");
		set_term(list, event, "randomize", "so that the period cannot fall in step with a loop");
		set_term(list, event, "rand_en", "so that the period cannot fall in step with a loop");
		set_term(list, event, "swfilt", "so that IBS can leave out the kernel, if it must");
	}
	if (found || !wanted)
		return NULL;
	return skid_error_hint(skid_error_new("none of these events can say what happened to an instruction"),
			       "leave out -e, so that --insn picks one; or name an IBS, ProfileMe or precise event");
}
