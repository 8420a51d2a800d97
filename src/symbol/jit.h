/* jit.h: finding the perf maps and jitdump files of processes. */
#pragma once

#include "base/workers.h"
#include "symbol/jit_table.h"
#include "symbol/symbolizer.h"

enum skid_jit_fault {
	SKID_JIT_SOUND,
	SKID_JIT_NO_FILE,
	SKID_JIT_OTHER_OWNER,
	SKID_JIT_OTHER_MACHINE,
	SKID_JIT_MALFORMED,
};

/** What was learnt of processes while they ran. Zero-initialise; safe from any thread. */
struct skid_jit_watch {
	pthread_mutex_t lock;
	struct skid_map by_pid;
	uint64_t last_poll;
};

/** Takes hold of a jitdump, or of the folder in which a process with anonymous code would write its map. */
void skid_jit_watch_mmap(struct skid_jit_watch *watch, struct skid_binary *binary, const struct skid_mmap_record *mmap);
/** Notes how far each map has grown, which dates its lines on @clock. */
void skid_jit_watch_poll(struct skid_jit_watch *watch, clockid_t clock);
/** Whether the files that name a process's code may have changed since the last call. */
bool skid_jit_watch_changed(struct skid_jit_watch *watch, uint32_t pid);
void skid_jit_watch_cleanup(struct skid_jit_watch *watch);

/** Fills and seals @out for the process of an anonymous @binary. */
enum skid_jit_fault skid_jit_load(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
				  struct skid_jit_table *out);

/** Appends that process's jitdump, from @offset on. */
enum skid_jit_fault skid_jit_dump_from(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t offset,
				       struct skid_buf *out);

/** Whether the samples are on the clock that jitdumps use. */
bool skid_is_monotonic(const struct skid_header *header);

/** Appends how to run each known runtime that is among @binaries. */
void skid_jit_advise(struct skid_binaries *binaries, struct skid_buf *out);
