/* drops.h: the samples that never reached a file, lost or filtered. */
#pragma once

#include "capture/rings.h"
#include "record/filters.h"
#include "record/sink.h"

/** Zero-initialise, and set the first four. */
struct skid_drops {
	const struct skid_capture *capture;
	const struct skid_rings *rings;
	struct skid_record_filters *filters; /* May be NULL. */
	const struct skid_header *file;
	size_t unsampled_cpus;
	struct skid_map told; /* What earlier files have of each count. */
	struct skid_map missed_ticks; /* By id. */
};

/** Looks for CPUs that came online, or went offline, since the start. The events must still be enabled. */
void skid_drops_check_cpus(struct skid_drops *drops, const struct skid_target *target);

/** At the end of a file: counts all so far into @account, and writes the new ones as LOST_SAMPLES records. */
SKID_MUST_USE struct skid_error *skid_drops_tell(struct skid_drops *drops, struct skid_sink sink,
						 struct skid_account *account);

static inline void skid_drops_cleanup(struct skid_drops *drops)
{
	skid_map_cleanup(&drops->told);
	skid_map_cleanup(&drops->missed_ticks);
}
