#include "symbol/kcore.h"

#include <elf.h>

bool skid_kcore_is_readable(struct skid_host *host)
{
	SKID_AUTO(skid_fd) int fd = skid_host_open(host, SKID_PROCFS, "kcore");
	return fd >= 0;
}

static bool read_at(int fd, uint64_t offset, void *out, size_t size)
{
	return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

/* The file is as large as the address space, and cannot be mapped. */
bool skid_kcore_read(struct skid_host *host, uint64_t address, void *out, size_t size, uint16_t *elf_machine)
{
	SKID_AUTO(skid_fd) int fd = skid_host_open(host, SKID_PROCFS, "kcore");
	Elf64_Ehdr header;
	if (fd < 0 || !read_at(fd, 0, &header, sizeof(header)) || header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	*elf_machine = header.e_machine;
	Elf64_Phdr segment;
	for (size_t i = 0;
	     i < header.e_phnum && read_at(fd, header.e_phoff + i * sizeof(segment), &segment, sizeof(segment)); i++) {
		uint64_t inside = address - segment.p_vaddr;
		if (segment.p_type == PT_LOAD && inside < segment.p_filesz && size <= segment.p_filesz - inside)
			return read_at(fd, segment.p_offset + inside, out, size);
	}
	return false;
}
