/* ballot.h: a few distinct callchains, each with its votes. Private to record/wall. */
#pragma once

#include "base/buf.h"

struct skid_candidate {
	uint64_t votes, size;
	uint8_t chain[];
};

/** Zero-initialise. */
struct skid_ballot {
	struct skid_buf candidates;
	size_t count;
	uint64_t votes;
};

/** The first after @previous (NULL to start), or NULL. */
static inline struct skid_candidate *skid_ballot_next(const struct skid_ballot *ballot, struct skid_candidate *previous)
{
	char *next = previous ? (char *)previous->chain + previous->size : ballot->candidates.data;
	return ballot->count && next < ballot->candidates.data + ballot->candidates.size ? (void *)next : NULL;
}

/** A vote is lost when memory runs out. */
static inline void skid_ballot_vote(struct skid_ballot *ballot, struct skid_bytes chain, uint64_t votes)
{
	struct skid_candidate *candidate = skid_ballot_next(ballot, NULL);
	while (candidate &&
	       (candidate->size != chain.size || (chain.size && memcmp(candidate->chain, chain.data, chain.size) != 0)))
		candidate = skid_ballot_next(ballot, candidate);
	if (!candidate) {
		if (!(candidate = (void *)skid_buf_reserve(&ballot->candidates, sizeof(*candidate) + chain.size)))
			return;
		*candidate = (struct skid_candidate){ .size = chain.size };
		ballot->candidates.size += sizeof(*candidate);
		skid_buf_add(&ballot->candidates, chain.data, chain.size);
		ballot->count++;
	}
	candidate->votes += votes;
	ballot->votes += votes;
}

static inline void skid_ballot_clear(struct skid_ballot *ballot)
{
	ballot->candidates.size = ballot->count = ballot->votes = 0;
}
