#include "record/ledger.h"

#include "perfdata/account.h"

enum {
	POOLED_GLANCES = 16, /* A pool is shared out once it is as long as so many gaps between sights of its waits. */
	MOST_CANDIDATES = 32,
	MOST_PER_VOTE = 4, /* Votes that fall further short of the pool are not a fair sample of it. */
};

void skid_ledger_cleanup(struct skid_ledger *ledger)
{
	skid_buf_cleanup(&ledger->stack.chain);
	skid_buf_cleanup(&ledger->last_sample.chain);
	skid_buf_cleanup(&ledger->blocked.ballot.candidates);
	skid_buf_cleanup(&ledger->waiting.ballot.candidates);
}

static void keep(struct skid_kept_stack *stack, const void *chain, size_t size)
{
	stack->chain.size = 0;
	skid_buf_add(&stack->chain, chain, size);
	stack->known = !stack->chain.failed;
}

static void keep_from_sample(struct skid_kept_stack *stack, const struct skid_sample *sample)
{
	keep(stack, sample->callchain, sample->callchain_count * sizeof(uint64_t));
}

static struct skid_bytes chain_of(const struct skid_kept_stack *stack)
{
	static const uint64_t not_taken = SKID_CUT_MARKER + SKID_STACK_NOT_TAKEN;
	return stack && stack->known ? (struct skid_bytes){ (const uint8_t *)stack->chain.data, stack->chain.size }
				     : (struct skid_bytes){ (const uint8_t *)&not_taken, sizeof(not_taken) };
}

static void write_sample(struct skid_books *books, const struct skid_ledger *ledger, enum skid_thread_state state,
			 struct skid_bytes stack, uint64_t ns, uint64_t time)
{
	if (!ns)
		return;
	struct skid_buf *chain = &books->chain;
	chain->size = 0;
	skid_buf_u64(chain, PERF_CONTEXT_KERNEL);
	skid_buf_u64(chain, skid_state_address(state));
	skid_buf_add(chain, stack.data, stack.size);
	const struct skid_sample sample = {
		.misc = PERF_RECORD_MISC_KERNEL,
		.id = books->event->ids.items[0],
		.ip = skid_state_address(state),
		.pid = ledger->id.pid,
		.tid = ledger->id.tid,
		.cpu = ledger->cpu,
		.cgroup = ledger->cgroup,
		.time = time,
		.period = ns,
		.callchain = (const void *)chain->data,
		.callchain_count = chain->size / sizeof(uint64_t),
	};
	books->out.failed |= chain->failed;
	if (!skid_sample_encode(&books->out, &books->event->attr, &sample) && stack.size > sizeof(uint64_t))
		write_sample(books, ledger, state, chain_of(NULL), ns, time);
}

/*
 * How much of @ns, in waits that have ended, was spent waiting to run. No record tells when a blocked thread was woken.
 * The kernel does sum each thread's waits for a CPU, and what preemptions do not explain of that came after wake-ups.
 */
static uint64_t take_runnable_part(struct skid_books *books, struct skid_ledger *ledger, enum skid_thread_state state,
				   uint64_t ns)
{
	uint64_t delay;
	if (state == SKID_STATE_WAITING)
		return ns;
	if (!ns || !skid_peek_run_delay(&books->peeker, ledger->id, &delay) ||
	    delay < ledger->explained_delay + books->interval_ns / 2)
		return 0;
	ns = SKID_MIN(delay - ledger->explained_delay, ns);
	ledger->explained_delay += ns;
	return ns;
}

static void write_wait(struct skid_books *books, struct skid_ledger *ledger, struct skid_bytes stack, uint64_t ns,
		       uint64_t runnable_ns, uint64_t time)
{
	write_sample(books, ledger, SKID_STATE_BLOCKED, stack, ns - runnable_ns, time);
	write_sample(books, ledger, SKID_STATE_WAITING, stack, runnable_ns, time);
}

static struct skid_wait_pool *pool_of(struct skid_ledger *ledger, enum skid_thread_state state)
{
	return state == SKID_STATE_BLOCKED ? &ledger->blocked : &ledger->waiting;
}

static uint64_t part_of(uint64_t amount, uint64_t part, uint64_t whole)
{
	return part >= whole ? amount : (uint64_t)((double)amount * (double)part / (double)whole);
}

static uint64_t full_pool(const struct skid_books *books)
{
	return POOLED_GLANCES *
	       (skid_books_need_peeks(books) ? books->stride * books->peek_gap_ns : books->interval_ns);
}

