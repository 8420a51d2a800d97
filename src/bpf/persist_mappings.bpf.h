/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Adds to a record the mappings of its user addresses, and keeps the path and build id of each file. */
#pragma once

#include "bpf/persist_state.bpf.h"

enum {
	VM_EXEC = 4,
	MAPLE_LEAF = 1,
	MAPLE_WITH_GAPS = 3,
	MAPLE_DEPTH = 8,
	LONGEST_NAME = 256,
	PATH_STEPS = 48,
	BUILD_ID_TRIES = 16,
	OVERLAY_MAGIC = 0x794c7630,
	JIFFIES_SHIFT = 6, /* How coarse `last_used` is. */
};

/* The slot for @address in a node of the kernel's maple tree: a parent, the upper bounds of the slots, and the slots.
 */
SEPARATE long child_of(__u64 entry, __u64 address)
{
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	if (!scratch || bpf_probe_read_kernel(scratch->node, sizeof(scratch->node), (void *)(entry & ~255ULL)))
		return 0;
	__u32 bounds = (entry >> 3 & 15) == MAPLE_WITH_GAPS ? 9 : 15, slot = 0;
	while (slot < bounds && scratch->node[1 + slot] < address && (!slot || scratch->node[1 + slot]))
		slot++;
	return (long)scratch->node[AT_MOST(1 + bounds + slot, 31)];
}

/*
 * bpf_find_vma() would serve one address for each interrupt, and cost another interrupt. This takes no lock, so the
 * caller checks what it gets.
 */
static __always_inline const struct vm_area_struct *find_area(const struct mm_struct *mm, __u64 address)
{
	__u64 entry = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
	if ((entry & 3) != 2)
		return 0;
	for (int depth = 0; depth < MAPLE_DEPTH && entry; depth++) {
		bool is_leaf = (entry >> 3 & 15) == MAPLE_LEAF;
		entry = child_of(entry, address);
		if (is_leaf)
			return (void *)entry;
	}
	return 0;
}

static __always_inline __u64 modification_time(const void *inode)
{
	const struct inode___6_1 *oldest = inode;
	const struct inode___6_7 *middle = inode;
	const struct inode___6_11 *newest = inode;
	if (bpf_core_field_exists(oldest->i_mtime))
		return BPF_CORE_READ(oldest, i_mtime.tv_sec) << 30 | BPF_CORE_READ(oldest, i_mtime.tv_nsec);
	if (bpf_core_field_exists(middle->__i_mtime))
		return BPF_CORE_READ(middle, __i_mtime.tv_sec) << 30 | BPF_CORE_READ(middle, __i_mtime.tv_nsec);
	return BPF_CORE_READ(newest, i_mtime_sec) << 30 | BPF_CORE_READ(newest, i_mtime_nsec);
}

/* Appends a name to the path in @slot, and gives the new length. -1 if there is no room. */
SEPARATE long add_name(__u32 slot, __u64 length, __u64 name)
{
	struct skid_persist_file *file = element(&files, slot);
	if (!file || length >= SKID_PERSIST_PATH_ROOM - LONGEST_NAME)
		return -1;
	char *at = file->path + AT_MOST(length, SKID_PERSIST_PATH_ROOM - LONGEST_NAME - 1);
	long size = bpf_probe_read_kernel_str(at, LONGEST_NAME, (void *)name);
	at[AT_MOST(size, LONGEST_NAME)] = '\0';
	return size > 0 ? (long)length + size : -1;
}

static __always_inline const struct mount *mount_of(const struct path *path)
{
	return (void *)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt);
}

/*
 * From Linux 6.7, what an overlay maps is its layer's file, on a mount that hangs nowhere. The path that was opened
 * lies beside it. The flag that says so changes its value between kernels, so the path itself is tested.
 */
static __always_inline const struct path *opened_path(const void *file)
{
	const struct path *own = file + bpf_core_field_offset(struct file, f_path);
	const struct backing_file *backing = file;
	const struct mount *mount = mount_of(own);
	if (bpf_core_field_exists(backing->user_path) && BPF_CORE_READ(mount, mnt_parent) == mount &&
	    BPF_CORE_READ(backing, user_path.dentry, d_sb, s_magic) == OVERLAY_MAGIC)
		return file + bpf_core_field_offset(backing->user_path);
	return own;
}

