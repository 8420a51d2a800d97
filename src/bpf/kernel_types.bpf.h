/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The members that persist.bpf.c reads of the kernel's own structs. The loader finds their real offsets in its BTF. */
#pragma once

enum cgroup_subsys_id {
	perf_event_cgrp_id
};

/* What follows three underscores tells apart the forms that one struct has had. */
// clang-format off
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs___x86 { unsigned long ip; };
struct pt_regs___arm64 { __u64 pc; };

union perf_sample_weight { __u64 full; };
union perf_mem_data_src { __u64 val; };
struct perf_sample_data {
	__u64 sample_flags, period, addr;
	union perf_sample_weight weight;
	union perf_mem_data_src data_src;
};
struct bpf_perf_event_data_kern { void *regs; struct perf_sample_data *data; };

struct super_block { __u32 s_dev; unsigned long s_magic; };
struct inode { struct super_block *i_sb; unsigned long i_ino; __u32 i_generation; long long i_size; };
struct timespec64 { long long tv_sec; long tv_nsec; };
struct inode___6_1 { struct timespec64 i_mtime; };
struct inode___6_7 { struct timespec64 __i_mtime; };
struct inode___6_11 { long long i_mtime_sec; __u32 i_mtime_nsec; };
struct qstr { __u64 hash_len; const unsigned char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; struct super_block *d_sb; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; struct inode *f_inode; };
struct backing_file { struct path user_path; };

struct maple_tree { void *ma_root; };
struct mm_struct { struct maple_tree mm_mt; struct { void *vdso; } context; };
struct mm_struct___6_4 { int mm_lock_seq; };
struct mm_struct___6_14 { struct { unsigned sequence; } mm_lock_seq; };
struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_pgoff, vm_flags;
	struct mm_struct *vm_mm;
	struct file *vm_file;
};

struct pid_namespace { struct { unsigned inum; } ns; };
struct upid { int nr; struct pid_namespace *ns; };
struct pid { unsigned level; struct upid numbers[1]; };

struct kernfs_node { __u64 id; };
struct cgroup { struct kernfs_node *kn; };
struct cgroup_subsys_state { struct cgroup *cgroup; struct cgroup_subsys_state *parent; };
struct css_set { struct cgroup_subsys_state *subsys[1]; };

struct task_struct {
	int pid, tgid;
	__u64 self_exec_id, start_time;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
};
#pragma clang attribute pop
// clang-format on
