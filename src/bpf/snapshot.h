/* snapshot.h: what snapshot.bpf.c and the recorder share. */
#pragma once

#include <linux/types.h>

enum {
	SKID_SNAPSHOT_DEPTH = 32, /* The most that the kernel keeps. */
	SKID_SNAPSHOT_ASTRAY = 14, /* EFAULT: the driver's state was not found. */
};

/** Only the entries that both counts cover are sent. */
struct skid_snapshot {
	__u64 time; /* On CLOCK_MONOTONIC, and no later than its sample's. */
	__u64 serial; /* Counts this CPU's hits, whether or not they could be sent. */
	__u32 cpu;
	__u32 tid; /* 0 for a task in another namespace. */
	__s32 size; /* The kernel's answer: the bytes of the whole ring, or a negative errno. */
	__u32 valid; /* The entries after these are left over from earlier reads. */
	struct {
		__u64 from, to, flags;
	} entries[SKID_SNAPSHOT_DEPTH];
};

struct skid_snapshot_setup {
	__u64 namespace_device, namespace_inode; /* That in which samples give their tids. */
	__s64 queue_to_driver; /* From the per-CPU variable `runqueues` to `cpu_hw_events`. */
};
