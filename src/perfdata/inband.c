#include "perfdata/inband.h"

#include <inttypes.h>

#include "perfdata/features.h"
#include "perfdata/tracing.h"

enum {
	EVENT_UPDATE_NAME = 2
};

/* One record being applied. */
struct step {
	struct skid_inband *inband;
	struct skid_findings *findings;
	struct skid_header *header;
	const struct skid_raw_record *record;
	struct skid_cursor body;
	struct skid_source *source;
	uint64_t *missing;
};

static void decode_feature(struct skid_findings *findings, unsigned feature)
{
	if (!skid_feature_read(&findings->header, feature))
		skid_findings_defer(findings,
				    skid_error_damaged(findings->feature_offsets[feature],
						       "its %s feature is malformed", skid_feature_name(feature)));
}

/* Other threads may be reading a settled header, so a late feature never replaces one, and only these are decoded. */
static bool may_come_late(uint64_t feature)
{
	return feature == SKID_FEATURE_SKID || feature == SKID_FEATURE_SAMPLE_TIME;
}

static struct skid_error *store_feature(struct step *step, uint64_t feature, const void *data, size_t size)
{
	if (feature >= SKID_FEATURE_LIMIT || (step->inband->settled && !may_come_late(feature)))
		return NULL;
	SKID_TRY(skid_findings_charge(step->findings, size + 8, step->record->offset));
	const uint8_t *copy = skid_arena_copy(&step->header->arena, data, size);
	if (!copy)
		return skid_error_nomem();
	step->header->features[feature] = (struct skid_bytes){ copy, size };
	step->findings->feature_offsets[feature] = step->record->offset;
	if (step->inband->settled)
		decode_feature(step->findings, (unsigned)feature);
	return NULL;
}

static struct skid_error *apply_attr(struct step *step)
{
	if (step->inband->settled)
		return skid_error_damaged(step->record->offset, "an event is defined after the samples have begun");
	struct skid_cursor peek = step->body;
	skid_cursor_u32(&peek);
	uint32_t size = skid_cursor_u32(&peek);
	struct skid_recorded_event *event;
	SKID_TRY(skid_findings_add_event(step->findings, &step->body, size ? size : PERF_ATTR_SIZE_VER0,
					 step->record->offset, &event));
	return skid_ids_read(step->header, event, &step->body);
}

static struct skid_error *apply_feature(struct step *step)
{
	uint64_t feature = skid_cursor_u64(&step->body);
	/* An empty record with the writer's first unused number ends the list. */
	if (feature >= SKID_FEATURE_SAMPLE_TIME && !skid_cursor_left(&step->body))
		return NULL;
	return store_feature(step, feature, step->body.at, skid_cursor_left(&step->body));
}

static struct skid_error *gather(struct step *step, struct skid_buf *pieces, size_t size)
{
	const uint8_t *piece = skid_cursor_take(&step->body, size);
	if (!piece)
		return NULL;
	SKID_TRY(skid_findings_charge(step->findings, size, step->record->offset));
	skid_buf_add(pieces, piece, size);
	return pieces->failed ? skid_error_nomem() : NULL;
}

/* perf ignores this obsolete record, so skid's pipes carry its own feature in pieces of it. */
static struct skid_error *apply_event_type(struct step *step)
{
	if (skid_cursor_u64(&step->body) != SKID_PIECE_MAGIC)
		return NULL;
	struct skid_buf *pieces = &step->inband->skid_feature;
	skid_cursor_u64(&step->body);
	uint64_t left = skid_cursor_u64(&step->body);
	size_t size = SKID_MIN(left, skid_cursor_left(&step->body));
	SKID_TRY(gather(step, pieces, size));
	if (size < left)
		return NULL;
	SKID_AUTO(skid_buf) struct skid_buf whole = *pieces;
	*pieces = (struct skid_buf){ 0 };
	return store_feature(step, SKID_FEATURE_SKID, whole.data, whole.size);
}

static struct skid_error *apply_event_update(struct step *step)
{
	uint64_t kind = skid_cursor_u64(&step->body), id = skid_cursor_u64(&step->body);
	struct skid_recorded_event *event = skid_map_get(&step->header->event_by_id, id, 0);
	if (kind != EVENT_UPDATE_NAME || !event || step->inband->settled)
		return NULL;
	SKID_TRY(skid_findings_charge(step->findings, skid_cursor_left(&step->body), step->record->offset));
	const char *name = skid_text_read(&step->body, &step->header->arena);
	if (name && *name) {
		event->name = name;
		event->name_is_made = false;
	}
	return NULL;
}

static struct skid_error *apply_build_id(struct step *step)
{
	SKID_TRY(skid_findings_charge(step->findings,
				      skid_cursor_left(&step->body) + sizeof(struct skid_build_id_entry),
				      step->record->offset));
	step->body = step->record->whole;
	skid_build_id_entry_read(step->header, &step->body);
	return NULL;
}

/* perf puts the formats after the record, and simpleperf inside it. */
static struct skid_error *apply_tracing_data(struct step *step)
{
	uint64_t size = skid_cursor_u32(&step->body);
	if (size <= skid_cursor_left(&step->body) && skid_cursor_left(&step->body) > sizeof(uint32_t))
		return store_feature(step, SKID_FEATURE_TRACING_DATA, step->body.at, size);
	SKID_TRY(skid_findings_charge(step->findings, size, step->record->offset));
	SKID_AUTO(skid_buf) struct skid_buf payload = { 0 };
	*step->missing = size;
	SKID_TRY(skid_source_skip(step->source, step->missing, &payload));
	return *step->missing ? NULL : store_feature(step, SKID_FEATURE_TRACING_DATA, payload.data, payload.size);
}

