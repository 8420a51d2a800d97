/* vec.h: growable arrays. Zero-initialise. Macros evaluate @vec more than once. */
#pragma once

#include "base/base.h"

#define SKID_VEC(type) \
	struct { \
		__typeof__(type) *items; \
		size_t count, capacity; \
	}

/** Makes room for @extra more items. False when out of memory, as for SKID_VEC_PUSH. */
#define SKID_VEC_RESERVE(vec, extra) \
	(SKID_LIKELY((vec)->capacity - (vec)->count >= (size_t)(extra)) || \
	 skid_vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count, (extra), sizeof(*(vec)->items)))

#define SKID_VEC_PUSH(vec, ...) \
	(SKID_VEC_RESERVE(vec, 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))

/** Declares @item as a pointer to each item in turn. */
#define SKID_VEC_EACH(item, vec) \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items; (vec)->count && (item) < (vec)->items + (vec)->count; \
	     (item)++)

#define SKID_VEC_SORT(vec, compare) \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

/** The first @index from @first up to @end at which @is_before is false, or @end. It must be false from there on. */
#define SKID_PARTITION_POINT(index, first, end, is_before) \
	({ \
		size_t low_ = (first), high_ = (end); \
		while (low_ < high_) { \
			const size_t index = low_ + (high_ - low_) / 2; \
			if (is_before) \
				low_ = (index) + 1; \
			else \
				high_ = (index); \
		} \
		low_; \
	})

#define SKID_VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/** For `SKID_AUTO(skid_vec) SKID_VEC(T) v = { 0 }`: the items pointer comes first. */
#define skid_vec_cleanup skid_heap_cleanup

bool skid_vec_grow(void *items_address, size_t *capacity, size_t count, size_t extra, size_t item_size);

/** For qsort() of items that begin with a uint64_t. */
int skid_compare_leading_u64(const void *a, const void *b);
