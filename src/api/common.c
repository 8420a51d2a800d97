#include "api/common.h"

#include "elf/elf.h"

enum {
	LARGEST_STRUCT = 4096,
	HIGHEST_ZSTD_LEVEL = 22
};

struct skid_error *skid_sized_copy(void *copy, size_t size, const void *given)
{
	memset(copy, 0, size);
	if (!given)
		return NULL;
	size_t given_size = *(const size_t *)given;
	if (given_size < sizeof(size_t) || given_size > LARGEST_STRUCT)
		return skid_error_hint(skid_error_new("a struct gives its size as %zu", given_size),
				       "set its first field to its sizeof");
	for (size_t i = size; i < given_size; i++) {
		if (((const char *)given)[i])
			return skid_error_hint(
				skid_error_new("a struct sets a field that libskid " SKID_VERSION " lacks"),
				"use a newer libskid, or leave the field zero");
	}
	memcpy(copy, given, SKID_MIN(size, given_size));
	return NULL;
}

struct skid_error *skid_check_compression(int level)
{
	if (level < 0 || level > HIGHEST_ZSTD_LEVEL)
		return skid_error_new("compression %d is not a level from 1 to %d", level, HIGHEST_ZSTD_LEVEL);
	return NULL;
}

struct skid_error *skid_check_given(const void *pointer, const char *what)
{
	return pointer ? NULL : skid_error_new("NULL was given in place of %s", what);
}

locale_t skid_enter_c_locale(void)
{
	locale_t c = newlocale(LC_ALL_MASK, "C", NULL);
	return c ? uselocale(c) : NULL;
}

void skid_locale_cleanup(const locale_t *previous)
{
	if (*previous)
		freelocale(uselocale(*previous));
}

const char *skid_version(void)
{
	return SKID_VERSION;
}

const char *skid_error_get_message(const struct skid_error *err)
{
	return err->message;
}

const char *skid_error_get_cause(const struct skid_error *err)
{
	return err->cause;
}

const char *skid_error_get_hint(const struct skid_error *err)
{
	return err->hint;
}

int skid_error_get_errno(const struct skid_error *err)
{
	return err->errnum;
}

const struct skid_error *skid_error_get_next(const struct skid_error *note)
{
	return note->next;
}

void skid_catch_sigbus(void)
{
	skid_elf_survive_truncation();
}
