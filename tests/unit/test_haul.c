/* Threads race for one ring, and are stopped at random places while it is overwritten under them. */
#include <signal.h>

#include "base/workers.h"
#include "record/haul.h"
#include "record/loan.h"
#include "unit/check.h"

enum {
	RING_BYTES = 128 << 10,
	RESERVED_WORDS = 25,
	SAMPLES = 1000000,
	HAULERS = 4,
};

struct race {
	struct skid_ring ring;
	struct skid_depot depot;
	_Atomic bool has_ended;
	uint64_t received;
};

static void stall(SKID_UNUSED int signal)
{
	usleep(200); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

static void *keep_hauling(void *context)
{
	struct race *race = context;
	struct skid_hauler hauler = { 0 };
	while (!race->has_ended) {
		skid_haul(&hauler, &race->depot, &race->ring);
		sched_yield();
	}
	skid_hauler_cleanup(&hauler);
	return NULL;
}

/* Like a pointer, so that as a header it has size 0, and as a count it leads far astray. */
static uint64_t stack_word(uint64_t number, size_t index)
{
	return skid_hash_pair(number, index) >> 17 & ~7ULL;
}

/* Its ip is its number, which also decides how much of its stack copy is filled. */
static void write_sample(struct skid_ring *ring, uint64_t *data, uint64_t number)
{
	uint64_t words[RESERVED_WORDS + 5] = { 0, number, 0, RESERVED_WORDS * sizeof(uint64_t) };
	memcpy(words, &(struct skid_record){ .type = PERF_RECORD_SAMPLE, .size = sizeof(words) }, sizeof(uint64_t));
	for (size_t i = 0; i < RESERVED_WORDS; i++)
		words[4 + i] = stack_word(number, i);
	words[RESERVED_WORDS + 4] = number % RESERVED_WORDS * sizeof(uint64_t);
	uint64_t head = skid_ring_head(ring);
	while (head + sizeof(words) - skid_ring_tail(ring) > RING_BYTES)
		sched_yield();
	for (size_t i = 0; i < SKID_COUNT(words); i++)
		data[(head / sizeof(*data) + i) % (RING_BYTES / sizeof(*data))] = words[i];
	__atomic_store_n(&ring->control->data_head, head + sizeof(words), __ATOMIC_RELEASE);
}

static struct skid_error *check_block(void *context, struct skid_block *block)
{
	struct race *race = context;
	SKID_BLOCK_EACH(record, block) {
		struct skid_sample sample;
		require(skid_sample_decode(&race->depot.header->events.items[0]->attr, record, &sample));
		assert_int_equal(sample.ip, race->received++);
		assert_int_equal(sample.user_stack.size, sample.ip % RESERVED_WORDS * sizeof(uint64_t));
		assert_in_range(record->size, 0, sample.user_stack.size + 5 * sizeof(uint64_t));
		for (size_t i = 0; i < sample.ip % RESERVED_WORDS; i++)
			require(((const skid_u64 *)sample.user_stack.data)[i] == stack_word(sample.ip, i));
	}
	skid_block_unref(block);
	return NULL;
}

TEST(each_record_arrives_once_whole_and_in_order)
{
	static uint64_t data[RING_BYTES / sizeof(uint64_t)];
	static struct perf_event_mmap_page control;
	struct skid_recorded_event event = { .attr.sample_type =
						     PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER };
	struct skid_recorded_event *events[] = { &event };
	const struct skid_header header = { .events = { .items = events, .count = 1 } };
	struct race race = { .ring = { .control = &control, .data = (const uint8_t *)data, .size = RING_BYTES },
			     .depot = { .header = &header, .lock = PTHREAD_MUTEX_INITIALIZER } };
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = stall }, NULL);
	pthread_t haulers[HAULERS];
	for (size_t i = 0; i < HAULERS; i++)
		require(!pthread_create(&haulers[i], NULL, keep_hauling, &race));

	for (uint64_t number = 0; number < SAMPLES; number++) {
		write_sample(&race.ring, data, number);
		if (number % 97 == 0)
			pthread_kill(haulers[number % HAULERS], SIGUSR1);
		if (number % 100 == 0)
			assert_ok(skid_depot_empty(&race.depot, check_block, &race));
	}
	while (skid_ring_tail(&race.ring) < skid_ring_head(&race.ring))
		sched_yield();
	race.has_ended = true;
	for (size_t i = 0; i < HAULERS; i++)
		pthread_join(haulers[i], NULL);
	assert_ok(skid_depot_empty(&race.depot, check_block, &race));
	assert_int_equal(race.received, SAMPLES);
}

