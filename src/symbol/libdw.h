/* libdw.h: the functions of libdw, which few commands need, and what they say of C's types. Private to this module. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "symbol/data_types.h"

/* clang-format off */
#define SKID_LIBDW_FUNCTIONS(X) \
	X(dwarf_begin) X(dwarf_end) X(dwarf_getelf) X(dwelf_elf_gnu_build_id) X(dwarf_get_units) X(dwarf_ranges) \
	X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) X(dwarf_diename) X(dwarf_haspc) X(dwarf_attr) \
	X(dwarf_attr_integrate) X(dwarf_formref_die) X(dwarf_formudata) X(dwarf_formaddr) X(dwarf_aggregate_size) \
	X(dwarf_getlocation) X(dwarf_getlocation_addr) X(dwarf_getlocation_attr)
/* clang-format on */

struct skid_libdw {
	void *library;
#define SKID_MEMBER(name) __typeof__(name) *(name);
	SKID_LIBDW_FUNCTIONS(SKID_MEMBER)
#undef SKID_MEMBER
};

SKID_MUST_USE struct skid_error *skid_libdw_load(struct skid_libdw *dw);
void skid_libdw_cleanup(struct skid_libdw *dw);

#define SKID_DIE_EACH_CHILD(dw, child, parent) \
	for (int end_ = (dw)->dwarf_child(parent, &(child)); !end_; end_ = (dw)->dwarf_siblingof(&(child), &(child)))

/** A byte of an object. The type is never an array or a qualifier. */
struct skid_typed_byte {
	Dwarf_Die type;
	const char *alias; /* The last typedef on the way to it, or NULL. */
	int64_t offset;
};

/** The first byte of the type that @die has, or of its element. False for void, and for what has no size. */
bool skid_type_of(const struct skid_libdw *dw, Dwarf_Die *die, struct skid_typed_byte *out);

/** 0 if it is not known. */
uint64_t skid_type_size_of(const struct skid_libdw *dw, Dwarf_Die *die);

/** Moves @byte by @amount. False if that leaves the object, unless it @is_element of an array or is a scalar. */
bool skid_type_advance(const struct skid_libdw *dw, struct skid_typed_byte *byte, int64_t amount, bool is_element);

/** Goes to what the pointer that starts at @byte points to. False if none does. */
bool skid_type_follow(const struct skid_libdw *dw, struct skid_typed_byte *byte);

void skid_type_describe(const struct skid_libdw *dw, struct skid_typed_byte byte, struct skid_data_type *out);
