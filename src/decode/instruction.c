#include "decode/instruction.h"

#include <capstone.h>
#include <dlfcn.h>
#include <elf.h>

#include "base/workers.h"
#include "decode/recent_x86.h"

#define TEXT_OF(number) #number
#define LIBRARY_OF(major) "libcapstone.so." TEXT_OF(major)
#define LIBRARY LIBRARY_OF(CS_API_MAJOR)
#define FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, #name))

struct skid_disassembler {
	void *library;
	uint16_t elf_machine;
	csh handle;
	cs_insn *instruction;
	__typeof__(cs_disasm_iter) *decode;
	struct skid_recent_x86 recent;
};

static struct skid_error *make(uint16_t elf_machine, bool detailed, struct skid_disassembler **out)
{
	if (elf_machine != EM_X86_64 && elf_machine != EM_AARCH64)
		return skid_error_new("instructions can be shown only for x86-64 and arm64 recordings");
	SKID_AUTO(skid_disassembler) struct skid_disassembler *disassembler = calloc(1, sizeof(*disassembler));
	if (!disassembler)
		return skid_error_nomem();
	/* Capstone sets up its tables with no lock, in the first cs_open() and for the first instruction. */
	static pthread_mutex_t setting_up = PTHREAD_MUTEX_INITIALIZER;
	SKID_LOCKED(&setting_up);
	void *library = disassembler->library = dlopen(LIBRARY, RTLD_LAZY);
	if (!library)
		return skid_error_hint(skid_error_new("cannot load " LIBRARY),
				       "install Capstone, which decodes instructions");
	bool x86 = elf_machine == EM_X86_64;
	if (FUNCTION(library, cs_open)(x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, x86 ? CS_MODE_64 : CS_MODE_ARM,
				       &disassembler->handle))
		return skid_error_new(LIBRARY " was built without this architecture");
	if (detailed)
		FUNCTION(library, cs_option)(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
	disassembler->elf_machine = elf_machine;
	disassembler->decode = FUNCTION(library, cs_disasm_iter);
	disassembler->instruction = FUNCTION(library, cs_malloc)(disassembler->handle);
	if (!disassembler->instruction)
		return skid_error_nomem();
	static const uint8_t any_code[4];
	skid_disassemble_in_detail(disassembler, (struct skid_bytes){ any_code, sizeof(any_code) }, 0);
	if (x86 && !detailed)
		FUNCTION(library, cs_option)(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	*out = SKID_TAKE(disassembler);
	return NULL;
}

struct skid_error *skid_disassembler_new(uint16_t elf_machine, struct skid_disassembler **out)
{
	return make(elf_machine, false, out);
}

struct skid_error *skid_disassembler_new_detailed(uint16_t elf_machine, struct skid_disassembler **out)
{
	return make(elf_machine, true, out);
}

/* The library stays loaded: it keeps tables that it never frees. */
void skid_disassembler_free(struct skid_disassembler *disassembler)
{
	if (disassembler && disassembler->instruction)
		FUNCTION(disassembler->library, cs_free)(disassembler->instruction, 1);
	if (disassembler && disassembler->handle)
		FUNCTION(disassembler->library, cs_close)(&disassembler->handle);
	if (disassembler)
		skid_recent_x86_cleanup(&disassembler->recent);
	free(disassembler);
}

const cs_insn *skid_disassemble_in_detail(struct skid_disassembler *disassembler, struct skid_bytes code,
					  uint64_t address)
{
	cs_insn *found = disassembler->instruction;
	return code.size && disassembler->decode(disassembler->handle, &code.data, &code.size, &address, found) ? found
														: NULL;
}

struct skid_instruction skid_disassemble(struct skid_disassembler *disassembler, struct skid_binary *binary,
					 uint64_t offset, uint64_t address)
{
	bool in_file =
		binary && (binary->identity.kind == SKID_BINARY_FILE || binary->identity.kind == SKID_BINARY_VDSO);
	const struct skid_elf *elf = in_file ? skid_binary_elf(binary) : NULL;
	uint64_t vaddr;
	if (!elf || skid_elf_machine(elf) != disassembler->elf_machine || !skid_elf_vaddr_of(elf, offset, &vaddr))
		return (struct skid_instruction){ 0 };
	struct skid_bytes code = skid_elf_loaded_at(elf, vaddr).bytes;
	struct skid_instruction found = skid_disassemble_bytes(disassembler, code, address);
	if (disassembler->elf_machine != EM_X86_64 || !code.size || (found.bytes.size && !skid_x86_is_evex(code)))
		return found;
	struct skid_instruction better = skid_recent_x86_read(&disassembler->recent, code);
	found.operands = "[operands need objdump]";
	return better.bytes.size ? better : found;
}

void skid_disassembler_use_intel_syntax(struct skid_disassembler *disassembler)
{
	if (disassembler->elf_machine == EM_X86_64)
		FUNCTION(disassembler->library, cs_option)(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_INTEL);
}

struct skid_instruction skid_disassemble_bytes(struct skid_disassembler *disassembler, struct skid_bytes code,
					       uint64_t address)
{
	const cs_insn *found = skid_disassemble_in_detail(disassembler, code, address);
	if (!found)
		return (struct skid_instruction){ 0 };
	return (struct skid_instruction){ { found->bytes, found->size }, found->mnemonic, found->op_str };
}
