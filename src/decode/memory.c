#include "decode/memory.h"

#include "abi/data_source.h"

enum {
	NOT_AVAILABLE = 1,
	TLB_HIT = 2,
	TLB_MISS = 4,
};

/* The value of a level: its number, then these. */
enum {
	LEVEL_MASK = 0xf,
	HOPS_SHIFT = 4,
	HOPS_MASK = 0x7,
	REMOTE = 1 << 7,
	MISSED = 1 << 8,
};

/* @names is by bit number. */
static void print_bits(struct skid_buf *out, uint32_t bits, const char *const names[8], const char *separator)
{
	size_t start = out->size;
	for (unsigned bit = 0; bit < 8; bit++) {
		if ((bits >> bit & 1) && names[bit]) {
			skid_buf_puts(out, out->size > start ? separator : "");
			skid_buf_puts(out, names[bit]);
		}
	}
	skid_buf_puts(out, out->size > start ? "" : "N/A");
}

static void print_level(struct skid_buf *out, uint64_t value)
{
	static const char *const levels[] = {
		"N/A", "L1",	    "L2",      "L3",  "L4",   "L2 MHB", "Memory-side Cache", "L0", "Uncached", "CXL",
		"I/O", "Any cache", "LFB/MAB", "RAM", "PMEM", "N/A"
	};
	static const char *const hops[8] = { NULL, "core, same node ", "node, same socket ", "socket, same board ",
					     "board " };
	skid_buf_puts(out, value & REMOTE ? "Remote " : "");
	skid_buf_puts(out, hops[value >> HOPS_SHIFT & HOPS_MASK] ?: "");
	skid_buf_puts(out, levels[value & LEVEL_MASK]);
	skid_buf_puts(out, value == SKID_MEM_UNKNOWN ? "" : value & MISSED ? " miss" : " hit");
}

uint64_t skid_source_part_of(enum skid_source_part part, uint64_t word)
{
	struct skid_data_source source = skid_data_source_of(word);
	if (part == SKID_SOURCE_LEVEL) {
		struct skid_mem_place place = skid_mem_place_of(word);
		if (place.level == SKID_MEM_UNKNOWN)
			return SKID_MEM_UNKNOWN;
		return place.level | place.hops << HOPS_SHIFT | (place.remote ? REMOTE : 0) |
		       (place.missed ? MISSED : 0);
	}
	if (part == SKID_SOURCE_LOCK)
		return source.lock & NOT_AVAILABLE ?: source.lock;
	const uint32_t fields[] = { [SKID_SOURCE_OPERATION] = source.op,
				    [SKID_SOURCE_SNOOP] = source.snoop,
				    [SKID_SOURCE_TLB] = source.tlb,
				    [SKID_SOURCE_BLOCK] = source.blocked };
	return fields[part] & ~NOT_AVAILABLE;
}

void skid_source_part_print(struct skid_buf *out, enum skid_source_part part, uint64_t value)
{
	static const char *const names[SKID_SOURCE_PART_COUNT][8] = {
		[SKID_SOURCE_OPERATION] = { NULL, "LOAD", "STORE", "PFETCH", "EXEC" },
		[SKID_SOURCE_SNOOP] = { NULL, "None", "Hit", "Miss", "HitM", "Fwd", "Peer" },
		[SKID_SOURCE_TLB] = { [3] = "L1", "L2", "Walker", "Fault" },
		[SKID_SOURCE_BLOCK] = { NULL, "Data", "Addr" },
	};
	const char *separator = part == SKID_SOURCE_OPERATION ? "|" : part == SKID_SOURCE_BLOCK ? " " : " or ";
	if (part == SKID_SOURCE_LEVEL)
		print_level(out, value);
	else if (part == SKID_SOURCE_LOCK)
		skid_buf_puts(out, value == NOT_AVAILABLE ? "N/A" : value == SKID_MEM_LOCKED ? "Yes" : "No");
	else
		print_bits(out, (uint32_t)value, names[part], separator);
	if (part == SKID_SOURCE_TLB) {
		skid_buf_puts(out, value & TLB_HIT ? " hit" : "");
		skid_buf_puts(out, value & TLB_MISS ? " miss" : "");
	}
}

void skid_data_source_print(struct skid_buf *out, uint64_t word)
{
	static const char *const labels[SKID_SOURCE_PART_COUNT] = {
		"|OP ", "|LVL ", "|SNP ", "|TLB ", "|LCK ", "|BLK  "
	};
	for (enum skid_source_part part = 0; part < SKID_SOURCE_PART_COUNT; part++) {
		skid_buf_puts(out, labels[part]);
		skid_source_part_print(out, part, skid_source_part_of(part, word));
	}
}

void skid_page_size_print(struct skid_buf *out, uint64_t size)
{
	if (!size) {
		skid_buf_puts(out, "N/A");
		return;
	}
	const char *unit = "BKMG";
	for (; size >= 1024 && unit[1]; unit++)
		size /= 1024;
	skid_buf_decimal(out, size, 0, ' ');
	skid_buf_putc(out, *unit);
}
