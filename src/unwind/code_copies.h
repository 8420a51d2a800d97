/* code_copies.h: one thread's copies of running JIT code. They serve the last samples too, whose process is gone. */
#pragma once

#include "process/task.h"

enum {
	SKID_CODE_PAGE = 4096,
	SKID_CODE_PAGES = 256,
};

struct skid_copied_page {
	uint64_t start, read_at;
	uint32_t pid, size;
	uint8_t bytes[SKID_CODE_PAGE + 8]; /* With the start of the next, for an instruction that spans both. */
};

/** Zero-initialise; free `pages` afterwards. */
struct skid_code_copies {
	struct skid_copied_page *pages;
};

/** The code from @address on, as it was after @time or else when it was last seen. Valid until the next call. */
struct skid_bytes skid_code_copy(struct skid_code_copies *copies, const struct skid_task *task, uint64_t address,
				 uint64_t time);
