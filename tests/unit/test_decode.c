#include <event-parse.h>
#include <sanitizer/lsan_interface.h>

#include "abi/data_source.h"
#include "check.h"
#include "decode/tracepoints.h"

#define DECLARATIONS \
	"name: sample\nID: 7\nformat:\n" \
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" \
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n" \
	"\tfield:int count;\toffset:8;\tsize:4;\tsigned:1;\n" \
	"\tfield:__data_loc char[] path;\toffset:12;\tsize:4;\tsigned:0;\n" \
	"\tfield:unsigned long bits;\toffset:16;\tsize:8;\tsigned:0;\n" \
	"\tfield:u8 ip[4];\toffset:24;\tsize:4;\tsigned:0;\n" \
	"\tfield:u8 mac[6];\toffset:24;\tsize:6;\tsigned:0;\n" \
	"\tfield:u8 data[16];\toffset:24;\tsize:16;\tsigned:0;\n\nprint fmt: "

struct payload {
	uint16_t type, unused;
	int32_t pid, count;
	uint32_t path_place;
	uint64_t bits;
	uint8_t data[16];
	char path[8];
};

/* Prints @raw by a format that is wrapped as a recording holds it. */
static void print(struct skid_buf *out, const char *format, size_t format_size, bool big_endian, struct skid_bytes raw)
{
	static const char start[] = "\x17\x08\x44tracing0.6";
	SKID_AUTO(skid_buf) struct skid_buf data = { 0 };
	skid_buf_add(&data, start, sizeof(start));
	skid_buf_putc(&data, (char)big_endian);
	skid_buf_putc(&data, 8);
	skid_buf_fill(&data, 0, 4 + 2 * (1 + 8)); /* The page size, and two empty headers. */
	skid_buf_u32(&data, big_endian ? htobe32(1) : htole32(1));
	skid_buf_u64(&data, big_endian ? htobe64(format_size) : htole64(format_size));
	skid_buf_add(&data, format, format_size);
	struct skid_header header = { .tracing_data = { (const uint8_t *)data.data, data.size } };
	struct skid_recorded_event event = { .name = "sample", .attr = { .type = PERF_TYPE_TRACEPOINT, .config = 7 } };
	SKID_AUTO(skid_tracepoints) struct skid_tracepoints *tracepoints = skid_tracepoints_new(&header);
	const struct skid_trace_format *parsed = skid_tracepoints_format(tracepoints, &event);
	require(parsed);
	skid_trace_print(out, parsed, raw, NULL);
}

static void assert_prints(const char *format, bool big_endian, const struct payload *payload, const char *expected)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	print(&out, format, strlen(format), big_endian,
	      (struct skid_bytes){ (const uint8_t *)payload, sizeof(*payload) });
	assert_string_equal(skid_buf_string(&out), expected);
}

static struct payload random_payload(uint64_t *seed)
{
	struct payload payload = { .type = 7, .path_place = 8 << 16 | offsetof(struct payload, path), .path = "/a/b" };
	payload.count = (int32_t)random_next(seed) >> random_below(seed, 32);
	payload.bits = random_next(seed) >> random_below(seed, 64);
	for (size_t i = 0; i < sizeof(payload.data); i++)
		payload.data[i] = (uint8_t)random_next(seed);
	return payload;
}

static const char *const formats[] = {
	DECLARATIONS
	"\"%d %5u|%-6x|%#010x %o %hhd %i %%\", REC->count, REC->count, REC->count, REC->count, REC->count, "
	"REC->count, REC->count\n",
	DECLARATIONS
	"\"%lu %016lx %lX %p %10s|%-10s|%.2s\", REC->bits, REC->bits, REC->bits, REC->bits, __get_str(path), "
	"__get_str(path), __get_str(path)\n",
	DECLARATIONS
	"\"%s %s\", (REC->bits & ((1 << 4) - 1)) ? __print_flags(REC->bits, \"|\", { 1, \"A\" }, { 6, \"B\" }) "
	": \"none\", __print_symbolic(REC->bits & 3, { 0, \"zero\" }, { 2, \"two\" })\n",
	DECLARATIONS "\"%s %s %s %d\", __print_hex(REC->data, 5), __print_hex_str(REC->data, 3), "
		     "__print_array(REC->data, 2, 4), REC->data[3]\n",
	DECLARATIONS "\"%pI4 %pI6 %pI6c %pM %pU\", REC->ip, REC->data, REC->data, REC->mac, REC->data\n",
};

/* The library leaks when it parses the arguments of a print format, which only this test asks of it. */
static bool parse_with_library(struct tep_handle *tep, const char *format)
{
#ifdef __SANITIZE_ADDRESS__
	__lsan_disable();
#endif
	bool parsed = !tep_parse_event(tep, format, strlen(format), "test");
#ifdef __SANITIZE_ADDRESS__
	__lsan_enable();
#endif
	return parsed;
}

