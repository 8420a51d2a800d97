#include <elf.h>
#include <errno.h>

#include "cfi/cfi.h"
#include "elf/module.h"
#include "symbol/dwarf.h"
#include "symbol/jit_published.h"
#include "symbol/kcore.h"
#include "symbol/plt.h"
#include "symbol/state.h"

enum {
	LARGEST_QUICK_DWARF = 64 << 20 /* Compressed. */
};

static uint64_t offset_at(void *context, struct skid_binary *binary, uint64_t address, uint64_t time)
{
	const struct skid_jit_table *table = skid_symbolizer_jit(context, binary);
	return table ? skid_jit_offset_at(table, address, time) : address;
}

static struct skid_published_code code_at(void *context, struct skid_binary *binary, uint64_t address, uint64_t time)
{
	return skid_jit_published_code(context, binary, address, time);
}

void skid_symbolizer_refresh(struct skid_symbolizer *symbolizer)
{
	struct skid_bytes part = symbolizer->header->parts[SKID_PART_NAMES];
	if (part.size && !symbolizer->has_stored) {
		skid_buf_add(&symbolizer->packed_names, part.data, part.size);
		symbolizer->has_stored = true;
	}
}

void skid_symbolizer_prefetch(struct skid_symbolizer *symbolizer)
{
	if (!symbolizer->has_stored)
		skid_kernel_source_prefetch(&symbolizer->kernel);
}

bool skid_symbolizer_kernel_is_busy(struct skid_symbolizer *symbolizer)
{
	return skid_kernel_source_is_busy(&symbolizer->kernel);
}

static void *find_stored(struct skid_binary *binary, void *context)
{
	struct skid_symbolizer *symbolizer = context;
	const struct skid_buf *packed = &symbolizer->packed_names;
	if (skid_once_begin(&symbolizer->decoding)) {
		skid_stored_decode((struct skid_bytes){ (const uint8_t *)packed->data, packed->size },
				   &symbolizer->stored);
		skid_once_end(&symbolizer->decoding);
	}
	return (void *)skid_stored_binary(&symbolizer->stored, binary);
}

const struct skid_stored_binary *skid_symbolizer_stored(struct skid_symbolizer *symbolizer, struct skid_binary *binary)
{
	return symbolizer->has_stored ? skid_binary_derived(binary, SKID_SLOT_STORED, find_stored, symbolizer, NULL)
				      : NULL;
}

/* With no build id, nothing but the recorder's word shows that the file here is not what ran. */
static bool may_use_files(const struct skid_stored_binary *stored, const struct skid_binary *binary)
{
	return !stored || stored->reason != SKID_UNNAMED_CHANGED || binary->identity.build_id.size;
}

static bool is_local(void *context)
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
	/* While recording, a runtime's files are still incomplete. */
	bool live = skid_binaries_options(binaries)->live;
	skid_binaries_set_origin(
		binaries, (struct skid_binaries_origin){ symbolizer, is_local, live ? NULL : offset_at, code_at });
	skid_symbolizer_refresh(symbolizer);
	*out = symbolizer;
	return NULL;
}

void skid_symbolizer_free(struct skid_symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	skid_binaries_set_origin(symbolizer->binaries, (struct skid_binaries_origin){ 0 });
	skid_jit_watch_cleanup(&symbolizer->jit);
	skid_buf_cleanup(&symbolizer->packed_names);
	skid_stored_cleanup(&symbolizer->stored);
	skid_kernel_source_cleanup(&symbolizer->kernel);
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
	skid_plt_bounds(image, &symbols->plt_start, &symbols->plt_end);
	symbols->data = skid_elf_find_section(image, ".data");
	const struct skid_elf_section_header *section;
	for (size_t i = 0; (section = skid_elf_section_at(image, i)); i++)
		symbols->bss = strcmp(section->name, ".bss") ? symbols->bss : section;
}

static const struct skid_table *sealed_table(struct skid_symbols *symbols, const struct skid_elf *image)
{
	if (skid_once_begin(&symbols->sealing)) {
		skid_table_add_elf(&symbols->table, image, ".dynsym");
		skid_table_seal(&symbols->table);
		skid_once_end(&symbols->sealing);
	}
	return &symbols->table;
}

static bool is_in_kernel(const struct skid_binary *binary)
{
	return binary->identity.kind == SKID_BINARY_KERNEL || binary->identity.kind == SKID_BINARY_MODULE;
}

