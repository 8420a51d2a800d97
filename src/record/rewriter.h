/* rewriter.h: turns what the kernel wrote into what the file holds: stack copies become callchains. */
#pragma once

#include "perfdata/account.h"
#include "profile/pipeline.h"
#include "record/branches.h"
#include "record/filters.h"
#include "record/headers.h"
#include "record/sink.h"
#include "symbol/names.h"

struct skid_rewriter;

/** The arguments must outlive it; @filters and @companions may be NULL. NULL when out of memory. */
struct skid_rewriter *skid_rewriter_new(const struct skid_record_headers *headers, struct skid_symbolizer *symbolizer,
					struct skid_record_filters *filters, struct skid_companions *companions,
					struct skid_sink sink, unsigned threads);
void skid_rewriter_free(struct skid_rewriter *rewriter);

/** For a pipeline over the live header. */
const struct skid_consumer *skid_rewriter_consumer(const struct skid_rewriter *rewriter);

/* Call these only while the pipeline is in sync. */

/** Ends a round, and writes its records. Those behind a joined stack wait a little, as record/probation.h says. */
SKID_MUST_USE struct skid_error *skid_rewriter_end_round(struct skid_rewriter *rewriter);

/** Whether some do. */
bool skid_rewriter_holds_back(const struct skid_rewriter *rewriter);

/** Writes all that still waits. Only after this are the totals those of what was written. */
SKID_MUST_USE struct skid_error *skid_rewriter_flush(struct skid_rewriter *rewriter);

/** The time of the latest sample whose stack went on past its copy, or 0. */
uint64_t skid_rewriter_last_deep_time(const struct skid_rewriter *rewriter);

struct skid_rewrite_totals {
	struct skid_account account;
	uint64_t first_time, last_time;
	int64_t thread_balance; /* Forks less exits. */
};

struct skid_rewrite_totals skid_rewriter_totals(const struct skid_rewriter *rewriter);

/** Moves the places that samples hit to @out. False when out of memory. */
bool skid_rewriter_take_hits(struct skid_rewriter *rewriter, struct skid_hit_places *out);
