#include "symbol/plt.h"

#include "base/text.h"
#include "elf/symbols.h"

enum {
	ARM64_HEADER_SIZE = 32
};

static const char *const stub_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

/* How a stub says where it goes: by the table slot that it jumps through, or by a relocation's index. */
struct destination {
	enum {
		NOWHERE,
		BY_SLOT,
		BY_INDEX
	} kind;
	uint64_t value;
};

struct code {
	const struct skid_elf *elf;
	const struct skid_elf_section_header *section;
	struct skid_bytes bytes;
};

static struct destination decode_x86(const struct code *code, uint64_t vaddr, struct skid_plt_stub *stub)
{
	static const uint8_t jump_indirect[] = { 0xff, 0x25 }, jump_from_ebx[] = { 0xff, 0xa3 };
	static const uint8_t end_branch[] = { 0xf3, 0x0f, 0x1e }, load_r11[] = { 0x41, 0xbb };
	enum {
		BOUND_PREFIX = 0xf2,
		PUSH = 0x68,
		LONGEST = 16
	};

	/* Stubs that never bind lazily take 8 bytes, unless they must begin with endbr. */
	uint8_t bytes[2 * LONGEST] = { 0 };
	memcpy(bytes, code->bytes.data, SKID_MIN(code->bytes.size, LONGEST));
	size_t size = bytes[0] == 0xff && bytes[6] == 0x66 && bytes[7] == 0x90 ? 8 : LONGEST;
	size_t offset = (vaddr - code->section->vaddr) / size * size;
	stub->start = code->section->vaddr + offset;
	stub->end = stub->start + size;
	memcpy(bytes, code->bytes.data + offset, SKID_MIN(code->bytes.size - offset, size));

	const uint8_t *at = bytes;
	at += memcmp(at, end_branch, sizeof(end_branch)) ? 0 : 4;
	at += memcmp(at, load_r11, sizeof(load_r11)) ? 0 : 6;
	at += *at == BOUND_PREFIX;
	bool is_64 = skid_elf_machine(code->elf) == EM_X86_64;
	if (*at == PUSH)
		return (struct destination){ BY_INDEX, *(const skid_u32 *)(at + 1) / (is_64 ? 1 : sizeof(Elf32_Rel)) };
	int64_t operand = (int32_t) * (const skid_u32 *)(at + 2);
	if (!memcmp(at, jump_indirect, sizeof(jump_indirect)))
		return (struct destination){ BY_SLOT,
					     is_64 ? stub->start + (at + 6 - bytes) + operand : (uint32_t)operand };
	if (!is_64 && !memcmp(at, jump_from_ebx, sizeof(jump_from_ebx)))
		return (struct destination){ BY_SLOT, skid_elf_section(code->elf, ".got.plt").vaddr + operand };
	return (struct destination){ NOWHERE, 0 };
}

static uint32_t arm64_instruction(const struct code *code, uint64_t vaddr)
{
	uint64_t offset = vaddr - code->section->vaddr;
	return offset < code->bytes.size && code->bytes.size - offset >= 4
		       ? *(const skid_u32 *)(code->bytes.data + offset)
		       : 0;
}

/* Each stub has `adrp x16, page; ldr x17, [x16, offset]`, perhaps after `bti c`, and ends in `br x17`. */
static struct destination decode_arm64(const struct code *code, uint64_t vaddr, struct skid_plt_stub *stub)
{
	const uint32_t bti = 0xd503245f, branch = 0xd61f0220, adrp_mask = 0x9f00001f, adrp_x16 = 0x90000010;
	enum {
		LONGEST = 24
	};
	uint64_t at = (vaddr & ~(uint64_t)3) + (arm64_instruction(code, vaddr & ~(uint64_t)3) == bti ? 4 : 0);
	while (vaddr + 4 - at < LONGEST && (arm64_instruction(code, at) & adrp_mask) != adrp_x16)
		at -= 4;
	uint32_t adrp = arm64_instruction(code, at), load = arm64_instruction(code, at + 4);
	stub->start = at - (arm64_instruction(code, at - 4) == bti ? 4 : 0);
	stub->end = at + (arm64_instruction(code, at + 12) == branch ? 16 : 20);
	if ((adrp & adrp_mask) != adrp_x16 || vaddr >= stub->end)
		return (struct destination){ NOWHERE, 0 };
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	pages = (pages ^ 1 << 20) - (1 << 20);
	return (struct destination){ BY_SLOT, ((at >> 12) + pages) * 4096 + (load >> 10 & 0xfff) * 8 };
}

