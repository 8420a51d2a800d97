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
	_Atomic uint64_t read_until; /* The reader's position. It may still hold what lies between the tail and this. */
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

/* Positions count bytes from a ring's first use. Its records lie between the tail and the head. */
static inline uint64_t skid_ring_tail(const struct skid_ring *ring)
{
	return __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
}

static inline uint64_t skid_ring_head(const struct skid_ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/**
 * Gives @take the records from @start towards @head, until it refuses one or has had an eighth of the ring, and gives
 * the position reached. One near the ring's end is first copied to @scratch.
 *
 * If another thread moves the tail meanwhile, a record may turn into anything, but UINT16_MAX bytes can be read there.
 */
uint64_t skid_ring_read(const struct skid_ring *ring, uint64_t start, uint64_t head, uint8_t scratch[static UINT16_MAX],
			bool (*take)(void *context, const struct skid_record *record, size_t size), void *context);

/** Moves the tail, which gives the room back to the kernel. One thread at a time. */
void skid_ring_free_until(struct skid_ring *ring, uint64_t tail);
