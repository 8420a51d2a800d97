#include "perfdata/tracing.h"

#include <ctype.h>

static const char magic[10] = "\x17\x08\x44tracing";

#define IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static struct skid_bytes take_bytes(struct skid_cursor *cursor, uint64_t size)
{
	const uint8_t *data = skid_cursor_take(cursor, size);
	return (struct skid_bytes){ data, data ? size : 0 };
}

/* What follows @label on its line; empty if it is absent. */
static struct skid_bytes value_after(struct skid_bytes text, const char *label)
{
	const uint8_t *at = text.size ? memmem(text.data, text.size, label, strlen(label)) : NULL;
	if (!at)
		return (struct skid_bytes){ 0 };
	at += strlen(label);
	const uint8_t *end = memchr(at, '\n', text.data + text.size - at);
	return (struct skid_bytes){ at, (end ? end : text.data + text.size) - at };
}

static void index_system(struct skid_tracing_index *index, struct skid_cursor *cursor, const char *system)
{
	for (uint32_t left = skid_cursor_u32(cursor); left && !cursor->failed; left--) {
		struct skid_format_text format = { system, take_bytes(cursor, skid_cursor_u64(cursor)) };
		struct skid_bytes digits = value_after(format.text, "\nID: ");
		uint64_t id = 0;
		for (size_t i = 0; i < digits.size && isdigit(digits.data[i]); i++)
			id = id * 10 + (digits.data[i] - '0');
		struct skid_map_entry *entry = digits.size ? skid_map_insert(&index->formats, id, 0) : NULL;
		if (entry && !entry->pointer)
			entry->pointer = skid_arena_copy(&index->arena, &format, sizeof(format));
	}
}

void skid_tracing_index_fill(struct skid_tracing_index *index, const struct skid_header *header)
{
	struct skid_cursor cursor = skid_cursor_over(header->tracing_data.data, header->tracing_data.size);
	const uint8_t *start = skid_cursor_take(&cursor, sizeof(magic));
	if (!start || memcmp(start, magic, sizeof(magic)))
		return;
	index->present = true;
	skid_cursor_string(&cursor); /* The version. */
	index->big_endian = skid_cursor_u8(&cursor);
	cursor.swap = index->big_endian != IS_BIG_ENDIAN;
	index->long_size = skid_cursor_u8(&cursor) == 4 ? 4 : 8;
	skid_cursor_u32(&cursor); /* The page size. */

	/* That size is the tool's. The kernel's shows in its page header, where 32 bits may run on 64. */
	skid_cursor_string(&cursor);
	if (value_after(take_bytes(&cursor, skid_cursor_u64(&cursor)), "commit;\toffset:8;\tsize:8").size)
		index->long_size = 8;
	skid_cursor_string(&cursor);
	skid_cursor_take(&cursor, skid_cursor_u64(&cursor)); /* The event header. */

	index_system(index, &cursor, "ftrace");
	for (uint32_t left = skid_cursor_u32(&cursor); left && !cursor.failed; left--)
		index_system(index, &cursor, skid_cursor_string(&cursor));
	skid_cursor_take(&cursor, skid_cursor_u32(&cursor)); /* Kernel symbols, which perf leaves empty. */
	index->constant_strings = take_bytes(&cursor, skid_cursor_u32(&cursor));
}

void skid_tracing_index_cleanup(struct skid_tracing_index *index)
{
	skid_map_cleanup(&index->formats);
	skid_arena_cleanup(&index->arena);
}

void skid_tracing_name_events(struct skid_header *header)
{
	enum {
		LONGEST_PART = 256
	};
	SKID_AUTO(skid_tracing_index) struct skid_tracing_index index = { 0 };
	skid_tracing_index_fill(&index, header);
	SKID_VEC_EACH(each, &header->events) {
		struct skid_recorded_event *event = *each;
		const struct skid_format_text *format = skid_map_get(&index.formats, event->attr.config, 0);
		if (!format || !event->name_is_made || event->attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		struct skid_bytes name = value_after(
			(struct skid_bytes){ format->text.data, SKID_MIN(format->text.size, LONGEST_PART) }, "name: ");
		SKID_AUTO(skid_buf) struct skid_buf whole = { 0 };
		skid_buf_printf(&whole, "%.*s:", LONGEST_PART, format->system);
		skid_buf_add(&whole, name.data, name.size);
		event->name = skid_arena_strdup(&header->arena, skid_buf_string(&whole)) ?: event->name;
	}
}

static void add_sized(struct skid_buf *out, const struct skid_buf *text)
{
	skid_buf_u64(out, text->size);
	skid_buf_add(out, text->data, text->size);
}

static void add_header_file(struct skid_buf *out, struct skid_host *host, const char *name)
{
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	skid_host_read(host, SKID_TRACEFS, &text, "events/%s", name);
	skid_buf_add(out, name, strlen(name) + 1);
	add_sized(out, &text);
}

struct skid_error *skid_tracing_describe(struct skid_header *header, struct skid_host *host,
					 const skid_strings *tracepoints)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	skid_buf_add(&out, magic, sizeof(magic));
	skid_buf_add(&out, (char[]){ '0', '.', '6', 0, IS_BIG_ENDIAN, sizeof(long) }, 6);
	skid_buf_u32(&out, (uint32_t)getpagesize());
	add_header_file(&out, host, "header_page");
	add_header_file(&out, host, "header_event");

	/* The formats of ftrace itself have a list of their own, but readers take any system, as often as it comes. */
	skid_buf_add(&out, (uint32_t[]){ 0, (uint32_t)tracepoints->count }, 8);
	SKID_VEC_EACH(path, tracepoints) {
		int errnum = skid_host_read(host, SKID_TRACEFS, &text, "events/%s/format", *path);
		if (errnum)
			return skid_error_os(errnum, "cannot read the format of tracepoint %s", *path);
		skid_buf_add(&out, *path, strcspn(*path, "/"));
		skid_buf_putc(&out, 0);
		skid_buf_u32(&out, 1);
		add_sized(&out, &text);
	}

	skid_buf_u32(&out, 0); /* No kernel symbols. */
	text.size = 0;
	skid_host_read(host, SKID_TRACEFS, &text, "printk_formats");
	skid_buf_u32(&out, (uint32_t)text.size);
	skid_buf_add(&out, text.data, text.size);
	skid_buf_u64(&out, 0); /* No saved command names. */
	header->tracing_data = (struct skid_bytes){ skid_arena_copy(&header->arena, out.data, out.size), out.size };
	return out.failed || !header->tracing_data.data ? skid_error_nomem() : NULL;
}
