#include "elf/build_id.h"

#include <elf.h>

struct skid_build_id_text skid_build_id_text(const struct skid_build_id *id)
{
	static const char digits[] = "0123456789abcdef";
	struct skid_build_id_text text = { 0 };
	for (size_t i = 0; i < SKID_MIN(id->size, SKID_BUILD_ID_MAX); i++) {
		text.hex[2 * i] = digits[id->bytes[i] >> 4];
		text.hex[2 * i + 1] = digits[id->bytes[i] & 15];
	}
	return text;
}

struct skid_build_id skid_build_id_from(const uint8_t *bytes, size_t size)
{
	struct skid_build_id id = { .size = (uint8_t)SKID_MIN(size, SKID_BUILD_ID_MAX) };
	if (id.size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

struct skid_build_id skid_build_id_in_notes(struct skid_cursor notes)
{
	while (skid_cursor_left(&notes)) {
		uint64_t name_size = skid_cursor_u32(&notes), size = skid_cursor_u32(&notes);
		uint32_t type = skid_cursor_u32(&notes);
		const uint8_t *name = skid_cursor_take(&notes, SKID_ALIGN_UP(name_size, 4));
		const uint8_t *content = skid_cursor_take(&notes, size);
		if (name && content && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
			return skid_build_id_from(content, size);
		skid_cursor_take(&notes, -size & 3);
	}
	return (struct skid_build_id){ 0 };
}
