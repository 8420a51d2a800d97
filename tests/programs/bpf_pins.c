/*
 * usage: bpf_pins name PIN               prints the pinned object's kind and id
 *        bpf_pins exists KIND ID         exits with 0 if the kernel has that object, and with 1 if not
 *        bpf_pins poke PIN OFFSET VALUE  writes 32 bits into a map
 */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int bpf(int command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int print_name(int fd)
{
	char line[256], kind[8];
	snprintf(line, sizeof(line), "/proc/self/fdinfo/%d", fd);
	FILE *info = fopen(line, "r");
	for (unsigned id; fgets(line, sizeof(line), info);) {
		if (sscanf(line, "%4[a-z]_id: %u", kind, &id) == 2 && strcmp(kind, "mnt") != 0)
			return printf("%s %u\n", kind, id) < 0;
	}
	return 2;
}

int main(int argc, char **argv)
{
	static union bpf_attr attr;
	if (argc == 4) {
		attr.start_id = (uint32_t)atol(argv[3]);
		return bpf(*argv[2] == 'm'   ? BPF_MAP_GET_FD_BY_ID
			   : *argv[2] == 'p' ? BPF_PROG_GET_FD_BY_ID
					     : BPF_LINK_GET_FD_BY_ID,
			   &attr) < 0;
	}
	attr.pathname = (uintptr_t)argv[2];
	int fd = bpf(BPF_OBJ_GET, &attr);
	if (fd < 0 || argc == 3)
		return fd < 0 ? 2 : print_name(fd);
	size_t offset = strtoul(argv[3], NULL, 0);
	uint32_t *words = mmap(NULL, offset + 4, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	words[offset / 4] = (uint32_t)strtoul(argv[4], NULL, 0);
	return 0;
}
