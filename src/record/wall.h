/*
 * wall.h: the stage that turns switch records, and the stacks of waits, into wall-clock samples. Other records pass.
 *
 * The stack of a wait comes from a sample at the switch or, where the kernel may not be sampled, from a peek at the
 * blocked thread. Peeks go through the pipeline like any sample, and the switch records then show whether they hold.
 */
#pragma once

#include "perfdata/account.h"
#include "process/machine.h"
#include "record/headers.h"
#include "record/sink.h"
#include "symbol/names.h"

/** In the misc of a sample on its way here: it gives the stack of a wait, and is not time that was run. */
#define SKID_MISC_WAIT_STACK (1 << 12)

struct skid_wall;

/** The arguments must outlive it. NULL when out of memory. */
struct skid_wall *skid_wall_new(const struct skid_record_headers *headers, struct skid_capture *capture,
				const struct skid_record_options *options, struct skid_sink next);
void skid_wall_free(struct skid_wall *wall);

struct skid_sink skid_wall_sink(struct skid_wall *wall);

/** Starts or stops booking time, now. It starts stopped. Settle before stopping. */
void skid_wall_count(struct skid_wall *wall, bool counting);

/** How long until skid_wall_peek() has work. */
uint64_t skid_wall_wait_ns(const struct skid_wall *wall);

/**
 * If they are due, appends peeks for the pipeline. Call it first on waking: a thread that is woken while the recorder
 * has its CPU cannot be seen, which would count against short waits.
 */
void skid_wall_peek(struct skid_wall *wall, struct skid_buf *records);

/** Goes on after the rings are processed. With @is_behind, recent records are still on their way here. */
void skid_wall_peek_at_newcomers(struct skid_wall *wall, bool is_behind, struct skid_buf *records);

/** Says that all records before @time have come, or, with 0, only those before the latest. Books long waits if due. */
SKID_MUST_USE struct skid_error *skid_wall_advance(struct skid_wall *wall, uint64_t time);

/** Says the same, and books all time up to there. */
SKID_MUST_USE struct skid_error *skid_wall_settle(struct skid_wall *wall, uint64_t time);

/** At the end of a file: fills in what the samples cannot tell. */
void skid_wall_take_account(struct skid_wall *wall, struct skid_account *account);

/** At the start of a file: adds the places in stacks that may yet be written. False when out of memory. */
bool skid_wall_note_places(struct skid_wall *wall, struct skid_machine *machine, struct skid_hit_places *out);
