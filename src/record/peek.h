/* peek.h: what can be learnt of a thread from outside, through /proc, without stopping it. */
#pragma once

#include "capture/target.h"
#include "perfdata/header.h"

/** The attr of the samples that peeking makes up, for a recording on @clock. */
struct skid_attr skid_peek_attr(int32_t clock);

#define SKID_PEEK_ID UINT64_MAX

enum {
	SKID_PEEKER_FILES = 128
};

/** Zero-initialise, and set the host. */
struct skid_peeker {
	struct skid_host *host;
	struct skid_peeked_file {
		uint64_t key; /* 0 if none is open. */
		int fd;
	} files[SKID_PEEKER_FILES];
	struct skid_buf stack;
};

void skid_peeker_cleanup(struct skid_peeker *peeker);

enum skid_peek_result {
	SKID_PEEK_TAKEN,
	SKID_PEEK_MISSED, /* It is running, could run, or has ended. */
	SKID_PEEK_DENIED,
};

/**
 * Appends a sample of @event with the stack of a blocked thread. Its period is how long the reading took, up to its
 * time: the stack is right only if the thread stayed blocked for all of that.
 */
enum skid_peek_result skid_peek_stack(struct skid_peeker *peeker, const struct skid_recorded_event *event,
				      struct skid_thread_id id, struct skid_buf *out);

/** How long the thread has waited for a CPU in all, leaving out a wait that is not over. False if that is unknown. */
bool skid_peek_run_delay(struct skid_peeker *peeker, struct skid_thread_id id, uint64_t *ns);
