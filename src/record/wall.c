#include "record/wall.h"

#include "base/clock.h"
#include "profile/stack.h"
#include "record/ledger.h"
#include "record/side_band.h"

enum {
	SLICE_NS = 100000000, /* A long wait is booked this often, plus so much for each thread. */
	SLICE_NS_A_THREAD = 100000,
	SHORTEST_TICK_NS = 250000,
	TICK_WITH_SWITCH_SAMPLES_NS = 4000000, /* Run delays must be read soon after their waits. */
	TICKS_A_SWEEP = 4, /* So peeking takes at most a quarter of a CPU. */
	LARGEST_SWEEP = 4 << 20,
	USUAL_PEEK_NS = 5000,
	SWITCH_SAMPLES_A_SECOND = 8000, /* Each costs its thread several microseconds. */
	LONGEST_STRIDE = 32,
	RATE_SPAN_NS = 8000000,
	LATE_NS = 10000000, /* A sweep that is later than this has missed whole waits. */
	SMOOTHING = 8,
};

struct thread {
	struct skid_ledger ledger;
	bool watched; /* It is on the list of those that may need a peek. */
	bool switched; /* Since the last sweep. */
	bool denied, denial_counted;
	bool heard_from, seems_gone; /* In this slice, and at the end of the last. */
};

struct skid_wall {
	const struct skid_record_headers *headers;
	struct skid_capture *capture;
	struct skid_sink next;
	bool keeps_switches, follows_forks;
	struct skid_books books;
	struct skid_map threads; /* By tid. */
	SKID_VEC(uint32_t) watched;
	size_t swept; /* How many of those the present sweep has had. */
	bool in_sweep;
	uint64_t known_until, started, last_slice, last_sweep, next_sweep, sweep_cost;
	uint64_t denied_threads, elapsed_ns, late_ns, random;
	uint64_t sweeps, switches, switches_since; /* The switches give their recent rate. */
	bool skips_switches;
};

static uint64_t now_of(const struct skid_wall *wall)
{
	return skid_clock_ns(wall->books.event->attr.clockid);
}

static uint64_t random_below(struct skid_wall *wall, uint64_t limit)
{
	return skid_hash_pair(++wall->random, 0) % limit;
}

static uint64_t shortest_gap(const struct skid_books *books)
{
	return skid_books_need_peeks(books) ? SKID_MAX(books->interval_ns, SHORTEST_TICK_NS)
					    : TICK_WITH_SWITCH_SAMPLES_NS;
}

struct skid_wall *skid_wall_new(const struct skid_record_headers *headers, struct skid_capture *capture,
				const struct skid_record_options *options, struct skid_sink next)
{
	struct skid_wall *wall = malloc(sizeof(*wall));
	if (!wall)
		return NULL;
	const struct skid_recorded_event *event = headers->file.events.items[headers->file.events.count - 1];
	const struct skid_attr *attr = &event->attr;
	*wall = (struct skid_wall){
		headers,
		capture,
		next,
		.keeps_switches = options->side_band_flags & SKID_ATTR_CONTEXT_SWITCH,
		.follows_forks = capture->system_wide || attr->flags & SKID_ATTR_INHERIT,
		.books = { { .host = capture->host },
			   event,
			   .stride = 1,
			   .peek_ns = USUAL_PEEK_NS,
			   .from_outside = headers->live.events.items[event->index + 1] == skid_peek_event(headers),
			   .interval_ns = attr->flags & SKID_ATTR_FREQ ? 1000000000 / attr->sample_period
								       : attr->sample_period },
	};
	wall->books.peek_gap_ns = shortest_gap(&wall->books);
	for (enum skid_thread_state state = SKID_STATE_BLOCKED; state < SKID_STATE_COUNT; state++) {
		/* perf takes no other type. */
		const struct skid_ksymbol_record function = { skid_state_address(state), SKID_STATE_FUNCTION_SIZE,
							      PERF_RECORD_KSYMBOL_TYPE_BPF,
							      .name = skid_state_name(state) };
		skid_side_band_ksymbol(&(struct skid_side_band){ headers->file.events.items[0], &wall->books.out },
				       &function);
	}
	return wall;
}

static void thread_free(struct thread *thread)
{
	if (thread)
		skid_ledger_cleanup(&thread->ledger);
	free(thread);
}

