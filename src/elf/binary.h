/* binary.h: the things that code is mapped from, each tied to the build that really ran. */
#pragma once

#include "abi/record.h"
#include "elf/elf.h"

/* An offset in a binary means what its kind says here. */
enum skid_binary_kind {
	SKID_BINARY_FILE, /* An offset in the file. */
	SKID_BINARY_VDSO, /* An offset in the image. */
	SKID_BINARY_ANONYMOUS, /* A runtime address: JIT code and other memory of one process. */
	SKID_BINARY_KERNEL, /* A runtime address, as for the two below. */
	SKID_BINARY_MODULE,
	SKID_BINARY_KSYMBOL, /* One function that the kernel announced, such as a BPF program; the path is its name. */
};

/** What a recording says of a binary. Unknown parts are zero. */
struct skid_binary_identity {
	enum skid_binary_kind kind;
	const char *path; /* As in the mmap record. */
	struct skid_build_id build_id;
	uint32_t major, minor;
	uint64_t inode, inode_generation;
	uint32_t pid; /* For anonymous memory. */
	bool guest;
	uint64_t start, length, file_offset; /* For the kernel's kinds: its mmap record, which reveals KASLR. */
};

/** Immutable, and alive as long as its registry. */
struct skid_binary {
	uint32_t id; /* Dense from 1, in order of first appearance. */
	struct skid_binary_identity identity;
	const char *name; /* Short, as in perf's dso column. */
	const char *long_name; /* As `perf script` prints it. */
};

struct skid_binaries;

struct skid_binaries_options {
	const char *symfs; /* A root to look under, or NULL. */
	bool live; /* The processes are running now, on this machine. */
	uint64_t started_ns; /* When the recording began, since 1970; or 0. */
	void (*progress)(uint64_t done, uint64_t total); /* Of a download, on any thread. May be NULL. */
};

SKID_MUST_USE struct skid_error *skid_binaries_new(const struct skid_binaries_options *options,
						   struct skid_binaries **out);
void skid_binaries_free(struct skid_binaries *binaries);

/** Gives @path the build id that a file's header lists, for mmap records that carry none. Call it before they come. */
SKID_MUST_USE struct skid_error *skid_binaries_expect(struct skid_binaries *binaries, const char *path,
						      const struct skid_build_id *build_id);

/** The one binary with this identity; NULL when out of memory. Touches no file. Safe from any thread. */
struct skid_binary *skid_binaries_intern(struct skid_binaries *binaries, const struct skid_binary_identity *identity);

/** The binary behind a user-space mmap record, of the kind that its path implies. While recording, it is also held. */
struct skid_binary *skid_binaries_of_mmap(struct skid_binaries *binaries, const struct skid_mmap_record *mmap);

/** While recording: takes hold of the file that @mmap has just mapped, so that it survives deletion or replacement. */
void skid_binary_hold(struct skid_binary *binary, const struct skid_mmap_record *mmap);

/** After holding: gives up on a file with no build id that may have changed since it was mapped at @wall_ns. */
void skid_binary_check_age(struct skid_binary *binary, uint64_t wall_ns);

enum {
	SKID_JIT_ADDRESS_BITS = 48
};

/** The offset of an anonymous @address at @time. Where a runtime reused it, high bits tell the tenants apart. */
uint64_t skid_binary_offset_at(struct skid_binary *binary, uint64_t address, uint64_t time);

/** One piece of JIT code, as its runtime published it. The bytes live as long as the binary; either may be empty. */
struct skid_published_code {
	uint64_t start, end;
	struct skid_bytes bytes;
	struct skid_bytes frames; /* Its .eh_frame. */
};

/** What an anonymous @address held at @time. All zero if that is not known. */
struct skid_published_code skid_binary_published_code(struct skid_binary *binary, uint64_t address, uint64_t time);

static inline uint64_t skid_jit_address(uint64_t offset)
{
	return offset & (((uint64_t)1 << SKID_JIT_ADDRESS_BITS) - 1);
}

/** Ids run from 1 to the count. */
uint32_t skid_binaries_count(struct skid_binaries *binaries);
struct skid_binary *skid_binaries_get(struct skid_binaries *binaries, uint32_t id);

/** The ELF image that ran, or NULL if it is gone or another build. Opened on first use; safe from any thread. */
const struct skid_elf *skid_binary_elf(struct skid_binary *binary);

/** Its separate debug file, or NULL; likewise. */
const struct skid_elf *skid_binary_debug_elf(struct skid_binary *binary);

/** Why skid_binary_elf() gave NULL, or why what it gave must no longer be trusted. */
enum skid_binary_fault {
	SKID_BINARY_SOUND,
	SKID_BINARY_MISSING,
	SKID_BINARY_UNREADABLE,
	SKID_BINARY_NOT_ELF,
	SKID_BINARY_OTHER_BUILD,
	SKID_BINARY_CHANGED,
	SKID_BINARY_UNVERIFIABLE, /* No build id, and nothing else ties the file here to the one that ran. */
};

/** Looks at the file again, so ask after the last read from the image. */
enum skid_binary_fault skid_binary_fault(struct skid_binary *binary);

/** The build id in the recording, or else that of the image. */
struct skid_build_id skid_binary_build_id(struct skid_binary *binary);

/** What only later modules know of the recording. Any function may be NULL. */
struct skid_binaries_origin {
	void *context;
	bool (*is_local)(void *context); /* Whether it was made on this machine. */
	uint64_t (*offset_at)(void *context, struct skid_binary *binary, uint64_t address, uint64_t time);
	struct skid_published_code (*code_at)(void *context, struct skid_binary *binary, uint64_t address,
					      uint64_t time);
};

void skid_binaries_set_origin(struct skid_binaries *binaries, struct skid_binaries_origin origin);
const struct skid_binaries_options *skid_binaries_options(const struct skid_binaries *binaries);

/** The root under which to look for its files; "" for the usual one. */
const char *skid_binary_symfs(struct skid_binary *binary);

/* Later modules keep what they derive from a binary with it. */
enum skid_binary_slot {
	SKID_SLOT_IMAGE,
	SKID_SLOT_DEBUG_FILE,
	SKID_SLOT_CFI,
	SKID_SLOT_DEBUG_FRAME,
	SKID_SLOT_V8,
	SKID_SLOT_JITDUMP,
	SKID_SLOT_GO,
	SKID_SLOT_KERNEL_FILE,
	SKID_SLOT_SYMBOLS,
	SKID_SLOT_DWARF,
	SKID_SLOT_STORED,
	SKID_SLOT_COUNT,
};

/**
 * What @make gave for this slot, which may be NULL. It runs once, while other threads that want the slot wait;
 * later calls take no lock. @release frees the result with the registry.
 */
void *skid_binary_derived(struct skid_binary *binary, enum skid_binary_slot slot,
			  void *(*make)(struct skid_binary *binary, void *context), void *context,
			  void (*release)(void *derived));

/** What the slot holds, or NULL if nothing has been made for it yet. */
void *skid_binary_derived_so_far(struct skid_binary *binary, enum skid_binary_slot slot);
