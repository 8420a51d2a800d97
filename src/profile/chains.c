#include "profile/chains.h"

bool skid_chain_is_deferred(const struct skid_sample *sample, uint64_t *cookie)
{
	size_t count = sample->callchain_count;
	if (count < 2 || sample->callchain[count - 2] != SKID_CONTEXT_USER_DEFERRED)
		return false;
	*cookie = sample->callchain[count - 1];
	return true;
}

void skid_chain_join_deferred(const struct skid_sample *sample, const void *frames, size_t count,
			      struct skid_buf *chain)
{
	skid_buf_add(chain, sample->callchain, (sample->callchain_count - 2) * sizeof(uint64_t));
	skid_buf_u64(chain, PERF_CONTEXT_USER);
	skid_buf_add(chain, frames, count * sizeof(uint64_t));
}

bool skid_chain_from_branches(const struct skid_sample *sample, struct skid_buf *chain)
{
	size_t kernel_count = skid_sample_kernel_chain(sample);
	if (!sample->branch_count || kernel_count == sample->callchain_count)
		return false;
	skid_buf_add(chain, sample->callchain, (kernel_count + 1) * sizeof(uint64_t));
	skid_buf_u64(chain, sample->branches[0].to);
	/* These are calls and not return addresses, which the marker before each one says. */
	for (size_t i = 0; i < sample->branch_count; i++)
		skid_buf_add(chain, (uint64_t[]){ PERF_CONTEXT_USER, sample->branches[i].from }, 2 * sizeof(uint64_t));
	return true;
}
