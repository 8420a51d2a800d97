/* The sort keys for the type of data that the sampled instruction accesses. They need no data address. */
#include <elf.h>
#include <inttypes.h>

#include "analyse/describer.h"
#include "arch/arch.h"
#include "decode/trail.h"

struct typed_access {
	const char *name, *field;
	uint64_t offset;
};

struct skid_type_finder {
	pthread_mutex_t lock; /* For all of it. Each thread remembers its answers. */
	struct skid_disassembler *disassembler;
	struct skid_data_types *types;
	struct skid_map functions; /* By binary and start. */
	struct skid_arena arena;
};

static const struct typed_access fixed_accesses[] = {
	[SKID_ACCESS_NONE] = { "(unknown)", "", 0 },
	[SKID_ACCESS_DATA] = { "(unknown)", "", 0 },
	[SKID_ACCESS_STACK] = { "(stack operation)", "", 0 },
	[SKID_ACCESS_CANARY] = { "(stack canary)", "", 0 },
};

void skid_type_finder_free(struct skid_type_finder *finder)
{
	if (!finder)
		return;
	SKID_MAP_EACH(entry, &finder->functions) {
		if (entry->pointer)
			skid_trail_function_cleanup(entry->pointer);
	}
	skid_map_cleanup(&finder->functions);
	skid_arena_cleanup(&finder->arena);
	skid_data_types_free(finder->types);
	skid_disassembler_free(finder->disassembler);
	pthread_mutex_destroy(&finder->lock);
	free(finder);
}

static struct skid_error *prepare(struct skid_describer *describer)
{
	if (describer->type_finder)
		return NULL;
	const char *name = describer->input->header->arch;
	const struct skid_arch *arch = name ? skid_arch_named(name) : skid_arch_of_host();
	if (!arch || arch->elf_machine != EM_X86_64)
		return skid_error_hint(skid_error_new("data types can be found only in x86-64 recordings"),
				       "sort by symoff or variable");
	struct skid_type_finder *finder = describer->type_finder = calloc(1, sizeof(*finder));
	if (!finder)
		return skid_error_nomem();
	pthread_mutex_init(&finder->lock, NULL);
	SKID_TRY(skid_disassembler_new_detailed(EM_X86_64, &finder->disassembler));
	return skid_data_types_new(&finder->types);
}

static const struct skid_trail_function *function_of(struct skid_type_finder *finder, const struct skid_binary *binary,
						     struct skid_elf_region code)
{
	struct skid_map_entry *entry = skid_map_insert(&finder->functions, binary->id, code.vaddr);
	if (entry && !entry->pointer) {
		entry->pointer = skid_arena_alloc(&finder->arena, sizeof(struct skid_trail_function));
		if (entry->pointer && !skid_trail_function_read(entry->pointer, finder->disassembler, code))
			return NULL;
	}
	return entry ? entry->pointer : NULL;
}

static const struct typed_access *store(struct skid_arena *arena, struct skid_data_type *type)
{
	struct typed_access access = { skid_arena_strdup(arena, skid_buf_string(&type->name)),
				       skid_arena_strdup(arena, skid_buf_string(&type->field)), type->offset };
	return access.name && access.field ? skid_arena_copy(arena, &access, sizeof(access)) : NULL;
}

/* NULL when out of memory. */
static const struct typed_access *look_up(const struct skid_describer *describer, const struct skid_frame *frame)
{
	struct skid_symbolizer *symbolizer = describer->input->symbolizer;
	const struct skid_symbol *symbol = skid_symbolizer_function(symbolizer, frame->binary, frame->offset);
	if (!symbol)
		return &fixed_accesses[SKID_ACCESS_NONE];
	struct skid_image_code code = skid_symbolizer_code(symbolizer, frame->binary, symbol->start);
	if (!code.region.bytes.size || skid_elf_machine(code.elf) != EM_X86_64)
		return &fixed_accesses[SKID_ACCESS_NONE];
	code.region.bytes.size = SKID_MIN(code.region.bytes.size, symbol->end - symbol->start);

	struct skid_type_finder *finder = describer->type_finder;
	SKID_LOCKED(&finder->lock);
	const struct skid_trail_function *function = function_of(finder, frame->binary, code.region);
	if (!function)
		return NULL;
	struct skid_trail trail;
	enum skid_access_kind kind =
		skid_trail_at(function, code.region.vaddr + (frame->offset - symbol->start), &trail);
	struct skid_data_type type = { 0 };
	bool found =
		kind == SKID_ACCESS_DATA && skid_data_types_find(finder->types, frame->binary, code.elf, &trail, &type);
	const struct typed_access *access = found ? store(&finder->arena, &type) : &fixed_accesses[kind];
	bool failed = type.name.failed || type.field.failed;
	skid_buf_cleanup(&type.name);
	skid_buf_cleanup(&type.field);
	return failed ? NULL : access;
}

/* Appends the name of the type. */
static const struct typed_access *read_access(const struct skid_key_input *input)
{
	const struct typed_access *access = &fixed_accesses[SKID_ACCESS_NONE];
	struct skid_frame frame = skid_resolve_ip(input->resolver, input->hit);
	if (frame.binary) {
		struct skid_map_entry *entry =
			skid_map_insert(&input->describer->caches[input->worker].types, frame.binary->id, frame.offset);
		if (entry && !entry->pointer)
			entry->pointer = (void *)look_up(input->describer, &frame);
		input->text->failed |= !entry || !entry->pointer;
		access = input->text->failed ? access : entry->pointer;
	}
	skid_buf_puts(input->text, access->name);
	return access;
}

static uint64_t read_type(const struct skid_key_input *input)
{
	read_access(input);
	return 0;
}

static uint64_t read_offset(const struct skid_key_input *input)
{
	const struct typed_access *access = read_access(input);
	skid_buf_puts(input->text, access->offset ? " +0x" : " +");
	skid_buf_hex(input->text, access->offset, 0, '0');
	skid_buf_puts(input->text, " (");
	skid_buf_puts(input->text, *access->field ? access->field : "no field");
	skid_buf_putc(input->text, ')');
	return 0;
}

static uint64_t read_line(const struct skid_key_input *input)
{
	return read_access(input)->offset / SKID_CACHE_LINE;
}

static void print_type(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_name(out, row->value.text);
}

static void print_line(struct skid_buf *out, const struct skid_key_output *row)
{
	print_type(out, row);
	skid_buf_printf(out, ": cache-line %" PRIu64, row->value.number);
}

#define TYPE_KEY(read, show) .of_sample = (read), .print = (show), .prepare = prepare, .scope = SKID_SCOPE_SAMPLE

const struct skid_key skid_type_keys[] = {
	{ "type", NULL, "Data Type", "type of the data that the instruction accesses",
	  TYPE_KEY(read_type, print_type) },
	{ "typeoff", NULL, "Data Type Offset", "the same, with the offset and field",
	  TYPE_KEY(read_offset, print_type) },
	{ "typecln", NULL, "Data Type Cacheline", "the same, by 64 bytes", TYPE_KEY(read_line, print_line) },
	{ 0 },
};
