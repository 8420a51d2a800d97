#include "perfdata/format.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "abi/swap.h"

enum {
	STRING_ALIGNMENT = 64
};

struct skid_attr skid_attr_read(struct skid_cursor *cursor, uint64_t size)
{
	struct skid_attr attr = { 0 };
	const uint8_t *bytes = skid_cursor_take(cursor, size);
	if (bytes)
		memcpy(&attr, bytes, SKID_MIN(size, sizeof(attr)));
	if (cursor->swap)
		skid_attr_swap(&attr);
	return attr;
}

uint32_t skid_attr_file_size(const struct skid_header *header)
{
	uint32_t size = PERF_ATTR_SIZE_VER5;
	SKID_VEC_EACH(event, &header->events)
		size = SKID_MAX(size, skid_attr_smallest_size(&(*event)->attr));
	return size;
}

void skid_attr_write(struct skid_buf *out, const struct skid_attr *attr, uint32_t size)
{
	struct skid_attr sized = *attr;
	sized.size = size;
	skid_buf_add(out, &sized, size);
}

struct skid_error *skid_ids_read(struct skid_header *header, struct skid_recorded_event *event,
				 struct skid_cursor *cursor)
{
	while (skid_cursor_left(cursor) >= sizeof(uint64_t)) {
		if (header->event_by_id.count >= SKID_MAX_IDS)
			return skid_error_new("it has more than %d event ids", SKID_MAX_IDS);
		if (!skid_header_add_id(header, event, skid_cursor_u64(cursor)))
			return skid_error_nomem();
	}
	return NULL;
}

const char *skid_text_read(struct skid_cursor *cursor, struct skid_arena *arena)
{
	size_t size = skid_cursor_left(cursor);
	const char *text = cursor->failed ? NULL : (const char *)skid_cursor_take(cursor, size);
	const char *copy = text ? skid_arena_copy(arena, text, strnlen(text, size)) : NULL;
	if (!copy)
		skid_cursor_fail(cursor);
	return copy;
}

const char *skid_string_read(struct skid_cursor *cursor, struct skid_arena *arena)
{
	struct skid_cursor text = skid_cursor_split(cursor, skid_cursor_u32(cursor));
	const char *copy = cursor->failed ? NULL : skid_text_read(&text, arena);
	if (!copy)
		skid_cursor_fail(cursor);
	return copy;
}

void skid_string_write(struct skid_buf *out, const char *text)
{
	size_t length = strlen(text), size = SKID_ALIGN_UP(length + 1, STRING_ALIGNMENT);
	skid_buf_u32(out, (uint32_t)size);
	skid_buf_add(out, text, length);
	skid_buf_fill(out, 0, size - length);
}

struct skid_error *skid_error_damaged(uint64_t offset, const char *format, ...)
{
	char cause[256];
	va_list args;
	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	return skid_error_cause(skid_error_new("it is damaged at offset %" PRIu64 " (0x%" PRIx64 ")", offset, offset),
				"%s", cause);
}
