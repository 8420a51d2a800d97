/* snapshots.h: branch records taken by a BPF program at the hits of one event, and found again for its samples. */
#pragma once

#include "abi/sample.h"
#include "bpf/snapshot.h"

struct skid_snapshots;

/** For a tracepoint, or else a software event. Fails, saying why, where this processor, kernel or user cannot. */
SKID_MUST_USE struct skid_error *skid_snapshots_load(bool for_tracepoint, struct skid_snapshots **out);
void skid_snapshots_free(struct skid_snapshots *snapshots);
SKID_DEFINE_AUTO(skid_snapshots);

/** For PERF_EVENT_IOC_SET_BPF: once for a tracepoint, and for each descriptor of a software event. */
int skid_snapshots_fd(const struct skid_snapshots *snapshots);

/**
 * Copies the branches at the very hit that made @sample, which must have a CPU and a monotonic time, and gives their
 * number; -1 if that snapshot was lost. Safe from any thread.
 */
int skid_snapshots_find(struct skid_snapshots *snapshots, const struct skid_sample *sample,
			struct skid_branch out[SKID_SNAPSHOT_DEPTH]);

/** Empties the kernel's ring, and forgets what precedes @time. */
void skid_snapshots_forget(struct skid_snapshots *snapshots, uint64_t time);
