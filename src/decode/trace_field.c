#include <inttypes.h>

#include "base/cursor.h"
#include "decode/print_format.h"

const struct skid_trace_field *skid_trace_field_named(const struct skid_trace_format *format, const char *name)
{
	for (size_t i = 0; i < format->field_count; i++) {
		if (!strcmp(format->fields[i].name, name))
			return &format->fields[i];
	}
	return NULL;
}

static struct skid_bytes slice(struct skid_bytes raw, uint64_t offset, uint64_t size)
{
	if (!raw.data || offset + size > raw.size)
		return (struct skid_bytes){ 0 };
	return (struct skid_bytes){ raw.data + offset, size };
}

uint64_t skid_trace_number(struct skid_bytes bytes, bool is_signed, bool swap)
{
	struct skid_cursor cursor = skid_cursor_over(bytes.data, bytes.size);
	cursor.swap = swap;
	switch (bytes.size) {
	case 1:
		return is_signed ? (uint64_t)(int8_t)skid_cursor_u8(&cursor) : skid_cursor_u8(&cursor);
	case 2:
		return is_signed ? (uint64_t)(int16_t)skid_cursor_u16(&cursor) : skid_cursor_u16(&cursor);
	case 4:
		return is_signed ? (uint64_t)(int32_t)skid_cursor_u32(&cursor) : skid_cursor_u32(&cursor);
	case 8:
		return skid_cursor_u64(&cursor);
	default:
		return 0;
	}
}

uint64_t skid_trace_field_number(const struct skid_trace_field *field, struct skid_bytes raw)
{
	return skid_trace_number(slice(raw, field->offset, field->size), field->is_signed, field->swap);
}

struct skid_bytes skid_trace_field_data(const struct skid_trace_field *field, struct skid_bytes raw)
{
	if (field->dynamic) {
		uint32_t place =
			(uint32_t)skid_trace_number(slice(raw, field->offset, field->size), false, field->swap);
		uint64_t base = field->relative ? (uint64_t)field->offset + field->size : 0;
		return slice(raw, base + (place & 0xffff), place >> 16);
	}
	/* A last field with no size takes the rest. */
	return slice(raw, field->offset,
		     field->size || field->offset > raw.size ? field->size : raw.size - field->offset);
}

struct skid_bytes skid_trace_field_bytes(const struct skid_trace_field *field, struct skid_bytes raw)
{
	struct skid_bytes bytes = skid_trace_field_data(field, raw);
	if (field->kind == SKID_FIELD_STRING && bytes.size)
		bytes.size = strnlen((const char *)bytes.data, bytes.size);
	return bytes;
}

void skid_trace_text(struct skid_buf *out, struct skid_bytes bytes)
{
	size_t plain = 0;
	while (plain < bytes.size && bytes.data[plain] >= ' ' && bytes.data[plain] <= '~')
		plain++;
	skid_buf_add(out, bytes.data, plain);
	if (plain == bytes.size || !bytes.data[plain])
		return;
	SKID_AUTO(skid_heap) char *rest = strndup((const char *)bytes.data + plain, bytes.size - plain);
	if (rest)
		skid_buf_name(out, rest);
	else
		out->failed = true;
}

void skid_trace_field_print(struct skid_buf *out, const struct skid_trace_field *field, struct skid_bytes bytes)
{
	if (field->kind == SKID_FIELD_STRING) {
		skid_trace_text(out, bytes);
		return;
	}
	if (field->kind == SKID_FIELD_BYTES) {
		skid_buf_puts(out, "ARRAY[");
		for (size_t i = 0; i < bytes.size; i++) {
			skid_buf_puts(out, i ? ", " : "");
			skid_buf_hex(out, bytes.data[i], 2, '0');
		}
		skid_buf_putc(out, ']');
		return;
	}
	uint64_t value = skid_trace_number(bytes, field->is_signed, field->swap);
	if (field->is_pointer || (field->is_long && !field->is_signed)) {
		skid_buf_puts(out, "0x");
		skid_buf_hex(out, value, 0, ' ');
	} else if (field->is_signed) {
		skid_buf_printf(out, "%" PRId64, (int64_t)value);
	} else {
		skid_buf_decimal(out, value, 0, ' ');
	}
}
