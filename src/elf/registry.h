/* registry.h: the insides of a binary and its registry, for this module alone. */
#pragma once

#include <sys/stat.h>

#include "base/intern.h"
#include "elf/binary.h"
#include "elf/debug_file.h"
#include "elf/once.h"

struct skid_slot {
	struct skid_once making;
	void *value;
	void (*release)(void *derived);
};

/** A file that was opened when it was mapped. */
struct skid_held_file {
	struct skid_elf *elf; /* NULL until one is held. */
	int fd; /* -1 if none could be spared, or once the content has been copied. */
	struct stat status;
	uint64_t fingerprint;
};

struct skid_registered {
	struct skid_binary binary; /* First, so that a binary leads back here. */
	struct skid_binaries *registry;
	struct skid_slot slots[SKID_SLOT_COUNT];
	_Atomic uint32_t last_pid; /* A process that mapped it, whose root may hold its debug file. */

	pthread_mutex_t lock; /* Guards the rest. */
	struct skid_held_file held;
	uint64_t first_mapped_ns; /* Since 1970, or 0. */
	bool copied, checked;
	bool has_two_versions; /* One inode ran with different contents, and its samples cannot be told apart. */
	enum skid_binary_fault fault;
};

struct skid_binaries {
	struct skid_binaries_options options;
	struct skid_binaries_origin origin;
	atomic_long spare_descriptors, spare_copy_bytes;

	pthread_mutex_t download_lock; /* Guards the next two. */
	uint64_t download_ns;
	bool timed_out;

	pthread_mutex_t lock; /* Guards the rest. */
	struct skid_arena arena;
	struct skid_intern keys; /* A key's id is its binary's id less 1. */
	SKID_VEC(struct skid_registered *) by_id;
	struct skid_intern expected_paths;
	SKID_VEC(struct skid_build_id) expected_ids; /* By path. */
	struct skid_buf key;
};

static inline struct skid_registered *skid_registered(struct skid_binary *binary)
{
	return (struct skid_registered *)binary;
}

void skid_held_file_cleanup(struct skid_held_file *held);

/** The release function of slots that hold an ELF file. */
void skid_elf_release(void *elf);