static void *load_symbols(struct skid_binary *binary, void *context)
{
	struct skid_symbolizer *symbolizer = context;
	struct skid_symbols *symbols = calloc(1, sizeof(*symbols));
	const struct skid_stored_binary *stored = skid_symbolizer_stored(symbolizer, binary);
	if (!symbols || !may_use_files(stored, binary) || (stored && stored->jit.codes.count))
		return symbols;
	const struct skid_elf *image = skid_binary_elf(binary);
	if (image)
		load_image(binary, image, symbols);
	else if (binary->identity.pid)
		symbols->jit_fault = skid_jit_load(symbolizer, binary, &symbols->jit);
	else if (is_in_kernel(binary))
		skid_kernel_part_load(&symbolizer->kernel, binary, &symbols->kernel);
	return symbols;
}

static void release_symbols(void *derived)
{
	struct skid_symbols *symbols = derived;
	skid_table_cleanup(&symbols->table);
	skid_elf_free(symbols->embedded);
	skid_jit_table_cleanup(&symbols->jit);
	skid_kernel_part_cleanup(&symbols->kernel);
	skid_map_cleanup(&symbols->by_start);
	skid_arena_cleanup(&symbols->arena);
	free(symbols);
}

static struct skid_symbols *symbols_of(struct skid_symbolizer *symbolizer, struct skid_binary *binary)
{
	return skid_binary_derived(binary, SKID_SLOT_SYMBOLS, load_symbols, symbolizer, release_symbols);
}

const struct skid_jit_table *skid_symbolizer_jit(struct skid_symbolizer *symbolizer, struct skid_binary *binary)
{
	const struct skid_stored_binary *stored = skid_symbolizer_stored(symbolizer, binary);
	if (stored && stored->jit.codes.count)
		return &stored->jit;
	const struct skid_symbols *symbols = binary->identity.pid ? symbols_of(symbolizer, binary) : NULL;
	return symbols ? &symbols->jit : NULL;
}

void skid_symbolizer_reload_jit(struct skid_symbolizer *symbolizer)
{
	bool is_live = skid_binaries_options(symbolizer->binaries)->live;
	for (uint32_t id = is_live ? skid_binaries_count(symbolizer->binaries) : 0; id; id--) {
		struct skid_binary *binary = skid_binaries_get(symbolizer->binaries, id);
		struct skid_symbols *symbols =
			binary->identity.pid ? skid_binary_derived_so_far(binary, SKID_SLOT_SYMBOLS) : NULL;
		if (!symbols || !skid_jit_watch_changed(&symbolizer->jit, binary->identity.pid))
			continue;
		struct skid_jit_table table = { 0 };
		enum skid_jit_fault fault = skid_jit_load(symbolizer, binary, &table);
		/* A file that has been deleted takes no names away. */
		skid_jit_table_cleanup(fault ? &table : &symbols->jit);
		if (!fault) {
			symbols->jit = table;
			symbols->jit_fault = fault;
		}
	}
}

