#include "perfdata/framer.h"

#include <errno.h>
#include <inttypes.h>

#include "abi/swap.h"
#include "base/text.h"

enum {
	BLOCK_SIZE = 256 << 10,
	AHEAD = 4096,
	CACHE_LINE = 64,
	LAST_PLAUSIBLE_TYPE = 255,
	/* What a byte of compressed data may expand to, past an allowance. Stack copies reach a few hundredfold. */
	FREE_INNER_BYTES = 256 << 20,
	MAX_BYTES_PER_BYTE = 4096,
	FREE_INNER_RECORDS = 2 << 20,
	MAX_RECORDS_PER_BYTE = 8,
};

void skid_framer_init(struct skid_framer *framer, struct skid_inband *inband, struct skid_source source,
		      struct skid_file_extent extent)
{
	*framer = (struct skid_framer){ inband, source, skid_source_of_zstd(), .extent = extent };
}

void skid_framer_cleanup(struct skid_framer *framer)
{
	skid_block_unref(framer->compressed);
	skid_source_cleanup(&framer->inner);
	skid_source_cleanup(&framer->outer);
	skid_error_free(framer->pending);
}

SKID_INLINE struct skid_record header_at(const uint8_t *at, bool swapped)
{
	const struct skid_record *record = (const void *)at;
	if (!swapped)
		return *record;
	return (struct skid_record){ __builtin_bswap32(record->type), __builtin_bswap16(record->misc),
				     __builtin_bswap16(record->size) };
}

/* Such a record needs nothing from the framer. */
SKID_INLINE bool is_ordinary(uint32_t type)
{
	return type - 1 < SKID_RECORD_CALLCHAIN_DEFERRED || type == SKID_RECORD_FINISHED_ROUND;
}

/* Gives the end of the whole, ordinary records that begin at @at. */
SKID_INLINE const uint8_t *span_ordinary(const uint8_t *at, const uint8_t *end, bool swapped, uint64_t *count)
{
	uint64_t records = 0;
	while (end - at >= (ptrdiff_t)sizeof(struct skid_record)) {
		struct skid_record first = header_at(at, swapped);
		size_t size = first.size;
		if (!is_ordinary(first.type) || size < sizeof(first) || size > (size_t)(end - at))
			break;
		/* In a run of one size, no address waits for the previous header to load. */
		const uint8_t *last_start = end - size;
		do {
			/* Where sizes vary, any line ahead may hold a header. */
			for (size_t line = 0; line < (size < AHEAD ? size : 1); line += CACHE_LINE)
				__builtin_prefetch(at + AHEAD + line);
			at += size;
			records++;
		} while (at <= last_start && header_at(at, swapped).size == size &&
			 header_at(at, swapped).type == first.type);
	}
	*count += records;
	return at;
}

static const struct skid_attr *attr_of_unswapped(const struct skid_header *header, struct skid_record *record)
{
	if (record->type >= SKID_RECORD_FIRST_TOOL_TYPE)
		return NULL;
	const struct skid_recorded_event *event = skid_header_event_in(header, record, true);
	if (!event && header->events.count)
		event = header->events.items[0];
	return event ? &event->attr : NULL;
}

static struct skid_block *swapped_copy(const struct skid_header *header, const uint8_t *data, size_t size)
{
	uint8_t *copy;
	struct skid_block *block = skid_block_new(size, &copy);
	if (!block)
		return NULL;
	memcpy(copy, data, size);
	for (uint8_t *at = copy; at < copy + size; at += ((struct skid_record *)at)->size) {
		struct skid_record *record = (struct skid_record *)at;
		skid_record_header_swap(record);
		skid_record_body_swap(attr_of_unswapped(header, record), record);
	}
	return block;
}

static uint64_t offset_for_user(const struct skid_framer *framer, const struct skid_source *source)
{
	return source == &framer->inner ? framer->compressed_offset : source->offset;
}

static struct skid_error *take_block(struct skid_framer *framer, struct skid_source *source, size_t size,
				     struct skid_block **out)
{
	const struct skid_header *header = &framer->inband->findings->header;
	*out = header->swapped ? swapped_copy(header, source->at, size)
			       : skid_block_slice(source->window, source->at, size);
	if (!*out)
		return skid_error_nomem();
	(*out)->file_offset = offset_for_user(framer, source);
	skid_source_advance(source, size);
	return NULL;
}

