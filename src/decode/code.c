#include "decode/code.h"

#include <elf.h>

#include "decode/objdump.h"
#include "decode/recent_x86.h"

/* Lists of words. A word that ends in '*' stands for all that start so. */
#define X86_PREFIXES "lock rep* bnd notrack data16 addr32 cs ds es ss fs gs rex* xacquire xrelease {*"
#define X86_FLOWS \
	{ \
		"", "call*", "ret*", "jmp*", "j* loop*" \
	}

static const struct machine {
	uint16_t elf_machine;
	uint8_t unit; /* How far to step over what is no instruction. */
	struct skid_objdump_target objdump;
	const char *flows[SKID_FLOW_COUNT]; /* Mnemonics; the first list that matches decides. */
	const char *prefixes; /* NULL outside x86. */
} machines[] = {
	{ EM_X86_64, 1, { "x86_64-linux-gnu", "i386:x86-64" }, X86_FLOWS, X86_PREFIXES },
	{ EM_386, 1, { "i686-linux-gnu", "i386" }, X86_FLOWS, X86_PREFIXES },
	{ EM_AARCH64,
	  4,
	  { "aarch64-linux-gnu", "aarch64" },
	  { "", "bl blr*", "ret*", "b br bra*", "b.* bc.* cbz cbnz tbz tbnz" },
	  NULL },
	{ EM_ALPHA,
	  4,
	  { "alpha-linux-gnu", "alpha:ev6" },
	  { "", "bsr jsr", "ret", "br jmp", "beq bne bl* bg* fb*" },
	  NULL },
	{ EM_RISCV,
	  2,
	  { "riscv64-linux-gnu", "riscv" },
	  { "", "jal jalr", "ret", "j jr", "beq* bne* blt* ble* bg*" },
	  NULL },
};

static bool list_has(const char *list, const char *word, size_t length)
{
	while (*list) {
		size_t listed = strchrnul(list, ' ') - list;
		bool is_start = list[listed - 1] == '*';
		if ((is_start ? length >= listed - 1 : length == listed) && !memcmp(list, word, listed - is_start))
			return true;
		list += listed + (list[listed] == ' ');
	}
	return false;
}

/* Both disassemblers print a direct target last, as a bare address. */
static void classify(const struct machine *machine, struct skid_code_line *line)
{
	const char *space = strrchr(line->mnemonic, ' '), *name = space ? space + 1 : line->mnemonic;
	size_t length = strlen(name);
	for (enum skid_flow flow = SKID_FLOW_CALL; flow < SKID_FLOW_COUNT && !line->flow; flow++)
		line->flow = list_has(machine->flows[flow], name, length) ? flow : SKID_FLOW_NEXT;
	if (!line->flow || line->flow == SKID_FLOW_RETURN || strpbrk(line->operands, "*(["))
		return;
	const char *comma = strrchr(line->operands, ','), *last = comma ? comma + 1 : line->operands;
	last += strspn(last, " #");
	char *end;
	line->target = strtoull(last, &end, 0);
	line->has_target = end != last && !*end;
}

struct reading {
	struct skid_code *code;
	const struct machine *machine;
	struct skid_elf_region region;
};

/* Each line runs to the end of the region until the next one cuts it short. */
static bool add_line(const struct reading *reading, size_t at, const char *mnemonic, size_t length,
		     const char *operands)
{
	struct skid_code *code = reading->code;
	struct skid_code_line line = {
		.address = reading->region.vaddr + at,
		.bytes = { reading->region.bytes.data + at, reading->region.bytes.size - at },
		.mnemonic = skid_arena_copy(&code->arena, mnemonic, length),
		.operands = skid_arena_strdup(&code->arena, operands),
	};
	if (!line.mnemonic || !line.operands)
		return false;
	classify(reading->machine, &line);
	if (code->lines.count)
		code->lines.items[code->lines.count - 1].bytes.size -= line.bytes.size;
	return SKID_VEC_PUSH(&code->lines, line);
}

static struct skid_error *open_capstone(struct skid_code_reader *reader, uint16_t elf_machine)
{
	if (reader->disassembler && reader->elf_machine == elf_machine)
		return NULL;
	skid_code_reader_cleanup(reader);
	SKID_TRY(skid_disassembler_new(elf_machine, &reader->disassembler));
	reader->elf_machine = elf_machine;
	if (reader->options->intel_syntax)
		skid_disassembler_use_intel_syntax(reader->disassembler);
	return NULL;
}