/* A pool with no votes waits for some, unless it is full or @must_empty. */
static void share_out(struct skid_books *books, struct skid_ledger *ledger, enum skid_thread_state state,
		      bool must_empty, uint64_t time)
{
	struct skid_wait_pool *pool = pool_of(ledger, state);
	struct skid_ballot *ballot = &pool->ballot;
	if (!ballot->count && !must_empty && pool->ns + pool->stackless_ns < full_pool(books))
		return;
	uint64_t total = pool->ns + pool->stackless_ns, runnable = take_runnable_part(books, ledger, state, total);
	uint64_t left = SKID_MIN(pool->ns, MOST_PER_VOTE * ballot->votes), stackless = total - left;
	for (struct skid_candidate *candidate = NULL; (candidate = skid_ballot_next(ballot, candidate));) {
		uint64_t ns = part_of(left, candidate->votes, ballot->votes);
		write_wait(books, ledger, (struct skid_bytes){ candidate->chain, candidate->size }, ns,
			   part_of(ns, runnable, total), time);
		left -= ns;
		ballot->votes -= candidate->votes;
	}
	write_wait(books, ledger, chain_of(NULL), stackless, part_of(stackless, runnable, total), time);
	skid_ballot_clear(ballot);
	pool->ns = pool->stackless_ns = 0;
}

void skid_ledger_share_out(struct skid_books *books, struct skid_ledger *ledger, uint64_t time)
{
	share_out(books, ledger, SKID_STATE_BLOCKED, false, time);
	share_out(books, ledger, SKID_STATE_WAITING, false, time);
}

static void pool_wait(struct skid_books *books, struct skid_ledger *ledger, uint64_t ns, uint64_t time)
{
	struct skid_wait_pool *pool = pool_of(ledger, ledger->state);
	bool is_eligible = ledger->stack.known;
	uint64_t votes = ns;
	if (books->stride > 1) {
		is_eligible = true;
		votes = ledger->seen_at_switch ? ns * books->stride : 0;
	} else if (books->from_outside && ledger->state == SKID_STATE_BLOCKED) {
		/* Peeks come at random moments. None fits into the shortest waits, whose time must not go to others. */
		is_eligible = ns >= 2 * books->peek_ns;
		/* One that begins near the end of a wait does not count, which costs a short wait the most. */
		votes = is_eligible ? (uint64_t)((double)(ledger->peeks * books->peek_gap_ns) * (double)ns /
						 (double)(ns - books->peek_ns))
				    : 0;
	}
	*(is_eligible ? &pool->ns : &pool->stackless_ns) += ns;
	if (is_eligible && votes)
		skid_ballot_vote(&pool->ballot, chain_of(&ledger->stack), votes);
	if (pool->ns >= full_pool(books) || pool->ballot.count == MOST_CANDIDATES)
		share_out(books, ledger, ledger->state, false, time);
}

/* The time that is not yet booked, which the caller must now book. */
static uint64_t take_time(const struct skid_books *books, struct skid_ledger *ledger, uint64_t time)
{
	uint64_t ns = books->counting && time > ledger->booked ? time - ledger->booked : 0;
	ledger->booked = SKID_MAX(ledger->booked, time);
	if (ledger->state == SKID_STATE_WAITING)
		ledger->explained_delay += ns;
	if (ledger->state == SKID_STATE_RUNNING) {
		ledger->unsampled_ns += (int64_t)ns;
		ledger->ran_since_sample += ns;
	}
	return ns;
}

/* Gives the stack of @sample, or none, to the preemptions that had no sample before them. */
static void place_preemptions(struct skid_books *books, struct skid_ledger *ledger, const struct skid_sample *sample,
			      uint64_t time)
{
	if (sample)
		write_sample(books, ledger, SKID_STATE_WAITING,
			     (struct skid_bytes){ (const void *)sample->callchain,
						  sample->callchain_count * sizeof(uint64_t) },
			     ledger->unplaced_ns, time);
	else
		ledger->waiting.stackless_ns += ledger->unplaced_ns;
	ledger->unplaced_ns = 0;
}

static void end_wait(struct skid_books *books, struct skid_ledger *ledger, uint64_t time)
{
	bool is_whole = ledger->booked == ledger->began;
	uint64_t ns = take_time(books, ledger, time);
	if (books->from_outside && ledger->state == SKID_STATE_WAITING && !ledger->stack.known) {
		ledger->ran_since_sample = ledger->unplaced_ns ? ledger->ran_since_sample : 0;
		ledger->last_sample.known = false;
		ledger->unplaced_ns += ns;
		return;
	}
	/* While switches are thinned out, whether a wait is pooled must not depend on its having been sampled. */
	if (is_whole && (ns < skid_books_long_wait(books) || (books->stride > 1 && !ledger->peeks)))
		pool_wait(books, ledger, ns, time);
	else
		write_wait(books, ledger, chain_of(&ledger->stack), ns,
			   take_runnable_part(books, ledger, ledger->state, ns), time);
}

