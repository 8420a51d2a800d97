/* print_pointee.c: printk's forms for data behind a pointer, from its Documentation/core-api/printk-formats.rst. */
#include <arpa/inet.h>

#include "base/cursor.h"
#include "decode/print_format.h"

enum {
	MAC_SIZE = 6,
	UUID_SIZE = 16,
	LINUX_AF_INET = 2,
	LINUX_AF_INET6 = 10,
};

void skid_print_hex_bytes(struct skid_buf *out, struct skid_bytes bytes, const char *separator)
{
	for (size_t i = 0; i < bytes.size; i++) {
		skid_buf_puts(out, i ? separator : "");
		skid_buf_hex(out, bytes.data[i], 2, '0');
	}
}

static bool print_mac(struct skid_buf *out, const char *extension, struct skid_bytes bytes)
{
	if (bytes.size < MAC_SIZE)
		return false;
	uint8_t mac[MAC_SIZE];
	for (size_t i = 0; i < MAC_SIZE; i++)
		mac[i] = bytes.data[extension[1] == 'R' ? MAC_SIZE - 1 - i : i];
	skid_print_hex_bytes(out, (struct skid_bytes){ mac, MAC_SIZE },
			     *extension == 'm'	   ? ""
			     : extension[1] == 'F' ? "-"
						   : ":");
	return true;
}

static bool print_uuid(struct skid_buf *out, char style, struct skid_bytes bytes)
{
	static const uint8_t little_endian[UUID_SIZE] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	if (bytes.size < UUID_SIZE)
		return false;
	for (size_t i = 0; i < UUID_SIZE; i++) {
		skid_buf_puts(out, i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "");
		skid_buf_printf(out, style == 'B' || style == 'L' ? "%02X" : "%02x",
				bytes.data[style == 'l' || style == 'L' ? little_endian[i] : i]);
	}
	return true;
}

static void print_ipv4(struct skid_buf *out, const char *extension, const uint8_t *address)
{
	bool reversed = strpbrk(extension, "hl");
	for (size_t i = 0; i < 4; i++) {
		skid_buf_puts(out, i ? "." : "");
		skid_buf_decimal(out, address[reversed ? 3 - i : i], *extension == 'i' ? 3 : 0, '0');
	}
}

static void print_ipv6(struct skid_buf *out, const char *extension, const uint8_t *address)
{
	char text[INET6_ADDRSTRLEN];
	if (*extension == 'I' && strchr(extension, 'c') && inet_ntop(AF_INET6, address, text, sizeof(text))) {
		skid_buf_puts(out, text);
		return;
	}
	for (size_t i = 0; i < 16; i += 2) {
		skid_buf_puts(out, i && *extension == 'I' ? ":" : "");
		skid_print_hex_bytes(out, (struct skid_bytes){ address + i, 2 }, "");
	}
}

static bool print_socket_address(struct skid_buf *out, const char *extension, struct skid_bytes bytes, bool swap)
{
	struct skid_cursor cursor = skid_cursor_over(bytes.data, bytes.size);
	cursor.swap = swap;
	uint16_t family = skid_cursor_u16(&cursor);
	const uint8_t *port = skid_cursor_take(&cursor, 2);
	const uint8_t *address = skid_cursor_take(&cursor, 4); /* For IPv6, the flow label. */
	if (family == LINUX_AF_INET6)
		address = skid_cursor_take(&cursor, 16);
	if (!address || !port)
		return false;
	bool with_port = strchr(extension, 'p');
	if (family == LINUX_AF_INET) {
		print_ipv4(out, extension, address);
	} else if (family == LINUX_AF_INET6) {
		skid_buf_puts(out, with_port ? "[" : "");
		print_ipv6(out, extension, address);
		skid_buf_puts(out, with_port ? "]" : "");
	} else {
		return true;
	}
	if (with_port)
		skid_buf_printf(out, ":%d", port[0] << 8 | port[1]);
	return true;
}

bool skid_print_pointee(struct skid_buf *out, const char *extension, struct skid_bytes bytes, bool swap)
{
	char style = extension[1];
	if (*extension == 'M' || *extension == 'm')
		return print_mac(out, extension, bytes);
	if (*extension == 'U')
		return print_uuid(out, style, bytes);
	if (*extension == 'h')
		skid_print_hex_bytes(out, bytes, style == 'C' ? ":" : style == 'D' ? "-" : style == 'N' ? "" : " ");
	else if ((*extension == 'I' || *extension == 'i') && style == '4' && bytes.size >= 4)
		print_ipv4(out, extension, bytes.data);
	else if ((*extension == 'I' || *extension == 'i') && style == '6' && bytes.size >= 16)
		print_ipv6(out, extension, bytes.data);
	else
		return (*extension == 'I' || *extension == 'i') && style == 'S' &&
		       print_socket_address(out, extension, bytes, swap);
	return true;
}

/* The byte that holds bits 8 * @index and up. */
static uint8_t bitmap_byte(struct skid_bytes bytes, const struct skid_trace_machine *machine, size_t index)
{
	if (machine->swap != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
		index ^= machine->long_size - 1U;
	return index < bytes.size ? bytes.data[index] : 0;
}

void skid_print_bitmap(struct skid_buf *out, struct skid_bytes bytes, const struct skid_trace_machine *machine,
		       bool as_list)
{
	for (size_t i = bytes.size; !as_list && i--;) {
		skid_buf_hex(out, bitmap_byte(bytes, machine, i), 2, '0');
		skid_buf_puts(out, i && i % 4 == 0 ? "," : "");
	}
	size_t run = 0, start = out->size;
	for (size_t bit = 0; as_list && bit <= 8 * bytes.size; bit++) {
		if (bit < 8 * bytes.size && (bitmap_byte(bytes, machine, bit / 8) >> bit % 8 & 1)) {
			run++;
			continue;
		}
		if (run)
			skid_buf_printf(out, "%s%zu", out->size > start ? "," : "", bit - run);
		if (run > 1)
			skid_buf_printf(out, "-%zu", bit - 1);
		run = 0;
	}
}
