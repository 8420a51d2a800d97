/* Property tests of the sample codec, address spaces and ordering, each against a naive model. */
#include "process/maps.h"
#include "profile/pipeline.h"
#include "unit/check.h"

TEST(samples_survive_encoding_and_no_prefix_passes_for_one)
{
	uint64_t seed = 1, words[64];
	for (int round = 0; round < 3000; round++) {
		for (size_t i = 0; i < SKID_COUNT(words); i++)
			words[i] = random_next(&seed);
		struct skid_attr attr = { .sample_type = words[0] & (PERF_SAMPLE_WEIGHT_STRUCT * 2 - 1),
					  .read_format = PERF_FORMAT_ID,
					  .branch_sample_type = words[1] & (PERF_SAMPLE_BRANCH_HW_INDEX |
									    SKID_SAMPLE_BRANCH_COUNTERS),
					  .sample_regs_user = words[2],
					  .sample_regs_intr = words[3] };
		const uint8_t *bytes = (const void *)words;
		struct skid_sample written = {
			words[4], words[5], words[6], words[7], words[8], words[9], 11, 12, 13,
			.read = { bytes, 16 }, .callchain = words, .callchain_count = words[10] % 9, .raw = { bytes, words[11] % 40 },
			.branches = (const void *)words, .branch_count = 1 + words[12] % 4, .branch_hw_index = words[13], .branch_counters = words,
			.user_regs = { words[14] % 3, words[2], words }, .interrupt_regs = { words[15] % 3, words[3], words },
			.user_stack = { bytes, words[16] % 100 }, .weight = 1, .data_source = 2, .transaction = 3, .physical_address = 4, .cgroup = 5,
			.data_page_size = 6, .code_page_size = 7, .aux = { bytes, words[17] % 30 },
		}, read;
		SKID_AUTO(skid_buf) struct skid_buf first = { 0 };
		SKID_AUTO(skid_buf) struct skid_buf second = { 0 };
		require(skid_sample_encode(&first, &attr, &written));
		struct skid_record *record = (void *)first.data;
		skid_sample_init(&read, &attr);
		require(skid_sample_decode(&attr, record, &read) && skid_sample_encode(&second, &attr, &read));
		assert_int_equal(first.size, second.size);
		assert_memory_equal(first.data, second.data, first.size);
		while ((record->size -= 8))
			assert_false(skid_sample_decode(&attr, record, &read));
	}
}

TEST(an_empty_branch_stack_may_lack_its_index)
{
	struct skid_attr attr = { .sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT };
	for (int with_index = 0; with_index < 2; with_index++) {
		SKID_AUTO(skid_buf) struct skid_buf record = { 0 };
		attr.branch_sample_type = with_index ? PERF_SAMPLE_BRANCH_HW_INDEX : 0;
		skid_sample_encode(&record, &attr, &(struct skid_sample){ .weight = 42, .branch_hw_index = 7 });
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
		struct skid_sample sample;
		require(skid_sample_decode(&attr, (void *)record.data, &sample));
		assert_int_equal(sample.weight, 42);
	}
}

enum {
	SPACE = 200,
	VERSIONS = 300
};

TEST(every_version_of_an_address_space_stays_as_it_was)
{
	static uint64_t model[VERSIONS][SPACE];
	static struct skid_binary binary;
	struct skid_maps *versions[VERSIONS] = { 0 };
	uint64_t seed = 2;
	for (size_t version = 1; version < VERSIONS; version++) {
		size_t parent = version - 1 - random_below(&seed, SKID_MIN(version, 3));
		struct skid_mapping mapping = { .start = random_below(&seed, SPACE - 30), .bias = version };
		mapping.end = mapping.start + random_below(&seed, 30);
		mapping.binary = random_below(&seed, 5) ? &binary : NULL;
		versions[version] = skid_maps_ref(versions[parent]);
		require(skid_maps_set(&versions[version], &mapping));
		memcpy(model[version], model[parent], sizeof(model[0]));
		for (uint64_t address = mapping.start; address < mapping.end; address++)
			model[version][address] = mapping.binary ? version : 0;
	}
	for (size_t version = 0; version < VERSIONS; version++) {
		for (uint64_t address = 0; address < SPACE; address++) {
			const struct skid_mapping *found = skid_maps_find(versions[version], address);
			assert_int_equal(found ? found->bias : 0, model[version][address]);
		}
		skid_maps_unref(versions[version]);
	}
}

