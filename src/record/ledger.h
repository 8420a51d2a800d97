/*
 * ledger.h: books each nanosecond of one thread, once, as a wall-clock sample. Private to record/wall.
 *
 * A long wait becomes a sample of its exact length. Short ones are pooled, and the pool is shared among the stacks
 * that were seen. Each has a vote of the time that it stands for: its own if all waits are seen, and more if only a
 * fair sample of them is.
 */
#pragma once

#include "perfdata/wall.h"
#include "record/ballot.h"
#include "record/peek.h"

/** What the ledgers of all threads share. */
struct skid_books {
	struct skid_peeker peeker;
	const struct skid_recorded_event *event;
	bool from_outside; /* The kernel gives no stack at a switch, so only peeks see waits. */
	bool counting; /* Otherwise time passes unbooked. */
	uint64_t interval_ns; /* Between running samples. */
	uint64_t peek_gap_ns, peek_ns; /* Lately, the time between peeks at a thread, and the length of one. */
	unsigned stride; /* One switch in so many is sampled. */
	struct skid_buf out, chain;
};

/** A callchain, which may be empty. */
struct skid_kept_stack {
	struct skid_buf chain;
	bool known;
};

struct skid_wait_pool {
	uint64_t ns, stackless_ns;
	struct skid_ballot ballot;
};

struct skid_ledger {
	struct skid_thread_id id;
	uint32_t cpu;
	uint64_t cgroup;
	enum skid_thread_state state; /* RUNNING, BLOCKED or WAITING. */
	uint64_t began, booked; /* When that state did, and how far time is booked. */
	struct skid_kept_stack stack; /* Of this wait; while it runs, of the one that is about to start. */
	bool seen_at_switch;
	unsigned peeks; /* Those that found it in this wait. */
	struct skid_kept_stack last_sample; /* Since it last blocked. */
	uint64_t unplaced_ns; /* Preemptions with no sample before them, which wait for the next. */
	uint64_t ran_since_sample; /* Or since the first of those. */
	int64_t unsampled_ns;
	struct skid_wait_pool blocked, waiting;
	uint64_t explained_delay; /* How much of the kernel's run delay is booked as waiting, or came before. */
};

/** Whether some waits can be seen only by peeking. */
static inline bool skid_books_need_peeks(const struct skid_books *books)
{
	return books->from_outside || books->stride > 1;
}

/** Waits at least this long are booked exactly. */
static inline uint64_t skid_books_long_wait(const struct skid_books *books)
{
	return skid_books_need_peeks(books) ? 2 * books->peek_gap_ns : books->interval_ns;
}

void skid_ledger_cleanup(struct skid_ledger *ledger);

/** Starts afresh at @time, in the state that it has. */
void skid_ledger_resume(struct skid_books *books, struct skid_ledger *ledger, uint64_t time);

/* What happens to the thread. Calls come in time order. */
void skid_ledger_switch(struct skid_books *books, struct skid_ledger *ledger, enum skid_thread_state state,
			uint64_t time);
/** False if the sample must be left out, as its time is already booked. */
bool skid_ledger_running_sample(struct skid_books *books, struct skid_ledger *ledger, const struct skid_sample *sample);
void skid_ledger_switch_sample(struct skid_ledger *ledger, const struct skid_sample *sample);
void skid_ledger_peek(struct skid_ledger *ledger, const struct skid_sample *sample);

/** Shares out the pools now, as the addresses in their stacks may be about to mean other code. */
void skid_ledger_share_out(struct skid_books *books, struct skid_ledger *ledger, uint64_t time);

/** Books a wait that has lasted long, and whatever else is overdue at @time. */
void skid_ledger_catch_up(struct skid_books *books, struct skid_ledger *ledger, uint64_t time);

/** Books all that is left up to @time. */
void skid_ledger_settle(struct skid_books *books, struct skid_ledger *ledger, uint64_t time);