void skid_wall_free(struct skid_wall *wall)
{
	if (!wall)
		return;
	SKID_MAP_EACH(entry, &wall->threads)
		thread_free(entry->pointer);
	skid_map_cleanup(&wall->threads);
	SKID_VEC_FREE(&wall->watched);
	skid_peeker_cleanup(&wall->books.peeker);
	skid_buf_cleanup(&wall->books.out);
	skid_buf_cleanup(&wall->books.chain);
	free(wall);
}

static struct skid_error *pass_on(struct skid_wall *wall)
{
	struct skid_buf *out = &wall->books.out;
	struct skid_error *err = out->failed ? skid_error_nomem() : skid_sink_add(&wall->next, out->data, out->size);
	out->size = 0;
	return err;
}

static struct thread *thread_of(const struct skid_wall *wall, uint32_t tid)
{
	return skid_map_get(&wall->threads, tid, 0);
}

static void watch(struct skid_wall *wall, struct thread *thread)
{
	if (!thread->watched && !thread->denied)
		thread->watched = SKID_VEC_PUSH(&wall->watched, thread->ledger.id.tid);
}

static void forget(struct skid_wall *wall, uint32_t tid)
{
	thread_free(thread_of(wall, tid));
	skid_map_remove(&wall->threads, tid, 0);
}

static struct thread *add_thread(struct skid_wall *wall, uint32_t pid, uint32_t tid, enum skid_thread_state state,
				 uint64_t time)
{
	forget(wall, tid);
	struct thread *thread = malloc(sizeof(*thread));
	struct skid_map_entry *entry = thread ? skid_map_insert(&wall->threads, tid, 0) : NULL;
	if (!entry) {
		wall->books.out.failed = true;
		free(thread);
		return NULL;
	}
	time = SKID_MAX(time, wall->started);
	*thread = (struct thread){
		.ledger = { .id = { (pid_t)pid, (pid_t)tid }, .state = state, .began = time, .booked = time }
	};
	return entry->pointer = thread;
}

/* A thread that was there before us is taken to be blocked until it shows otherwise. */
static void add_existing(struct skid_wall *wall, const struct skid_comm_record *comm)
{
	const struct skid_capture *capture = wall->capture;
	const struct skid_thread_id id = { (pid_t)comm->pid, (pid_t)comm->tid };
	if (thread_of(wall, comm->tid) || (!capture->system_wide && !skid_thread_ids_find(&capture->threads, id.tid)) ||
	    !skid_thread_lives(capture->host, id))
		return;
	struct thread *thread = add_thread(wall, comm->pid, comm->tid, SKID_STATE_BLOCKED, 0);
	if (thread) {
		skid_ledger_resume(&wall->books, &thread->ledger, wall->started);
		watch(wall, thread);
	}
}

/* When a thread other than the leader execs, the leader exits, and the thread takes its id with no record of that. */
static struct thread *find_exec_thread(struct skid_wall *wall, uint32_t pid)
{
	SKID_MAP_EACH(entry, &wall->threads) {
		struct thread *thread = entry->pointer;
		if (thread->ledger.id.pid == (pid_t)pid)
			return thread;
	}
	return NULL;
}

static void see_exec(struct skid_wall *wall, uint32_t pid, uint64_t time)
{
	struct thread *thread = thread_of(wall, pid) ?: find_exec_thread(wall, pid);
	if (thread) {
		/* Its stacks mean nothing in the new address space. */
		skid_ledger_settle(&wall->books, &thread->ledger, time - 1);
		forget(wall, thread->ledger.id.tid);
	}
	thread = add_thread(wall, pid, pid, SKID_STATE_RUNNING, time - 1);
	if (thread)
		skid_ledger_resume(&wall->books, &thread->ledger, 0);
}

