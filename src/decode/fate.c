#include "decode/fate.h"

#include "base/text.h"
#include "decode/fate_sources.h"

/* Bits of an event's config. */
enum {
	PROFILEME_BIT = 8,
	OP_L3_MISS_ONLY = 16,
	FETCH_L3_MISS_ONLY = 59
};

static const struct {
	const char *name;
	bool (*decode)(const struct skid_fate_decoder *, const struct skid_sample *, struct skid_fate *);
	void (*print)(struct skid_buf *, const struct skid_fate_decoder *, struct skid_bytes);
} sources[] = {
	[SKID_FATE_NONE] = { "none", NULL, NULL },
	[SKID_FATE_IBS_OP] = { "IBS op", skid_ibs_op_decode, skid_ibs_op_print },
	[SKID_FATE_IBS_FETCH] = { "IBS fetch", skid_ibs_fetch_decode, skid_ibs_fetch_print },
	[SKID_FATE_PROFILEME] = { "ProfileMe", skid_profileme_decode, skid_profileme_print },
	[SKID_FATE_PEBS] = { "precise sample fields", skid_pebs_decode, NULL },
};

const char *skid_fate_source_name(enum skid_fate_source source)
{
	return sources[source].name;
}

/* perf writes such as "AuthenticAMD,25,1,1". */
static bool is_early_zen3(const char *cpu_id)
{
	static const char family[] = "AuthenticAMD,25,";
	return skid_starts_with(cpu_id, family) && strtoul(cpu_id + strlen(family), NULL, 10) <= 0xf;
}

static bool has_ibs(const struct skid_header *header)
{
	SKID_VEC_EACH(pmu, &header->pmus) {
		if (!strcmp(pmu->name, "ibs_op"))
			return true;
	}
	return skid_starts_with(header->cpu_id ?: "", "AuthenticAMD");
}

/* What tagged the instruction, whether or not its registers were recorded. */
static enum skid_fate_source hardware_of(const struct skid_header *header, const struct skid_recorded_event *event)
{
	const struct skid_attr *attr = &event->attr;
	const struct skid_recorded_pmu *pmu = skid_header_pmu_of_type(header, attr->type);
	bool is_core = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_RAW;
	if (!is_core && attr->type < PERF_TYPE_MAX)
		return SKID_FATE_NONE;
	if (header->arch && !strcmp(header->arch, "alpha"))
		return is_core ? SKID_FATE_PROFILEME : SKID_FATE_NONE;
	if (!is_core && skid_starts_with(pmu ? pmu->name : event->name, "ibs_fetch"))
		return SKID_FATE_IBS_FETCH;
	if (!is_core && skid_starts_with(pmu ? pmu->name : event->name, "ibs_op"))
		return SKID_FATE_IBS_OP;
	if (!(attr->flags & SKID_ATTR_PRECISE) || (!is_core && pmu && !skid_starts_with(pmu->name, "cpu")))
		return SKID_FATE_NONE;
	/* The kernel hands AMD's precise events to IBS, and the file keeps the type that was asked for. */
	return has_ibs(header) ? SKID_FATE_IBS_OP : SKID_FATE_PEBS;
}

struct skid_fate_decoder skid_fate_decoder_of(const struct skid_header *header, const struct skid_recorded_event *event)
{
	enum skid_fate_source hardware = hardware_of(header, event);
	struct skid_fate_decoder decoder = {
		.source = hardware,
		.sample_type = event->attr.sample_type,
		.early_zen3 = is_early_zen3(header->cpu_id ?: ""),
		.only_retired = hardware != SKID_FATE_PROFILEME,
		.tells_first_tlb = hardware != SKID_FATE_PEBS,
	};
	if (!hardware || (hardware != SKID_FATE_PEBS && decoder.sample_type & PERF_SAMPLE_RAW))
		return decoder;

	bool has_fields = decoder.sample_type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_TYPE);
	bool only_counts = hardware == SKID_FATE_PROFILEME && !(event->attr.flags & SKID_ATTR_PRECISE) &&
			   !SKID_BIT(event->attr.config, PROFILEME_BIT);
	decoder.source =
		has_fields && !only_counts && hardware != SKID_FATE_IBS_FETCH ? SKID_FATE_PEBS : SKID_FATE_NONE;
	memset(decoder.weights, SKID_MEASURE_COUNT, sizeof(decoder.weights));
	if (hardware == SKID_FATE_IBS_OP) {
		decoder.weights[0] = SKID_MEASURE_MISS_LATENCY;
	} else if (hardware == SKID_FATE_PEBS) {
		decoder.weights[0] = SKID_MEASURE_ACCESS_LATENCY;
		decoder.weights[1] = SKID_MEASURE_INSTRUCTION_LATENCY;
		if (skid_starts_with(header->arch ?: "x86", "x86"))
			decoder.weights[2] = SKID_MEASURE_RETIRE_LATENCY;
	}
	return decoder;
}

const char *skid_fate_filter_of(const struct skid_header *header, const struct skid_recorded_event *event)
{
	const struct skid_attr *attr = &event->attr;
	bool own_pmu = attr->type >= PERF_TYPE_MAX;
	switch (hardware_of(header, event)) {
	case SKID_FATE_PROFILEME:
		if (attr->config1)
			return "instructions that pass its retired, mispredict and trapped terms";
		return SKID_BIT(attr->config, PROFILEME_BIT) ? NULL
							     : "retired instructions, as it lacks the term profileme";
	case SKID_FATE_IBS_OP:
		if (own_pmu && attr->config1)
			return "ops that pass its ldlat or strmst term";
		return own_pmu && SKID_BIT(attr->config, OP_L3_MISS_ONLY) ? "ops that missed L3" : NULL;
	case SKID_FATE_IBS_FETCH:
		if (attr->config1)
			return "fetches that pass its fetchlat term";
		return SKID_BIT(attr->config, FETCH_L3_MISS_ONLY) ? "fetches that missed L3" : NULL;
	case SKID_FATE_PEBS:
		return attr->config1 ? "instructions that pass its threshold, such as ldlat" : NULL;
	default:
		return NULL;
	}
}

bool skid_fate_decode(const struct skid_fate_decoder *decoder, const struct skid_sample *sample, struct skid_fate *fate)
{
	static const struct skid_fate nothing;
	*fate = nothing;
	if (!decoder->source || !sources[decoder->source].decode(decoder, sample, fate))
		return false;
	fate->source = decoder->source;
	return true;
}

void skid_fate_print_payload(struct skid_buf *out, const struct skid_fate_decoder *decoder,
			     const struct skid_sample *sample)
{
	if (sources[decoder->source].print)
		sources[decoder->source].print(out, decoder, sample->raw);
}

void skid_fate_totals_merge(struct skid_fate_totals *sum, const struct skid_fate_totals *part)
{
	sum->samples += part->samples;
	for (size_t i = 0; i < SKID_FACT_COUNT; i++) {
		sum->known[i] += part->known[i];
		sum->facts[i] += part->facts[i];
	}
	for (size_t i = 0; i < SKID_MEASURE_COUNT; i++) {
		sum->measured[i] += part->measured[i];
		sum->sums[i] += part->sums[i];
	}
	for (size_t i = 0; i < SKID_TRAP_COUNT; i++)
		sum->traps[i] += part->traps[i];
}
