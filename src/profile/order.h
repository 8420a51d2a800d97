/*
 * order.h: puts records in time order without moving them.
 *
 * Each ring's records are already sorted, so a block is cut into sorted runs, and the runs are merged. Equal times
 * keep their order of arrival. A record with no time counts as time 0.
 */
#pragma once

#include "perfdata/block.h"
#include "perfdata/header.h"

/** Neighbouring records of one block: all samples, or none. */
struct skid_stretch {
	const struct skid_record *first, *end;
	struct skid_block *block;
	/* Set only for samples that all come from this event and from one thread. */
	const struct skid_recorded_event *uniform_event;
};

struct skid_order;

enum skid_order_kind {
	SKID_ORDER_ALL,
	SKID_ORDER_SIDE_BAND, /* Samples are ordered only against other records. */
	SKID_ORDER_IGNORING_THREADS, /* Likewise, and a uniform stretch may come from several threads. */
};

/** NULL when out of memory. */
struct skid_order *skid_order_new(const struct skid_header *header, enum skid_order_kind kind);
void skid_order_free(struct skid_order *order);

/**
 * Queues the records of @block from *@position on, up to its end or its next FINISHED_ROUND, and moves *@position
 * there. It also stops at a record that would overtake released ones which have not been taken. Fails, with *@position
 * at it, for a record too short for its event.
 */
SKID_MUST_USE struct skid_error *skid_order_add(struct skid_order *order, struct skid_block *block,
						const struct skid_record **position);

/** At a FINISHED_ROUND: releases the records up to the latest time seen before the previous one. */
void skid_order_end_round(struct skid_order *order);
/** From then until skid_order_next() gives false. */
bool skid_order_has_backlog(const struct skid_order *order);
void skid_order_release_all(struct skid_order *order);

/** The next released records, valid until the next call. False if there are none for now. */
bool skid_order_next(struct skid_order *order, struct skid_stretch *out);