static void see_task(struct skid_wall *wall, const struct skid_record *record, uint64_t time)
{
	struct skid_task_record task;
	struct skid_comm_record comm;
	struct thread *thread;
	if (record->type == PERF_RECORD_COMM && skid_comm_decode(record, &comm)) {
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
			see_exec(wall, comm.pid, time);
		else if (!time)
			add_existing(wall, &comm);
	} else if (record->type == PERF_RECORD_FORK && wall->follows_forks && skid_task_decode(record, &task) &&
		   task.tid) {
		/* It has yet to run, so its empty stack is complete. */
		if ((thread = add_thread(wall, task.pid, task.tid, SKID_STATE_WAITING, time)))
			thread->ledger.stack.known = true;
	} else if (record->type == PERF_RECORD_EXIT && skid_task_decode(record, &task) &&
		   (thread = thread_of(wall, task.tid))) {
		skid_ledger_settle(&wall->books, &thread->ledger, time - 1);
		forget(wall, task.tid);
	}
}

static void see_switch(struct skid_wall *wall, struct thread *thread, uint16_t misc, const struct skid_sample *at)
{
	enum skid_thread_state state = !(misc & PERF_RECORD_MISC_SWITCH_OUT)	    ? SKID_STATE_RUNNING
				       : misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SKID_STATE_WAITING
										    : SKID_STATE_BLOCKED;
	thread->ledger.cpu = at->cpu;
	skid_ledger_switch(&wall->books, &thread->ledger, state, at->time);
	thread->switched = true;
	wall->switches += state != SKID_STATE_RUNNING;
	if (skid_books_need_peeks(&wall->books) || (state == SKID_STATE_BLOCKED && !thread->ledger.stack.known))
		watch(wall, thread);
}

