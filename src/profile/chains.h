/* chains.h: callchains whose user part was recorded somewhere else. Each call appends 64-bit values to @chain. */
#pragma once

#include "abi/sample.h"

/** Whether the sample's user frames come in a later CALLCHAIN_DEFERRED record, which has *@cookie. */
bool skid_chain_is_deferred(const struct skid_sample *sample, uint64_t *cookie);

/** The whole callchain of such a sample, given the @count user @frames of that record. */
void skid_chain_join_deferred(const struct skid_sample *sample, const void *frames, size_t count,
			      struct skid_buf *chain);

/** The callchain of a `--call-graph lbr` sample. False, with nothing appended, if its branches add nothing. */
bool skid_chain_from_branches(const struct skid_sample *sample, struct skid_buf *chain);
