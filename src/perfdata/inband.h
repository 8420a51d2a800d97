/* inband.h: records that add to the header, as all of a pipe's events and features do. */
#pragma once

#include "perfdata/opening.h"
#include "perfdata/source.h"

/** Zero-initialise, then set `findings`. */
struct skid_inband {
	struct skid_findings *findings;
	bool settled; /* The header has been handed out, so its events are fixed. */
	bool typed_features; /* Each feature has a record type of its own, as in some builds of perf 3.2. */
	struct skid_buf skid_feature; /* The pieces so far. */
	struct skid_buf split; /* Likewise, of a long simpleperf record. */
	uint64_t trace_bytes; /* Of hardware traces, which are skipped. */
	uint32_t trace_type;
};

/** A record in the file's byte order. */
struct skid_raw_record {
	uint32_t type;
	uint16_t misc;
	uint64_t offset;
	struct skid_cursor whole;
};

/**
 * Applies @record. Steps over any payload that follows it in @source, and gives in *@missing how many of its bytes
 * were not there.
 */
SKID_MUST_USE struct skid_error *skid_inband_apply(struct skid_inband *inband, const struct skid_raw_record *record,
						   struct skid_source *source, uint64_t *missing);

bool skid_inband_handles(uint32_t type);

/** Decodes the features stored so far and names the events. Later features are decoded as they come. */
void skid_inband_settle(struct skid_inband *inband);

void skid_inband_notes(const struct skid_inband *inband, struct skid_notes *notes);
void skid_inband_cleanup(struct skid_inband *inband);
