/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The maps and settings that the parts of persist.bpf.c share. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/kernel_types.bpf.h"
#include "bpf/persist.h"

/* The verifier checks such a function once, on its own, and not again for each path that reaches it. */
#define SEPARATE __noinline

const volatile struct skid_persist_setup setup = { 0 };

/* The loader makes these at their real sizes, for all the programs of an entry. */
#define SHARED_ARRAY(name) \
	struct { \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(max_entries, 1); \
		__uint(key_size, 4); \
		__uint(value_size, 8); \
	} name SEC(".maps")

SHARED_ARRAY(about);
SHARED_ARRAY(ring);
SHARED_ARRAY(files);
SHARED_ARRAY(shapes);
SHARED_ARRAY(members);

/* The kernel never runs one program twice at once on a CPU, not even from an NMI. So each has a scratch of its own. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct skid_persist_scratch));
} scratches SEC(".maps");

static __always_inline void *element(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline struct skid_persist_record *record_in(struct skid_persist_scratch *scratch)
{
	return (void *)scratch->words;
}

/* Clamps a number in a way that the compiler cannot turn into something the verifier does not follow. */
#define AT_MOST(value, limit) \
	({ \
		__u64 clamped_ = (value); \
		asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(clamped_) : "i"(limit)); \
		clamped_; \
	})