/* The one symbol for a match; @shift turns its addresses into offsets. The name is copied, so it outlives the file. */
static const struct skid_symbol *symbol_for(struct skid_symbols *symbols, const struct skid_table_match *match,
					    uint64_t shift)
{
	SKID_LOCKED(&symbols->lock);
	struct skid_map_entry *entry = skid_map_insert(&symbols->by_start, match->start + shift, !match->name);
	if (entry && !entry->pointer) {
		struct skid_symbol symbol = { match->start + shift, match->end + shift,
					      match->name ? skid_arena_strdup(&symbols->arena, match->name) : NULL,
					      match->is_whole };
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

static bool holds_stubs(const struct skid_symbols *symbols, const struct skid_table_match *match)
{
	return match->start < symbols->plt_end && symbols->plt_start < match->end;
}

static const struct skid_symbol *find_in_image(struct skid_symbols *symbols, struct skid_binary *binary,
					       uint64_t offset)
{
	const struct skid_elf *image = skid_binary_elf(binary);
	uint64_t vaddr;
	if (!image || !skid_elf_vaddr_of(image, offset, &vaddr))
		return NULL;
	const struct skid_table *table = sealed_table(symbols, image);
	const struct skid_symbol *stub = find_stub(symbols, image, vaddr, offset - vaddr);
	if (stub)
		return stub;

	/* In a stripped file, a label with no size would swallow the functions whose names are gone. */
	struct skid_table_match match, bounds = { 0 };
	bool named = skid_table_find(table, vaddr, &match);
	const struct skid_cfi *cfi = !named || (match.is_label && symbols->is_stripped) ? skid_cfi_of(binary) : NULL;
	if (cfi && skid_cfi_function_bounds(cfi, vaddr, &bounds.start, &bounds.end) &&
	    (!named || bounds.start > match.start)) {
		bounds.is_whole = !skid_table_find(table, bounds.start, &match) &&
				  !skid_table_divides(table, bounds.start, bounds.end) &&
				  !holds_stubs(symbols, &bounds);
		return symbol_for(symbols, &bounds, offset - vaddr);
	}
	match.is_whole = named && match.is_whole && !cfi && !holds_stubs(symbols, &match);
	return named ? symbol_for(symbols, &match, offset - vaddr) : NULL;
}

static const struct skid_symbol *find_on_this_machine(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
						      uint64_t offset)
{
	const struct skid_binary_identity *identity = &binary->identity;
	struct skid_symbols *symbols = symbols_of(symbolizer, binary);
	if (!symbols)
		return NULL;
	struct skid_table_match match = { identity->start, identity->start + identity->length, identity->path,
					  .is_label = false };
	const struct skid_symbol *symbol = NULL;
	const struct skid_jit_table *jit = skid_symbolizer_jit(symbolizer, binary);
	bool is_ambiguous = false;
	if (identity->kind == SKID_BINARY_KSYMBOL || (jit && skid_jit_find(jit, offset, &match, &is_ambiguous)) ||
	    (is_in_kernel(binary) && skid_kernel_part_find(&symbols->kernel, offset, &match)))
		symbol = symbol_for(symbols, &match, 0);
	else if (may_use_files(skid_symbolizer_stored(symbolizer, binary), binary))
		symbol = find_in_image(symbols, binary, offset);
	if (is_ambiguous)
		symbols->was_ambiguous = true;
	if (!symbol || !symbol->linkage_name)
		atomic_store_explicit(&symbols->missed, true, memory_order_relaxed);
	return symbol;
}

const struct skid_symbol *skid_symbolizer_function(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
						   uint64_t offset)
{
	const struct skid_stored_binary *stored = skid_symbolizer_stored(symbolizer, binary);
	const struct skid_symbol *symbol = stored ? skid_stored_function(stored, offset) : NULL;
	if (symbol && symbol->linkage_name)
		return symbol;
	/* Debug files may have been installed since. Without them, the recorder has tried all that there is. */
	struct skid_symbols *symbols =
		symbol && stored->reason == SKID_UNNAMED_STRIPPED ? symbols_of(symbolizer, binary) : NULL;
	if (symbols && symbols->is_stripped) {
		atomic_store_explicit(&symbols->missed, true, memory_order_relaxed);
		return symbol;
	}
	const struct skid_symbol *found = find_on_this_machine(symbolizer, binary, offset);
	return symbol && (!found || (!found->linkage_name && found->start != symbol->start)) ? symbol : found;
}

/* The file has no offsets for .bss. It is reached from .data, which is loaded at a fixed distance. */
static bool bss_vaddr_of(const struct skid_symbols *symbols, uint64_t first, uint64_t end, uint64_t offset,
			 uint64_t *vaddr)
{
	const struct skid_elf_section_header *data = symbols->data, *bss = symbols->bss;
	if (!data || !bss || data->offset + data->size - 1 - first >= end - first)
		return false;
	*vaddr = offset - data->offset + data->vaddr;
	return *vaddr - bss->vaddr < bss->size;
}

struct skid_variable skid_symbolizer_variable(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
					      uint64_t first, uint64_t end, uint64_t offset)
{
	struct skid_symbols *symbols = symbols_of(symbolizer, binary);
	const struct skid_elf *image = symbols && may_use_files(skid_symbolizer_stored(symbolizer, binary), binary)
					       ? skid_binary_elf(binary)
					       : NULL;
	uint64_t vaddr;
	struct skid_table_match match;
	bool found = image &&
		     (bss_vaddr_of(symbols, first, end, offset, &vaddr) ||
		      (offset < end && skid_elf_vaddr_of(image, offset, &vaddr))) &&
		     skid_table_find(sealed_table(symbols, image), vaddr, &match) && !match.is_label;
	return found ? (struct skid_variable){ match.name, vaddr - match.start } : (struct skid_variable){ 0 };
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

bool skid_symbolizer_has_quick_source(struct skid_symbolizer *symbolizer, struct skid_binary *binary)
{
	if (skid_symbolizer_stored(symbolizer, binary) || skid_binary_derived_so_far(binary, SKID_SLOT_DWARF))
		return true;
	const struct skid_elf *elf = skid_binary_elf(binary);
	if (!elf || !skid_elf_find_section(elf, ".debug_info"))
		elf = skid_binary_debug_elf(binary);
	const struct skid_elf_section_header *info = elf ? skid_elf_find_section(elf, ".debug_info") : NULL;
	return !info || !(info->flags & SHF_COMPRESSED) || info->size <= LARGEST_QUICK_DWARF;
}

static void release_dwarf(void *dwarf)
{
	skid_dwarf_free(dwarf);
}

bool skid_symbolizer_has_source(struct skid_symbolizer *symbolizer, struct skid_binary *binary)
{
	const struct skid_stored_binary *stored = skid_symbolizer_stored(symbolizer, binary);
	return (stored && stored->places.count) ||
	       (may_use_files(stored, binary) &&
		skid_binary_derived(binary, SKID_SLOT_DWARF, load_dwarf, symbolizer, release_dwarf));
}

size_t skid_symbolizer_source(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t offset,
			      struct skid_source_frame out[SKID_MAX_INLINE_DEPTH])
{
	return skid_symbolizer_source_span(symbolizer, binary, offset, out, &(uint64_t){ 0 });
}

size_t skid_symbolizer_source_span(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t offset,
				   struct skid_source_frame out[SKID_MAX_INLINE_DEPTH], uint64_t *alike)
{
	*alike = 1;
	const struct skid_stored_binary *stored = skid_symbolizer_stored(symbolizer, binary);
	const struct skid_stored_place *place = stored ? skid_stored_place(stored, offset) : NULL;
	for (size_t i = 0; place && i < place->frame_count; i++)
		out[i] = stored->frames.items[place->first_frame + i];
	if (place || !may_use_files(stored, binary))
		return place ? place->frame_count : 0;

	struct skid_dwarf *dwarf = skid_binary_derived(binary, SKID_SLOT_DWARF, load_dwarf, symbolizer, release_dwarf);
	if (!dwarf)
		return 0;
	uint64_t vaddr;
	bool is_placed = is_in_kernel(binary) ? skid_kernel_part_dwarf_address(&symbols_of(symbolizer, binary)->kernel,
									       offset, &vaddr)
					      : skid_elf_vaddr_of(skid_binary_elf(binary), offset, &vaddr);
	return is_placed ? skid_dwarf_source(dwarf, vaddr, out, alike) : 0;
}

bool skid_symbolizer_lacks_kernel_code(struct skid_symbolizer *symbolizer, struct skid_binary *binary)
{
	return is_in_kernel(binary) && !skid_kernel_file(&symbolizer->kernel, binary) &&
	       !skid_kcore_is_readable(&symbolizer->kernel.host);
}

bool skid_symbolizer_running_code(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t offset,
				  void *out, size_t size, uint16_t *elf_machine)
{
	struct skid_symbols *symbols = is_in_kernel(binary) ? symbols_of(symbolizer, binary) : NULL;
	uint64_t address =
		symbols ? skid_kernel_running_address(&symbolizer->kernel, binary, &symbols->kernel, offset) : 0;
	return address && skid_kcore_read(&symbolizer->kernel.host, address, out, size, elf_machine);
}

struct skid_image_code skid_symbolizer_code(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
					    uint64_t offset)
{
	struct skid_image_code code = { 0 };
	struct skid_symbols *symbols = is_in_kernel(binary) ? symbols_of(symbolizer, binary) : NULL;
	uint64_t vaddr = 0;
	if (symbols) {
		code.elf = skid_kernel_part_elf(&symbolizer->kernel, binary, &symbols->kernel);
		vaddr = offset - symbols->kernel.bias;
	} else if (may_use_files(skid_symbolizer_stored(symbolizer, binary), binary)) {
		code.elf = skid_binary_elf(binary);
	}
	if (!code.elf || (!symbols && !skid_elf_vaddr_of(code.elf, offset, &vaddr)))
		return code;
	if (skid_elf_type(code.elf) != ET_REL) {
		code.region = skid_elf_loaded_at(code.elf, vaddr);
		return code;
	}
	struct skid_bytes text =
		skid_elf_content(code.elf, skid_elf_section_at(code.elf, skid_module_first_code(code.elf)));
	if (vaddr < text.size)
		code.region = (struct skid_elf_region){ { text.data + vaddr, text.size - vaddr }, vaddr };
	return code;
}
