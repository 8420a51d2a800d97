#include "profile/spans.h"

void skid_spans_cleanup(struct skid_spans *spans)
{
	SKID_VEC_FREE(&spans->has_source);
}

static bool has_source(struct skid_spans *spans, struct skid_binary *binary)
{
	while (spans->has_source.count <= binary->id) {
		if (!SKID_VEC_PUSH(&spans->has_source, 0))
			return true;
	}
	uint8_t *known = &spans->has_source.items[binary->id];
	if (!*known)
		*known = 1 + skid_symbolizer_has_source(spans->symbolizer, binary);
	return *known - 1;
}

uint64_t skid_spans_load(struct skid_spans *spans, struct skid_span *set, struct skid_binary *binary, uint64_t offset)
{
	if (spans->with_source && has_source(spans, binary))
		return offset;
	const struct skid_symbol *symbol = skid_symbolizer_function(spans->symbolizer, binary, offset);
	struct skid_span span = { offset, 1, binary->id };
	if (symbol && symbol->is_whole && symbol->end - symbol->start <= UINT32_MAX)
		span = (struct skid_span){ symbol->start, (uint32_t)(symbol->end - symbol->start), binary->id };
	memmove(set + 1, set, (SKID_SPAN_WAYS - 1) * sizeof(*set));
	set[0] = span;
	return span.start;
}
