#include "symbol/jit_table.h"
#include "unit/check.h"

enum {
	COUNT = 500,
	SPACING = 64,
	SPAN = 2048,
};

TEST(a_shuffled_table_finds_each_symbol_and_no_gap)
{
	uint64_t seed = 1, base = 0xffffffff81000000;
	uint32_t sizes[COUNT];
	SKID_AUTO(skid_table) struct skid_table table = { 0 };
	for (size_t i = 0; i < COUNT; i++) {
		size_t slot = i * 211 % COUNT;
		sizes[slot] = 1 + (uint32_t)random_below(&seed, SPACING);
		struct skid_table_entry entry = { .start = base + slot * SPACING,
						  .name = "__alias",
						  .size = sizes[slot] };
		require(SKID_VEC_PUSH(&table.entries, entry));
		entry.name = "f";
		require(SKID_VEC_PUSH(&table.entries, entry));
	}
	skid_table_seal(&table);
	for (size_t at = 0; at < (size_t)COUNT * SPACING; at++) {
		struct skid_table_match match;
		bool found = skid_table_find(&table, base + at, &match);
		assert_int_equal(found, at % SPACING < sizes[at / SPACING]);
		assert_true(!found || (match.start == base + at / SPACING * SPACING && !strcmp(match.name, "f")));
	}
}

TEST(jit_code_is_the_newest_that_covered_the_address_by_then)
{
	uint64_t seed = 2;
	struct skid_jit_code codes[COUNT];
	SKID_AUTO(skid_jit_table) struct skid_jit_table table = { 0 };
	for (uint64_t time = 0; time < COUNT; time++) {
		uint64_t start = random_below(&seed, SPAN);
		codes[time] = (struct skid_jit_code){ .start = start,
						      .end = start + 1 + random_below(&seed, SPACING),
						      .earliest = time,
						      .latest = time };
		SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
		skid_buf_decimal(&name, time, 0, ' ');
		skid_jit_add(&table, codes[time], (struct skid_bytes){ (const uint8_t *)name.data, name.size });
	}
	skid_jit_seal(&table);
	for (size_t trial = 0; trial < 10000; trial++) {
		uint64_t time = random_below(&seed, COUNT), made = random_below(&seed, time + 1);
		uint64_t address = codes[made].start + random_below(&seed, codes[made].end - codes[made].start),
			 newest = time;
		while (address < codes[newest].start || address >= codes[newest].end)
			newest--;
		struct skid_table_match match;
		bool is_ambiguous;
		require(skid_jit_find(&table, skid_jit_offset_at(&table, address, time), &match, &is_ambiguous));
		assert_int_equal(strtoull(match.name, NULL, 10), newest);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_shuffled_table_finds_each_symbol_and_no_gap),
		cmocka_unit_test(jit_code_is_the_newest_that_covered_the_address_by_then),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