/* Whether the path was followed to the root of its mount namespace. */
SEPARATE int store_path(__u32 slot, __u64 file_address)
{
	const struct path *path = opened_path((void *)file_address);
	const struct dentry *entry = BPF_CORE_READ(path, dentry);
	const struct mount *mount = mount_of(path);
	long length = 0;
	for (int step = 0; step < PATH_STEPS && length >= 0; step++) {
		if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
			const struct mount *outer = BPF_CORE_READ(mount, mnt_parent);
			if (outer == mount)
				return 1;
			entry = BPF_CORE_READ(mount, mnt_mountpoint);
			mount = outer;
			continue;
		}
		length = add_name(slot, length, (__u64)BPF_CORE_READ(entry, d_name.name));
		const struct dentry *parent = BPF_CORE_READ(entry, d_parent);
		if (parent == entry)
			return 1; /* It is in no folder, like a memfd. */
		entry = parent;
	}
	return 0;
}

/* The slot that has @key, or else the one that has gone unused the longest. */
SEPARATE int slot_for(__u64 key)
{
	__u64 oldest = ~0ULL;
	int choice = 0;
	for (__u32 i = 0; i < SKID_PERSIST_FILE_PROBES; i++) {
		int slot = (int)((key + i) & (setup.file_slots - 1));
		const struct skid_persist_file *file = element(&files, slot);
		if (!file || file->key == key)
			return slot;
		if (file->last_used < oldest) {
			oldest = file->last_used;
			choice = slot;
		}
	}
	return choice;
}

static __always_inline void remember_file(struct skid_persist_known *known, const struct file *mapped)
{
	const struct inode *inode = BPF_CORE_READ(mapped, f_inode);
	__u64 number = BPF_CORE_READ(inode, i_ino);
	__u32 device = BPF_CORE_READ(inode, i_sb, s_dev), generation = BPF_CORE_READ(inode, i_generation);
	/* A file that is written over keeps its inode, and is another build. One that is renamed has another path. */
	__u64 key = skid_persist_mix(setup.secret, modification_time(inode));
	key = skid_persist_mix(key, BPF_CORE_READ(inode, i_size));
	key = skid_persist_mix(key, BPF_CORE_READ(mapped, f_path.dentry, d_name.hash_len));
	key = skid_persist_mix(skid_persist_mix(key, number), (__u64)device << 32 | generation) | 1ULL << 63;
	known->mapping.file = key;
	known->slot = slot_for(key);
	struct skid_persist_file *file = element(&files, known->slot);
	if (!file)
		return;
	__u64 now = bpf_jiffies64() >> JIFFIES_SHIFT, evicted = file->key;
	if (file->last_used != now)
		file->last_used = now;
	if (evicted != key && __sync_val_compare_and_swap(&file->key, evicted, key) == evicted) {
		file->path_key = file->build_id_key = 0;
		file->inode = number;
		file->device = device;
		file->generation = generation;
		file->build_id_tries = 0;
		file->whole_path = store_path(known->slot, (__u64)mapped);
		__sync_lock_test_and_set(&file->path_key, key);
	}
	known->wants_build_id = file->build_id_key != key && file->build_id_tries < BUILD_ID_TRIES;
}

/* Adds the executable mapping that holds @address to those that are known. */
SEPARATE int look_up(__u64 address, __u32 frame)
{
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	if (!scratch || scratch->known_count >= SKID_PERSIST_MAX_MAPPINGS)
		return -1;
	const struct mm_struct *mm = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);
	const struct vm_area_struct *area = find_area(mm, address);
	if (!area || BPF_CORE_READ(area, vm_mm) != mm || !(BPF_CORE_READ(area, vm_flags) & VM_EXEC))
		return -1;
	struct skid_persist_known *known =
		&scratch->known[AT_MOST(scratch->known_count, SKID_PERSIST_MAX_MAPPINGS - 1)];
	*known = (struct skid_persist_known){ .mapping.start = BPF_CORE_READ(area, vm_start),
					      .mapping.end = BPF_CORE_READ(area, vm_end),
					      .frame = frame };
	if (address < known->mapping.start || address >= known->mapping.end)
		return -1;
	const struct file *file = BPF_CORE_READ(area, vm_file);
	if (file) {
		known->mapping.file_offset = BPF_CORE_READ(area, vm_pgoff) * setup.page_size;
		known->offset = address - known->mapping.start + known->mapping.file_offset;
		remember_file(known, file);
		scratch->wants_build_ids |= known->wants_build_id;
	} else if (known->mapping.start == (__u64)BPF_CORE_READ(mm, context.vdso)) {
		known->mapping.file = SKID_PERSIST_VDSO;
	}
	return (int)scratch->known_count++;
}

