/* An address has a type if a variable lies there, or if its base is a variable that points to one. */
#include "symbol/data_types.h"

#include "base/map.h"
#include "base/vec.h"
#include "cfi/cfi.h"
#include "symbol/libdw.h"

enum {
	MAX_SCOPES = 64
};

/* A function, or a variable with a fixed address. */
struct entity {
	uint64_t start;
	Dwarf_Die die;
};

typedef SKID_VEC(struct entity) entity_list;

struct program {
	int fd;
	Dwarf *dwarf; /* NULL if there is none. */
	entity_list functions, variables; /* By address. A function is there once for each of its ranges. */
};

struct skid_data_types {
	struct skid_libdw dw;
	struct skid_map programs; /* By binary id. */
};

struct query {
	const struct skid_libdw *dw;
	struct skid_binary *binary;
	const struct program *program;
};

struct skid_error *skid_data_types_new(struct skid_data_types **out)
{
	struct skid_data_types *types = calloc(1, sizeof(*types));
	struct skid_error *err = types ? skid_libdw_load(&types->dw) : skid_error_nomem();
	if (err)
		skid_data_types_free(types);
	else
		*out = types;
	return err;
}

void skid_data_types_free(struct skid_data_types *types)
{
	if (!types)
		return;
	SKID_MAP_EACH(entry, &types->programs) {
		struct program *program = entry->pointer;
		if (!program)
			continue;
		types->dw.dwarf_end(program->dwarf);
		skid_fd_cleanup(&program->fd);
		SKID_VEC_FREE(&program->functions);
		SKID_VEC_FREE(&program->variables);
		free(program);
	}
	skid_map_cleanup(&types->programs);
	skid_libdw_cleanup(&types->dw);
	free(types);
}

