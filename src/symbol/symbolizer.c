#include <errno.h>

#include "cfi/cfi.h"
#include "symbol/dwarf.h"
#include "symbol/plt.h"
#include "symbol/state.h"

static bool is_local(const void *context)
{
	const struct skid_symbolizer *symbolizer = context;
	return skid_recorded_here(symbolizer->header);
}

struct skid_error *skid_symbolizer_new(const struct skid_header *header, struct skid_binaries *binaries,
				       const struct skid_symbolizer_options *options, struct skid_symbolizer **out)
{
	if (options->kallsyms && access(options->kallsyms, R_OK))
		return skid_error_os(errno, "cannot read the kernel's symbols from '%s'", options->kallsyms);
	SKID_AUTO(skid_elf) struct skid_elf *vmlinux = NULL;
	if (options->vmlinux)
		SKID_TRY(skid_elf_open(options->vmlinux, &vmlinux));

	struct skid_symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));
	if (!symbolizer)
		return skid_error_nomem();
	symbolizer->header = symbolizer->kernel.header = header;
	symbolizer->binaries = binaries;
	symbolizer->options = *options;
	symbolizer->kernel.options = &symbolizer->options;
	skid_host_init(&symbolizer->kernel.host);
	skid_binaries_set_origin(binaries, is_local, symbolizer);
	*out = symbolizer;
	return NULL;
}

void skid_symbolizer_free(struct skid_symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	skid_binaries_set_origin(symbolizer->binaries, NULL, NULL);
	skid_host_cleanup(&symbolizer->kernel.host);
	skid_buf_cleanup(&symbolizer->kernel.kallsyms);
	free(symbolizer);
}

static void load_image(struct skid_binary *binary, const struct skid_elf *image, struct skid_symbols *symbols)
{
	struct skid_table *table = &symbols->table;
	symbols->is_stripped =
		!skid_table_add_elf(table, image, ".symtab") &&
		!skid_table_add_elf(table, skid_binary_debug_elf(binary), ".symtab") &&
		!skid_table_add_elf(table, symbols->embedded = skid_elf_open_embedded(image), ".symtab") &&
		!skid_table_add_go(table, image);
	skid_table_add_elf(table, image, ".dynsym");
	skid_table_seal(table);
	skid_plt_bounds(image, &symbols->plt_start, &symbols->plt_end);
}

static bool is_in_kernel(const struct skid_binary *binary)
{
	return binary->identity.kind == SKID_BINARY_KERNEL || binary->identity.kind == SKID_BINARY_MODULE;
}

static void *load_symbols(struct skid_binary *binary, void *context)
{
	struct skid_symbolizer *symbolizer = context;
	struct skid_symbols *symbols = calloc(1, sizeof(*symbols));
	const struct skid_elf *image = skid_binary_elf(binary);
	if (symbols && image)
		load_image(binary, image, symbols);
	else if (symbols && is_in_kernel(binary))
		skid_kernel_part_load(&symbolizer->kernel, binary, &symbols->kernel);
	return symbols;
}

static void release_symbols(void *derived)
{
	struct skid_symbols *symbols = derived;
	skid_table_cleanup(&symbols->table);
	skid_elf_free(symbols->embedded);
	skid_kernel_part_cleanup(&symbols->kernel);
	skid_map_cleanup(&symbols->by_start);
	skid_arena_cleanup(&symbols->arena);
	free(symbols);
}

static struct skid_symbols *symbols_of(struct skid_symbolizer *symbolizer, struct skid_binary *binary)
{
	return skid_binary_derived(binary, SKID_SLOT_SYMBOLS, load_symbols, symbolizer, release_symbols);
}

/* The one symbol for a match; @shift turns its addresses into offsets. The name is copied, so it outlives the file. */
static const struct skid_symbol *symbol_for(struct skid_symbols *symbols, const struct skid_table_match *match,
					    uint64_t shift)
{
	SKID_LOCKED(&symbols->lock);
	struct skid_map_entry *entry = skid_map_insert(&symbols->by_start, match->start + shift, !match->name);
	if (entry && !entry->pointer) {
		struct skid_symbol symbol = { match->start + shift, match->end + shift,
					      match->name ? skid_arena_strdup(&symbols->arena, match->name) : NULL };
		entry->pointer = skid_arena_copy(&symbols->arena, &symbol, sizeof(symbol));
	}
	return entry ? entry->pointer : NULL;
}

