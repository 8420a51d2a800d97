/* Takes arbitrary bytes for samples of IBS, ProfileMe and PEBS, or for objdump's output. It runs no program. */
#include <elf.h>

#include "decode/code.h"
#include "decode/fate_counter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
	if (!holds)
		abort();
}

static void read_listing(uint8_t choice, struct skid_cursor input)
{
	static const uint16_t machines[] = { EM_X86_64, EM_AARCH64, EM_ALPHA, EM_RISCV };
	static const uint8_t bytes[300];
	SKID_AUTO(skid_heap) char *listing = strndup((const char *)input.at, skid_cursor_left(&input));
	SKID_AUTO(skid_code) struct skid_code code = { 0 };
	struct skid_elf_region region = { .vaddr = choice & 4 ? 0x10 : 0, .bytes = { bytes, sizeof(bytes) } };
	require(!skid_code_read_listing(&code, machines[choice & 3], region, listing));
	size_t covered = 0;
	SKID_VEC_EACH(line, &code.lines) {
		require(line->bytes.data == bytes + covered && line->bytes.size);
		require(skid_code_line_at(&code, line->address) == (size_t)(line - code.lines.items));
		covered += line->bytes.size;
	}
	require(!covered || covered == sizeof(bytes));
}

/* Totals in the plainest way, to check the counter against. */
static void add_plainly(struct skid_fate_totals *totals, const struct skid_fate *fate, uint32_t times)
{
	totals->samples += times;
	for (unsigned i = 0; i < SKID_FACT_COUNT; i++) {
		totals->known[i] += times * (fate->known >> i & 1);
		totals->facts[i] += times * (fate->facts >> i & 1);
	}
	for (unsigned i = 0; i < SKID_MEASURE_COUNT; i++) {
		totals->measured[i] += times * (fate->measured >> i & 1);
		totals->sums[i] += (uint64_t)times * (fate->measured >> i & 1) * skid_fate_measure(fate, i);
	}
	totals->traps[fate->trap] += times * (fate->facts >> SKID_FACT_TRAPPED & 1);
}

static struct skid_fate_decoder decoder_of(uint8_t choice)
{
	struct skid_recorded_pmu pmu = { .name = choice & 1 ? "ibs_op" : "ibs_fetch", .type = 11 };
	struct skid_header header = { .arch = choice & 2 ? "alpha" : "x86_64",
				      .cpu_id = choice & 4 ? "AuthenticAMD,25,1,1" : "GenuineIntel-6-8F" };
	struct skid_recorded_event event = { .name = pmu.name,
					     .attr = { .type = choice & 8 ? pmu.type : PERF_TYPE_RAW,
						       .flags = SKID_ATTR_PRECISE,
						       .sample_type = PERF_SAMPLE_DATA_SRC } };
	event.attr.sample_type |=
		(choice & 16 ? PERF_SAMPLE_RAW : 0) | (choice & 32 ? PERF_SAMPLE_WEIGHT : PERF_SAMPLE_WEIGHT_STRUCT);
	return skid_fate_decoder_of(&header, &event);
}

static void read_samples(uint8_t choice, struct skid_cursor input)
{
	struct skid_fate_decoder decoder = decoder_of(choice);
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	SKID_AUTO(skid_arena) struct skid_arena arena = { 0 };
	struct skid_fate_counter counter = { 0 };
	struct skid_fate_totals expected = { 0 }, counted = { 0 };
	while (skid_cursor_left(&input) && !input.failed) {
		uint8_t times = skid_cursor_u8(&input), size = skid_cursor_u8(&input) % 100;
		struct skid_sample sample = { .weight = skid_cursor_u64(&input) };
		sample.data_source = skid_cursor_u64(&input);
		const void *payload = skid_cursor_take(&input, size);
		/* A copy of its own shows any read past the end. */
		SKID_AUTO(skid_heap) uint8_t *copy = payload && size ? memcpy(malloc(size), payload, size) : NULL;
		sample.raw = (struct skid_bytes){ copy, copy ? size : 0 };
		skid_fate_print_payload(&out, &decoder, &sample);
		struct skid_fate fate;
		if (!skid_fate_decode(&decoder, &sample, &fate))
			continue;
		require(!(fate.facts & ~fate.known) && __builtin_popcount(fate.facts & 15) <= 1);
		skid_fate_print(&out, &fate);
		add_plainly(&expected, &fate, times);
		while (times--)
			require(skid_fate_counter_add(&counter, &fate, &arena));
	}
	skid_fate_counter_read(&counter, &counted);
	skid_fate_print_cells(&out, skid_fate_columns_of(&counted), &counted);
	SKID_AUTO(skid_buf) struct skid_buf wanted = { 0 };
	out.size = 0;
	skid_fate_print_json(&out, &counted);
	skid_fate_print_json(&wanted, &expected);
	require(counted.samples == expected.samples && !strcmp(skid_buf_string(&out), skid_buf_string(&wanted)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size)
		(data[0] & 0x80 ? read_listing : read_samples)(data[0], skid_cursor_over(data + 1, size - 1));
	return 0;
}
