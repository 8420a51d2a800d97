#include "cfi/go.h"

#include <elf.h>

#include "base/text.h"

enum {
	SP = 7,
	PC = 16,
};

static void *open_table(struct skid_binary *binary, SKID_UNUSED void *context)
{
	const struct skid_elf *elf = skid_binary_elf(binary);
	SKID_AUTO(skid_heap) struct skid_go_table *table = malloc(sizeof(*table));
	bool found = table && elf && skid_elf_machine(elf) == EM_X86_64 && skid_go_table_open(elf, table);
	return found ? SKID_TAKE(table) : NULL;
}

bool skid_go_function_of(struct skid_binary *binary, uint64_t vaddr, struct skid_go_function *out)
{
	const struct skid_go_table *table = skid_binary_derived(binary, SKID_SLOT_GO, open_table, NULL, free);
	return table && skid_go_function_covering(table, vaddr, out);
}

/* mcall leaves its goroutine for good, so the scheduler's work is not that goroutine's. */
bool skid_go_is_root(const struct skid_go_function *function)
{
	return function->is_outermost || !strcmp(function->name, "runtime.mcall");
}

bool skid_go_row(const struct skid_go_function *function, uint64_t vaddr, struct skid_cfi_row *out)
{
	bool is_root = skid_go_is_root(function);
	int32_t size = 0;
	if (!is_root && (function->switches_stack || !skid_go_frame_size(function, vaddr, &size)))
		return false;
	out->cfa = (struct skid_cfi_rule){ .how = SKID_CFI_IS_REGISTER, .base = SP, .offset = size + 8 };
	out->return_address_reg = PC;
	/* A signal handler makes it look as if the interrupted instruction had called these. */
	out->is_signal_frame =
		!strcmp(function->name, "runtime.asyncPreempt") || skid_starts_with(function->name, "runtime.sigpanic");
	out->rule_count = 1;
	out->rules[0] = is_root ? (struct skid_cfi_rule){ .how = SKID_CFI_UNDEFINED, .reg = PC }
				: (struct skid_cfi_rule){ .how = SKID_CFI_AT_CFA, .offset = -8, .reg = PC };
	return true;
}
