/* rules.h: one thread's cache of how to leave each place in a binary. Private to the unwinder. */
#pragma once

#include "base/hash.h"
#include "base/intern.h"
#include "cfi/cfi.h"

/* The way out of the code at one place. */
enum skid_exit_kind {
	SKID_EXIT_HAS_ROW,
	SKID_EXIT_ROOT, /* The outermost function of a thread. */
	SKID_EXIT_NO_ROW,
	SKID_EXIT_NO_BINARY,
};

/* Nearly every row is plain: the CFA is a register plus an offset, and all that it recovers is saved below that. */
struct skid_exit_row {
	uint64_t saved; /* A bit for each such register. 0 unless the row is plain. */
	int32_t lowest_offset, return_offset;
	struct skid_cfi_row row; /* Only its skid_cfi_row_size() bytes exist. */
};

struct skid_exit {
	uint64_t offset;
	const struct skid_exit_row *way;
	uint32_t binary_id;
	enum skid_exit_kind kind;
};

enum {
	SKID_RULE_SETS = 1 << 14
};

/** Zero-initialise, and set the architecture. Its size is fixed but for the rows, of which few are distinct. */
struct skid_rules {
	const struct skid_arch *arch;
	struct skid_intern rows;
	struct skid_exit sets[SKID_RULE_SETS][2];
};

void skid_rules_cleanup(struct skid_rules *rules);
struct skid_exit skid_rules_load(struct skid_rules *rules, struct skid_binary *binary, uint64_t offset);

/** Valid until the next call. */
SKID_INLINE const struct skid_exit *skid_rules_at(struct skid_rules *rules, struct skid_binary *binary, uint64_t offset)
{
	struct skid_exit *set = rules->sets[skid_hash_pair(offset, binary->id) % SKID_RULE_SETS];
	if (SKID_LIKELY(set[0].offset == offset && set[0].binary_id == binary->id))
		return set;
	struct skid_exit place = set[1];
	if (place.offset != offset || place.binary_id != binary->id)
		place = skid_rules_load(rules, binary, offset);
	set[1] = set[0];
	set[0] = place;
	return set;
}
