/* kernel.h: names in the kernel and its modules, taken only from the build that was recorded. */
#pragma once

#include "elf/once.h"
#include "host/host.h"
#include "symbol/symbolizer.h"
#include "symbol/table.h"

/** What all parts of one kernel share. */
struct skid_kernel_source {
	const struct skid_header *header;
	const struct skid_symbolizer_options *options;
	struct skid_host host;
	struct skid_once reading;
	struct skid_buf kallsyms; /* The file that the user named, or else the running modules' lines. */
	struct skid_buf running_index; /* Of the running kernel proper. */
	pthread_t reader;
	bool is_reading_ahead;
	atomic_bool has_read_ahead, is_closing;
};

void skid_kernel_source_prefetch(struct skid_kernel_source *source);
bool skid_kernel_source_is_busy(struct skid_kernel_source *source);
void skid_kernel_source_cleanup(struct skid_kernel_source *source);

enum skid_kernel_fault {
	SKID_KERNEL_SOUND,
	SKID_KERNEL_OTHER_BUILD,
	SKID_KERNEL_HIDDEN,
	SKID_KERNEL_BAD_FILE,
};

/** The symbols of the kernel proper or of one module: an index of kallsyms, or failing that an ELF file's table. */
struct skid_kernel_part {
	enum skid_kernel_fault fault;
	struct skid_bytes index, cached;
	struct skid_buf built;
	uint64_t base; /* The runtime address that the index counts from. */

	struct skid_once opening;
	const struct skid_elf *elf;
	struct skid_table table;
	uint64_t bias; /* A runtime address less this is one in the ELF file. */
};

void skid_kernel_part_load(struct skid_kernel_source *source, struct skid_binary *binary, struct skid_kernel_part *out);
void skid_kernel_part_cleanup(struct skid_kernel_part *part);
bool skid_kernel_part_find(const struct skid_kernel_part *part, uint64_t address, struct skid_table_match *out);

/** The vmlinux or module file of this build, or NULL. Safe from any thread, as is the next. */
const struct skid_elf *skid_kernel_file(struct skid_kernel_source *source, struct skid_binary *binary);

/** The same file, once its symbols are read and the part's bias is set. */
const struct skid_elf *skid_kernel_part_elf(struct skid_kernel_source *source, struct skid_binary *binary,
					    struct skid_kernel_part *part);

/** Where a runtime @address is in the debug information of that file. False if that cannot be told. */
bool skid_kernel_part_dwarf_address(const struct skid_kernel_part *part, uint64_t address, uint64_t *out);

/** Where the recorded @address is now, if the same build of the kernel or module is running; else 0. */
uint64_t skid_kernel_running_address(struct skid_kernel_source *source, const struct skid_binary *binary,
				     const struct skid_kernel_part *part, uint64_t address);

/** Whether @header describes this machine, running this kernel release. */
bool skid_recorded_here(const struct skid_header *header);
