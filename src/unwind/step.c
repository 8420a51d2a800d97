#include "unwind/step.h"

#include "cfi/cfi.h"

struct skid_mapped_code skid_step_code_at(const struct skid_step *step, uint64_t address)
{
	const struct skid_mapping *mapping = skid_step_code_mapping(step, address);
	struct skid_mapped_code code = { .binary = mapping ? mapping->binary : NULL };
	const struct skid_elf *elf = mapping ? skid_binary_elf(mapping->binary) : NULL;
	if (elf && skid_elf_vaddr_of(elf, address - mapping->bias, &code.vaddr)) {
		code.elf = elf;
		code.bytes = skid_elf_loaded_at(elf, code.vaddr).bytes;
	}
	return code;
}

bool skid_code_starts_with(const struct skid_mapped_code *code, const char *bytes, size_t size)
{
	return code->bytes.data && code->bytes.size >= size && !memcmp(code->bytes.data, bytes, size);
}

bool skid_code_is_in(const struct skid_mapped_code *code, const char *section)
{
	const struct skid_elf_section_header *header = code->elf ? skid_elf_find_section(code->elf, section) : NULL;
	return header && code->vaddr - header->vaddr < header->size;
}

bool skid_code_is_in_plt(const struct skid_mapped_code *code)
{
	return skid_code_is_in(code, ".plt") || skid_code_is_in(code, ".plt.sec") ||
	       skid_code_is_in(code, ".plt.got") || skid_code_is_in(code, ".iplt");
}

bool skid_step_runs_into(const struct skid_step *step, uint64_t target, uint64_t pc)
{
	struct skid_mapped_code from = skid_step_code_at(step, target), to = skid_step_code_at(step, pc);
	const struct skid_cfi *cfi = to.elf && from.elf == to.elf ? skid_cfi_of(to.binary) : NULL;
	return cfi && skid_cfi_is_gap(cfi, from.vaddr, to.vaddr) &&
	       skid_code_is_in_plt(&from) == skid_code_is_in_plt(&to);
}

enum skid_stack_end skid_step_to(const struct skid_step *step, uint64_t pc, uint64_t sp, const uint64_t *fp)
{
	pc &= step->arch->address_mask;
	if (!skid_step_code_mapping(step, pc - 1))
		return SKID_STACK_NO_RULES;
	struct skid_frame_state *state = step->state;
	/* With no frame of its own, the code has changed no register that it must preserve. */
	state->known &= fp ? 0 : step->arch->callee_saved;
	if (fp)
		skid_state_set(state, step->arch->fp, *fp);
	skid_state_set(state, step->arch->pc, pc);
	skid_state_set(state, step->arch->sp, sp);
	state->interrupted = false;
	return SKID_STEP_TAKEN;
}

enum skid_stack_end skid_step_by_frame_pointer(const struct skid_step *step)
{
	enum {
		LARGEST_FRAME = 1 << 20
	};
	const struct skid_frame_state *state = step->state;
	uint64_t fp = state->regs[step->arch->fp], sp = state->regs[step->arch->sp], caller_fp, return_address;
	if (!skid_state_knows(state, step->arch->fp) || fp % 8 || fp - sp > LARGEST_FRAME)
		return SKID_STACK_NO_RULES;
	if (!skid_stack_read(step->memory, fp, &caller_fp) || !skid_stack_read(step->memory, fp + 8, &return_address))
		return SKID_STACK_TOO_DEEP;
	return skid_step_to(step, return_address, fp + 16, &caller_fp);
}
