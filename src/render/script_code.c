/* The columns of script that show machine code: branch records, and the sampled instruction. */
#include "abi/branch.h"
#include "base/hex.h"
#include "base/text.h"
#include "render/script_worker.h"

static uint64_t offset_in_binary(const struct skid_hit *hit, const struct skid_frame *frame)
{
	if (!frame->binary || frame->binary->identity.pid)
		return frame->address;
	/* The kernel's places are addresses, but perf counts from the start of its mapping. */
	if (frame->cpumode == PERF_RECORD_MISC_KERNEL && frame->offset == frame->address)
		return frame->address - skid_maps_find(hit->task->kernel_maps, frame->address)->start;
	return frame->offset;
}

/* As skid_script_place(), without the space that comes before a name. */
static void add_bare_name(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_frame *frame,
			  uint64_t how)
{
	size_t start = out->size;
	skid_script_place(worker, out, frame, how | SKID_F(SYM) | SKID_F(SYMOFF));
	if (!out->failed)
		memmove(out->data + start, out->data + start + 1, --out->size - start);
}

static void add_branch_end(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit,
			   uint64_t address)
{
	uint64_t fields = worker->plan->fields;
	bool plain = fields & SKID_F(BRSTACK), named = !plain && (fields & SKID_F(BRSTACKSYM));
	struct skid_frame frame = { 0 };
	if (!plain || (fields & SKID_F(DSO)))
		frame = skid_script_locate(worker, hit, address);
	if (!named) {
		skid_buf_puts(out, "0x");
		skid_buf_hex(out, plain ? address : offset_in_binary(hit, &frame), 0, ' ');
	}
	uint64_t how = fields & (SKID_F(DSO) | SKID_F(DSOFF));
	if (named)
		add_bare_name(worker, out, &frame, how);
	else if (how)
		skid_script_place(worker, out, &frame, how);
}

enum {
	BRANCH_ROOM = 128 /* For two addresses and the longest flags. */
};

#define PUT(at, literal) ((char *)__builtin_mempcpy(at, literal, sizeof(literal) - 1))

/* These are so short that a call would cost more than the copy. */
SKID_INLINE char *put_word(char *at, const char *word)
{
	while (*word)
		*at++ = *word++;
	return at;
}

SKID_INLINE char *put_branch_flags(char *at, uint64_t bits)
{
	static const char *const speculations[] = { "-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
						    "SPEC_CORRECT_PATH" };
	static const char marks[16][8] = { "/-/-/-/", "/M/-/-/", "/P/-/-/", "/P/-/-/", "/-/X/-/", "/M/X/-/",
					   "/P/X/-/", "/P/X/-/", "/-/-/A/", "/M/-/A/", "/P/-/A/", "/P/-/A/",
					   "/-/X/A/", "/M/X/A/", "/P/X/A/", "/P/X/A/" };
	at = PUT(at, marks[bits % SKID_COUNT(marks)]);
	unsigned cycles = skid_branch_cycles(bits);
	if (SKID_LIKELY(cycles < 100)) {
		*at = (char)('0' + cycles / 10);
		at += cycles >= 10;
		*at++ = (char)('0' + cycles % 10);
	} else {
		at += 3 + (cycles >= 1000) + (cycles >= 10000);
		for (char *digit = at; cycles; cycles /= 10)
			*--digit = (char)('0' + cycles % 10);
	}
	if (SKID_LIKELY(!(bits & (SKID_BRANCH_TYPE | SKID_BRANCH_SPECULATION))))
		return PUT(at, "//- ");
	at = put_word(PUT(at, "/"), skid_branch_type_name(bits));
	return PUT(put_word(PUT(at, "/"), speculations[bits >> 24 & 0x3]), " ");
}

static void add_branch_flags(struct skid_buf *out, uint64_t bits)
{
	char *room = skid_buf_reserve(out, BRANCH_ROOM);
	out->size += room ? put_branch_flags(room, bits) - room : 0;
}

static void add_plain_branches(struct skid_buf *out, const struct skid_branch *branches, size_t count)
{
	char *room = skid_buf_reserve(out, count * BRANCH_ROOM), *at = room;
	for (size_t i = 0; room && i < count; i++) {
		at = skid_put_hex(PUT(at, " 0x"), branches[i].from);
		at = skid_put_hex(PUT(at, "/0x"), branches[i].to);
		at = put_branch_flags(at, branches[i].flags);
	}
	out->size += at - room;
}

void skid_script_branches(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	if ((worker->plan->fields & (SKID_F(BRSTACK) | SKID_F(DSO) | SKID_F(DSOFF))) == SKID_F(BRSTACK)) {
		add_plain_branches(out, hit->sample.branches, hit->sample.branch_count);
		return;
	}
	bool named = (worker->plan->fields & (SKID_F(BRSTACK) | SKID_F(BRSTACKSYM))) == SKID_F(BRSTACKSYM);
	for (size_t i = 0; i < hit->sample.branch_count; i++) {
		skid_buf_puts(out, !named || (!i && (worker->plan->fields & SKID_F(IP))) ? " " : "");
		add_branch_end(worker, out, hit, hit->sample.branches[i].from);
		skid_buf_putc(out, '/');
		add_branch_end(worker, out, hit, hit->sample.branches[i].to);
		add_branch_flags(out, hit->sample.branches[i].flags);
	}
}

static struct skid_instruction instruction_of(struct skid_script_worker *worker, const struct skid_hit *hit)
{
	struct skid_frame frame = skid_resolve_ip(worker->resolver, hit);
	return skid_disassemble(worker->disassembler, frame.binary, frame.offset, frame.address);
}

void skid_script_instruction_length(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	skid_buf_printf(out, " ilen: %zu", instruction_of(worker, hit).bytes.size);
}

void skid_script_instruction_bytes(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	struct skid_bytes bytes = instruction_of(worker, hit).bytes;
	for (size_t i = 0; i < bytes.size; i++) {
		skid_buf_puts(out, i ? " " : " insn: ");
		skid_buf_hex(out, bytes.data[i], 2, '0');
	}
}

void skid_script_disassembly(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	struct skid_instruction instruction = instruction_of(worker, hit);
	if (!instruction.bytes.size)
		return;
	skid_buf_printf(out, "\t\t%s ", instruction.mnemonic);
	/* On x86, a bare number is the target of a jump or call. */
	char *end;
	uint64_t address = strtoull(instruction.operands, &end, 16);
	struct skid_frame target = skid_starts_with(instruction.operands, "0x") && !*end
					   ? skid_script_locate(worker, hit, address)
					   : (struct skid_frame){ 0 };
	const struct skid_symbol *symbol =
		target.binary ? skid_symbolizer_function(worker->input->symbolizer, target.binary, target.offset)
			      : NULL;
	if (symbol && symbol->linkage_name)
		add_bare_name(worker, out, &target, 0);
	else
		skid_buf_puts(out, instruction.operands);
}
