#include "cfi/table.h"

#include <dwarf.h>

uint64_t skid_fde_table_adopt(struct skid_fde_table *table, const struct skid_elf_region *eh_frame_hdr)
{
	struct skid_cursor cursor = skid_cursor_over(eh_frame_hdr->bytes.data, eh_frame_hdr->bytes.size);
	uint8_t version = skid_cursor_u8(&cursor), address_encoding = skid_cursor_u8(&cursor);
	uint8_t count_encoding = skid_cursor_u8(&cursor), index_encoding = skid_cursor_u8(&cursor);
	uint64_t eh_frame = skid_eh_pointer(&cursor, address_encoding, eh_frame_hdr, table->section.address_size);
	if (cursor.failed || version != 1)
		return 0;

	uint64_t count = skid_eh_pointer(&cursor, count_encoding, eh_frame_hdr, table->section.address_size);
	const skid_u32 *index = skid_cursor_array(&cursor, count, 2 * sizeof(*index));
	if (!cursor.failed && index_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
		table->linker_index = index;
		table->index_vaddr = eh_frame_hdr->vaddr;
		table->count = count;
	}
	return eh_frame;
}

static int by_start(const void *left, const void *right)
{
	const struct skid_fde_position *a = left, *b = right;
	return a->start != b->start ? SKID_COMPARE(a->start, b->start) : SKID_COMPARE(a->offset, b->offset);
}

void skid_fde_table_scan(struct skid_fde_table *table)
{
	for (uint64_t offset = 0, next; offset < table->section.region.bytes.size; offset = next) {
		struct skid_fde fde;
		/* The linker leaves the entries of discarded functions at address 0. */
		if (skid_fde_read(&table->section, offset, &fde, &next) && fde.start &&
		    !SKID_VEC_PUSH(&table->own_index, (struct skid_fde_position){ fde.start, offset }))
			break;
	}
	SKID_VEC_SORT(&table->own_index, by_start);
	table->linker_index = NULL;
	table->count = table->own_index.count;
}

void skid_fde_table_cleanup(struct skid_fde_table *table)
{
	SKID_VEC_FREE(&table->own_index);
}

SKID_INLINE struct skid_fde_position position_at(const struct skid_fde_table *table, size_t index)
{
	if (!table->linker_index)
		return table->own_index.items[index];
	const skid_u32 *pair = &table->linker_index[index * 2];
	return (struct skid_fde_position){
		.start = table->index_vaddr + (int32_t)pair[0],
		.offset = table->index_vaddr + (int32_t)pair[1] - table->section.region.vaddr,
	};
}

bool skid_fde_table_floor(const struct skid_fde_table *table, uint64_t vaddr, struct skid_fde *out)
{
	size_t low = SKID_PARTITION_POINT(i, 0, table->count, position_at(table, i).start <= vaddr);
	return low && skid_fde_read(&table->section, position_at(table, low - 1).offset, out, NULL) &&
	       out->start <= vaddr;
}
