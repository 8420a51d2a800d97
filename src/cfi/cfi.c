#include "cfi/cfi.h"

#include <elf.h>

#include "cfi/go.h"
#include "cfi/table.h"

struct skid_cfi {
	struct skid_binary *binary;
	struct skid_fde_table eh_frame;
};

static uint8_t address_size_of(const struct skid_elf *elf)
{
	return skid_elf_machine(elf) == EM_386 || skid_elf_machine(elf) == EM_ARM ? 4 : 8;
}

static void *make_cfi(struct skid_binary *binary, SKID_UNUSED void *context)
{
	const struct skid_elf *elf = skid_binary_elf(binary);
	struct skid_cfi *cfi = elf ? calloc(1, sizeof(*cfi)) : NULL;
	if (!cfi)
		return NULL;
	cfi->binary = binary;

	struct skid_fde_table *table = &cfi->eh_frame;
	table->section.address_size = address_size_of(elf);
	struct skid_elf_region header = skid_elf_segment(elf, PT_GNU_EH_FRAME);
	uint64_t vaddr = skid_fde_table_adopt(table, &header);
	table->section.region = vaddr ? skid_elf_loaded_at(elf, vaddr) : skid_elf_section(elf, ".eh_frame");
	if (!table->count)
		skid_fde_table_scan(table);
	return cfi;
}

static void free_cfi(void *derived)
{
	struct skid_cfi *cfi = derived;
	if (cfi)
		skid_fde_table_cleanup(&cfi->eh_frame);
	free(cfi);
}

const struct skid_cfi *skid_cfi_of(struct skid_binary *binary)
{
	return skid_binary_derived(binary, SKID_SLOT_CFI, make_cfi, NULL, free_cfi);
}

static void *make_debug_frame(struct skid_binary *binary, SKID_UNUSED void *context)
{
	const struct skid_elf *elf = skid_binary_elf(binary), *debug;
	struct skid_elf_region region = skid_elf_section(elf, ".debug_frame");
	if (!region.bytes.size && (debug = skid_binary_debug_elf(binary)))
		region = skid_elf_section(debug, ".debug_frame");
	struct skid_fde_table *table = region.bytes.size ? calloc(1, sizeof(*table)) : NULL;
	if (table) {
		table->section = (struct skid_frame_section){ region, true, address_size_of(elf) };
		skid_fde_table_scan(table);
	}
	return table;
}

static void free_debug_frame(void *table)
{
	if (table)
		skid_fde_table_cleanup(table);
	free(table);
}

/* .debug_frame may need a search for the debug file and a scan, so it is read only once .eh_frame falls short. */
static bool find_fde(const struct skid_cfi *cfi, uint64_t vaddr, struct skid_fde *out)
{
	if (skid_fde_table_floor(&cfi->eh_frame, vaddr, out) && vaddr < out->end)
		return true;
	const struct skid_fde_table *table =
		skid_binary_derived(cfi->binary, SKID_SLOT_DEBUG_FRAME, make_debug_frame, NULL, free_debug_frame);
	return table && skid_fde_table_floor(table, vaddr, out) && vaddr < out->end;
}

bool skid_cfi_function_bounds(const struct skid_cfi *cfi, uint64_t vaddr, uint64_t *start, uint64_t *end)
{
	struct skid_fde fde;
	if (!find_fde(cfi, vaddr, &fde))
		return false;
	*start = fde.start;
	*end = fde.end;
	return true;
}

bool skid_cfi_row(const struct skid_cfi *cfi, uint64_t vaddr, struct skid_cfi_row *out)
{
	struct skid_go_function function;
	if (skid_go_function_of(cfi->binary, vaddr, &function))
		return skid_go_row(&function, vaddr, out);
	struct skid_fde fde;
	return find_fde(cfi, vaddr, &fde) && skid_fde_row(&fde, vaddr, out);
}

bool skid_cfi_is_gap(const struct skid_cfi *cfi, uint64_t first, uint64_t last)
{
	struct skid_fde fde;
	return first <= last && (!skid_fde_table_floor(&cfi->eh_frame, last, &fde) || fde.end <= first);
}

/*
 * Addresses in the entries assume that they follow the code, as `perf inject` lays them out. Runtimes get that wrong,
 * so a lone entry is taken to start with its code.
 */
bool skid_cfi_published_row(const struct skid_published_code *code, uint64_t address, struct skid_cfi_row *out)
{
	struct skid_frame_section section = { { code->frames, code->start + SKID_ALIGN_UP(code->end - code->start, 8) },
					      .address_size = 8 };
	struct skid_fde fde, last = { 0 };
	size_t count = 0;
	uint64_t covering = UINT64_MAX;
	for (uint64_t offset = 0, next; offset < code->frames.size; offset = next) {
		if (!skid_fde_read(&section, offset, &fde, &next))
			continue;
		covering = address >= fde.start && address < fde.end ? offset : covering;
		last = fde;
		count++;
	}
	if (count == 1)
		return address - code->start < last.end - last.start &&
		       skid_fde_row(&last, last.start + (address - code->start), out);
	return covering != UINT64_MAX && skid_fde_read(&section, covering, &fde, NULL) &&
	       skid_fde_row(&fde, address, out);
}