static const struct skid_symbol *find_stub(struct skid_symbols *symbols, const struct skid_elf *image, uint64_t vaddr,
					   uint64_t shift)
{
	struct skid_plt_stub stub;
	if (vaddr < symbols->plt_start || vaddr >= symbols->plt_end || !skid_plt_find(image, vaddr, &stub))
		return NULL;
	struct skid_table_match match;
	if (stub.resolver && skid_table_find(&symbols->table, stub.resolver, &match) && match.start == stub.resolver)
		stub.target = match.name;
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	if (stub.target)
		skid_buf_printf(&name, "%s@plt", stub.target);
	else if (stub.resolver)
		skid_buf_printf(&name, "*ABS*+%#llx@plt", (unsigned long long)stub.resolver);
	else
		skid_buf_puts(&name, stub.section);
	match = (struct skid_table_match){ .start = stub.start, .end = stub.end, .name = skid_buf_string(&name) };
	return symbol_for(symbols, &match, shift);
}

static const struct skid_symbol *find_in_image(struct skid_symbols *symbols, struct skid_binary *binary,
					       uint64_t offset)
{
	const struct skid_elf *image = skid_binary_elf(binary);
	uint64_t vaddr;
	if (!image || !skid_elf_vaddr_of(image, offset, &vaddr))
		return NULL;
	const struct skid_symbol *stub = find_stub(symbols, image, vaddr, offset - vaddr);
	if (stub)
		return stub;

	/* In a stripped file, a label with no size would swallow the functions whose names are gone. */
	struct skid_table_match match, bounds = { 0 };
	bool named = skid_table_find(&symbols->table, vaddr, &match);
	const struct skid_cfi *cfi = !named || (match.is_label && symbols->is_stripped) ? skid_cfi_of(binary) : NULL;
	if (cfi && skid_cfi_function_bounds(cfi, vaddr, &bounds.start, &bounds.end) &&
	    (!named || bounds.start > match.start))
		return symbol_for(symbols, &bounds, offset - vaddr);
	return named ? symbol_for(symbols, &match, offset - vaddr) : NULL;
}

static const struct skid_symbol *find_on_this_machine(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
						      uint64_t offset)
{
	const struct skid_binary_identity *identity = &binary->identity;
	struct skid_symbols *symbols = symbols_of(symbolizer, binary);
	if (!symbols)
		return NULL;
	struct skid_table_match match = { identity->start, identity->start + identity->length, identity->path, false };
	const struct skid_symbol *symbol = NULL;
	if (identity->kind == SKID_BINARY_KSYMBOL ||
	    (is_in_kernel(binary) && skid_kernel_part_find(&symbols->kernel, offset, &match)))
		symbol = symbol_for(symbols, &match, 0);
	else
		symbol = find_in_image(symbols, binary, offset);
	if (!symbol || !symbol->linkage_name)
		atomic_store_explicit(&symbols->missed, true, memory_order_relaxed);
	return symbol;
}

const struct skid_symbol *skid_symbolizer_function(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
						   uint64_t offset)
{
	return find_on_this_machine(symbolizer, binary, offset);
}

static void *load_dwarf(struct skid_binary *binary, void *context)
{
	struct skid_symbolizer *symbolizer = context;
	const char *root = skid_binary_symfs(binary);
	if (is_in_kernel(binary)) {
		struct skid_symbols *symbols = symbols_of(symbolizer, binary);
		return symbols ? skid_dwarf_new(skid_kernel_part_elf(&symbolizer->kernel, binary, &symbols->kernel),
						root)
			       : NULL;
	}
	const struct skid_elf *image = skid_binary_elf(binary);
	struct skid_dwarf *dwarf = skid_dwarf_new(image, root);
	return dwarf || !image ? dwarf : skid_dwarf_new(skid_binary_debug_elf(binary), root);
}

static void release_dwarf(void *dwarf)
{
	skid_dwarf_free(dwarf);
}

size_t skid_symbolizer_source(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t offset,
			      struct skid_source_frame out[SKID_MAX_INLINE_DEPTH])
{
	struct skid_dwarf *dwarf = skid_binary_derived(binary, SKID_SLOT_DWARF, load_dwarf, symbolizer, release_dwarf);
	if (!dwarf)
		return 0;
	if (is_in_kernel(binary))
		return skid_dwarf_source(dwarf, offset - symbols_of(symbolizer, binary)->kernel.bias, out);
	uint64_t vaddr;
	return skid_elf_vaddr_of(skid_binary_elf(binary), offset, &vaddr) ? skid_dwarf_source(dwarf, vaddr, out) : 0;
}
