#include "filter/filter.h"

void skid_filter_free(struct skid_filter *filter)
{
	if (filter)
		skid_arena_cleanup(&filter->arena);
	free(filter);
}

struct skid_error *skid_filter_point(const struct skid_filter *filter, struct skid_filter_span span,
				     struct skid_error *err)
{
	return skid_error_point(err, filter->text, span.offset, span.length);
}

void skid_filter_set_cgroup(struct skid_filter *filter, size_t index, uint64_t id)
{
	struct skid_filter_comparison *comparison = &filter->code.comparisons[index];
	comparison->field = SKID_INPUT_CGROUP;
	comparison->shift = 0;
	comparison->width_mask = comparison->tested_bits = UINT64_MAX;
	comparison->operand = id;
}

bool skid_term_is_recorded(const struct skid_filter_term *term, const struct skid_attr *attr)
{
	uint64_t carriers = term->needs;
	if (term->field == SKID_INPUT_ID)
		carriers |= PERF_SAMPLE_IDENTIFIER;
	if (term->field == SKID_INPUT_WEIGHT && !term->shift)
		carriers |= PERF_SAMPLE_WEIGHT;
	return !carriers || (attr->sample_type & carriers);
}

void skid_filter_bind(const struct skid_filter *filter, const struct skid_attr *attr, struct skid_filter_code *out)
{
	*out = filter->code;
	for (struct skid_filter_comparison *each = out->comparisons; each < out->comparisons + out->count; each++) {
		out->fields |= 1U << each->field;
		if (each->field == SKID_INPUT_WEIGHT && (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT))
			each->width_mask &= UINT32_MAX;
	}
}

void skid_filter_fields_of(const struct skid_sample *sample, uint64_t fields[SKID_INPUT_COUNT])
{
	fields[SKID_INPUT_IP] = sample->ip;
	fields[SKID_INPUT_PID] = sample->pid;
	fields[SKID_INPUT_TID] = sample->tid;
	fields[SKID_INPUT_TIME] = sample->time;
	fields[SKID_INPUT_ID] = sample->id;
	fields[SKID_INPUT_CPU] = sample->cpu;
	fields[SKID_INPUT_PERIOD] = sample->period;
	fields[SKID_INPUT_ADDR] = sample->addr;
	fields[SKID_INPUT_PHYS_ADDR] = sample->physical_address;
	fields[SKID_INPUT_TRANSACTION] = sample->transaction;
	fields[SKID_INPUT_CODE_PAGE_SIZE] = sample->code_page_size;
	fields[SKID_INPUT_DATA_PAGE_SIZE] = sample->data_page_size;
	fields[SKID_INPUT_WEIGHT] = sample->weight;
	fields[SKID_INPUT_CGROUP] = sample->cgroup;
	fields[SKID_INPUT_DATA_SOURCE] = sample->data_source;
	fields[SKID_INPUT_UID] = fields[SKID_INPUT_GID] = fields[SKID_INPUT_NAMES] = 0;
}

static void add_values(struct skid_filter_values *sum, const struct skid_filter_values *part)
{
	uint64_t seen = sum->seen + part->seen;
	for (size_t i = 0; i < SKID_FILTER_TALLIED_VALUES && part->counts[i]; i++)
		skid_filter_note_value(sum, part->values[i], part->counts[i]);
	if (part->seen) {
		sum->lowest = SKID_MIN(sum->lowest, part->lowest);
		sum->highest = SKID_MAX(sum->highest, part->highest);
	}
	sum->seen = seen;
	sum->drops += part->drops;
}

void skid_filter_tally_add(struct skid_filter_tally *sum, const struct skid_filter_tally *part)
{
	sum->kept += part->kept;
	sum->filtered += part->filtered;
	for (size_t i = 0; i < SKID_FILTER_MAX_COMPARISONS; i++)
		add_values(&sum->comparisons[i], &part->comparisons[i]);
}
