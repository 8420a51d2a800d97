#include "symbol/jit_published.h"

#include "base/clock.h"
#include "symbol/state.h"

struct dump {
	_Atomic uint64_t checked_until; /* For a later sample, the dump is read on. */
	atomic_bool has_code;

	pthread_mutex_t lock; /* Guards the rest. */
	struct skid_dump_reader reader;
	struct skid_jit_table table;
	uint64_t whole_until; /* Code that came later may still be in the runtime's buffer. */
};

static void *make_dump(SKID_UNUSED struct skid_binary *binary, SKID_UNUSED void *context)
{
	return calloc(1, sizeof(struct dump));
}

static void release_dump(void *derived)
{
	struct dump *dump = derived;
	skid_dump_reader_cleanup(&dump->reader);
	skid_jit_table_cleanup(&dump->table);
	free(dump);
}

static void read_on(struct skid_symbolizer *symbolizer, struct skid_binary *binary, struct dump *dump, uint64_t time)
{
	SKID_LOCKED(&dump->lock);
	if (time < dump->checked_until)
		return;
	dump->reader.keeps_code = true;
	dump->reader.is_monotonic = skid_is_monotonic(symbolizer->header);
	uint64_t now = dump->reader.is_monotonic ? skid_clock_ns(CLOCK_MONOTONIC) : 0;
	SKID_AUTO(skid_buf) struct skid_buf rest = { 0 };
	uint64_t offset = dump->reader.offset;
	skid_jit_dump_from(symbolizer, binary, offset, &rest);
	skid_jit_read_dump(&dump->table, &dump->reader, (struct skid_bytes){ (uint8_t *)rest.data, rest.size });
	if (dump->reader.offset != offset)
		skid_jit_seal(&dump->table);
	dump->whole_until = dump->reader.offset == offset + rest.size ? UINT64_MAX : dump->reader.last_time;
	dump->has_code = dump->table.codes.count;
	dump->checked_until = skid_binaries_options(symbolizer->binaries)->live ? SKID_MAX(now, time + 1) : UINT64_MAX;
}

struct skid_published_code skid_jit_published_code(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
						   uint64_t address, uint64_t time)
{
	struct dump *dump = skid_binary_derived(binary, SKID_SLOT_JITDUMP, make_dump, NULL, release_dump);
	if (dump && time >= dump->checked_until)
		read_on(symbolizer, binary, dump, time);
	if (!dump || !dump->has_code)
		return (struct skid_published_code){ 0 };
	SKID_LOCKED(&dump->lock);
	const struct skid_jit_code *code = skid_jit_code_at(&dump->table, address, time);
	if (!code || !code->load || time > dump->whole_until)
		return (struct skid_published_code){ 0 };
	return (struct skid_published_code){ code->start, code->end, code->load->bytes, code->load->frames };
}