/* It was taken to be blocked at an attach, or a record was lost. */
static void find_running(struct skid_ledger *ledger)
{
	if (ledger->state != SKID_STATE_RUNNING)
		ledger->stack.known = ledger->seen_at_switch = false;
	ledger->state = SKID_STATE_RUNNING;
}

void skid_ledger_switch(struct skid_books *books, struct skid_ledger *ledger, enum skid_thread_state state,
			uint64_t time)
{
	if (state != SKID_STATE_RUNNING)
		find_running(ledger);
	if (ledger->state == SKID_STATE_RUNNING)
		take_time(books, ledger, time);
	else
		end_wait(books, ledger, time);

	/* Nothing shows a preempted thread from outside. It was stopped within one period of its last sample. */
	struct skid_kept_stack *last = &ledger->last_sample;
	if (state == SKID_STATE_WAITING && !ledger->stack.known && last->known &&
	    ledger->ran_since_sample < 2 * books->interval_ns)
		keep(&ledger->stack, last->chain.data, last->chain.size);
	last->known &= state != SKID_STATE_BLOCKED;
	if (state == SKID_STATE_BLOCKED)
		place_preemptions(books, ledger, NULL, time);
	if (state == SKID_STATE_RUNNING)
		ledger->stack.known = ledger->seen_at_switch = false;
	ledger->state = state;
	ledger->began = ledger->booked;
	ledger->peeks = 0;
}

bool skid_ledger_running_sample(struct skid_books *books, struct skid_ledger *ledger, const struct skid_sample *sample)
{
	find_running(ledger);
	take_time(books, ledger, sample->time);
	ledger->cgroup = sample->cgroup;
	place_preemptions(books, ledger, ledger->ran_since_sample < 2 * books->interval_ns ? sample : NULL,
			  sample->time);
	ledger->ran_since_sample = 0;
	if (skid_books_need_peeks(books))
		keep_from_sample(&ledger->last_sample, sample);
	/* The timer also runs through part of each switch. */
	if (ledger->unsampled_ns < 0)
		return false;
	ledger->unsampled_ns -= (int64_t)sample->period;
	return true;
}

void skid_ledger_switch_sample(struct skid_ledger *ledger, const struct skid_sample *sample)
{
	find_running(ledger);
	ledger->cgroup = sample->cgroup;
	keep_from_sample(&ledger->stack, sample);
	ledger->seen_at_switch = true;
}

void skid_ledger_peek(struct skid_ledger *ledger, const struct skid_sample *sample)
{
	if (ledger->state != SKID_STATE_BLOCKED || ledger->began > sample->time - sample->period)
		return;
	if (!ledger->stack.known)
		keep_from_sample(&ledger->stack, sample);
	ledger->peeks++;
}

void skid_ledger_resume(struct skid_books *books, struct skid_ledger *ledger, uint64_t time)
{
	ledger->booked = SKID_MAX(ledger->booked, time);
	skid_peek_run_delay(&books->peeker, ledger->id, &ledger->explained_delay);
}

static void book_up_to(struct skid_books *books, struct skid_ledger *ledger, uint64_t time, bool leaves_nothing)
{
	if (ledger->state == SKID_STATE_RUNNING)
		take_time(books, ledger, time);
	else if (leaves_nothing || time > ledger->began + 2 * skid_books_long_wait(books))
		write_sample(books, ledger, ledger->state, chain_of(&ledger->stack), take_time(books, ledger, time),
			     time);

	if (leaves_nothing || ledger->ran_since_sample >= 2 * books->interval_ns)
		place_preemptions(books, ledger, NULL, time);
	share_out(books, ledger, SKID_STATE_BLOCKED, leaves_nothing, time);
	share_out(books, ledger, SKID_STATE_WAITING, leaves_nothing, time);

	/* Up to a period of running time is waiting for the next sample. */
	int64_t unsampled = ledger->unsampled_ns - (leaves_nothing ? 0 : (int64_t)books->interval_ns);
	if (unsampled >= (leaves_nothing ? 0 : (int64_t)books->interval_ns)) {
		write_sample(books, ledger, SKID_STATE_UNSAMPLED, chain_of(NULL), unsampled, time);
		ledger->unsampled_ns -= unsampled;
	}
}

void skid_ledger_catch_up(struct skid_books *books, struct skid_ledger *ledger, uint64_t time)
{
	book_up_to(books, ledger, time, false);
}

void skid_ledger_settle(struct skid_books *books, struct skid_ledger *ledger, uint64_t time)
{
	book_up_to(books, ledger, time, true);
}
