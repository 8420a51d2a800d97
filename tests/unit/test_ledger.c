/* A model thread sleeps in two places, and is seen only by peeks, which take time. */
#include "abi/sample.h"
#include "record/ledger.h"
#include "unit/check.h"

enum {
	RUN_NS = 10000,
	PEEK_NS = 20000,
	PEEK_GAP_NS = 250000,
	ROUNDS = 100000,
	PLACES = 2,
};

/* The time booked to each place. The last is that of waits with no stack. */
struct booked {
	uint64_t ns[PLACES + 1];
};

static struct booked read_books(const struct skid_books *books)
{
	struct booked booked = { 0 };
	const struct skid_record *end = (const void *)(books->out.data + books->out.size);
	for (const struct skid_record *at = (const void *)books->out.data; at < end; at = skid_record_next(at)) {
		struct skid_sample sample;
		skid_sample_init(&sample, &books->event->attr);
		require(skid_sample_decode(&books->event->attr, at, &sample));
		if (sample.ip == skid_state_address(SKID_STATE_BLOCKED))
			booked.ns[SKID_MIN(sample.callchain[sample.callchain_count - 1], PLACES)] += sample.period;
	}
	return booked;
}

static struct booked sleep_in_turns(const uint64_t sleep_ns[PLACES])
{
	uint64_t id = 1, seed = 1, now = 0, next_peek = 0;
	const struct skid_recorded_event event = {
		.attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
		.ids = { .items = &id, .count = 1 },
	};
	struct skid_host host;
	skid_host_init(&host);
	struct skid_books books = { .peeker.host = &host,
				    .event = &event,
				    .from_outside = true,
				    .counting = true,
				    .interval_ns = PEEK_GAP_NS,
				    .peek_gap_ns = PEEK_GAP_NS,
				    .peek_ns = PEEK_NS,
				    .stride = 1 };
	struct skid_ledger ledger = { .state = SKID_STATE_RUNNING };
	for (size_t turn = 0; turn < (size_t)ROUNDS * PLACES; turn++) {
		const uint64_t place = turn % PLACES;
		skid_ledger_switch(&books, &ledger, SKID_STATE_BLOCKED, now += RUN_NS);
		for (now += sleep_ns[place]; next_peek < now;
		     next_peek += PEEK_GAP_NS / 2 + random_below(&seed, PEEK_GAP_NS)) {
			const struct skid_sample peek = {
				.time = next_peek, .period = PEEK_NS, .callchain = &place, .callchain_count = 1
			};
			if (next_peek >= PEEK_NS)
				skid_ledger_peek(&ledger, &peek);
		}
		skid_ledger_switch(&books, &ledger, SKID_STATE_RUNNING, now);
	}
	skid_ledger_settle(&books, &ledger, now);
	struct booked booked = read_books(&books);
	assert_int_equal(booked.ns[0] + booked.ns[1] + booked.ns[PLACES], (sleep_ns[0] + sleep_ns[1]) * ROUNDS);
	skid_ledger_cleanup(&ledger);
	skid_peeker_cleanup(&books.peeker);
	skid_host_cleanup(&host);
	skid_buf_cleanup(&books.out);
	skid_buf_cleanup(&books.chain);
	return booked;
}

/* Peeks that fit into these waits split 100 to 40. */
TEST(a_short_wait_gets_its_share_though_fewer_peeks_fit)
{
	struct booked booked = sleep_in_turns((uint64_t[]){ 120000, 60000 });
	assert_in_range(booked.ns[0] * 1000 / (booked.ns[0] + booked.ns[1]), 657, 677);
	assert_in_range(booked.ns[PLACES], 0, booked.ns[1] / 100);
}

TEST(a_wait_too_short_to_see_gives_its_time_to_no_other)
{
	struct booked booked = sleep_in_turns((uint64_t[]){ 120000, 15000 });
	assert_int_equal(booked.ns[1], 0);
	assert_in_range(booked.ns[0] / ROUNDS, 119000, 120000);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_short_wait_gets_its_share_though_fewer_peeks_fit),
					    cmocka_unit_test(a_wait_too_short_to_see_gives_its_time_to_no_other) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
