/*
 * probation.h: holds records back behind a joined stack, until the thread has had time to show another route to the
 * same frame. A join that does not stand is undone, and its sample is written as cut. Order is kept.
 */
#pragma once

#include "base/buf.h"
#include "perfdata/header.h"
#include "unwind/joiner.h"

/** Zero-initialise. */
struct skid_probation {
	struct skid_buf held;
	size_t released; /* Bytes at the start of `held` that are done with. */
	struct skid_buf cut, chain;
};

void skid_probation_cleanup(struct skid_probation *probation);

/** Marks the sample that is next added to @records, taken at @time, as completed by @join. */
void skid_probation_mark(struct skid_buf *records, const struct skid_join *join, uint64_t time);

/** Queues whole records, with such marks among them. */
SKID_MUST_USE struct skid_error *skid_probation_add(struct skid_probation *probation, const void *records, size_t size);

struct skid_probation_output {
	const struct skid_header *header; /* Describes the records. */
	struct skid_account *account; /* Is corrected for each join that is undone. */
	struct skid_error *(*write)(void *context, const void *records, size_t size);
	void *context;
};

/** Writes what need not wait at @now; everything if that is UINT64_MAX. No joiner may be in use meanwhile. */
SKID_MUST_USE struct skid_error *skid_probation_release(struct skid_probation *probation, uint64_t now,
							const struct skid_probation_output *output);
