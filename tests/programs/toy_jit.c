/* toy_jit map|dump: runs "first" and then "second" at one address, and announces each in a perf map or a jitdump. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const char loop[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

static void write_load(FILE *file, void *code, const char *name)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t size = 56 + strlen(name) + 1 + sizeof(loop), time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	uint64_t words[] = { size << 32, time, getpid(), (uintptr_t)code, (uintptr_t)code, sizeof(loop), time };
	fwrite(words, sizeof(words), 1, file);
	fwrite(name, strlen(name) + 1, 1, file);
	fwrite(loop, sizeof(loop), 1, file);
}

int main(int argc, char **argv)
{
	int dumps = argc > 1 && !strcmp(argv[1], "dump");
	char path[64];
	snprintf(path, sizeof(path), dumps ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	puts(path);
	FILE *file = fopen(path, "w+");
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!file || code == MAP_FAILED)
		return 1;
	if (dumps) {
		uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 62, 0, (uint32_t)getpid() };
		fwrite(header, sizeof(header), 1, file);
		(void)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
	}
	memcpy(code, loop, sizeof(loop));
	for (int turn = 0; turn < 2; turn++) {
		if (dumps)
			write_load(file, code, turn ? "second" : "first");
		else
			fprintf(file, "%p %zx %s\n", code, sizeof(loop), turn ? "second" : "first");
		fflush(file);
		FOR_SECONDS(dumps ? 0.1 : 0.7)
		((void (*)(long))code)(100000);
	}
	return 0;
}
