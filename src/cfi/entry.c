#include "cfi/entry.h"

#include <dwarf.h>

static uint64_t read_value(struct skid_cursor *cursor, uint8_t encoding, uint8_t address_size)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return address_size == 4 ? skid_cursor_u32(cursor) : skid_cursor_u64(cursor);
	case DW_EH_PE_uleb128:
		return skid_cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return skid_cursor_sleb(cursor);
	case DW_EH_PE_udata2:
		return skid_cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)skid_cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return skid_cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)skid_cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return skid_cursor_u64(cursor);
	default:
		skid_cursor_fail(cursor);
		return 0;
	}
}

uint64_t skid_eh_pointer(struct skid_cursor *cursor, uint8_t encoding, const struct skid_elf_region *region,
			 uint8_t address_size)
{
	uint64_t here = region->vaddr + ((uintptr_t)cursor->at - (uintptr_t)region->bytes.data);
	uint64_t value = read_value(cursor, encoding, address_size);
	switch (encoding & 0xf0) {
	case DW_EH_PE_absptr:
		return value;
	case DW_EH_PE_pcrel:
		return here + value;
	case DW_EH_PE_datarel:
		return region->vaddr + value;
	default:
		skid_cursor_fail(cursor);
		return 0;
	}
}

struct entry {
	struct skid_cursor body; /* After the id. */
	bool is_cie;
	uint64_t cie_offset, next;
};

static struct entry read_entry(const struct skid_frame_section *section, uint64_t offset)
{
	const struct skid_bytes *bytes = &section->region.bytes;
	struct skid_cursor cursor = skid_cursor_over(bytes->data, bytes->size);
	skid_cursor_take(&cursor, offset);
	uint64_t length = skid_cursor_u32(&cursor);
	bool is_64_bit = length == UINT32_MAX;
	if (is_64_bit)
		length = skid_cursor_u64(&cursor);
	uint64_t id_offset = bytes->size - skid_cursor_left(&cursor);

	struct entry entry = { .body = skid_cursor_split(&cursor, length) };
	entry.next = length ? bytes->size - skid_cursor_left(&cursor) : bytes->size;
	bool wide_id = is_64_bit && section->is_debug_frame;
	uint64_t id = wide_id ? skid_cursor_u64(&entry.body) : skid_cursor_u32(&entry.body);
	entry.is_cie = id == (!section->is_debug_frame ? 0 : wide_id ? UINT64_MAX : UINT32_MAX);
	entry.cie_offset = section->is_debug_frame ? id : id_offset - id;
	return entry;
}

struct fde_format {
	uint8_t pointer_encoding, address_size;
	bool has_augmentation_data;
};

static bool read_augmentation(const char *letters, struct skid_cursor data, struct fde_format *format,
			      struct skid_fde *fde)
{
	for (; *letters; letters++) {
		if (*letters == 'R') {
			format->pointer_encoding = skid_cursor_u8(&data);
		} else if (*letters == 'L') {
			skid_cursor_u8(&data);
		} else if (*letters == 'P') {
			uint8_t encoding = skid_cursor_u8(&data);
			read_value(&data, encoding, format->address_size);
		} else if (*letters == 'S') {
			fde->is_signal_frame = true;
		} else if (*letters != 'B' && *letters != 'G') { /* arm64's second key, and memory tags. */
			return false;
		}
	}
	return !data.failed;
}

static bool read_cie(const struct skid_frame_section *section, uint64_t offset, struct fde_format *format,
		     struct skid_fde *fde)
{
	enum {
		LONGEST_AUGMENTATION = 16
	};
	struct entry cie = read_entry(section, offset);
	struct skid_cursor *body = &cie.body;
	uint8_t version = skid_cursor_u8(body);
	if (!cie.is_cie || body->failed || !memchr(body->at, 0, SKID_MIN(skid_cursor_left(body), LONGEST_AUGMENTATION)))
		return false;
	const char *augmentation = skid_cursor_string(body);
	*format = (struct fde_format){ DW_EH_PE_absptr, section->address_size, *augmentation == 'z' };
	if (version >= 4) {
		format->address_size = skid_cursor_u8(body);
		skid_cursor_u8(body); /* The segment selector's size. */
	}
	fde->code_alignment = skid_cursor_uleb(body);
	fde->data_alignment = skid_cursor_sleb(body);
	fde->return_address_reg = version == 1 ? skid_cursor_u8(body) : skid_cursor_uleb(body);
	fde->is_signal_frame = false;

	struct skid_cursor data = skid_cursor_split(body, format->has_augmentation_data ? skid_cursor_uleb(body) : 0);
	fde->initial_instructions = *body;
	return read_augmentation(augmentation + format->has_augmentation_data, data, format, fde) && !body->failed;
}

bool skid_fde_read(const struct skid_frame_section *section, uint64_t offset, struct skid_fde *out, uint64_t *next)
{
	struct entry entry = read_entry(section, offset);
	if (next)
		*next = entry.next;
	struct fde_format format;
	if (entry.body.failed || entry.is_cie || !read_cie(section, entry.cie_offset, &format, out))
		return false;

	out->start = skid_eh_pointer(&entry.body, format.pointer_encoding, &section->region, format.address_size);
	out->end = out->start + read_value(&entry.body, format.pointer_encoding, format.address_size);
	if (format.has_augmentation_data)
		skid_cursor_take(&entry.body, skid_cursor_uleb(&entry.body));
	out->instructions = entry.body;
	return !entry.body.failed && out->start < out->end;
}
