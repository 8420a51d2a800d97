#include "unit/check.h"

#include "base/buf.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"
#include "base/workers.h"

TEST(map_agrees_with_an_array)
{
	enum {
		KEYS = 500
	};
	uint64_t expected[KEYS] = { 0 }, seed = 1;
	SKID_AUTO(skid_map) struct skid_map map = { 0 };
	for (uint64_t step = 1; step < 50000; step++) {
		uint64_t key = random_below(&seed, KEYS);
		const struct skid_map_entry *found = skid_map_find(&map, key / 7, key % 7);
		assert_int_equal(found ? found->number : 0, expected[key]);
		expected[key] = random_below(&seed, 2) ? step : 0;
		if (expected[key])
			skid_map_insert(&map, key / 7, key % 7)->number = step;
		else
			skid_map_remove(&map, key / 7, key % 7);
	}
}

TEST(interning_gives_dense_stable_ids)
{
	SKID_AUTO(skid_intern) struct skid_intern table = { 0 };
	const char *first = skid_intern_string(&table, "first");
	for (uint32_t step = 0; step < 2000; step++) {
		uint32_t value = step % 1000;
		assert_int_equal(skid_intern_add(&table, &value, sizeof(value)), value + 1);
	}
	assert_ptr_equal(skid_intern_string(&table, "first"), first);
	assert_int_equal(skid_intern_find(&table, "absent", 6), SKID_NO_ID);
}

TEST(cursor_stops_at_the_end)
{
	const uint8_t bytes[] = { 0xe5, 0x8e, 0x26, 0x7f, 1 };
	struct skid_cursor cursor = skid_cursor_over(bytes, sizeof(bytes));
	assert_int_equal(skid_cursor_uleb(&cursor), 624485);
	assert_int_equal(skid_cursor_sleb(&cursor), -1);
	assert_false(cursor.failed);
	assert_int_equal(skid_cursor_u16(&cursor), 0);
	assert_true(cursor.failed);
}

TEST(names_cannot_drive_a_terminal)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_buf_name(&out, "a\x1b[2J\n\xc2\x9b\xff\xc3\xa9");
	assert_string_equal(skid_buf_string(&out), "a\\x1b[2J\\x0a\\xc2\\x9b\\xff\xc3\xa9");
}

TEST(numbers_are_written_as_printf_does)
{
	SKID_AUTO(skid_buf) struct skid_buf ours = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf theirs = { 0 };
	for (uint64_t seed = 2, i = 0; i < 5000; i++) {
		unsigned long long value = random_next(&seed) >> random_below(&seed, 64);
		int width = (int)random_below(&seed, 40);
		skid_buf_decimal(&ours, value, width, ' ');
		skid_buf_hex(&ours, value, width, '0');
		skid_buf_printf(&theirs, "%*llu%0*llx", width, value, width, value);
	}
	assert_string_equal(skid_buf_string(&ours), skid_buf_string(&theirs));
}

TEST(the_nearest_name_is_suggested)
{
	struct skid_suggestion suggestion = { .word = "cpu-clok" };
	skid_suggestion_offer(&suggestion, "faults");
	assert_null(suggestion.best);
	skid_suggestion_offer(&suggestion, "cpu-cycles");
	skid_suggestion_offer(&suggestion, "cpu-clock");
	assert_string_equal(suggestion.best, "cpu-clock");
}

static void double_it(SKID_UNUSED void *context, void *job, SKID_UNUSED unsigned worker)
{
	*(size_t *)job *= 2;
}

TEST(jobs_come_back_in_order)
{
	size_t values[5000], collected = 0;
	struct skid_jobs *jobs;
	assert_ok(skid_jobs_new(4, 8, double_it, NULL, &jobs));
	for (size_t i = 0; i < SKID_COUNT(values); i++) {
		if (skid_jobs_full(jobs))
			assert_int_equal(*(size_t *)skid_jobs_collect(jobs, true), 2 * collected++);
		values[i] = i;
		skid_jobs_submit(jobs, &values[i]);
	}
	for (const size_t *value; (value = skid_jobs_collect(jobs, true));)
		assert_int_equal(*value, 2 * collected++);
	assert_int_equal(collected, SKID_COUNT(values));
	skid_jobs_free(jobs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(interning_gives_dense_stable_ids),
		cmocka_unit_test(cursor_stops_at_the_end),
		cmocka_unit_test(names_cannot_drive_a_terminal),
		cmocka_unit_test(numbers_are_written_as_printf_does),
		cmocka_unit_test(the_nearest_name_is_suggested),
		cmocka_unit_test(jobs_come_back_in_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
