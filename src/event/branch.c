#include "event/branch.h"

#include "abi/attr.h"
#include "base/text.h"

/* By bit. */
static const char *const names[] = {
	"u",	"k",	 "hv",	    "any",  "any_call", "any_ret",   "ind_call",  "abort_tx", "in_tx", "no_tx",
	"cond", "stack", "ind_jmp", "call", "no_flags", "no_cycles", "save_type", "hw_index", "priv",  "counter",
};

const char *skid_branch_type_name(unsigned bit)
{
	return bit < SKID_COUNT(names) ? names[bit] : NULL;
}

struct skid_error *skid_branch_types_parse(const char *text, uint64_t *out)
{
	SKID_AUTO(skid_heap) char *copy = strdup(text);
	if (!copy)
		return skid_error_nomem();
	*out = 0;
	for (char *rest = copy; rest;) {
		struct skid_suggestion suggestion = { .word = skid_trim(strsep(&rest, ",")) };
		size_t bit = 0;
		for (; bit < SKID_COUNT(names) && strcasecmp(names[bit], suggestion.word); bit++)
			skid_suggestion_offer(&suggestion, names[bit]);
		if (bit == SKID_COUNT(names))
			return skid_error_hint(skid_error_new("unknown branch type '%s'", suggestion.word),
					       "did you mean '%s'?", suggestion.best ?: "any");
		*out |= 1ULL << bit;
	}
	if (!(*out & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*out |= PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}
