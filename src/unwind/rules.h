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
struct skid_exit {
	uint64_t kind; /* A skid_exit_kind, so wide that there is no padding to intern. */
	uint64_t saved; /* A bit for each such register. 0 unless the row is plain. */
	int32_t lowest_offset, return_offset;
	struct skid_cfi_row row; /* Only its skid_cfi_row_size() bytes exist. */
};

enum {
	SKID_RULE_SETS = 1 << 13,
	SKID_RULE_WAYS = 4,
	SKID_RULE_OFFSET_BITS = 40,
};

struct skid_known_exit {
	uint64_t place; /* The binary's id above the offset. */
	const struct skid_exit *way;
};

/** Zero-initialise, and set the architecture. Its size is fixed but for the rows, of which few are distinct. */
struct skid_rules {
	const struct skid_arch *arch;
	struct skid_intern rows;
	struct skid_known_exit room[(SKID_RULE_SETS + 1) * SKID_RULE_WAYS]; /* Each set is in one cache line of this. */
};

void skid_rules_cleanup(struct skid_rules *rules);
const struct skid_exit *skid_rules_load(struct skid_rules *rules, struct skid_binary *binary, uint64_t offset);

/** Never NULL. It lives as long as @rules. */
SKID_INLINE const struct skid_exit *skid_rules_at(struct skid_rules *rules, struct skid_binary *binary, uint64_t offset)
{
	if (SKID_UNLIKELY(offset >> SKID_RULE_OFFSET_BITS || binary->id >> (64 - SKID_RULE_OFFSET_BITS)))
		return skid_rules_load(rules, binary, offset);
	const size_t set_size = SKID_RULE_WAYS * sizeof(*rules->room);
	uint64_t place = (uint64_t)binary->id << SKID_RULE_OFFSET_BITS | offset;
	struct skid_known_exit *set = (void *)((char *)rules->room + -(uintptr_t)rules->room % set_size +
					       skid_hash_u64(place) % SKID_RULE_SETS * set_size);
	if (SKID_LIKELY(set->place == place))
		return set->way;
	/* The latest goes first. Most places are a sample's own, and are never met again. */
	struct skid_known_exit moving = *set;
	for (size_t i = 1; i < SKID_RULE_WAYS && moving.place != place; i++) {
		struct skid_known_exit next = set[i];
		set[i] = moving;
		moving = next;
	}
	*set = moving.place == place ? moving
				     : (struct skid_known_exit){ place, skid_rules_load(rules, binary, offset) };
	return set->way;
}