enum {
	RINGS = 5,
	ROUNDS = 40,
	RECORDS_PER_ROUND = 1000,
	RENAME_INTERVAL = 97, /* The record at each multiple of this time renames the thread after that time. */
};

static struct skid_error *write_time(SKID_UNUSED void *context, SKID_UNUSED unsigned worker, const struct skid_hit *hit,
				     struct skid_buf *out)
{
	uint64_t time = hit->sample.time;
	skid_buf_u64(out, time);
	bool named_in_time = strtoull(hit->task->comm, NULL, 10) == time - time % RENAME_INTERVAL;
	return named_in_time ? NULL : skid_error_new("a sample has the name of another time");
}

static struct skid_error *gather(void *context, struct skid_buf *out)
{
	skid_buf_add(context, out->data, out->size);
	return NULL;
}

static void add_record(struct skid_buf *ring, const struct skid_attr *attr, uint64_t time)
{
	const struct skid_sample sample = { .time = time, .pid = 1, .tid = 1 };
	if (time % RENAME_INTERVAL) {
		skid_sample_encode(ring, attr, &sample);
		return;
	}
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	skid_buf_decimal(&name, time, 0, ' ');
	size_t position = skid_record_begin(ring, PERF_RECORD_COMM, 0);
	skid_comm_encode(ring, &(struct skid_comm_record){ 1, 1, skid_buf_string(&name) });
	skid_sample_id_encode(ring, attr, &sample);
	skid_record_end(ring, position);
}

static void feed_round(struct skid_pipeline *pipeline, const struct skid_attr *attr, uint64_t *time, uint64_t *seed)
{
	struct skid_buf rings[RINGS] = { 0 };
	for (size_t i = 0, ring = 0; i < RECORDS_PER_ROUND; i++) {
		ring = random_below(seed, 20) ? ring : random_below(seed, RINGS);
		add_record(&rings[ring], attr, ++*time);
	}
	skid_record_end(&rings[RINGS - 1], skid_record_begin(&rings[RINGS - 1], SKID_RECORD_FINISHED_ROUND, 0));
	for (struct skid_buf *ring = rings; ring < rings + RINGS; ring++) {
		uint8_t *room;
		struct skid_block *block = skid_block_new(ring->size, &room);
		require(block);
		memcpy(room, skid_buf_string(ring), ring->size);
		assert_ok(skid_pipeline_feed(pipeline, block));
		skid_buf_cleanup(ring);
	}
}

static int compare_times(const void *a, const void *b)
{
	return SKID_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(rings_are_merged_by_time_and_samples_see_the_thread_as_it_was)
{
	const struct skid_attr attr = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
					.flags = SKID_ATTR_SAMPLE_ID_ALL };
	SKID_AUTO(skid_header) struct skid_header header = { 0 };
	require(skid_header_add_event(&header, &attr, "event"));
	for (unsigned variant = 0; variant < 4; variant++) {
		SKID_AUTO(skid_buf) struct skid_buf seen = { 0 };
		const struct skid_consumer consumer = { &seen, .ordered = variant % 2, .sample = write_time,
							.emit = gather };
		SKID_AUTO(skid_pipeline) struct skid_pipeline *pipeline = NULL;
		assert_ok(skid_pipeline_new(&header, NULL, &consumer, variant < 2 ? 1 : 4, &pipeline));
		uint64_t last = 0, seed = variant;
		for (int round = 0; round < ROUNDS; round++)
			feed_round(pipeline, &attr, &last, &seed);
		assert_ok(skid_pipeline_finish(pipeline));

		const uint64_t *next = (const void *)seen.data;
		require(next && seen.size / sizeof(*next) == last - last / RENAME_INTERVAL);
		if (!consumer.ordered)
			qsort(seen.data, seen.size / sizeof(*next), sizeof(*next), compare_times);
		for (uint64_t time = 1; time <= last; time++)
			if (time % RENAME_INTERVAL)
				assert_int_equal(*next++, time);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_survive_encoding_and_no_prefix_passes_for_one),
		cmocka_unit_test(an_empty_branch_stack_may_lack_its_index),
		cmocka_unit_test(every_version_of_an_address_space_stays_as_it_was),
		cmocka_unit_test(rings_are_merged_by_time_and_samples_see_the_thread_as_it_was),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
