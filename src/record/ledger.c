#include "record/ledger.h"

#include "perfdata/account.h"

enum {
	/* In gaps between peeks: what a pool holds back, so that a peek is rarely paid less than its due. */
	RESERVE = 8,
	LARGEST_POOL = 6 * RESERVE,
	FRESH_NS = 100000000, /* A stack that is older may lie in code that has since been unmapped. */
};

uint64_t skid_books_random(struct skid_books *books, uint64_t limit)
{
	return skid_hash_pair(++books->random, 0) % SKID_MAX(limit, 1);
}

void skid_ledger_cleanup(struct skid_ledger *ledger)
{
	skid_buf_cleanup(&ledger->stack.chain);
	skid_buf_cleanup(&ledger->last_sample.chain);
	skid_buf_cleanup(&ledger->blocked.stack.chain);
	skid_buf_cleanup(&ledger->waiting.stack.chain);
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

/* @stack may be NULL. */
static void write_sample(struct skid_books *books, const struct skid_ledger *ledger, enum skid_thread_state state,
			 const struct skid_kept_stack *stack, uint64_t ns, uint64_t time)
{
	if (!ns)
		return;
	struct skid_buf *chain = &books->chain;
	chain->size = 0;
	skid_buf_u64(chain, PERF_CONTEXT_KERNEL);
	skid_buf_u64(chain, skid_state_address(state));
	if (stack && stack->known)
		skid_buf_add(chain, stack->chain.data, stack->chain.size);
	else
		skid_buf_u64(chain, SKID_CUT_MARKER + SKID_STACK_NOT_TAKEN);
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
	if (!skid_sample_encode(&books->out, &books->event->attr, &sample) && stack)
		write_sample(books, ledger, state, NULL, ns, time);
}

/*
 * No record tells when a blocked thread was woken. The kernel does sum each thread's waits for a CPU, and what
 * preemptions do not explain of that sum came at the end of such waits.
 */
static void write_ended_waits(struct skid_books *books, struct skid_ledger *ledger, enum skid_thread_state state,
			      const struct skid_kept_stack *stack, uint64_t ns, uint64_t time)
{
	uint64_t delay, woken_ns = 0;
	if (state == SKID_STATE_BLOCKED && ns && skid_peek_run_delay(&books->peeker, ledger->id, &delay) &&
	    delay > ledger->explained_delay + books->interval_ns / 2)
		woken_ns = SKID_MIN(delay - ledger->explained_delay, ns);
	ledger->explained_delay += woken_ns;
	write_sample(books, ledger, state, stack, ns - woken_ns, time);
	write_sample(books, ledger, SKID_STATE_WAITING, stack, woken_ns, time);
}

static struct skid_wait_pool *pool_of(struct skid_ledger *ledger, enum skid_thread_state state)
{
	return state == SKID_STATE_BLOCKED ? &ledger->blocked : &ledger->waiting;
}

static void choose_for_pool(struct skid_ledger *ledger, struct skid_wait_pool *pool, uint64_t time)
{
	struct skid_kept_stack spare = pool->stack;
	pool->stack = ledger->stack;
	pool->chosen_at = time;
	ledger->stack = spare;
}

static void pay_out(struct skid_books *books, struct skid_ledger *ledger, enum skid_thread_state state, uint64_t ns,
		    uint64_t time)
{
	struct skid_wait_pool *pool = pool_of(ledger, state);
	write_ended_waits(books, ledger, state, &pool->stack, ns, time);
	pool->ns -= ns;
}

/* Every wait has a stack. Each is chosen with a chance in proportion to its length. */
static void pool_seen_wait(struct skid_books *books, struct skid_ledger *ledger, uint64_t ns, uint64_t time)
{
	struct skid_wait_pool *pool = pool_of(ledger, ledger->state);
	pool->ns += ns;
	if (skid_books_random(books, pool->ns) < ns)
		choose_for_pool(ledger, pool, time);
	if (pool->ns >= books->interval_ns)
		pay_out(books, ledger, ledger->state, pool->ns, time);
}

/*
 * Peeks come at random moments, so they make that choice, and each stands for the gap between two. The payment follows
 * the pool's level slowly: paying out the whole pool would favour the waits that come after a gap.
 */
static void pool_peeked_wait(struct skid_books *books, struct skid_ledger *ledger, uint64_t ns, uint64_t time)
{
	struct skid_wait_pool *pool = &ledger->blocked;
	uint64_t gap = books->peek_gap_ns;
	pool->ns += ns;
	if (ledger->peeks) {
		choose_for_pool(ledger, pool, time);
		uint64_t due = ledger->peeks * (gap + pool->ns / RESERVE) / 2;
		pay_out(books, ledger, SKID_STATE_BLOCKED, SKID_MIN(due, pool->ns), time);
	}
	uint64_t excess = pool->ns - SKID_MIN(pool->ns, LARGEST_POOL * gap);
	pool->ns -= excess;
	pool->stackless_ns += excess;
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

static void end_wait(struct skid_books *books, struct skid_ledger *ledger, uint64_t time)
{
	bool is_whole = ledger->booked == ledger->began;
	uint64_t ns = take_time(books, ledger, time);
	bool is_short = is_whole && ns < skid_books_long_wait(books);
	bool needs_peek = books->from_outside && ledger->state == SKID_STATE_BLOCKED;
	/* No peek fits into the shortest, so their time must not go to the stacks of others. */
	if (is_short && (needs_peek ? ns < 2 * books->peek_ns : !ledger->stack.known))
		pool_of(ledger, ledger->state)->stackless_ns += ns;
	else if (is_short)
		(needs_peek ? pool_peeked_wait : pool_seen_wait)(books, ledger, ns, time);
	else
		write_ended_waits(books, ledger, ledger->state, &ledger->stack, ns, time);
}

/* It was taken to be blocked at an attach, or a record was lost. */
static void find_running(struct skid_ledger *ledger)
{
	if (ledger->state != SKID_STATE_RUNNING)
		ledger->stack.known = false;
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
	if (state == SKID_STATE_WAITING && last->known && ledger->ran_since_sample < 2 * books->interval_ns)
		keep(&ledger->stack, last->chain.data, last->chain.size);
	last->known &= state != SKID_STATE_BLOCKED;
	ledger->stack.known &= state != SKID_STATE_RUNNING;
	ledger->state = state;
	ledger->began = ledger->booked;
	ledger->peeks = 0;
}

bool skid_ledger_running_sample(struct skid_books *books, struct skid_ledger *ledger, const struct skid_sample *sample)
{
	find_running(ledger);
	take_time(books, ledger, sample->time);
	ledger->ran_since_sample = 0;
	ledger->cgroup = sample->cgroup;
	if (books->from_outside)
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
		write_sample(books, ledger, ledger->state, &ledger->stack, take_time(books, ledger, time), time);

	for (enum skid_thread_state state = SKID_STATE_BLOCKED; state <= SKID_STATE_WAITING; state++) {
		struct skid_wait_pool *pool = pool_of(ledger, state);
		bool is_stale = time > pool->chosen_at + FRESH_NS;
		if (leaves_nothing || (is_stale && pool->stack.known)) {
			pay_out(books, ledger, state, pool->ns, time);
			pool->stack.known = false;
		}
		if (leaves_nothing || pool->stackless_ns >= books->interval_ns) {
			write_ended_waits(books, ledger, state, NULL, pool->stackless_ns, time);
			pool->stackless_ns = 0;
		}
	}

	/* Up to a period of running time is waiting for the next sample. */
	int64_t unsampled = ledger->unsampled_ns - (leaves_nothing ? 0 : (int64_t)books->interval_ns);
	if (unsampled >= (leaves_nothing ? 0 : (int64_t)books->interval_ns)) {
		write_sample(books, ledger, SKID_STATE_UNSAMPLED, NULL, unsampled, time);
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
