/* objdump.h: runs GNU objdump over some bytes. It gets no shell, and no name or path from the recording. */
#pragma once

#include "elf/elf.h"

struct skid_objdump_target {
	const char *triplet; /* Starts the name of the cross tool. */
	const char *machine; /* For -m. */
};

struct skid_objdump_job {
	const char *program; /* NULL tries TRIPLET-objdump, then objdump. */
	const struct skid_objdump_target *target;
	bool intel_syntax;
	struct skid_elf_region region;

	void *context;
	/* Gets each instruction, with single spaces and no comment. False when out of memory. */
	bool (*add)(void *context, uint64_t address, char *text);
};

SKID_MUST_USE struct skid_error *skid_objdump_run(const struct skid_objdump_job *job);

/** The last step of that: gives each instruction of @output, which it changes, to the job. */
SKID_MUST_USE struct skid_error *skid_objdump_parse(const struct skid_objdump_job *job, char *output);
