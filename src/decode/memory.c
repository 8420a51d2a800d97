#include "decode/memory.h"

#include "abi/data_source.h"

enum {
	NOT_AVAILABLE = 1,
	TLB_HIT = 2,
	TLB_MISS = 4,
	LOCKED = 2,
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

static void print_level(struct skid_buf *out, uint64_t word)
{
	static const char *const levels[] = {
		"N/A", "L1",	    "L2",      "L3",  "L4",   "L2 MHB", "Memory-side Cache", "L0", "Uncached", "CXL",
		"I/O", "Any cache", "LFB/MAB", "RAM", "PMEM", "N/A"
	};
	static const char *const hops[8] = { NULL, "core, same node ", "node, same socket ", "socket, same board ",
					     "board " };
	struct skid_mem_place place = skid_mem_place_of(word);
	if (place.level == SKID_MEM_UNKNOWN) {
		skid_buf_puts(out, "N/A");
		return;
	}
	skid_buf_puts(out, place.remote ? "Remote " : "");
	skid_buf_puts(out, hops[place.hops] ? hops[place.hops] : "");
	skid_buf_puts(out, levels[place.level]);
	skid_buf_puts(out, place.missed ? " miss" : " hit");
}

void skid_data_source_print(struct skid_buf *out, uint64_t word)
{
	static const char *const ops[8] = { NULL, "LOAD", "STORE", "PFETCH", "EXEC" };
	static const char *const snoops[8] = { NULL, "None", "Hit", "Miss", "HitM", "Fwd", "Peer" };
	static const char *const tlbs[8] = { [3] = "L1", "L2", "Walker", "Fault" };
	static const char *const blocks[8] = { NULL, "Data", "Addr" };
	struct skid_data_source source = skid_data_source_of(word);
	skid_buf_puts(out, "|OP ");
	print_bits(out, source.op, ops, "|");
	skid_buf_puts(out, "|LVL ");
	print_level(out, word);
	skid_buf_puts(out, "|SNP ");
	print_bits(out, source.snoop, snoops, " or ");
	skid_buf_puts(out, "|TLB ");
	print_bits(out, source.tlb, tlbs, " or ");
	skid_buf_puts(out, source.tlb & TLB_HIT ? " hit" : "");
	skid_buf_puts(out, source.tlb & TLB_MISS ? " miss" : "");
	skid_buf_puts(out, source.lock & NOT_AVAILABLE ? "|LCK N/A" : source.lock & LOCKED ? "|LCK Yes" : "|LCK No");
	skid_buf_puts(out, "|BLK  ");
	print_bits(out, source.blocked, blocks, " ");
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
