/*
 * toy_jit map|dump|frames [TURNS]: runs "first" and then "second" at one address, and announces each in a perf map or a
 * jitdump. With "frames" they keep no frame pointer and have frames of different sizes, which the dump describes.
 * Each call loops TURNS times, so with few of them many samples fall where a frame is half made.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const char loop[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

/* sub $SIZE,%rsp; 1: dec %rdi; jnz 1b; add $SIZE,%rsp; ret */
static char bare_loop[] = "\x48\x83\xec?\x48\xff\xcf\x75\xfb\x48\x83\xc4?\xc3";

static void write_frames(FILE *file, char size)
{
	/* A CIE, an FDE for code that lies 16 bytes before them, and the end. */
	char frames[] = "\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
			"\x14\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x0e\0\0\0\0\x44\x0e?\x49\x0e\x08\0"
			"\0\0\0";
	bare_loop[3] = bare_loop[12] = size;
	frames[43] = (char)(size + 8);
	uint64_t words[] = { (40 + sizeof(frames)) << 32 | 4, 0, sizeof(frames), 0, 0 };
	fwrite(words, sizeof(words), 1, file);
	fwrite(frames, sizeof(frames), 1, file);
}

static void write_load(FILE *file, void *code, size_t code_size, const char *name)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t size = 56 + strlen(name) + 1 + code_size, time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	uint64_t words[] = { size << 32, time, getpid(), (uintptr_t)code, (uintptr_t)code, code_size, time };
	fwrite(words, sizeof(words), 1, file);
	fwrite(name, strlen(name) + 1, 1, file);
	fwrite(code, code_size, 1, file);
}

int main(int argc, char **argv)
{
	int dumps = argc > 1 && strcmp(argv[1], "map"), bare = dumps && !strcmp(argv[1], "frames");
	long turns = (long)number_argument(argc, argv, 2, 100000);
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
	for (int turn = 0; turn < 2; turn++) {
		if (bare)
			write_frames(file, turn ? 56 : 24);
		size_t size = bare ? sizeof(bare_loop) : sizeof(loop);
		memcpy(code, bare ? bare_loop : loop, size);
		if (dumps)
			write_load(file, code, size, turn ? "second" : "first");
		else
			fprintf(file, "%p %zx %s\n", code, sizeof(loop), turn ? "second" : "first");
		fflush(file);
		FOR_SECONDS(dumps ? 0.1 : 0.7)
		for (long call = 0; call < 100000 / turns; call++)
			((void (*)(long))code)(turns);
	}
	return 0;
}
