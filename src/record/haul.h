/*
 * haul.h: moves records from rings to ordinary memory, leaving out the unused part of each stack copy. A large
 * copy may stay in the ring, on loan, until its block is released.
 *
 * Any number of threads may haul from one ring. Each copies with no lock held, and the first to finish keeps its copy,
 * so a thread that is preempted on the way holds up no other.
 */
#pragma once

#include "capture/rings.h"
#include "perfdata/block.h"
#include "perfdata/header.h"
#include "record/bursts.h"

/** Where the records of some rings wait. Initialise the lock, and set what precedes it. */
struct skid_depot {
	const struct skid_header *header;
	struct skid_bursts *bursts; /* If it is set, samples are followed, and only one thread at a time may haul. */
	_Atomic bool lends;
	pthread_mutex_t lock; /* Guards what follows, and the rings' positions. */
	struct skid_load *first, *last;
	struct skid_load *debtors; /* The loads that have loans, waiting or not, newest first. */
	_Atomic size_t waiting_bytes;
	_Atomic int64_t new_tasks; /* Forks less exits. */
};

/** One thread's memory. Zero-initialise. */
struct skid_hauler {
	struct skid_haul_chunk *chunk;
	uint8_t scratch[UINT16_MAX];
};

void skid_hauler_cleanup(struct skid_hauler *hauler);

/** Moves all that @ring holds now, unless the depot is full or memory is out. Gives how many bytes that was. */
size_t skid_haul(struct skid_hauler *hauler, struct skid_depot *depot, struct skid_ring *ring);

/** Moves the stack copies that are on loan out of @ring. This does copy with the lock held. */
void skid_depot_recall(struct skid_depot *depot, struct skid_ring *ring);

/** Gives @feed a reference to each block that waits, in order. With NULL, or after an error, they are dropped. */
struct skid_error *skid_depot_empty(struct skid_depot *depot,
				    struct skid_error *(*feed)(void *context, struct skid_block *block), void *context);
