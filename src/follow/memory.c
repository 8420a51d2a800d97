#include "follow/memory.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/hash.h"
#include "process/memory.h"

void skid_view_reset(struct skid_memory_view *view, pid_t tid)
{
	view->tid = tid;
	view->count = 0;
	view->has_failed = false;
}

bool skid_view_peek(const struct skid_memory_view *view, uint64_t address, void *out, size_t size)
{
	return skid_process_read(view->tid, address, out, size) == size;
}

/* The index of the block that holds @address, or the count. */
SKID_INLINE size_t find(struct skid_memory_view *view, uint64_t address)
{
	uint64_t start = address - address % SKID_VIEW_BLOCK;
	uint8_t *hint = &view->hints[address / SKID_VIEW_BLOCK % SKID_VIEW_HINTS];
	if (SKID_LIKELY(*hint < view->count && view->starts[*hint] == start))
		return *hint;
	size_t index = 0;
	while (index < view->count && view->starts[index] != start)
		index++;
	*hint = (uint8_t)index;
	return index;
}

void skid_view_want(struct skid_memory_view *view, uint64_t address)
{
	if (view->count < SKID_VIEW_BLOCKS && find(view, address) == view->count)
		view->starts[view->count++] = address - address % SKID_VIEW_BLOCK;
}

void skid_view_load_wanted(struct skid_memory_view *view, size_t loaded)
{
	struct iovec local[SKID_VIEW_BLOCKS], remote[SKID_VIEW_BLOCKS];
	size_t count = view->count - loaded;
	for (size_t i = 0; i < count; i++) {
		view->blocks[loaded + i].has_unknown = false;
		local[i] = (struct iovec){ view->blocks[loaded + i].bytes, SKID_VIEW_BLOCK };
		remote[i] = (struct iovec){ (void *)view->starts[loaded + i], SKID_VIEW_BLOCK };
	}
	ssize_t got = count ? process_vm_readv(view->tid, local, count, remote, count, 0) : 0;
	view->count = loaded + SKID_MAX(got, 0) / SKID_VIEW_BLOCK;

	for (size_t i = loaded; i < view->count; i++) {
		struct skid_view_block *block = &view->blocks[i];
		block->likeness = skid_hash_bytes(block->bytes, SKID_VIEW_BLOCK) + view->starts[i] % 4096;
		block->is_written = block->may_be_stale = false;
		for (const struct skid_view_block *other = view->blocks; other < view->blocks + loaded; other++)
			block->may_be_stale |= other->is_written && other->likeness == block->likeness;
	}
}

static void mark_written(struct skid_memory_view *view, struct skid_view_block *block)
{
	block->is_written = true;
	for (struct skid_view_block *other = view->blocks; other < view->blocks + view->count; other++)
		other->may_be_stale |= other != block && other->likeness == block->likeness;
}

SKID_INLINE struct skid_view_block *block_of(struct skid_memory_view *view, uint64_t address)
{
	size_t index = find(view, address);
	if (SKID_UNLIKELY(index == view->count)) {
		skid_view_want(view, address);
		skid_view_load_wanted(view, index);
	}
	return index < view->count ? &view->blocks[index] : NULL;
}

/* The C library's masked moves are slow to read back, and most sizes here are those of a register. */
SKID_INLINE void copy(uint8_t *to, const uint8_t *from, size_t size)
{
	if (size == 8) {
		*(skid_u64 *)to = *(const skid_u64 *)from;
	} else if (size == 4) {
		*(skid_u32 *)to = *(const skid_u32 *)from;
	} else if (size < 16) {
		for (volatile uint8_t *byte = to; size--;)
			*byte++ = *from++;
	} else {
		memcpy(to, from, size);
	}
}

enum skid_view_result skid_view_read(struct skid_memory_view *view, uint64_t address, void *out, size_t size)
{
	enum skid_view_result result = SKID_VIEW_KNOWN;
	for (size_t done = 0, part; done < size; done += part) {
		const struct skid_view_block *block = block_of(view, address + done);
		if (!block || block->may_be_stale) {
			view->has_failed = true;
			return SKID_VIEW_FAILED;
		}
		size_t offset = (address + done) % SKID_VIEW_BLOCK;
		part = SKID_MIN(size - done, SKID_VIEW_BLOCK - offset);
		copy((uint8_t *)out + done, block->bytes + offset, part);
		if (block->has_unknown && memchr(block->unknown + offset, true, part))
			result = SKID_VIEW_UNKNOWN;
	}
	return result;
}

bool skid_view_write(struct skid_memory_view *view, uint64_t address, const void *bytes, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		struct skid_view_block *block = block_of(view, address + done);
		view->has_failed |= !block;
		if (!block)
			return false;
		if (!block->is_written)
			mark_written(view, block);
		size_t offset = (address + done) % SKID_VIEW_BLOCK;
		part = SKID_MIN(size - done, SKID_VIEW_BLOCK - offset);
		if (bytes)
			copy(block->bytes + offset, (const uint8_t *)bytes + done, part);
		if (!bytes && !block->has_unknown)
			memset(block->unknown, false, sizeof(block->unknown));
		block->has_unknown |= !bytes;
		for (size_t i = 0; block->has_unknown && i < part; i++)
			block->unknown[offset + i] = !bytes;
	}
	return true;
}

/*
 * Only a tracer may ask for the register. But the C library keeps a thread's list of robust mutexes in the block that
 * it points to, the kernel tells where that list is, and the ABI makes the block start with its own address.
 */
uint64_t skid_view_thread_pointer(struct skid_memory_view *view)
{
	uint64_t list = 0, words[128];
	size_t size;
	if (syscall(SYS_get_robust_list, view->tid, &list, &size) || !list ||
	    skid_view_read(view, list - sizeof(words), words, sizeof(words)) == SKID_VIEW_FAILED)
		return 0;
	for (size_t i = SKID_COUNT(words) - 2; i--;) {
		uint64_t address = list - sizeof(words) + i * sizeof(*words);
		if (words[i] == address && words[i + 2] == address) /* glibc repeats it, and an empty list does not. */
			return address;
	}
	return 0;
}
