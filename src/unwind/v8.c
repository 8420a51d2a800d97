#include "unwind/v8.h"

#include "cfi/cfi.h"

enum {
	SHORTEST_HALF = 256 << 10, /* The builtins lie together, and take more than twice this. */
	LONGEST_BUILTIN = 64 << 10,
	ALIGNMENT = 32,
	PADDING = 0xcc, /* At least one byte of it follows each builtin. */
};

/* The builtins' own symbols may be stripped, but V8's interface is exported for add-ons. */
static void *find_interface(struct skid_binary *binary, SKID_UNUSED void *context)
{
	static const char prefix[] = "_ZN2v87Isolate";
	struct skid_bytes names = skid_elf_section(skid_binary_elf(binary), ".dynstr").bytes;
	return names.size ? memmem(names.data, names.size, prefix, sizeof(prefix) - 1) : NULL;
}

bool skid_code_is_v8_builtin(const struct skid_mapped_code *code)
{
	const struct skid_cfi *cfi = skid_cfi_of(code->binary);
	return cfi && skid_binary_derived(code->binary, SKID_SLOT_V8, find_interface, NULL, NULL) &&
	       (skid_cfi_is_gap(cfi, code->vaddr, code->vaddr + SHORTEST_HALF) ||
		skid_cfi_is_gap(cfi, code->vaddr - SHORTEST_HALF, code->vaddr));
}

struct skid_bytes skid_v8_builtin_before(const struct skid_mapped_code *code)
{
	struct skid_bytes earlier = skid_elf_loaded_at(code->elf, code->vaddr - LONGEST_BUILTIN).bytes;
	if (earlier.size < LONGEST_BUILTIN)
		return (struct skid_bytes){ 0 };
	const uint8_t *here = earlier.data + LONGEST_BUILTIN;
	for (size_t back = code->vaddr % ALIGNMENT; back < LONGEST_BUILTIN; back += ALIGNMENT) {
		if (*(here - back - 1) == PADDING)
			return (struct skid_bytes){ here - back, back };
	}
	return (struct skid_bytes){ 0 };
}
