#include "unwind/code_copies.h"

#include "base/clock.h"
#include "base/hash.h"
#include "process/memory.h"

struct skid_bytes skid_code_copy(struct skid_code_copies *copies, const struct skid_task *task, uint64_t address,
				 uint64_t time)
{
	if (!(copies->pages = copies->pages ?: calloc(SKID_CODE_PAGES, sizeof(*copies->pages))))
		return (struct skid_bytes){ 0 };
	uint64_t offset = address % SKID_CODE_PAGE, start = address - offset;
	struct skid_copied_page *page = &copies->pages[skid_hash_pair(start, task->pid) % SKID_CODE_PAGES];
	if (page->start != start || page->pid != task->pid || page->read_at < time) {
		uint64_t now = skid_clock_ns(CLOCK_MONOTONIC);
		size_t size = skid_process_read((pid_t)task->tid, start, page->bytes, sizeof(page->bytes));
		if (size) {
			page->start = start;
			page->read_at = now;
			page->pid = task->pid;
			page->size = (uint32_t)size;
		}
	}
	bool is_held = page->start == start && page->pid == task->pid && offset < page->size;
	return is_held ? (struct skid_bytes){ page->bytes + offset, page->size - offset } : (struct skid_bytes){ 0 };
}