TEST(text_is_libtraceevents)
{
	uint64_t seed = 1;
	for (size_t i = 0; i < SKID_COUNT(formats); i++) {
		struct tep_handle *tep = tep_alloc();
		tep_set_long_size(tep, 8);
		require(parse_with_library(tep, formats[i]));
		for (int round = 0; round < 200; round++) {
			struct payload payload = random_payload(&seed);
			struct tep_record record = { .data = &payload, .size = sizeof(payload) };
			struct trace_seq text;
			trace_seq_init(&text);
			tep_print_event(tep, &text, &record, "%s", TEP_PRINT_INFO);
			trace_seq_terminate(&text);
			assert_prints(formats[i], false, &payload, text.buffer);
			trace_seq_destroy(&text);
		}
		tep_free(tep);
	}
}

#define EXPRESSIONS \
	REC->count < 0 ? -1 : REC->count % 7, (REC->count >> 3) / 5 - 1 - 2, \
		(unsigned char)REC->bits * 2 + !REC->count, ~REC->bits >> 4 ^ 3UL << 33
#define TEXT(...) #__VA_ARGS__
#define EXPANDED_TEXT(...) TEXT(__VA_ARGS__)

TEST(arithmetic_is_the_compilers_in_either_byte_order)
{
	static const char format[] = DECLARATIONS "\"%d %d %d %lu\", " EXPANDED_TEXT(EXPRESSIONS);
	uint64_t seed = 2;
	for (int round = 0; round < 300; round++) {
		struct payload payload = random_payload(&seed), *REC = &payload;
		SKID_AUTO(skid_buf) struct skid_buf expected = { 0 };
		skid_buf_printf(&expected, "%d %d %d %lu", EXPRESSIONS);
		assert_prints(format, false, &payload, skid_buf_string(&expected));
		payload.count = (int32_t)htobe32(payload.count);
		payload.bits = htobe64(payload.bits);
		assert_prints(format, true, &payload, skid_buf_string(&expected));
	}
}

TEST(hostile_formats_and_payloads_do_no_harm)
{
	struct payload payload = { .path_place = 0xffff0028 };
	assert_prints(DECLARATIONS "\"%d %d [%s]\", 1 / 0, REC->data[99999], __get_str(path)", false, &payload,
		      "0 0 []");

	uint64_t seed = 3;
	for (int round = 0; round < 3000; round++) {
		static const char pieces[] = "(){},?:\"%*/-<[]0 sp\\\x1b";
		SKID_AUTO(skid_heap) char *format = strdup(formats[round % SKID_COUNT(formats)]);
		size_t first = strlen(DECLARATIONS), size = strlen(format);
		for (int edits = 0; edits < 2; edits++)
			format[first + random_below(&seed, size - first)] = pieces[random_below(&seed, strlen(pieces))];
		payload = random_payload(&seed);
		SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
		print(&out, format, size, false,
		      (struct skid_bytes){ (uint8_t *)&payload, random_below(&seed, sizeof(payload)) });
		assert_null(strchr(skid_buf_string(&out), '\x1b'));
	}

	SKID_AUTO(skid_buf) struct skid_buf deep = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_buf_puts(&deep, DECLARATIONS "\"%d\", ");
	skid_buf_fill(&deep, '(', 200000);
	print(&out, deep.data, deep.size, false, (struct skid_bytes){ 0 });
	assert_non_null(strstr(skid_buf_string(&out), "[FAILED TO PARSE] count=0"));
}

TEST(memory_level_is_one_in_either_encoding)
{
	static const struct {
		uint64_t legacy, level, remote, hops;
	} pairs[] = { { 0x8, 1, 0, 0 },	   { 0x10, 12, 0, 0 },	 { 0x20, 2, 0, 0 },   { 0x40, 3, 0, 0 },
		      { 0x80, 13, 0, 0 },  { 0x100, 13, 1, 2 },	 { 0x400, 11, 1, 1 }, { 0x440, 11, 0, 1 },
		      { 0x800, 11, 1, 2 }, { 0x1000, 10, 0, 0 }, { 0x2000, 8, 0, 0 } };
	for (size_t i = 0; i < SKID_COUNT(pairs); i++) {
		uint64_t legacy = pairs[i].legacy << 5;
		uint64_t number = pairs[i].level << 33 | pairs[i].remote << 37 | pairs[i].hops << 43;
		const uint64_t words[] = { legacy, legacy | 15ULL << 33, number, legacy | number };
		for (size_t j = 0; j < SKID_COUNT(words); j++) {
			struct skid_mem_place place = skid_mem_place_of(words[j]);
			assert_true(place.level == pairs[i].level && place.remote == pairs[i].remote &&
				    place.hops == pairs[i].hops);
		}
	}
	assert_true(skid_mem_place_of((SKID_LEGACY_L1 | SKID_LEGACY_MISS) << 5).missed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_is_libtraceevents),
		cmocka_unit_test(arithmetic_is_the_compilers_in_either_byte_order),
		cmocka_unit_test(hostile_formats_and_payloads_do_no_harm),
		cmocka_unit_test(memory_level_is_one_in_either_encoding),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