static bool fixed_address_of(const struct skid_libdw *dw, Dwarf_Die *variable, Dwarf_Addr *address)
{
	Dwarf_Attribute location, indexed;
	Dwarf_Op *ops;
	size_t count;
	if (!dw->dwarf_attr(variable, DW_AT_location, &location) || dw->dwarf_getlocation(&location, &ops, &count) ||
	    count != 1)
		return false;
	*address = ops->number;
	return ops->atom == DW_OP_addr ||
	       (ops->atom == DW_OP_addrx && !dw->dwarf_getlocation_attr(&location, ops, &indexed) &&
		!dw->dwarf_formaddr(&indexed, address));
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool list_entities(const struct skid_libdw *dw, struct program *program, Dwarf_Die *parent, size_t depth)
{
	Dwarf_Die die;
	bool listed = true;
	SKID_DIE_EACH_CHILD(dw, die, parent)
	{
		int tag = dw->dwarf_tag(&die);
		Dwarf_Addr base, start, end;
		if (tag == DW_TAG_variable && fixed_address_of(dw, &die, &start) && start)
			listed &= SKID_VEC_PUSH(&program->variables, (struct entity){ start, die });
		for (ptrdiff_t at = 0;
		     tag == DW_TAG_subprogram && (at = dw->dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
			listed &= SKID_VEC_PUSH(&program->functions, (struct entity){ start, die });
		if (depth < MAX_SCOPES && (tag == DW_TAG_namespace || tag == DW_TAG_subprogram))
			listed &= list_entities(dw, program, &die, depth + 1);
	}
	return listed;
}

static int compare_entities(const void *left, const void *right)
{
	const struct entity *a = left, *b = right;
	return SKID_COMPARE(a->start, b->start) ?: SKID_COMPARE((uintptr_t)a->die.addr, (uintptr_t)b->die.addr);
}

/* The file is opened anew, so it may have changed. A module's DWARF would need relocating. */
static void load_program(const struct skid_libdw *dw, struct program *program, const struct skid_elf *elf)
{
	program->fd = elf && skid_elf_type(elf) != ET_REL ? skid_open_regular(skid_elf_path(elf)) : -1;
	if (program->fd < 0 || !(program->dwarf = dw->dwarf_begin(program->fd, DWARF_C_READ)))
		return;
	struct skid_build_id wanted = skid_elf_build_id(elf);
	const void *id;
	if (wanted.size && (dw->dwelf_elf_gnu_build_id(dw->dwarf_getelf(program->dwarf), &id) < wanted.size ||
			    memcmp(id, wanted.bytes, wanted.size) != 0))
		return;
	Dwarf_Die unit, split;
	bool listed = true;
	for (Dwarf_CU *at = NULL; listed && !dw->dwarf_get_units(program->dwarf, at, &at, NULL, NULL, &unit, &split);)
		listed = !unit.addr || list_entities(dw, program, split.addr ? &split : &unit, 0);
	SKID_VEC_SORT(&program->functions, compare_entities);
	SKID_VEC_SORT(&program->variables, compare_entities);
}

static const struct program *program_of(struct skid_data_types *types, struct skid_binary *binary,
					const struct skid_elf *image)
{
	struct skid_map_entry *entry = skid_map_insert(&types->programs, binary->id, 0);
	if (entry && !entry->pointer && (entry->pointer = calloc(1, sizeof(struct program))))
		load_program(&types->dw, entry->pointer,
			     skid_elf_find_section(image, ".debug_info") ? image : skid_binary_debug_elf(binary));
	return entry ? entry->pointer : NULL;
}

static const struct entity *entity_before(const entity_list *list, uint64_t address)
{
	size_t after = SKID_PARTITION_POINT(i, 0, list->count, list->items[i].start <= address);
	return after ? &list->items[after - 1] : NULL;
}

static bool byte_of_variable(const struct skid_libdw *dw, Dwarf_Die variable, uint64_t offset,
			     struct skid_typed_byte *out)
{
	return offset < skid_type_size_of(dw, &variable) && skid_type_of(dw, &variable, out) &&
	       skid_type_advance(dw, out, (int64_t)offset, true);
}

/* NULL unless the location at @vaddr is a single operation. */
static const Dwarf_Op *location_at(const struct skid_libdw *dw, Dwarf_Die *die, unsigned name, uint64_t vaddr)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;
	bool found = dw->dwarf_attr(die, name, &attribute) &&
		     dw->dwarf_getlocation_addr(&attribute, vaddr, &ops, &count, 1) == 1;
	return found && count == 1 ? ops : NULL;
}

/* Whether the step's base is what the function's frame is measured from, and how far from that the frame's base is. */
static bool frame_offset(const struct query *query, Dwarf_Die *function, const struct skid_trail_step *step,
			 uint64_t *out)
{
	const Dwarf_Op *base = location_at(query->dw, function, DW_AT_frame_base, step->vaddr);
	*out = 0;
	if (!base || base->atom != DW_OP_call_frame_cfa)
		return base && base->atom == DW_OP_reg0 + step->base;
	const struct skid_cfi *cfi = skid_cfi_of(query->binary);
	struct skid_cfi_row row;
	if (!cfi || !skid_cfi_row(cfi, step->vaddr, &row) || row.cfa.how != SKID_CFI_IS_REGISTER)
		return false;
	*out = (uint64_t)row.cfa.offset;
	return row.cfa.base == step->base;
}

static bool find_in_scope(const struct query *query, Dwarf_Die *scope, const struct skid_trail_step *step,
			  const uint64_t *frame, struct skid_typed_byte *out)
{
	const struct skid_libdw *dw = query->dw;
	Dwarf_Die die;
	SKID_DIE_EACH_CHILD(dw, die, scope)
	{
		int tag = dw->dwarf_tag(&die);
		bool is_variable = tag == DW_TAG_variable || tag == DW_TAG_formal_parameter;
		const Dwarf_Op *place = is_variable ? location_at(dw, &die, DW_AT_location, step->vaddr) : NULL;
		if (!place)
			continue;
		uint64_t offset = (uint64_t)step->displacement - place->number;
		if (place->atom == DW_OP_reg0 + step->base && skid_type_of(dw, &die, out) &&
		    skid_type_follow(dw, out) && skid_type_advance(dw, out, step->displacement, step->is_indexed))
			return true;
		if (place->atom == DW_OP_breg0 + step->base && byte_of_variable(dw, die, offset, out))
			return true;
		if (place->atom == DW_OP_fbreg && frame && byte_of_variable(dw, die, offset - *frame, out))
			return true;
	}
	return false;
}

static bool enter_scope(const struct skid_libdw *dw, Dwarf_Die *outer, uint64_t vaddr, Dwarf_Die *inner)
{
	SKID_DIE_EACH_CHILD(dw, *inner, outer)
	{
		int tag = dw->dwarf_tag(inner);
		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
		    dw->dwarf_haspc(inner, vaddr) > 0)
			return true;
	}
	return false;
}

static bool find_by_variable(const struct query *query, const struct skid_trail_step *step, struct skid_typed_byte *out)
{
	if (step->base == SKID_NO_REGISTER) {
		uint64_t address = (uint64_t)step->displacement;
		const struct entity *variable = entity_before(&query->program->variables, address);
		return variable && byte_of_variable(query->dw, variable->die, address - variable->start, out);
	}
	const struct entity *function = entity_before(&query->program->functions, step->vaddr);
	Dwarf_Die scopes[MAX_SCOPES];
	if (!function || (scopes[0] = function->die, query->dw->dwarf_haspc(scopes, step->vaddr) <= 0))
		return false;
	size_t count = 1;
	while (count < MAX_SCOPES && enter_scope(query->dw, &scopes[count - 1], step->vaddr, &scopes[count]))
		count++;
	uint64_t frame;
	bool in_frame = frame_offset(query, scopes, step, &frame);
	while (count--) {
		if (find_in_scope(query, &scopes[count], step, in_frame ? &frame : NULL, out))
			return true;
	}
	return false;
}

bool skid_data_types_find(struct skid_data_types *types, struct skid_binary *binary, const struct skid_elf *image,
			  const struct skid_trail *trail, struct skid_data_type *out)
{
	struct query query = { &types->dw, binary, program_of(types, binary, image) };
	out->name.failed |= !query.program;
	struct skid_typed_byte byte;
	size_t known = 0;
	while (query.program && known < trail->count && !find_by_variable(&query, &trail->steps[known], &byte))
		known++;
	if (!query.program || known == trail->count)
		return false;
	for (const struct skid_trail_step *step = &trail->steps[known]; step > trail->steps; step--) {
		if ((step->loads && !skid_type_follow(query.dw, &byte)) ||
		    !skid_type_advance(query.dw, &byte, step[-1].displacement, step[-1].is_indexed))
			return false;
	}
	skid_type_describe(query.dw, byte, out);
	return true;
}