enum {
	LARGE_RING_BYTES = 4 << 20,
	LARGE_COPY_BYTES = 8 << 10,
	LARGE_SAMPLE_BYTES = LARGE_COPY_BYTES + 32,
};

static void write_large_sample(struct skid_ring *ring, uint8_t filling)
{
	uint8_t *at = (uint8_t *)ring->data + ring->control->data_head;
	const uint64_t size = LARGE_COPY_BYTES, no_registers = PERF_SAMPLE_REGS_ABI_NONE;
	at = mempcpy(at, &(struct skid_record){ .type = PERF_RECORD_SAMPLE, .size = LARGE_SAMPLE_BYTES }, 8);
	at = mempcpy(at, &no_registers, sizeof(no_registers));
	at = memset(mempcpy(at, &size, sizeof(size)), filling, size);
	memcpy(at + size, &size, sizeof(size));
	ring->control->data_head += LARGE_SAMPLE_BYTES;
}

static struct skid_error *keep_block(void *context, struct skid_block *block)
{
	*(struct skid_block **)context = block;
	return NULL;
}

TEST(a_loan_holds_the_ring_until_it_is_released_or_recalled)
{
	static uint64_t data[LARGE_RING_BYTES / sizeof(uint64_t)];
	static struct perf_event_mmap_page control;
	static struct skid_hauler hauler;
	struct skid_recorded_event event = { .attr.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER };
	struct skid_recorded_event *events[] = { &event };
	const struct skid_header header = { .events = { .items = events, .count = 1 } };
	struct skid_ring ring = { .control = &control, .data = (const uint8_t *)data, .size = LARGE_RING_BYTES };
	struct skid_depot depot = { .header = &header, .lends = true, .lock = PTHREAD_MUTEX_INITIALIZER };
	struct skid_block *blocks[3] = { 0 };
	for (size_t i = 0; i < SKID_COUNT(blocks); i++) {
		write_large_sample(&ring, (uint8_t)(i + 1));
		skid_haul(&hauler, &depot, &ring);
		assert_ok(skid_depot_empty(&depot, keep_block, &blocks[i]));
		require(blocks[i]);
	}
	skid_block_unref(blocks[1]);
	assert_int_equal(skid_ring_tail(&ring), 0);
	skid_block_unref(blocks[0]);
	assert_int_equal(skid_ring_tail(&ring), 2 * LARGE_SAMPLE_BYTES);

	struct skid_sample sample;
	require(skid_sample_decode(&event.attr, (const void *)blocks[2]->data, &sample));
	struct skid_bytes in_ring = skid_loan_borrow(&sample);
	assert_true(skid_loan_held(&sample, in_ring));
	skid_depot_recall(&depot, &ring);
	assert_int_equal(skid_ring_tail(&ring), 3 * LARGE_SAMPLE_BYTES);
	memset(data, 0, sizeof(data));
	assert_false(skid_loan_held(&sample, in_ring));
	struct skid_bytes moved = skid_loan_borrow(&sample);
	assert_int_equal(moved.size, LARGE_COPY_BYTES);
	assert_true(moved.data[0] == 3 && moved.data[LARGE_COPY_BYTES - 1] == 3);
	skid_block_unref(blocks[2]);

	while (control.data_head < LARGE_RING_BYTES / 4 * 3)
		write_large_sample(&ring, 4);
	skid_haul(&hauler, &depot, &ring);
	assert_int_equal(skid_ring_tail(&ring), control.data_head);
	assert_ok(skid_depot_empty(&depot, NULL, NULL));
	skid_hauler_cleanup(&hauler);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_record_arrives_once_whole_and_in_order),
					    cmocka_unit_test(a_loan_holds_the_ring_until_it_is_released_or_recalled) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
