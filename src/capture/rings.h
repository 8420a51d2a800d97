/* rings.h: the kernel's buffers for a capture. Each CPU has one for samples and one for side-band records. */
#pragma once

#include "abi/record.h"
#include "capture/capture.h"

struct skid_ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size; /* Of the data; a power of two. */
	int cpu;
	bool side_band;
	_Atomic bool was_full; /* At some time it may have had no room for a record. */
	SKID_VEC(int) fds; /* All that write here. Any of them can be polled, until its task ends. */
};

/** Zero-initialise. */
struct skid_rings {
	SKID_VEC(struct skid_ring) all; /* By CPU. */
	struct skid_host *host;
};

struct skid_ring_sizes {
	size_t samples, side_band;
};

/** How many bytes of rings this process may lock, control pages included, once it has raised its own limit. */
uint64_t skid_rings_allowance(struct skid_host *host);

/**
 * Maps the rings and points every descriptor at its own. If the kernel refuses the memory, both sizes are halved,
 * for as long as the ring for samples keeps @smallest bytes; @sizes says what was had.
 */
SKID_MUST_USE struct skid_error *skid_rings_map(struct skid_rings *rings, const struct skid_capture *capture,
						struct skid_ring_sizes *sizes, size_t smallest);
void skid_rings_cleanup(struct skid_rings *rings);

/** False if every sample so far found room. */
bool skid_rings_were_full(const struct skid_rings *rings);

/**
 * Gives @take each record that the ring holds now, and frees its room. One that wraps is first copied to @scratch.
 * It stops early, leaving the record, when @take gives false. Gives how many bytes were waiting. One thread at a time.
 */
size_t skid_ring_drain(struct skid_ring *ring, uint8_t scratch[static UINT16_MAX],
		       bool (*take)(void *context, const struct skid_record *record), void *context);
