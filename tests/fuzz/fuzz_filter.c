/* Parses arbitrary text as a sample filter, and runs whatever parses. */
#include "filter/filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SKID_AUTO(skid_heap) char *text = strndup((const char *)data, size);
	SKID_AUTO(skid_filter) struct skid_filter *filter = NULL;
	SKID_AUTO(skid_error) struct skid_error *err = text ? skid_filter_parse(text, &filter) : skid_error_nomem();
	if (err)
		return 0;

	struct skid_filter_code code;
	skid_filter_bind(filter, &(struct skid_attr){ .sample_type = PERF_SAMPLE_WEIGHT_STRUCT }, &code);
	for (uint32_t i = 0; i < code.count; i++) {
		if (code.comparisons[i].if_true <= i || code.comparisons[i].if_false <= i)
			abort();
	}
	struct skid_filter_tally tally = { 0 };
	for (uint64_t sample = 0; sample < 8; sample++) {
		uint64_t fields[SKID_INPUT_COUNT];
		for (size_t i = 0; i < SKID_INPUT_COUNT; i++)
			fields[i] = sample * 0x0123456789abcdef >> i;
		skid_filter_evaluate(&code, fields, &tally);
	}
	skid_error_free(skid_filter_diagnose(filter, &tally, "an event"));
	return 0;
}