/* Makes sure that the record has the mapping of @address. False if that is not code. */
SEPARATE int add_mapping(__u64 address, __u32 frame)
{
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	if (!scratch)
		return false;
	int index = -1;
	for (__u32 i = 0; i < SKID_PERSIST_MAX_MAPPINGS && i < scratch->known_count && index < 0; i++) {
		if (address >= scratch->known[i].mapping.start && address < scratch->known[i].mapping.end)
			index = (int)i;
	}
	if (index < 0 && (index = look_up(address, frame)) < 0)
		return false;
	struct skid_persist_known *known = &scratch->known[AT_MOST(index, SKID_PERSIST_MAX_MAPPINGS - 1)];
	struct skid_persist_record *record = record_in(scratch);
	if (known->hit != scratch->hit) {
		known->hit = scratch->hit;
		void *end = &scratch->words[AT_MOST(record->words, SKID_PERSIST_MAX_WORDS - 4)];
		*(struct skid_persist_mapping *)end = known->mapping;
		record->words += sizeof(known->mapping) / 8;
		record->mappings++;
	}
	return true;
}

/* Mappings are looked up again unless the kernel counts the changes of an address space, and has counted none. */
static __always_inline void begin_mappings(struct skid_persist_scratch *scratch)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct mm_struct___6_4 *older = (void *)task->mm;
	const struct mm_struct___6_14 *newer = (void *)task->mm;
	__u64 changes = bpf_core_field_exists(older->mm_lock_seq)	     ? (__u32)older->mm_lock_seq
			: bpf_core_field_exists(newer->mm_lock_seq.sequence) ? newer->mm_lock_seq.sequence
									     : scratch->hit;
	/* One step each: the mixing starts with an exclusive or, in which two counters that tick together cancel. */
	__u64 space = skid_persist_mix(setup.secret, task->self_exec_id << 32 | (__u32)task->tgid);
	space = skid_persist_mix(space, task->start_time);
	space = skid_persist_mix(skid_persist_mix(space, changes), bpf_jiffies64() >> JIFFIES_SHIFT);
	if (space != scratch->space || scratch->wants_build_ids || scratch->known_count > SKID_PERSIST_MAX_MAPPINGS / 2)
		scratch->known_count = 0;
	scratch->space = space;
	scratch->wants_build_ids = false;
	scratch->hit++;
}

SEPARATE int store_build_id(__u32 index, __u32 frames)
{
	struct skid_persist_scratch *scratch = element(&scratches, 0);
	if (!scratch || index >= scratch->known_count)
		return 0;
	const struct skid_persist_known *known = &scratch->known[AT_MOST(index, SKID_PERSIST_MAX_MAPPINGS - 1)];
	struct skid_persist_file *file = known->wants_build_id ? element(&files, known->slot) : 0;
	if (!file || file->key != known->mapping.file)
		return 0;
	file->build_id_tries++;
	const struct bpf_stack_build_id *found =
		(void *)scratch->build_ids[AT_MOST(known->frame, SKID_PERSIST_MAX_FRAMES - 1)];
	if (known->frame < frames && found->status == BPF_STACK_BUILD_ID_VALID && found->offset == known->offset) {
		__builtin_memcpy(file->build_id, found->build_id, sizeof(file->build_id));
		__sync_lock_test_and_set(&file->build_id_key, known->mapping.file);
	}
	return 0;
}

/* The kernel reads them from the page cache. That is slow and can fail, so it is asked a few times for each file. */
static __always_inline void fetch_build_ids(void *context, struct skid_persist_scratch *scratch)
{
	const __u32 each = sizeof(struct bpf_stack_build_id);
	long size = bpf_get_stack(context, scratch->build_ids, setup.stacks ? sizeof(scratch->build_ids) : each,
				  BPF_F_USER_STACK | BPF_F_USER_BUILD_ID);
	for (__u32 i = 0; i < SKID_PERSIST_MAX_MAPPINGS; i++)
		store_build_id(i, size > 0 ? (__u32)size / each : 0);
}
