#include "symbol/libdw.h"

#include <dlfcn.h>

#define LIBRARY "libdw.so.1"

enum {
	MAX_TYPE_DEPTH = 32 /* DWARF is untrusted, and may have cycles. */
};

struct skid_error *skid_libdw_load(struct skid_libdw *dw)
{
	bool loaded = (dw->library = dlopen(LIBRARY, RTLD_LAZY));
#define LOAD(name) loaded = loaded && (dw->name = (__typeof__(name) *)dlsym(dw->library, #name));
	SKID_LIBDW_FUNCTIONS(LOAD)
	return loaded ? NULL
		      : skid_error_hint(skid_error_new("cannot load " LIBRARY),
					"install elfutils, which reads data types");
}

void skid_libdw_cleanup(struct skid_libdw *dw)
{
	if (dw->library)
		dlclose(dw->library);
}

static bool declared_type(const struct skid_libdw *dw, Dwarf_Die *die, Dwarf_Die *out)
{
	Dwarf_Attribute attribute;
	return dw->dwarf_formref_die(dw->dwarf_attr_integrate(die, DW_AT_type, &attribute), out);
}

static uint64_t size_of(const struct skid_libdw *dw, Dwarf_Die *type)
{
	Dwarf_Word size;
	return dw->dwarf_aggregate_size(type, &size) || size > INT64_MAX ? 0 : size;
}

uint64_t skid_type_size_of(const struct skid_libdw *dw, Dwarf_Die *die)
{
	Dwarf_Die type;
	return declared_type(dw, die, &type) ? size_of(dw, &type) : 0;
}

static bool is_wrapper(int tag)
{
	return tag == DW_TAG_typedef || tag == DW_TAG_array_type || tag == DW_TAG_const_type ||
	       tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

static bool is_pointer(int tag)
{
	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

static const char *keyword_of(int tag)
{
	return tag == DW_TAG_structure_type ? "struct "
	       : tag == DW_TAG_class_type   ? "class "
	       : tag == DW_TAG_union_type   ? "union "
					    : NULL;
}

static bool unwrap(const struct skid_libdw *dw, Dwarf_Die *die, struct skid_typed_byte *out)
{
	*out = (struct skid_typed_byte){ .type = *die };
	for (size_t depth = 0; depth < MAX_TYPE_DEPTH && declared_type(dw, &out->type, &out->type); depth++) {
		int tag = dw->dwarf_tag(&out->type);
		if (!is_wrapper(tag))
			return true;
		out->alias = tag == DW_TAG_typedef ? dw->dwarf_diename(&out->type) : out->alias;
	}
	return false;
}

bool skid_type_of(const struct skid_libdw *dw, Dwarf_Die *die, struct skid_typed_byte *out)
{
	struct skid_typed_byte byte;
	bool found = unwrap(dw, die, &byte) && size_of(dw, &byte.type);
	*out = byte;
	return found;
}

bool skid_type_advance(const struct skid_libdw *dw, struct skid_typed_byte *byte, int64_t amount, bool is_element)
{
	int64_t size = (int64_t)size_of(dw, &byte->type);
	if (!size || __builtin_add_overflow(byte->offset, amount, &byte->offset))
		return false;
	if (is_element || !keyword_of(dw->dwarf_tag(&byte->type))) {
		byte->offset %= size;
		byte->offset += byte->offset < 0 ? size : 0;
	}
	return byte->offset >= 0 && byte->offset < size;
}

static bool member_offset(const struct skid_libdw *dw, Dwarf_Die *member, Dwarf_Word *offset)
{
	Dwarf_Attribute attribute;
	*offset = 0;
	if (dw->dwarf_attr(member, DW_AT_data_member_location, &attribute))
		return !dw->dwarf_formudata(&attribute, offset);
	if (!dw->dwarf_formudata(dw->dwarf_attr(member, DW_AT_data_bit_offset, &attribute), offset))
		*offset /= 8;
	return !dw->dwarf_attr(member, DW_AT_declaration, &attribute);
}

/* Goes into the member that holds @byte, and gives its name, or "" if it has none. NULL if there is no such one. */
static const char *enter_member(const struct skid_libdw *dw, struct skid_typed_byte *byte)
{
	int tag = dw->dwarf_tag(&byte->type);
	if (!keyword_of(tag) || tag == DW_TAG_union_type) /* Nothing says which of a union's is meant. */
		return NULL;
	Dwarf_Die member, best;
	Dwarf_Word start, best_start = 0;
	bool found = false;
	SKID_DIE_EACH_CHILD(dw, member, &byte->type)
	{
		tag = dw->dwarf_tag(&member);
		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || !member_offset(dw, &member, &start))
			continue;
		bool holds = (uint64_t)byte->offset - start < skid_type_size_of(dw, &member);
		/* Bit fields overlap, and an empty base shares its byte with what follows. */
		if (holds && (!found || start > best_start || dw->dwarf_tag(&best) == DW_TAG_inheritance)) {
			best = member;
			best_start = start;
			found = true;
		}
	}
	int64_t inside = byte->offset - (int64_t)best_start;
	if (!found || !skid_type_of(dw, &best, byte) || !skid_type_advance(dw, byte, inside, true))
		return NULL;
	return dw->dwarf_diename(&best) ?: "";
}

bool skid_type_follow(const struct skid_libdw *dw, struct skid_typed_byte *byte)
{
	size_t depth = 0;
	while (depth < MAX_TYPE_DEPTH && enter_member(dw, byte))
		depth++;
	return !byte->offset && is_pointer(dw->dwarf_tag(&byte->type)) && skid_type_of(dw, &byte->type, byte);
}

static void print_name(const struct skid_libdw *dw, struct skid_typed_byte byte, struct skid_buf *out)
{
	size_t stars = 0;
	bool is_void = false;
	for (; !is_void && stars < MAX_TYPE_DEPTH && is_pointer(dw->dwarf_tag(&byte.type)); stars++) {
		Dwarf_Die pointer = byte.type;
		is_void = !unwrap(dw, &pointer, &byte);
	}
	int tag = dw->dwarf_tag(&byte.type);
	const char *name = is_void ? "void" : dw->dwarf_diename(&byte.type);
	if (!is_void && (name || !byte.alias))
		skid_buf_puts(out, keyword_of(tag) ?: tag == DW_TAG_enumeration_type ? "enum " : "");
	skid_buf_puts(out, name ?: byte.alias ?: tag == DW_TAG_subroutine_type ? "(function_type)" : "(anonymous)");
	skid_buf_fill(out, '*', stars);
}

void skid_type_describe(const struct skid_libdw *dw, struct skid_typed_byte byte, struct skid_data_type *out)
{
	print_name(dw, byte, &out->name);
	out->offset = (uint64_t)byte.offset;
	const char *name;
	for (size_t depth = 0; depth < MAX_TYPE_DEPTH && (name = enter_member(dw, &byte)); depth++)
		skid_buf_printf(&out->field, "%s%s", out->field.size && *name ? "." : "", name);
}