static struct skid_error *apply_trace_info(struct step *step)
{
	step->inband->trace_type = skid_cursor_u32(&step->body);
	return NULL;
}

static struct skid_error *apply_trace(struct step *step)
{
	*step->missing = skid_cursor_u64(&step->body);
	step->inband->trace_bytes += *step->missing;
	return skid_source_skip(step->source, step->missing, NULL);
}

static struct skid_error *apply_simpleperf_ids(struct step *step)
{
	for (uint64_t left = skid_cursor_u64(&step->body); left && !step->body.failed; left--) {
		uint64_t index = skid_cursor_u64(&step->body);
		struct skid_cursor id = skid_cursor_split(&step->body, sizeof(uint64_t));
		if (index < step->header->events.count)
			SKID_TRY(skid_ids_read(step->header, step->header->events.items[index], &id));
	}
	return NULL;
}

static struct skid_error *apply_simpleperf_split(struct step *step)
{
	return gather(step, &step->inband->split, skid_cursor_left(&step->body));
}

/* Of the records that simpleperf splits, only tracepoint formats are of use. */
static struct skid_error *apply_simpleperf_split_end(struct step *step)
{
	SKID_AUTO(skid_buf) struct skid_buf whole = step->inband->split;
	step->inband->split = (struct skid_buf){ 0 };
	struct skid_cursor in = skid_cursor_over(whole.data, whole.size);
	uint32_t type = skid_cursor_u32(&in);
	skid_cursor_u32(&in);
	uint32_t size = skid_cursor_u32(&in);
	const uint8_t *data = skid_cursor_take(&in, size);
	if (!data || (type != SKID_RECORD_TRACING_DATA && type != SKID_SIMPLEPERF_TRACING_DATA))
		return NULL;
	return store_feature(step, SKID_FEATURE_TRACING_DATA, data, size);
}

static const struct {
	uint32_t type;
	struct skid_error *(*apply)(struct step *step);
} handlers[] = {
	{ SKID_RECORD_ATTR, apply_attr },
	{ SKID_RECORD_EVENT_TYPE, apply_event_type },
	{ SKID_RECORD_TRACING_DATA, apply_tracing_data },
	{ SKID_RECORD_BUILD_ID, apply_build_id },
	{ SKID_RECORD_AUXTRACE_INFO, apply_trace_info },
	{ SKID_RECORD_AUXTRACE, apply_trace },
	{ SKID_RECORD_EVENT_UPDATE, apply_event_update },
	{ SKID_RECORD_FEATURE, apply_feature },
	{ SKID_SIMPLEPERF_SPLIT, apply_simpleperf_split },
	{ SKID_SIMPLEPERF_SPLIT_END, apply_simpleperf_split_end },
	{ SKID_SIMPLEPERF_EVENT_ID, apply_simpleperf_ids },
	{ SKID_SIMPLEPERF_TRACING_DATA, apply_tracing_data },
};

/* Those types run from today's ID_INDEX, which otherwise never comes before the first event, to today's FEATURE. */
static bool holds_typed_feature(struct skid_inband *inband, uint32_t type)
{
	inband->typed_features |= type == SKID_RECORD_ID_INDEX && !inband->findings->header.events.count;
	return inband->typed_features && type >= SKID_RECORD_ID_INDEX && type <= SKID_RECORD_FEATURE;
}

bool skid_inband_handles(uint32_t type)
{
	if (type >= SKID_RECORD_ID_INDEX && type <= SKID_RECORD_FEATURE)
		return true;
	for (size_t i = 0; i < SKID_COUNT(handlers); i++)
		if (handlers[i].type == type)
			return true;
	return false;
}

struct skid_error *skid_inband_apply(struct skid_inband *inband, const struct skid_raw_record *record,
				     struct skid_source *source, uint64_t *missing)
{
	struct step step = {
		inband, inband->findings, &inband->findings->header, record, record->whole, source, missing
	};
	skid_cursor_take(&step.body, sizeof(struct skid_record));
	*missing = 0;
	if (holds_typed_feature(inband, record->type))
		return store_feature(&step, SKID_FEATURE_HOSTNAME + record->type - SKID_RECORD_ID_INDEX, step.body.at,
				     skid_cursor_left(&step.body));
	for (size_t i = 0; i < SKID_COUNT(handlers); i++)
		if (handlers[i].type == record->type)
			SKID_TRY(handlers[i].apply(&step));
	if (step.body.failed)
		return skid_error_damaged(record->offset, "a record of type %" PRIu32 " is too short", record->type);
	return NULL;
}

void skid_inband_settle(struct skid_inband *inband)
{
	for (unsigned feature = 0; feature < SKID_FEATURE_LIMIT; feature++)
		decode_feature(inband->findings, feature);
	skid_tracing_name_events(&inband->findings->header);
	inband->settled = true;
}

void skid_inband_notes(const struct skid_inband *inband, struct skid_notes *notes)
{
	static const char *const trace_names[] = { "hardware", "Intel PT", "Intel BTS", "CoreSight", "Arm SPE" };
	if (!inband->trace_bytes)
		return;
	struct skid_error *note =
		skid_error_new("skipped %" PRIu64 " bytes of %s trace, which skid does not decode; all else is used",
			       inband->trace_bytes,
			       trace_names[inband->trace_type < SKID_COUNT(trace_names) ? inband->trace_type : 0]);
	skid_notes_add(notes,
		       skid_error_hint(note, "'perf inject --itrace' turns a trace into samples that skid reads"));
}

void skid_inband_cleanup(struct skid_inband *inband)
{
	skid_buf_cleanup(&inband->skid_feature);
	skid_buf_cleanup(&inband->split);
}
