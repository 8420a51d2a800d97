/* memory.h: reads the memory of a process that is running on this machine. */
#pragma once

#include <sys/uio.h>

#include "base/base.h"

/** How many bytes could be read, from @address on. */
static inline size_t skid_process_read(pid_t tid, uint64_t address, void *out, size_t size)
{
	struct iovec local = { out, size }, remote = { (void *)address, size };
	ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
	return SKID_MAX(got, 0);
}
