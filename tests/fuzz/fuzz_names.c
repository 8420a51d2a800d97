/* The same bytes as a perf map, a jitdump, a JVM's log, kallsyms, its cached index, and the content of the names part.
 */
#include <zstd.h>

#include "cfi/cfi.h"
#include "symbol/hotspot.h"
#include "symbol/kallsyms.h"
#include "symbol/stored.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void search_jit(const struct skid_jit_table *table)
{
	struct skid_table_match match;
	bool is_ambiguous;
	SKID_VEC_EACH(code, &table->codes) {
		uint64_t offset = skid_jit_offset_at(table, code->start, code->earliest);
		if (skid_jit_find(table, offset, &match, &is_ambiguous) && !match.name)
			abort();
		struct skid_cfi_row row;
		if (code->load && skid_jit_code_at(table, code->start, code->latest) == code)
			skid_cfi_published_row(
				&(struct skid_published_code){ code->start, code->end, .frames = code->load->frames },
				code->end - 1, &row);
	}
}

static void read_as_names(struct skid_bytes input, uint8_t version)
{
	enum {
		LARGEST = 1 << 13
	};
	uint8_t part[3 + LARGEST] = { version };
	size_t size = ZSTD_compress(part + 3, LARGEST, input.data, input.size, 1);
	if (ZSTD_isError(size))
		return;
	part[1] = (uint8_t)(size | 0x80);
	part[2] = (uint8_t)(size >> 7);
	SKID_AUTO(skid_stored) struct skid_stored stored = { 0 };
	skid_stored_decode((struct skid_bytes){ part, size + 3 }, &stored);
	for (size_t i = 0; i < stored.binaries.count && !stored.is_damaged; i++) {
		skid_stored_function(&stored.binaries.items[i], input.size);
		skid_stored_place(&stored.binaries.items[i], input.size);
		search_jit(&stored.binaries.items[i].jit);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct skid_bytes input = { data, size };
	SKID_AUTO(skid_jit_table) struct skid_jit_table table = { 0 };
	skid_jit_read_map(&table, input, NULL, 0);
	SKID_AUTO(skid_dump_reader) struct skid_dump_reader reader = { .is_monotonic = true, .keeps_code = true };
	skid_jit_read_dump(&table, &reader, (struct skid_bytes){ data, size / 2 });
	skid_jit_read_dump(&table, &reader, (struct skid_bytes){ data + reader.offset, size - reader.offset });
	skid_jit_seal(&table);
	search_jit(&table);

	SKID_AUTO(skid_jit_table) struct skid_jit_table java = { 0 };
	skid_hotspot_read(&java, input, input, &(uint64_t){ 0 });
	skid_jit_seal(&java);
	search_jit(&java);

	SKID_AUTO(skid_buf) struct skid_buf index = { 0 };
	struct skid_table_match match;
	uint64_t relative;
	struct skid_kallsyms_indexer indexer = { "", skid_kallsyms_address(input, "_text"), .length = UINT64_MAX };
	skid_kallsyms_add(&indexer, input);
	skid_kallsyms_finish(&indexer, &index);
	skid_kallsyms_find((struct skid_bytes){ (const uint8_t *)index.data, index.size }, size, &match);
	skid_kallsyms_module_start(input, "[m]");
	skid_kallsyms_find(input, size, &match);
	skid_kallsyms_named(input, "_text", &relative);
	for (uint8_t version = 1; version <= (uint8_t)SKID_NAMES_VERSION; version++)
		read_as_names(input, version);
	return 0;
}