static struct skid_error *read_with_capstone(const struct reading *reading, struct skid_code_reader *reader,
					     bool *complete)
{
	SKID_TRY(open_capstone(reader, reading->machine->elf_machine));
	*complete = true;
	struct skid_bytes all = reading->region.bytes;
	for (size_t at = 0; at < all.size;) {
		struct skid_instruction found = skid_disassemble_bytes(
			reader->disassembler, (struct skid_bytes){ all.data + at, all.size - at },
			reading->region.vaddr + at);
		/* Capstone 4 misprints some AVX-512 operands, such as an index register beside zmm16 to zmm31. */
		if (reading->machine->prefixes && skid_x86_is_evex((struct skid_bytes){ all.data + at, all.size - at }))
			*complete = false;
		if (!found.bytes.size) {
			found = (struct skid_instruction){ { .size = reading->machine->unit }, "(bad)", "" };
			*complete = false;
		}
		if (!add_line(reading, at, found.mnemonic, strlen(found.mnemonic), found.operands))
			return skid_error_nomem();
		at += found.bytes.size;
	}
	return NULL;
}

static bool add_objdump_line(void *context, uint64_t address, char *text)
{
	const struct reading *reading = context;
	const struct skid_code *code = reading->code;
	uint64_t at = address - reading->region.vaddr;
	if (code->lines.count
		    ? at >= reading->region.bytes.size || address <= code->lines.items[code->lines.count - 1].address
		    : at != 0)
		return true;
	size_t start = 0, end = strcspn(text, " ");
	while (reading->machine->prefixes && text[end] &&
	       list_has(reading->machine->prefixes, text + start, end - start)) {
		start = end + 1;
		end = start + strcspn(text + start, " ");
	}
	return add_line(reading, at, text, end, text + end + (text[end] == ' '));
}

static const struct machine *machine_of(uint16_t elf_machine)
{
	for (size_t i = 0; i < SKID_COUNT(machines); i++) {
		if (machines[i].elf_machine == elf_machine)
			return &machines[i];
	}
	return NULL;
}

struct skid_error *skid_code_read_listing(struct skid_code *code, uint16_t elf_machine, struct skid_elf_region region,
					  char *listing)
{
	struct reading reading = { code, machine_of(elf_machine), region };
	return skid_objdump_parse(&(struct skid_objdump_job){ .context = &reading, .add = add_objdump_line }, listing);
}

static struct skid_error *read_with_objdump(struct reading *reading, const struct skid_code_options *options)
{
	struct skid_objdump_job job = {
		.program = options->objdump,
		.target = &reading->machine->objdump,
		.intel_syntax = options->intel_syntax && reading->machine->prefixes,
		.region = reading->region,
		.context = reading,
		.add = add_objdump_line,
	};
	SKID_TRY(skid_objdump_run(&job));
	if (reading->code->lines.count)
		return NULL;
	return skid_error_hint(skid_error_new("objdump printed no instructions"), "name GNU objdump with --objdump");
}

struct skid_error *skid_code_read(struct skid_code *code, uint16_t elf_machine, struct skid_elf_region region,
				  struct skid_code_reader *reader, struct skid_notes *notes)
{
	struct reading reading = { code, machine_of(elf_machine), region };
	if (!reading.machine)
		return skid_error_hint(skid_error_new("skid cannot disassemble ELF machine %u", elf_machine),
				       "'skid report --sort sym,srcline' gives the hot lines");

	bool complete = false;
	SKID_AUTO(skid_error)
	struct skid_error *no_capstone =
		reader->options->objdump ? NULL : read_with_capstone(&reading, reader, &complete);
	if (complete && !no_capstone)
		return NULL;

	SKID_AUTO(skid_code) struct skid_code second = { 0 };
	reading.code = &second;
	struct skid_error *err = read_with_objdump(&reading, reader->options);
	if (!err) {
		struct skid_code first = *code;
		*code = second;
		second = first;
	} else if (code->lines.count && !no_capstone) {
		skid_notes_add(notes, skid_error_wrap(SKID_TAKE(err),
						      "AVX-512 instructions, and those after '(bad)', may be wrong"));
	}
	return err;
}

static int compare_address(const void *key, const void *item)
{
	const struct skid_code_line *line = item;
	uint64_t address = *(const uint64_t *)key;
	return address < line->address ? -1 : address - line->address >= line->bytes.size;
}

size_t skid_code_line_at(const struct skid_code *code, uint64_t address)
{
	const struct skid_code_line *line =
		bsearch(&address, code->lines.items, code->lines.count, sizeof(*line), compare_address);
	return line ? (size_t)(line - code->lines.items) : code->lines.count;
}

void skid_code_cleanup(struct skid_code *code)
{
	SKID_VEC_FREE(&code->lines);
	skid_arena_cleanup(&code->arena);
}