static void note_cut(struct skid_framer *framer, uint64_t offset)
{
	struct skid_notes *notes = &framer->inband->findings->notes;
	framer->inband->findings->lacks_records = true;
	if (!notes->first)
		skid_notes_add(notes, skid_error_new("the recording is cut short in the record at offset %" PRIu64
						     "; all before that is used",
						     offset));
}

/* The records stop in the middle of one that starts at @offset. */
static struct skid_error *stop_short(struct skid_framer *framer, uint64_t offset)
{
	framer->ended = true;
	if (!framer->extent.open_ended)
		return skid_error_damaged(offset, "a record runs past the end of the records");
	note_cut(framer, offset);
	return NULL;
}

/* `perf record -o - >FILE 2>&1` leaves perf's closing words after the records. */
static bool is_closing_text(const struct skid_source *source)
{
	char start[sizeof(struct skid_record) + 1] = { 0 };
	memcpy(start, source->at, sizeof(struct skid_record));
	return skid_starts_with(start, "[ perf r") || skid_starts_with(start, "\n[ perf ");
}

static struct skid_error *reject_header(struct skid_framer *framer, struct skid_source *source,
					struct skid_record header)
{
	uint64_t offset = offset_for_user(framer, source);
	framer->ended = true;
	if (offset >= framer->extent.vouched_end)
		return NULL;
	if (framer->extent.open_ended && is_closing_text(source)) {
		skid_notes_add(&framer->inband->findings->notes,
			       skid_error_new("the records end at offset %" PRIu64
					      ", where the recorder's messages were written into the file",
					      offset));
		return NULL;
	}
	return skid_error_damaged(offset, "%s cannot have type %" PRIu32 " and size %" PRIu16,
				  source == &framer->inner ? "a record inside the compressed one" : "a record",
				  header.type, header.size);
}

static bool is_simpleperf(uint32_t type)
{
	return type >= SKID_SIMPLEPERF_FIRST_RECORD && type <= SKID_SIMPLEPERF_LAST_RECORD;
}

static bool is_plausible(struct skid_record header)
{
	if (is_simpleperf(header.type) && header.misc)
		return true;
	return header.size >= sizeof(header) && (header.type - 1 < LAST_PLAUSIBLE_TYPE || is_simpleperf(header.type) ||
						 header.type == SKID_HIPERF_CALLSTACK);
}

static struct skid_error *begin_decompressing(struct skid_framer *framer, const struct skid_raw_record *record,
					      struct skid_block *holder)
{
	struct skid_cursor body = record->whole;
	skid_cursor_take(&body, sizeof(struct skid_record));
	if (record->type == SKID_RECORD_COMPRESSED2)
		body = skid_cursor_split(&body, skid_cursor_u64(&body));
	if (body.failed)
		return skid_error_damaged(record->offset, "a compressed record is shorter than its data");
	if (framer->compressed)
		return skid_error_damaged(record->offset, "a compressed record holds another");
	framer->compressed = skid_block_ref(holder);
	framer->compressed_offset = record->offset;
	framer->compressed_bytes += skid_cursor_left(&body);
	framer->inner.compressed = (struct skid_bytes){ body.at, skid_cursor_left(&body) };
	return NULL;
}

static void count_unknown(struct skid_framer *framer, uint32_t type)
{
	if (!framer->unknown_records++)
		framer->first_unknown_type = type;
}

/* Gives a record that is not ordinary as a block of its own. What goes wrong in acting on it follows that block. */
static struct skid_error *take_special(struct skid_framer *framer, struct skid_source *source,
				       struct skid_record header, struct skid_block **out)
{
	struct skid_raw_record record = { header.type, header.misc, offset_for_user(framer, source),
					  skid_cursor_over(source->at, header.size) };
	record.whole.swap = framer->inband->findings->header.swapped;
	struct skid_block *holder = source->window;
	SKID_TRY(take_block(framer, source, header.size, out));

	uint64_t missing = 0;
	skid_block_ref(holder);
	if (header.type == SKID_RECORD_COMPRESSED || header.type == SKID_RECORD_COMPRESSED2)
		framer->pending = begin_decompressing(framer, &record, holder);
	else if (skid_inband_handles(header.type))
		framer->pending = skid_inband_apply(framer->inband, &record, source, &missing);
	else if (!skid_record_type_name(header.type))
		count_unknown(framer, header.type);
	skid_block_unref(holder);
	if (!framer->pending && missing)
		framer->pending = stop_short(framer, record.offset);
	return NULL;
}

