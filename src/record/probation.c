#include "record/probation.h"

#include "abi/sample.h"

enum {
	PROBATION_NS = 600000000, /* With the pause between flushes, data still reaches the file within a second. */
	MARK_TYPE = INT32_MAX,
};

struct mark {
	struct skid_join join;
	uint64_t time;
};

void skid_probation_cleanup(struct skid_probation *probation)
{
	skid_buf_cleanup(&probation->held);
	skid_buf_cleanup(&probation->cut);
	skid_buf_cleanup(&probation->chain);
}

void skid_probation_mark(struct skid_buf *records, const struct skid_join *join, uint64_t time)
{
	size_t position = skid_record_begin(records, MARK_TYPE, 0);
	skid_buf_add(records, &(struct mark){ *join, time }, sizeof(struct mark));
	skid_record_end(records, position);
}

struct skid_error *skid_probation_add(struct skid_probation *probation, const void *records, size_t size)
{
	skid_buf_add(&probation->held, records, size);
	return probation->held.failed ? skid_error_nomem() : NULL;
}

static struct skid_error *write_cut(struct skid_probation *probation, const struct skid_record *record,
				    const struct skid_join *join, const struct skid_probation_output *output)
{
	const struct skid_attr *attr = &skid_header_event_of(output->header, record)->attr;
	struct skid_sample sample;
	skid_sample_init(&sample, attr);
	skid_sample_decode(attr, record, &sample);
	for (size_t left = join->added_frames; left; sample.callchain_count--)
		left -= sample.callchain[sample.callchain_count - 1] != (uint64_t)PERF_CONTEXT_USER;
	sample.callchain_count -= sample.callchain[sample.callchain_count - 1] == (uint64_t)PERF_CONTEXT_USER;

	probation->chain.size = probation->cut.size = 0;
	skid_buf_add(&probation->chain, sample.callchain, sample.callchain_count++ * sizeof(uint64_t));
	skid_buf_add(&probation->chain, &(uint64_t){ SKID_CUT_MARKER + join->end_without }, sizeof(uint64_t));
	sample.callchain = (const void *)probation->chain.data;
	if (probation->chain.failed || !skid_sample_encode(&probation->cut, attr, &sample) || probation->cut.failed)
		return skid_error_nomem();
	output->account->joined_stacks--;
	output->account->stacks[SKID_STACK_COMPLETE]--;
	output->account->stacks[join->end_without]++;
	return output->write(output->context, probation->cut.data, probation->cut.size);
}

struct skid_error *skid_probation_release(struct skid_probation *probation, uint64_t now,
					  const struct skid_probation_output *output)
{
	struct skid_buf *held = &probation->held;
	while (probation->released < held->size) {
		const char *start = held->data + probation->released;
		const struct skid_record *record = (const void *)start, *end = (const void *)(held->data + held->size);
		if (record->type != MARK_TYPE) {
			while (record < end && record->type != MARK_TYPE)
				record = skid_record_next(record);
			SKID_TRY(output->write(output->context, start, (const char *)record - start));
		} else {
			struct mark mark;
			memcpy(&mark, record->body, sizeof(mark));
			if (now < mark.time + PROBATION_NS)
				break;
			record = skid_record_next(record);
			if (!skid_join_stands(&mark.join)) {
				SKID_TRY(write_cut(probation, record, &mark.join, output));
				record = skid_record_next(record);
			}
		}
		probation->released = (const char *)record - held->data;
	}
	if (probation->released > held->size / 2) {
		memmove(held->data, held->data + probation->released, held->size -= probation->released);
		probation->released = 0;
	}
	return NULL;
}
