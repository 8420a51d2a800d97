#include "arch/arch.h"

#include <elf.h>

#include "base/text.h"

static const char *const x86_regs[] = {
	"AX", "BX", "CX", "DX", "SI", "DI", "BP",  "SP",  "IP",	 "FLAGS", "CS",	 "SS",
	"DS", "ES", "FS", "GS", "R8", "R9", "R10", "R11", "R12", "R13",	  "R14", "R15"
};

static const char *const arm64_regs[] = { "x0",	 "x1",	"x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",	 "x9",	"x10",
					  "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
					  "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "lr",	 "sp",	"pc" };

static const char *const arm_regs[] = { "r0", "r1", "r2",  "r3", "r4", "r5", "r6", "r7",
					"r8", "r9", "r10", "fp", "ip", "sp", "lr", "pc" };

#define REGS(names) .reg_names = (names), .reg_name_count = SKID_COUNT(names)

static const struct skid_arch x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	REGS(x86_regs),
	.dwarf_reg_count = 17,
	.perf_reg_of = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	.sp = 7,
	.fp = 6,
	.pc = 16,
	.return_address = 16,
	.callee_saved = 1 << 3 | 1 << 6 | 0xf << 12,
	.syscall = "\x0f\x05",
	.syscall_size = 2,
	.address_mask = UINT64_MAX,
};

static const struct skid_arch arm64 = {
	.name = "aarch64",
	.elf_machine = EM_AARCH64,
	REGS(arm64_regs),
	.dwarf_reg_count = 33,
	.perf_reg_of = { 0,  1,	 2,  3,	 4,  5,	 6,  7,	 8,  9,	 10, 11, 12, 13, 14, 15, 16,
			 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 },
	.sp = 31,
	.fp = 29,
	.pc = 32,
	.return_address = 30,
	.callee_saved = 0x7ffULL << 19,
	.syscall = "\x01\x00\x00\xd4",
	.syscall_size = 4,
	.address_mask = (1ULL << 48) - 1,
};

static const struct skid_arch x86_32 = { .name = "i386", .elf_machine = EM_386, REGS(x86_regs) };
static const struct skid_arch arm = { .name = "arm", .elf_machine = EM_ARM, REGS(arm_regs) };
static const struct skid_arch unknown = { .name = "unknown" };

const struct skid_arch *skid_arch_named(const char *name)
{
	static const struct {
		const char *prefix;
		const struct skid_arch *arch;
	} prefixes[] = {
		{ "x86_64", &x86_64 }, { "amd64", &x86_64 }, { "aarch64", &arm64 }, { "arm64", &arm64 },
		{ "arm", &arm },       { "i386", &x86_32 },  { "i486", &x86_32 },   { "i586", &x86_32 },
		{ "i686", &x86_32 },   { "x86", &x86_32 },
	};
	for (size_t i = 0; name && i < SKID_COUNT(prefixes); i++) {
		if (skid_starts_with(name, prefixes[i].prefix))
			return prefixes[i].arch;
	}
	return &unknown;
}

const struct skid_arch *skid_arch_of_host(void)
{
#if defined(__x86_64__)
	return &x86_64;
#elif defined(__aarch64__)
	return &arm64;
#else
	return &unknown;
#endif
}

uint64_t skid_arch_unwind_regs(const struct skid_arch *arch)
{
	uint64_t mask = 0;
	for (size_t reg = 0; reg < arch->dwarf_reg_count; reg++)
		mask |= 1ULL << arch->perf_reg_of[reg];
	return mask;
}