/* Gives whether the sample belongs in the file. */
static bool see_sample(struct skid_wall *wall, struct thread *thread, const struct skid_sample *sample)
{
	bool is_running = !(sample->misc & SKID_MISC_WAIT_STACK);
	if (!thread)
		return is_running && sample->tid; /* An idle CPU is no thread. */
	if (is_running)
		return skid_ledger_running_sample(&wall->books, &thread->ledger, sample);
	if ((sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
		skid_ledger_switch_sample(&thread->ledger, sample);
	} else {
		skid_ledger_peek(&thread->ledger, sample);
		/* This follows the median: a rare one is preempted for long, and says nothing of the next. */
		uint64_t *usual = &wall->books.peek_ns;
		*usual = sample->period > *usual ? *usual + *usual / 32 + 1 : *usual - *usual / 32;
	}
	return false;
}

static bool see_record(struct skid_wall *wall, const struct skid_record *record)
{
	const struct skid_recorded_event *event =
		record->type < SKID_RECORD_FIRST_TOOL_TYPE ? skid_header_event_of(&wall->headers->file, record) : NULL;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	if (!event || (is_sample && event != wall->books.event))
		return true;
	struct skid_sample sample;
	skid_sample_init(&sample, &event->attr);
	(is_sample ? skid_sample_decode : skid_sample_id_decode)(&event->attr, record, &sample);
	wall->known_until = SKID_MAX(wall->known_until, sample.time);
	struct thread *thread = thread_of(wall, sample.tid);
	if (thread)
		thread->heard_from = true;
	if (is_sample)
		return see_sample(wall, thread, &sample);
	if (thread && record->type == PERF_RECORD_MMAP2 && sample.time)
		skid_ledger_share_out(&wall->books, &thread->ledger, sample.time - 1);
	if (record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE) {
		see_task(wall, record, sample.time);
		return true;
	}
	if (thread)
		see_switch(wall, thread, record->misc, &sample);
	return wall->keeps_switches;
}

static struct skid_error *add(void *context, const void *records, size_t size)
{
	struct skid_wall *wall = context;
	SKID_RECORDS_EACH(record, records, size) {
		if (see_record(wall, record))
			skid_buf_add(&wall->books.out, record, record->size);
	}
	return pass_on(wall);
}

struct skid_sink skid_wall_sink(struct skid_wall *wall)
{
	return (struct skid_sink){ add, wall };
}

uint64_t skid_wall_wait_ns(const struct skid_wall *wall)
{
	uint64_t now = now_of(wall);
	return !wall->books.counting ? UINT64_MAX : wall->next_sweep > now ? wall->next_sweep - now : 0;
}

/* Short waits are sampled fairly only if a thread that has them is peeked at whatever it seems to be doing. */
static bool needs_peek(const struct skid_wall *wall, const struct thread *thread, uint64_t now)
{
	const struct skid_ledger *ledger = &thread->ledger;
	bool is_blocked = ledger->state == SKID_STATE_BLOCKED;
	bool may_be_short =
		thread->switched || (is_blocked && now < ledger->began + skid_books_long_wait(&wall->books));
	return !thread->denied && ((is_blocked && (wall->books.stride > 1 ? !ledger->peeks : !ledger->stack.known)) ||
				   (wall->books.from_outside && may_be_short));
}

/* Peeks at the watched threads from @first on, and stops watching those that need none. */
static void sweep(struct skid_wall *wall, size_t first, struct skid_buf *records)
{
	uint64_t now = now_of(wall), cpu_before = skid_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint32_t *tids = wall->watched.items;
	for (size_t i = first; i < wall->watched.count && records->size < LARGEST_SWEEP;) {
		/* Shuffled, so that a sweep that is cut short starves nobody. */
		uint32_t *drawn = &tids[i + random_below(wall, wall->watched.count - i)], tid = *drawn;
		*drawn = tids[i];
		struct thread *thread = thread_of(wall, tid);
		if (thread && needs_peek(wall, thread, now)) {
			thread->switched = false;
			thread->denied = skid_peek_stack(&wall->books.peeker, skid_peek_event(wall->headers),
							 thread->ledger.id, records) == SKID_PEEK_DENIED;
			tids[i++] = tid;
			continue;
		}
		if (thread)
			thread->watched = false;
		tids[i] = tids[--wall->watched.count];
	}
	wall->swept = wall->watched.count;
	wall->sweep_cost += skid_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
}

void skid_wall_peek(struct skid_wall *wall, struct skid_buf *records)
{
	struct skid_books *books = &wall->books;
	uint64_t now = now_of(wall);
	wall->in_sweep = books->counting && now >= wall->next_sweep;
	if (!wall->in_sweep)
		return;
	wall->elapsed_ns += now - wall->last_sweep;
	wall->late_ns += now - wall->next_sweep > LATE_NS ? now - wall->next_sweep : 0;
	wall->sweep_cost = 0;
	sweep(wall, 0, records);
	uint64_t last_gap = SKID_MIN(now - wall->last_sweep, SMOOTHING * books->peek_gap_ns);
	books->peek_gap_ns = (books->peek_gap_ns * (SMOOTHING - 1) + last_gap) / SMOOTHING;
	wall->last_sweep = now;
}

/* When switches are frequent, they are sampled only between one pair of sweeps in several, and peeks see long waits. */
static void thin_out_switches(struct skid_wall *wall)
{
	struct skid_books *books = &wall->books;
	uint64_t span = wall->known_until - wall->switches_since, cpu_before = skid_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (span >= RATE_SPAN_NS * (uint64_t)books->stride) {
		uint64_t allowed = span / (1000000000 / SWITCH_SAMPLES_A_SECOND), stride = 1 + wall->switches / allowed;
		books->stride = wall->denied_threads ? 1 : (unsigned)SKID_MIN(stride, LONGEST_STRIDE);
		wall->switches = 0;
		wall->switches_since = wall->known_until;
	}
	bool skips = ++wall->sweeps % books->stride;
	if (skips != wall->skips_switches)
		skid_error_free(
			(skips ? skid_capture_disable : skid_capture_enable)(wall->capture, SKID_CAPTURE_INTERNAL));
	wall->skips_switches = skips;
	wall->sweep_cost += skid_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
}

void skid_wall_peek_at_newcomers(struct skid_wall *wall, bool is_behind, struct skid_buf *records)
{
	if (!wall->in_sweep)
		return;
	if (is_behind && skid_books_need_peeks(&wall->books)) {
		SKID_MAP_EACH(entry, &wall->threads) {
			struct thread *thread = entry->pointer;
			thread->switched = true;
			watch(wall, thread);
		}
	}
	if (wall->swept < wall->watched.count)
		sweep(wall, wall->swept, records);
	if (!wall->books.from_outside)
		thin_out_switches(wall);
	/* Even gaps could keep step with the program. */
	uint64_t gap = SKID_MAX(shortest_gap(&wall->books), TICKS_A_SWEEP * wall->sweep_cost);
	wall->next_sweep = wall->last_sweep + gap / 2 + random_below(wall, gap);
}

/* If its EXIT was lost, it would go on earning time for ever. */
static bool is_gone(struct skid_wall *wall, struct thread *thread)
{
	bool seemed_gone = thread->seems_gone;
	thread->seems_gone = !thread->heard_from && thread->ledger.state == SKID_STATE_RUNNING &&
			     !skid_thread_lives(wall->capture->host, thread->ledger.id);
	thread->heard_from = false;
	return seemed_gone && thread->seems_gone;
}

static void count_denial(struct skid_wall *wall, struct thread *thread)
{
	if (thread->denied && !thread->denial_counted && thread->ledger.state == SKID_STATE_BLOCKED) {
		thread->denial_counted = true;
		wall->denied_threads++;
	}
}

struct skid_error *skid_wall_advance(struct skid_wall *wall, uint64_t time)
{
	wall->known_until = SKID_MAX(wall->known_until, time);
	if (wall->known_until < wall->last_slice + SLICE_NS + wall->threads.count * SLICE_NS_A_THREAD)
		return NULL;
	wall->last_slice = wall->known_until;
	SKID_AUTO(skid_vec) SKID_VEC(uint32_t) gone = { 0 };
	SKID_MAP_EACH(entry, &wall->threads) {
		struct thread *thread = entry->pointer;
		count_denial(wall, thread);
		if (is_gone(wall, thread))
			wall->books.out.failed |= !SKID_VEC_PUSH(&gone, (uint32_t)entry->key);
		else if (!thread->seems_gone)
			skid_ledger_catch_up(&wall->books, &thread->ledger, wall->known_until);
	}
	SKID_VEC_EACH(tid, &gone)
		forget(wall, *tid);
	return pass_on(wall);
}

struct skid_error *skid_wall_settle(struct skid_wall *wall, uint64_t time)
{
	wall->known_until = SKID_MAX(wall->known_until, time);
	SKID_MAP_EACH(entry, &wall->threads) {
		struct thread *thread = entry->pointer;
		count_denial(wall, thread);
		skid_ledger_settle(&wall->books, &thread->ledger, wall->known_until);
	}
	return pass_on(wall);
}

void skid_wall_count(struct skid_wall *wall, bool counting)
{
	wall->books.counting = counting;
	if (!counting)
		return;
	wall->skips_switches = false; /* The caller enables all events. */
	wall->started = wall->last_slice = wall->last_sweep = wall->next_sweep = now_of(wall);
	SKID_MAP_EACH(entry, &wall->threads)
		skid_ledger_resume(&wall->books, &((struct thread *)entry->pointer)->ledger, wall->started);
}

void skid_wall_take_account(struct skid_wall *wall, struct skid_account *account)
{
	/* The last sweep may be long overdue. */
	uint64_t overdue = wall->books.counting && wall->known_until > wall->next_sweep + LATE_NS
				   ? wall->known_until - wall->next_sweep
				   : 0;
	account->wall_from_outside = wall->books.from_outside;
	account->wall_denied_threads = wall->denied_threads;
	account->wall_elapsed_ns = wall->elapsed_ns + overdue;
	account->wall_late_ns = wall->late_ns + overdue;
	wall->elapsed_ns = wall->late_ns = 0;
}

bool skid_wall_note_places(struct skid_wall *wall, struct skid_machine *machine, struct skid_hit_places *out)
{
	struct skid_resolver *resolver = skid_resolver_new(&wall->headers->file);
	bool noted = resolver;
	SKID_MAP_EACH(entry, &wall->threads) {
		const struct skid_ledger *ledger = &((struct thread *)entry->pointer)->ledger;
		const struct skid_kept_stack *stacks[] = { &ledger->stack, &ledger->last_sample };
		struct skid_hit hit = { .event = wall->books.event,
					.sample.time = wall->known_until,
					.task = skid_machine_task(machine, ledger->id.pid, ledger->id.tid) };
		for (size_t i = 0; noted && i < SKID_COUNT(stacks); i++) {
			hit.sample.callchain = (const void *)stacks[i]->chain.data;
			hit.sample.callchain_count = stacks[i]->known ? stacks[i]->chain.size / sizeof(uint64_t) : 0;
			noted = hit.task && skid_resolve_hit_places(resolver, &hit, out);
		}
	}
	skid_resolver_free(resolver);
	return noted;
}
