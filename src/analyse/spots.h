/* spots.h: a recording's samples by instruction and by function, with nothing disassembled yet. */
#pragma once

#include "base/rows.h"
#include "decode/fate_counter.h"
#include "profile/input.h"
#include "profile/profile.h"

/** Samples of one event. */
struct skid_event_share {
	struct skid_weight weight;
	uint64_t exact; /* How many are known to name the instruction that caused them. */
	struct skid_fate_totals *fate; /* NULL if none had one. */
};

/** A fate that @sum lacks comes from @arena. False when out of memory. */
SKID_MUST_USE bool skid_tally_add(struct skid_event_share *sum, const struct skid_event_share *part,
				  struct skid_arena *arena);

/** One thread's samples of an event at an instruction. */
struct skid_spot {
	struct skid_row_key key; /* The offset; the binary's id, and below that the event's index. */
	struct skid_weight weight;
	uint64_t exact;
	struct skid_fate_counter *fate; /* NULL if none had one. */
	struct skid_spot *next; /* In its function. */
};

static inline uint64_t skid_spot_offset(const struct skid_spot *spot)
{
	return spot->key.key;
}

static inline uint32_t skid_spot_event(const struct skid_spot *spot)
{
	return (uint32_t)spot->key.subkey;
}

/** As skid_tally_add(). */
SKID_MUST_USE bool skid_tally_add_spot(struct skid_event_share *sum, const struct skid_spot *spot,
				       struct skid_arena *arena);

struct skid_hot_function {
	struct skid_binary *binary;
	const struct skid_symbol *symbol; /* NULL stands for all of the binary's code whose bounds are unknown. */
	struct skid_spot *spots; /* A list in no order; several may be for one instruction. */
	double percent; /* Its largest share of any event. */
};

/** Zero-initialise. */
struct skid_spots {
	bool postpones_kernel; /* If set before collecting, leaves out kernel functions whose code is not at hand. */
	struct skid_input *input;
	SKID_VEC(struct skid_event_share) events; /* The totals, by index; later events have no samples. */
	SKID_VEC(struct skid_hot_function) functions; /* Hottest first. */
	struct skid_branch_site *sites; /* By binary and offset. */
	size_t site_count;
	struct skid_arena arena;
	struct skid_spot_collector *collector; /* It holds the spots. */
	struct skid_error *damage; /* Of a corrupt file. The rest then describes what precedes it. */
};

/** Runs @input, which must outlive @spots. */
SKID_MUST_USE struct skid_error *skid_spots_collect(struct skid_spots *spots, struct skid_input *input);
/** Adds the functions that were postponed. Their names may take 50 ms to read. */
SKID_MUST_USE struct skid_error *skid_spots_add_postponed(struct skid_spots *spots);
void skid_spots_cleanup(struct skid_spots *spots);

/** Appends the function's name, not escaped. Unnamed code is called what a report calls it. */
void skid_hot_function_name(struct skid_buf *out, const struct skid_hot_function *function, enum skid_name_style style);

/** What branch records say of any instruction: one that never was a source or target is only fallen through. */
struct skid_branch_site skid_spots_site(const struct skid_spots *spots, const struct skid_binary *binary,
					uint64_t offset);
