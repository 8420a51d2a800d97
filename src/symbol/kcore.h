/* kcore.h: the running kernel's memory, which root can read through /proc/kcore. */
#pragma once

#include "host/host.h"

bool skid_kcore_is_readable(struct skid_host *host);

/** False unless all @size bytes at @address were read. Gives the file's machine too. */
bool skid_kcore_read(struct skid_host *host, uint64_t address, void *out, size_t size, uint16_t *elf_machine);
