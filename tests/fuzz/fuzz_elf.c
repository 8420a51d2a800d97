/* An ELF file: its symbols, PLT stubs and DWARF, at addresses all over its code. */
#include "elf/go_table.h"
#include "elf/module.h"
#include "symbol/dwarf.h"
#include "symbol/plt.h"
#include "symbol/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_up(const struct skid_elf *elf, const struct skid_table *table, struct skid_dwarf *dwarf,
		    uint64_t vaddr)
{
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	struct skid_source_frame frames[SKID_MAX_INLINE_DEPTH];
	struct skid_table_match match;
	struct skid_plt_stub stub;
	if (skid_table_find(table, vaddr, &match))
		skid_demangle(&text, match.name, SKID_NAME_SHORT);
	if (skid_plt_find(elf, vaddr, &stub) && stub.target)
		skid_buf_puts(&text, stub.target);
	for (size_t count = dwarf ? skid_dwarf_source(dwarf, vaddr, frames, &(uint64_t){ 0 }) : 0; count--;) {
		skid_buf_puts(&text, frames[count].file ? frames[count].file : "");
		skid_buf_puts(&text, frames[count].linkage_name ? frames[count].linkage_name : "");
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t *copy = size ? malloc(size) : NULL;
	SKID_AUTO(skid_elf) struct skid_elf *elf = NULL;
	if (copy)
		skid_error_free(skid_elf_adopt((struct skid_bytes){ memcpy(copy, data, size), size }, "", &elf));
	if (!elf)
		return 0;
	SKID_AUTO(skid_elf) struct skid_elf *embedded = skid_elf_open_embedded(elf);
	SKID_AUTO(skid_table) struct skid_table table = { 0 };
	skid_table_add_elf(&table, elf, ".symtab");
	skid_table_add_elf(&table, embedded, ".symtab");
	skid_table_add_go(&table, elf);
	skid_table_seal(&table);
	struct skid_dwarf *dwarf = skid_dwarf_new(elf, "/dev/null"); /* No path that the input names lies under that. */
	for (uint64_t step = 0; step < 400; step += 13) {
		look_up(elf, &table, dwarf, skid_elf_section(elf, ".text").vaddr + step);
		look_up(elf, &table, dwarf, skid_elf_section(elf, ".plt").vaddr + step);
		look_up(elf, &table, dwarf, skid_module_section_address(skid_module_first_code(elf)) + step);
	}
	skid_dwarf_free(dwarf);
	struct skid_go_table go;
	struct skid_go_function function;
	if (skid_go_table_open(elf, &go) && skid_go_function_covering(&go, go.text_start + 9, &function))
		skid_go_frame_size(&function, go.text_start + 9, &(int32_t){ 0 });
	return 0;
}