static bool follow_in(const struct skid_elf *elf, const struct skid_elf_section_header *section,
		      struct destination destination, struct skid_plt_stub *stub)
{
	bool is_64 = skid_elf_is_64(elf), has_addend = section->type == SHT_RELA;
	size_t size = (is_64 ? 8 : 4) * (has_addend ? 3 : 2);
	struct skid_bytes entries = skid_elf_content(elf, section);

	/* From the end, because the many relative relocations come first. */
	for (size_t i = entries.size / size; i--;) {
		struct skid_cursor in = skid_elf_cursor(elf, (struct skid_bytes){ entries.data + i * size, size });
		uint64_t slot = skid_elf_word(&in, is_64);
		if (destination.value != (destination.kind == BY_SLOT ? slot : i))
			continue;
		uint64_t index = skid_elf_word(&in, is_64) >> (is_64 ? 32 : 8);
		struct skid_elf_symbols symbols = skid_elf_symbols_in(elf, skid_elf_section_at(elf, section->link));
		stub->target = skid_elf_symbol_at(&symbols, index).name;
		stub->resolver = index ? 0 : skid_elf_word(&in, is_64);
		return true;
	}
	return false;
}

static bool follow(const struct skid_elf *elf, struct destination destination, struct skid_plt_stub *stub)
{
	static const char *const names[] = { ".rela.plt", ".rel.plt", ".rela.iplt", ".rela.dyn", ".rel.dyn" };
	for (size_t i = 0; i < SKID_COUNT(names) && destination.kind != NOWHERE; i++) {
		const struct skid_elf_section_header *section = skid_elf_find_section(elf, names[i]);
		if (section && (destination.kind == BY_SLOT || skid_ends_with(names[i], ".plt")) &&
		    follow_in(elf, section, destination, stub))
			return true;
	}
	return false;
}

void skid_plt_bounds(const struct skid_elf *elf, uint64_t *start, uint64_t *end)
{
	*start = UINT64_MAX;
	*end = 0;
	for (size_t i = 0; i < SKID_COUNT(stub_sections); i++) {
		const struct skid_elf_section_header *section = skid_elf_find_section(elf, stub_sections[i]);
		if (section) {
			*start = SKID_MIN(*start, section->vaddr);
			*end = SKID_MAX(*end, section->vaddr + section->size);
		}
	}
}

bool skid_plt_find(const struct skid_elf *elf, uint64_t vaddr, struct skid_plt_stub *out)
{
	uint16_t machine = skid_elf_machine(elf);
	for (size_t i = 0; i < SKID_COUNT(stub_sections); i++) {
		struct code code = { .elf = elf, .section = skid_elf_find_section(elf, stub_sections[i]) };
		code.bytes = skid_elf_content(elf, code.section);
		if (!code.bytes.size || vaddr - code.section->vaddr >= code.bytes.size)
			continue;
		*out = (struct skid_plt_stub){ .section = stub_sections[i] };
		struct destination destination = { NOWHERE, 0 };
		if (machine == EM_X86_64 || machine == EM_386)
			destination = decode_x86(&code, vaddr, out);
		else if (machine == EM_AARCH64)
			destination = decode_arm64(&code, vaddr, out);
		bool is_stub = follow(elf, destination, out) && (out->target || out->resolver);
		/* Else it is a header or padding, which on x86 the decoder has bounded already. */
		if (!is_stub && machine != EM_X86_64 && machine != EM_386) {
			bool in_header = vaddr - code.section->vaddr < ARM64_HEADER_SIZE;
			out->start = in_header ? code.section->vaddr : vaddr & ~(uint64_t)3;
			out->end = out->start + (in_header ? ARM64_HEADER_SIZE : 4);
		}
		return true;
	}
	return false;
}