static struct skid_error *skip_long_record(struct skid_framer *framer, struct skid_source *source,
					   struct skid_record header)
{
	uint64_t offset = offset_for_user(framer, source), missing = (uint64_t)header.misc << 16 | header.size;
	count_unknown(framer, header.type);
	SKID_TRY(skid_source_skip(source, &missing, NULL));
	return missing ? stop_short(framer, offset) : NULL;
}

/* Gives no block if @source has no whole record left, or the records have ended. */
static struct skid_error *frame(struct skid_framer *framer, struct skid_source *source, uint64_t *count,
				struct skid_block **out)
{
	bool swapped = framer->inband->findings->header.swapped;
	struct skid_record header;
	for (;;) {
		SKID_TRY(skid_source_fill(source, sizeof(header)));
		if (framer->ended || skid_source_in_view(source) < sizeof(header))
			return NULL;
		header = header_at(source->at, swapped);
		if (!is_plausible(header))
			return reject_header(framer, source, header);
		if (!is_simpleperf(header.type) || !header.misc)
			break;
		SKID_TRY(skip_long_record(framer, source, header));
	}
	SKID_TRY(skid_source_fill(source, header.size));
	if (skid_source_in_view(source) < header.size)
		return NULL;
	if (!is_ordinary(header.type)) {
		*count += 8; /* A block of its own costs about as much. */
		return take_special(framer, source, header, out);
	}
	const uint8_t *end = source->at + SKID_MIN(skid_source_in_view(source), BLOCK_SIZE);
	end = swapped ? span_ordinary(source->at, end, true, count) : span_ordinary(source->at, end, false, count);
	return take_block(framer, source, end - source->at, out);
}

/* Unused credit is kept only up to twice the allowance, so that padding at the start cannot pay for a bomb. */
static bool overdrawn(uint64_t used, uint64_t allowance, uint64_t earned, uint64_t *lapsed)
{
	if (earned - *lapsed > used + allowance)
		*lapsed = earned - used - allowance;
	return used > allowance + earned - *lapsed;
}

static struct skid_error *frame_inner(struct skid_framer *framer, struct skid_block **out)
{
	if (overdrawn(framer->inner.offset, FREE_INNER_BYTES, framer->compressed_bytes * MAX_BYTES_PER_BYTE,
		      &framer->lapsed_bytes) ||
	    overdrawn(framer->inner_records, FREE_INNER_RECORDS, framer->compressed_bytes * MAX_RECORDS_PER_BYTE,
		      &framer->lapsed_records))
		return skid_error_damaged(framer->compressed_offset,
					  "%" PRIu64 " compressed bytes expand to over %" PRIu64
					  ", far more than any recording does",
					  framer->compressed_bytes, framer->inner.offset);
	struct skid_error *err = frame(framer, &framer->inner, &framer->inner_records, out);
	if (err && err->errnum == EBADMSG) {
		SKID_AUTO(skid_error) struct skid_error *refusal = err;
		return skid_error_damaged(framer->compressed_offset, "%s", refusal->cause);
	}
	if (!err && !*out)
		skid_block_unref(SKID_TAKE(framer->compressed));
	return err;
}

static struct skid_error *next_block(struct skid_framer *framer, struct skid_block **out)
{
	if (framer->pending || framer->ended)
		return SKID_TAKE(framer->pending);
	if (framer->compressed)
		SKID_TRY(frame_inner(framer, out));
	if (*out)
		return NULL;
	uint64_t count = 0;
	SKID_TRY(frame(framer, &framer->outer, &count, out));
	if (*out || framer->ended)
		return NULL;
	if (skid_source_in_view(&framer->outer))
		return stop_short(framer, framer->outer.offset);
	/* perf can finish a file while its compressor still holds the last records. */
	if (skid_source_in_view(&framer->inner))
		note_cut(framer, framer->compressed_offset);
	framer->ended = true;
	return NULL;
}

struct skid_error *skid_framer_next(struct skid_framer *framer, struct skid_block **out)
{
	*out = NULL;
	struct skid_error *err = next_block(framer, out);
	framer->ended |= err != NULL;
	return err;
}

bool skid_framer_would_wait(const struct skid_framer *framer)
{
	if (framer->ended || framer->inner.compressed.size)
		return false;
	const struct skid_source *outer = &framer->outer;
	size_t in_view = skid_source_in_view(outer);
	bool has_record = in_view >= sizeof(struct skid_record) &&
			  in_view >= header_at(outer->at, framer->inband->findings->header.swapped).size;
	return !has_record && skid_source_would_wait(outer);
}
