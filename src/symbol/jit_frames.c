#include "symbol/jit_frames.h"

#include "base/clock.h"
#include "symbol/state.h"

struct frames {
	_Atomic uint64_t checked_until; /* For a later sample, the dump is read on. */
	atomic_bool has_rules;

	pthread_mutex_t lock; /* Guards the rest. */
	struct skid_dump_reader reader;
	struct skid_jit_table table;
	uint64_t whole_until; /* Code that came later may still be in the runtime's buffer. */
};

static void *make_frames(SKID_UNUSED struct skid_binary *binary, SKID_UNUSED void *context)
{
	return calloc(1, sizeof(struct frames));
}

static void release_frames(void *derived)
{
	struct frames *frames = derived;
	skid_dump_reader_cleanup(&frames->reader);
	skid_jit_table_cleanup(&frames->table);
	free(frames);
}

static void read_on(struct skid_symbolizer *symbolizer, struct skid_binary *binary, struct frames *frames,
		    uint64_t time)
{
	SKID_LOCKED(&frames->lock);
	if (time < frames->checked_until)
		return;
	frames->reader.is_monotonic = skid_is_monotonic(symbolizer->header);
	uint64_t now = frames->reader.is_monotonic ? skid_clock_ns(CLOCK_MONOTONIC) : 0;
	SKID_AUTO(skid_buf) struct skid_buf rest = { 0 };
	uint64_t offset = frames->reader.offset;
	skid_jit_dump_from(symbolizer, binary, offset, &rest);
	skid_jit_read_dump(&frames->table, &frames->reader, (struct skid_bytes){ (uint8_t *)rest.data, rest.size });
	if (frames->reader.has_frames && frames->reader.offset != offset)
		skid_jit_seal(&frames->table);
	frames->whole_until = frames->reader.offset == offset + rest.size ? UINT64_MAX : frames->reader.last_time;
	frames->has_rules = frames->reader.has_frames;
	frames->checked_until =
		skid_binaries_options(symbolizer->binaries)->live ? SKID_MAX(now, time + 1) : UINT64_MAX;
}

/*
 * Addresses in the entries assume that they follow the code, as `perf inject` lays them out. Runtimes get that wrong,
 * so a lone entry is taken to start with its code.
 */
static bool row_in(const struct skid_jit_code *code, uint64_t address, struct skid_cfi_row *out)
{
	struct skid_frame_section section = { { code->frames, code->start + SKID_ALIGN_UP(code->end - code->start, 8) },
					      .address_size = 8 };
	struct skid_fde fde, last;
	size_t count = 0;
	uint64_t covering = UINT64_MAX;
	for (uint64_t offset = 0, next; offset < code->frames.size; offset = next) {
		if (!skid_fde_read(&section, offset, &fde, &next))
			continue;
		covering = address >= fde.start && address < fde.end ? offset : covering;
		last = fde;
		count++;
	}
	if (count == 1)
		return address - code->start < last.end - last.start &&
		       skid_fde_row(&last, last.start + (address - code->start), out);
	return covering != UINT64_MAX && skid_fde_read(&section, covering, &fde, NULL) &&
	       skid_fde_row(&fde, address, out);
}

bool skid_jit_row(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t address, uint64_t time,
		  struct skid_cfi_row *out)
{
	struct frames *frames = skid_binary_derived(binary, SKID_SLOT_JIT_FRAMES, make_frames, NULL, release_frames);
	if (frames && time >= frames->checked_until)
		read_on(symbolizer, binary, frames, time);
	if (!frames || !frames->has_rules)
		return false;
	SKID_LOCKED(&frames->lock);
	const struct skid_jit_code *code = skid_jit_code_at(&frames->table, address, time);
	return code && time <= frames->whole_until && row_in(code, address, out);
}
