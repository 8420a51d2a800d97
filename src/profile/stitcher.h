/* stitcher.h: gives an LBR call stack the callers that fell off its ring, from the thread's previous sample. */
#pragma once

#include "base/map.h"
#include "perfdata/header.h"

/** Zero-initialise. */
struct skid_stitcher {
	struct skid_map threads; /* By tid. */
};

/** How many entries the ring of @event has; 0 if the file does not say, or its samples give no position in it. */
unsigned skid_stitch_depth(const struct skid_header *header, const struct skid_recorded_event *event);

/**
 * Call it for samples in time order. It may point @sample at more branches, which last until the next call.
 * False when out of memory.
 */
SKID_MUST_USE bool skid_stitch(struct skid_stitcher *stitcher, unsigned depth, struct skid_sample *sample);
void skid_stitcher_cleanup(struct skid_stitcher *stitcher);
