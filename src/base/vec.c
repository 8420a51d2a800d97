#include "base/vec.h"

#include "base/pages.h"

bool skid_vec_grow(void *items_address, size_t *capacity, size_t count, size_t extra, size_t item_size)
{
	size_t needed;
	if (__builtin_add_overflow(count, extra, &needed))
		return false;
	size_t wanted = SKID_MAX(needed, *capacity * 2 + 8);

	void *items;
	memcpy(&items, items_address, sizeof(items));
	items = skid_big_realloc(items, wanted, item_size);
	if (!items)
		return false;
	memcpy(items_address, &items, sizeof(items));
	*capacity = wanted;
	return true;
}

int skid_compare_leading_u64(const void *a, const void *b)
{
	return SKID_COMPARE(*(const skid_u64 *)a, *(const skid_u64 *)b);
}
